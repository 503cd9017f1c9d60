"""The verbs. Each imports its own pipeline, so that a command loads no more than it runs."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_topicseg.api import inputs, outputs
from napari_topicseg.api.inputs import Location, Source, Values, as_path, is_path, running
from napari_topicseg.collection.folders.outputs import Output
from napari_topicseg.collection.images.dataset import Overrides
from napari_topicseg.collection.images.image import whole_volumes
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.job import Job

if TYPE_CHECKING:
    from pathlib import Path

    from napari_topicseg.collection.images.image import Image
    from napari_topicseg.discovery.result import Discovery
    from napari_topicseg.ldmrf.model import Model
    from napari_topicseg.pipeline.score import Scores

Lengths = str | Sequence[float]


def discover(
    images: Source,
    out: Location | None = None,
    *,
    top: int = 20,
    preset: str = "standard",
    include: str | Iterable[str] = (),
    axes: str | None = None,
    spacing: Lengths | None = None,
    device: str = "auto",
    client: Any = None,
    job: Job | None = None,
    **settings: Any,
) -> "Discovery":
    """Find the things that recur in some images, with no labels.

    Parameters
    ----------
    images : path, or list or dict of arrays
        A folder or a file, or arrays that are H × W, H × W × C or from `as_image`.
    out : path, optional
        A folder for the topic maps, the ranking, and masks of each topic's best segments.
    top : int
        How many of each topic's segments are written.
    preset : {"standard", "deep", "paper"}
    device : {"auto", "cpu", "cuda", "mps"}
        Where DINOv2 runs, for the deep preset.
    client : dask.distributed.Client, optional
        A cluster to run the work of each image on.
    include, axes, spacing, job : optional
        As for `open_images`.
    **settings
        Changes to the preset, such as `topics` and `seed`.

    Returns
    -------
    Discovery
        Every segment of every image, ranked for each topic.

    Examples
    --------
    >>> discover("images", "found", topics=10).ranking(0)  # doctest: +SKIP
    """
    from napari_topicseg.discovery.settings import DiscoverSettings
    from napari_topicseg.pipeline.discover import discover as run
    from napari_topicseg.pipeline.discover_export import is_discovery_file, write_discovery

    chosen = DiscoverSettings.preset(preset, **settings)
    if top < 1:
        raise TopicsegError(f"top must be at least 1 (got {top}).")
    with running(job, client, images, device=device) as job:
        found = inputs.images_from(
            images, job, include=include, overrides=Overrides.parse(axes, spacing)
        )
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
    objects: str | Sequence[str] = (),
    start: "Model | Location | None" = None,
    preset: str | None = None,
    include: str | Iterable[str] = (),
    axes: str | None = None,
    spacing: Lengths | None = None,
    device: str = "auto",
    client: Any = None,
    job: Job | None = None,
    **settings: Any,
) -> "Model":
    """Train a model on images of which some have labels.

    Parameters
    ----------
    images : path, or list or dict of arrays
        A folder or a file, or arrays that are H × W, H × W × C or from `as_image`.
    labels : path, or list or dict of arrays
        Masks with their images' axes but for the channels. 0 is unlabelled, and 1 to 255 are
        classes. In a list, None stands for an image with no labels.
    out : path, optional
        Where to save the model.
    classes : sequence of str, optional
        The names of values 1, 2, … in labels that are arrays.
    values : dict, optional
        What the values in mask files mean, where the files don't say.
    objects : str or sequence of str, optional
        The classes to count as objects.
    start : Model or path, optional
        A model to go on from. Paint that it has not seen is a correction of what it showed.
    preset : {"standard", "deep", "paper"}, optional
        The default is the settings of `start`, or else "standard".
    device : {"auto", "cpu", "cuda", "mps"}
        Where DINOv2 runs, for the deep preset.
    client : dask.distributed.Client, optional
        A cluster to run the work of each image on.
    include, axes, spacing, job : optional
        As for `open_images`.
    **settings
        Changes to the preset, such as `channels` and `seed`.

    Returns
    -------
    Model

    Examples
    --------
    >>> model = train("images", "strokes", objects="nucleus")  # doctest: +SKIP
    >>> better = train("images", "corrected", start=model)  # doctest: +SKIP
    """
    from napari_topicseg.ldmrf.settings import TrainSettings
    from napari_topicseg.pipeline.apply import for_images
    from napari_topicseg.pipeline.objects import counted_values, inherit_objects, learn_objects
    from napari_topicseg.pipeline.train import train as run

    earlier = None if start is None else _model_from(start, "start")
    if earlier and not preset:
        settings = earlier.settings.model_dump() | settings
    chosen = TrainSettings.preset(preset or "standard", **settings)
    if out is not None:
        outputs.check_model_file(as_path(out))
    with running(job, client, images, labels, device=device) as job:
        found = inputs.images_from(
            images, job, labels, include=include, overrides=Overrides.parse(axes, spacing)
        )
        masks = inputs.masks_from(labels, found, job, "labels", values, classes)
        counted = [objects] if isinstance(objects, str) else objects
        counted_values(masks.legend, counted)  # A misspelt name is refused before the training.
        earlier = earlier and for_images(earlier, found, job)
        model = inherit_objects(run(whole_volumes(found), masks, chosen, job, earlier), earlier)
        model = learn_objects(model, whole_volumes(found), counted, job, masks)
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
    background: str | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    border: bool | None = None,
    trim: bool | None = None,
    include: str | Iterable[str] = (),
    axes: str | None = None,
    spacing: Lengths | None = None,
    device: str = "auto",
    client: Any = None,
    job: Job | None = None,
) -> Any:
    """Segment images with a model.

    Parameters
    ----------
    model : Model or path
    images : path, or list or dict of arrays
        A folder or a file, or arrays that are H × W, H × W × C or from `as_image`.
    out : path, optional
        A folder for the products. Without it, the masks are returned.
    labels, values : optional
        Paint to lay over the result, as for `train`.
    export : str or sequence of str
        Any of masks, tiff, zarr, overlays, probabilities, areas, objects and rois.
    background : str, optional
        The class to write as 0.
    min_size, max_size : float, optional
        Leave out smaller and larger objects, in the units of their table.
    border, trim : bool, optional
        Whether objects at the border are kept, and whether halos are trimmed. These and the sizes
        are the model's own by default.
    device : {"auto", "cpu", "cuda", "mps"}
        Where DINOv2 runs, for the deep preset.
    client : dask.distributed.Client, optional
        A cluster to run the work of each image on.
    include, axes, spacing, job : optional
        As for `open_images`.

    Returns
    -------
    list or dict of uint8 arrays, or None if there is an `out`
        A list for a list of images, with None for one that was skipped. Otherwise a dict by name.

    Examples
    --------
    >>> apply(model, "images", "results", export=["masks", "objects"])  # doctest: +SKIP
    """
    from napari_topicseg.features.descriptors import need_backbone
    from napari_topicseg.features.dinov2 import prepare_backbone
    from napari_topicseg.pipeline.apply import Segmenter, for_images
    from napari_topicseg.pipeline.export import export as write
    from napari_topicseg.pipeline.objects import with_object_limits
    from napari_topicseg.pipeline.products import checked_products

    products = checked_products(inputs.names_in(export))
    if out is None and (products != {"masks"} or background):
        asked = "background" if background else "export"
        raise TopicsegError(f"{asked} needs a folder to write in. Give it as out.")
    loaded = _model_from(model, "The first argument of apply")
    loaded = with_object_limits(
        loaded, min_size=min_size, max_size=max_size, border=border, trim=trim
    )
    with running(job, client, images, labels, device=device) as job:
        if client is None and need_backbone(loaded.parameters.evidence.names):
            prepare_backbone(loaded.extractor.backbone, job)
        found, masks = (
            inputs.images_from(
                images, job, labels, include=include, overrides=Overrides.parse(axes, spacing)
            ),
            None,
        )
        if labels is not None:
            masks = inputs.masks_from(labels, found, job, "labels", values)
        if out is not None:
            if client is not None:
                outputs.check_folder(as_path(out), job, images, labels, client=client)
            written = partial(write, labels=masks, products=products, background=background)
            return written(loaded, found, as_path(out), job)
        task = partial(_masks_of, Segmenter.of(for_images(loaded, found, job), masks))
        results = job.map("Segmenting", task, loaded.extractor.taken(whole_volumes(found)))
        if not (named := found.join({n: mask for _, pages in results for n, mask in pages})):
            raise TopicsegError(f"Nothing was segmented. {job.why_nothing()}")
    if is_path(images) or isinstance(images, Mapping):
        return named
    return [named.get(name) for name in found.items]


def _model_from(given: "Model | Location", what: str) -> "Model":
    from napari_topicseg.ldmrf.model import Model

    loaded = load_model(given) if is_path(given) else given
    if not isinstance(loaded, Model):
        raise TopicsegError(f"{what} is a model, or the path of a model file.")
    return loaded


def _masks_of(segmenter: Any, image: "Image") -> list[tuple[str, np.ndarray]]:
    """The name and the mask of each plane."""
    pages = segmenter(image).labels.reshape(image.levels[0])
    return [(plane.name, page) for plane, page in zip(image.z_planes(), pages, strict=True)]


def score(
    predicted: Source,
    truth: Source,
    *,
    exclude: Source | None = None,
    classes: Sequence[str] = (),
    values: Values | None = None,
    job: Job | None = None,
) -> "Scores":
    """Compare predicted masks with true ones.

    Parameters
    ----------
    predicted, truth : path, or list or dict of arrays
        Both are folders, or both are arrays.
    exclude : path, or list or dict of arrays, optional
        The labels that were trained on. Images and planes that have any are not scored.
    classes, values : optional
        As for `train`, and of the truth.
    job : Job, optional
        As for `open_images`.

    Returns
    -------
    Scores
        Its `total` pools all the pixels, and `per_image` has the same by name.

    Examples
    --------
    >>> score("results", "masks", exclude="strokes").total.mean_iou  # doctest: +SKIP
    """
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
    axes: str | None = None,
    spacing: Lengths | None = None,
    device: str = "auto",
    job: Job | None = None,
    **settings: Any,
) -> "list[Path]":
    """Run the experiments of the two papers.

    Parameters
    ----------
    images : path, or list or dict of arrays
        A folder or a file, or arrays that are H × W, H × W × C or from `as_image`.
    truth : path, or list or dict of arrays
        Full masks, of which each split reveals some as labels.
    out : path
        A folder for the tables and plots.
    only : str or sequence of str, optional
        The experiments to run. The default is all of them.
    splits : int
        How many random splits are averaged.
    shares : sequence of int, optional
        The percentages of labelled images to try.
    objects : path, optional
        Masks that number the true objects, for discovery's overlap.
    classes, values, preset, device, **settings : optional
        As for `train`.
    include, axes, spacing, job : optional
        As for `open_images`.

    Returns
    -------
    list of Path
        The files that were written.
    """
    from napari_topicseg.experiments.plan import Plan, run_experiments

    plan = Plan.of(inputs.names_in(only), preset, settings, splits, shares)
    with running(job, device=device) as job:
        found = inputs.images_from(
            images, job, truth, objects, include=include, overrides=Overrides.parse(axes, spacing)
        )
        masks = inputs.masks_from(truth, found, job, "truth", values, classes)
        protected = inputs.folders_among(images, truth, objects)
        instances = None if objects is None else as_path(objects)
        return run_experiments(plan, found, masks, instances, as_path(out), protected, job)


def open_images(
    images: Source,
    *,
    include: str | Iterable[str] = (),
    axes: str | None = None,
    spacing: Lengths | None = None,
    job: Job | None = None,
) -> "list[Image]":
    """List some images, without holding their pixels.

    Parameters
    ----------
    images : path, or list or dict of arrays
        A folder or a file, or arrays that are H × W, H × W × C or from `as_image`.
    include : str or sequence of str, optional
        Files or subfolders to use although their names say that they are not images.
    axes : str, optional
        Such as "ZYX". It overrules what the images say.
    spacing : sequence of float, optional
        (Z, Y, X) or (Y, X) in µm. It overrules what the images say.
    job : Job, optional
        Reports progress, can be cancelled, and notes the files that are skipped.

    Returns
    -------
    list of Image
        One for each plane or volume. Their `pixels()` share one scale of brightness.

    Examples
    --------
    >>> [image.pixels().shape for image in open_images([np.zeros((4, 6))])]
    [(4, 6, 1)]
    """
    from napari_topicseg.collection.images.brightness import with_limits

    with running(job) as job:
        found = inputs.images_from(
            images, job, include=include, overrides=Overrides.parse(axes, spacing)
        )
        return list(dict.fromkeys(plane.volume for plane in with_limits(found, job)))


def as_image(
    data: Any,
    *,
    axes: str | None = None,
    spacing: Lengths | None = None,
    channels: Sequence[str] = (),
) -> Any:
    """Make an array an input of the verbs. It is neither copied nor read.

    Parameters
    ----------
    data : array, or list of arrays
        Of numpy, dask, zarr or the like. A list is a pyramid, from full size down.
    axes : str, optional
        One letter for each axis: Y and X, and any of T, Z, and C for channels or S for RGB(A).
        By default a short last axis is channels, and ahead of Y and X come Z and then T.
    spacing : sequence of float, optional
        (Z, Y, X) or (Y, X), in µm.
    channels : sequence of str, optional
        The names of the channels.

    Returns
    -------
    Image, or a list of them if there are several time points

    Examples
    --------
    >>> as_image(np.zeros((2, 9, 64, 64)), axes="CZYX", channels=["DAPI", "GFP"]).levels
    [(9, 64, 64)]
    """
    from napari_topicseg.collection.images.arrays import array_images

    images = array_images("image", data, Overrides.parse(axes, spacing), channels)
    return images if len(images) > 1 else images[0]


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
