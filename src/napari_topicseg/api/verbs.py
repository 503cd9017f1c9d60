"""The verbs. Each takes a folder, a list of arrays, or a dict of arrays by name.

Images are H × W or H × W × C. Masks are H × W, with 0 for unlabelled and 1 to 255 for classes.
`values` says what the values of mask files mean, where the files don't. `client` is a Dask client
to run the per-image work on. `job` gives progress and cancelling, and notes skipped files.
`include` names files or subfolders to use although their names say that they are not images.
`device` is where DINOv2 runs: "auto", "cpu", "cuda" or "mps".
Each verb imports its own pipeline, so that a command loads no more than it runs.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_topicseg.api import inputs, outputs
from napari_topicseg.api.inputs import Location, Source, Values, as_path, is_path, running
from napari_topicseg.collection.folders.outputs import Output
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.job import Job

if TYPE_CHECKING:
    from pathlib import Path

    from napari_topicseg.collection.images.image import Image
    from napari_topicseg.discovery.result import Discovery
    from napari_topicseg.ldmrf.model import Model
    from napari_topicseg.pipeline.score import Scores


def discover(
    images: Source,
    out: Location | None = None,
    *,
    top: int = 20,
    preset: str = "standard",
    include: str | Iterable[str] = (),
    device: str = "auto",
    client: Any = None,
    job: Job | None = None,
    **settings: Any,
) -> "Discovery":
    """Find recurring things with no labels. `out` gets the ranking and each topic's `top` masks.

    `settings`, such as `topics` and `seed`, change the preset.
    """
    from napari_topicseg.discovery.settings import DiscoverSettings
    from napari_topicseg.pipeline.discover import discover as run
    from napari_topicseg.pipeline.discover_export import is_discovery_file, write_discovery

    chosen = DiscoverSettings.preset(preset, **settings)
    if top < 1:
        raise TopicsegError(f"top must be at least 1 (got {top}).")
    with running(job, client, images, device=device) as job:
        found = inputs.images_from(images, job, include=include)
        if out is not None:
            outputs.check_folder(
                as_path(out), job, images, output=Output("discovery", is_discovery_file)
            )
        discovery = run(found, chosen, job)
        if out is not None:
            write_discovery(discovery, found, as_path(out), job, top=top)
        return discovery


def train(
    images: Source,
    labels: Source,
    out: Location | None = None,
    *,
    classes: Sequence[str] = (),
    values: Values | None = None,
    preset: str = "standard",
    include: str | Iterable[str] = (),
    device: str = "auto",
    client: Any = None,
    job: Job | None = None,
    **settings: Any,
) -> "Model":
    """Train on images of which some have labels, and save the model as `out` if that is given.

    `classes` names values 1, 2, … of labels that are arrays. `settings` change the preset.
    """
    from napari_topicseg.ldmrf.settings import TrainSettings
    from napari_topicseg.pipeline.train import train as run

    chosen = TrainSettings.preset(preset, **settings)
    if out is not None:
        outputs.check_model_file(as_path(out))
    with running(job, client, images, labels, device=device) as job:
        found = inputs.images_from(images, job, labels, include=include)
        masks = inputs.masks_from(labels, found, job, "labels", values, classes)
        model = run(found, masks, chosen, job)
        if out is not None:
            save_model(model, out)
        return model


def apply(
    model: "Model | Location",
    images: Source,
    out: Location | None = None,
    *,
    labels: Source | None = None,
    values: Values | None = None,
    export: str | Iterable[str] = "masks",
    include: str | Iterable[str] = (),
    device: str = "auto",
    client: Any = None,
    job: Job | None = None,
) -> Any:
    """Segment images, with `labels` on top, and write the products in `export` to `out`.

    With no `out`, return the masks: a list for a list of images, with None for one that was
    skipped, and otherwise a dict by name.
    """
    from napari_topicseg.features.dinov2 import prepare_backbone
    from napari_topicseg.ldmrf.model import Model
    from napari_topicseg.pipeline.apply import Segmenter
    from napari_topicseg.pipeline.export import checked_products
    from napari_topicseg.pipeline.export import export as write

    products = checked_products(inputs.names_in(export))
    if out is None and products != {"masks"}:
        raise TopicsegError("export needs a folder to write in. Give it as out.")
    loaded = load_model(model) if is_path(model) else model
    if not isinstance(loaded, Model):
        raise TopicsegError("The first argument of apply is a model, or the path of a model file.")
    with running(job, client, images, labels, device=device) as job:
        if client is None and "dinov2" in loaded.parameters.evidence.weights:
            prepare_backbone(loaded.extractor.backbone, job)
        found, masks = inputs.images_from(images, job, labels, include=include), None
        if labels is not None:
            masks = inputs.masks_from(labels, found, job, "labels", values)
        if out is not None:
            if client is not None:
                outputs.check_folder(as_path(out), job, images, labels, client=client)
            return write(loaded, found, as_path(out), job, labels=masks, products=products)
        results = job.map("Segmenting", partial(_mask_of, Segmenter.of(loaded, masks)), found)
        if not (named := {image.name: mask for image, mask in results}):
            raise TopicsegError(f"Nothing was segmented. {job.why_nothing()}")
    if is_path(images) or isinstance(images, Mapping):
        return named
    return [named.get(image.name) for image in found]


def _mask_of(segmenter: Any, image: Any) -> np.ndarray:
    return segmenter(image).labels


def score(
    predicted: Source,
    truth: Source,
    *,
    exclude: Source | None = None,
    classes: Sequence[str] = (),
    values: Values | None = None,
    job: Job | None = None,
) -> "Scores":
    """Compare predicted masks with true ones, leaving out the images with labels in `exclude`."""
    from napari_topicseg.api.array_scores import score_arrays
    from napari_topicseg.pipeline.score import score as run

    given = [source for source in (predicted, truth, exclude) if source is not None]
    folders = inputs.folders_among(*given)
    if 0 < len(folders) < len(given):
        raise TopicsegError(
            "Give all the masks as folders, or all as arrays. apply writes a folder if given out."
        )
    inputs.check_naming(truth, values, classes)
    with running(job) as job:
        if not folders:
            return score_arrays(predicted, truth, exclude, classes, job)
        painted = folders[2] if exclude is not None else None
        return run(folders[0], folders[1], job, exclude=painted, meanings=inputs.meanings(values))


def experiment(
    images: Source,
    truth: Source,
    out: Location,
    *,
    only: str | Iterable[str] = (),
    splits: int = 20,
    shares: Sequence[int] = (),
    objects: Location | None = None,
    classes: Sequence[str] = (),
    values: Values | None = None,
    preset: str = "paper",
    include: str | Iterable[str] = (),
    device: str = "auto",
    job: Job | None = None,
    **settings: Any,
) -> "list[Path]":
    """Run the papers' experiments, or `only` some, and return the CSV files and plots in `out`.

    `shares` are the labelled percentages to try, and `objects` a folder of instance masks.
    """
    from napari_topicseg.experiments.plan import Plan, run_experiments

    plan = Plan.of(inputs.names_in(only), preset, settings, splits, shares)
    with running(job, device=device) as job:
        found = inputs.images_from(images, job, truth, objects, include=include)
        masks = inputs.masks_from(truth, found, job, "truth", values, classes)
        protected = inputs.folders_among(images, truth, objects)
        instances = None if objects is None else as_path(objects)
        return run_experiments(plan, found, masks, instances, as_path(out), protected, job)


def open_images(
    images: Source, *, include: str | Iterable[str] = (), job: Job | None = None
) -> "list[Image]":
    """The images as the verbs see them, each with a `name` and its `pixels()`."""
    with running(job) as job:
        return list(inputs.images_from(images, job, include=include))


def load_model(path: Location) -> "Model":
    """Read a model file, which runs no code."""
    from napari_topicseg.ldmrf.model_file import load_model as load

    return load(as_path(path))


def save_model(model: "Model", path: Location) -> None:
    """Write a model file. It may replace another model, but no other kind of file."""
    from napari_topicseg.ldmrf.model_file import save_model as save

    outputs.check_model_file(as_path(path))
    with outputs.writing(as_path(path)):
        save(model, as_path(path))
