"""Segmenting a collection, and writing the results to a folder."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from napari_topicseg.collection.folders.output_names import (
    mask_names,
    output_name,
    output_stems,
    place_of,
    plane_ending,
)
from napari_topicseg.collection.folders.outputs import (
    Output,
    OutputFolder,
    check_subfolders,
    writing_results,
)
from napari_topicseg.collection.images.display import overlay, to_rgb
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.legend import Legend, write_legend
from napari_topicseg.collection.masks.masks import FileMasks, Masks
from napari_topicseg.collection.masks.writing import (
    write_mask,
    write_mask_tiff,
    write_picture,
    write_probabilities,
)
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.pipeline.apply import Segmenter
from napari_topicseg.runtime.atomic import partial_in
from napari_topicseg.runtime.cache import digest
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.areas import AREA_COLUMNS, area_rows
from napari_topicseg.scoring.csv_text import write_csv

PRODUCTS = ("masks", "tiff", "overlays", "probabilities", "areas")

_CLASSES, _AREAS = "classes.txt", "areas.csv"
# The folder and the ending of each product that an image has a file of.
_FILES = {
    "masks": ("", ".png"),
    "tiff": ("", ".tif"),
    "overlays": ("overlays", ".overlay.png"),
    "probabilities": ("probabilities", ".probabilities.tif"),
}
_Rows = list[tuple[object, ...]]


class _Task(NamedTuple):
    image: Image
    stem: PurePosixPath
    stacked: bool
    """Whether its mask is a page of one TIFF, because all of its stack is exported."""

    @property
    def stack(self) -> str:
        return str(output_name(self.stem, ".tif"))

    def file(self, product: str) -> str:
        folder, ending = _FILES[product]
        return str(folder / output_name(self.stem, plane_ending(self.image) + ending))

    def files(self) -> set[str]:
        """Every file that any export may make from this image's mask."""
        return {_AREAS, self.stack, *map(self.file, _FILES)}


class _Result(NamedTuple):
    staged: dict[str, Path]
    mask_digest: str
    page: np.ndarray | None
    areas: _Rows


def export(
    model: Model,
    images: Sequence[Image],
    out: Path,
    job: Job,
    *,
    labels: Masks | None = None,
    products: Iterable[str] = ("masks",),
    protected: Iterable[Path] = (),
) -> None:
    """Segment `images`, with `labels` on top, and write some of `PRODUCTS` in `out`.

    Refuses an `out` that holds any of the images, the labels or the `protected` paths, or whose
    files would be lost or mixed with the new ones. See `collection.folders.outputs`.
    """
    products = checked_products(products)
    sources = {image.path.parent for image in images if image.is_file}
    sources |= {labels.folder} if isinstance(labels, FileMasks) else set()
    segmenter = Segmenter.of(model, labels)
    tasks = _tasks(images, stacks=bool(products & {"masks", "tiff"}))
    check_subfolders(out, (task.stem for task in tasks))
    covered = {_CLASSES}.union(*(task.files() for task in tasks))
    legend = segmenter.legend
    output = Output(digest(model.digest, legend.values, legend.names), covered.__contains__)
    with writing_results(out, job, sources.union(protected), output) as folder:
        publisher = _Publisher(folder, legend, products, job)
        writer = _Writer(segmenter, folder.staging, products)
        # Closing waits for the running tasks, so that none writes after the folder is let go.
        with closing(done for done in job.map("Segmenting", writer, tasks)) as results:
            publisher.publish_all(results)


def checked_products(names: Iterable[str]) -> frozenset[str]:
    """Refuse anything but one or more of `PRODUCTS`."""
    products = frozenset(names)
    if unknown := sorted(products - set(PRODUCTS)) if products else [""]:
        raise TopicsegError(f"{unknown[0]!r} can't be exported. Use some of {', '.join(PRODUCTS)}.")
    return products


def _tasks(images: Sequence[Image], stacks: bool) -> list[_Task]:
    """One for each image, with the planes of a file together and in order."""
    mask_names(images)  # This refuses images whose masks would have one name.
    stems = output_stems(images)
    counts = Counter(place_of(image)[0] for image in images)
    order = {path: position for position, path in enumerate(counts)}
    tasks = []
    for image in sorted(images, key=lambda each: (order[place_of(each)[0]], place_of(each)[1])):
        path, _ = place_of(image)
        whole = stacks and 1 < image.planes == counts[path]
        tasks.append(_Task(image, stems[path], whole))
    return tasks


@dataclass(frozen=True, eq=False)
class _Writer:
    """The task for one image. It stages its own files, so that little has to travel back."""

    segmenter: Segmenter
    staging: Path
    products: frozenset[str]

    def __call__(self, task: _Task) -> _Result:
        image, products, legend = task.image, self.products, self.segmenter.legend
        staged: dict[str, Path] = {}

        def stage(product: str) -> Path:
            return staged.setdefault(task.file(product), partial_in(self.staging))

        result = self.segmenter(image, probabilities="probabilities" in products)
        mask = result.labels
        size = image.spacing
        if "masks" in products and not task.stacked:
            write_mask(stage("masks"), mask, legend, durable=False)
        if "tiff" in products and not task.stacked:
            write_mask_tiff(stage("tiff"), [mask], legend, image)
        if result.probabilities is not None:
            learned = self.segmenter.model.legend
            write_probabilities(stage("probabilities"), result.probabilities, learned, size)
        del result
        if "overlays" in products:
            shown = to_rgb(image.pixels(self.segmenter.model.extractor.limits))
            picture = overlay(shown, mask, legend.palette())
            write_picture(stage("overlays"), picture)
        areas = area_rows(image.name, mask, legend, size) if "areas" in products else []
        return _Result(staged, digest(mask), mask if task.stacked else None, areas)


class _Publisher:
    """Puts the tasks' files in their places, and writes those that several images share."""

    def __init__(
        self, folder: OutputFolder, legend: Legend, products: frozenset[str], job: Job
    ) -> None:
        self._folder, self._legend, self._products, self._job = folder, legend, products, job
        self._areas: _Rows = []

    def publish_all(self, results: Iterator[tuple[_Task, _Result]]) -> None:
        if (first := next(results, None)) is None:
            raise TopicsegError(f"Nothing was exported. {self._job.why_nothing()}")
        if self._products - {"overlays", "areas"}:
            with self._folder.writing(_CLASSES) as path:
                write_legend(path, self._legend)
        published = (self._publish(*done) for done in chain([first], results))
        for stack, group in groupby(published, lambda done: done[0].stacked and done[0].stack):
            if stack:
                self._write_stack(stack, group)
        if "areas" in self._products:
            with self._folder.writing(_AREAS) as path:
                write_csv(path, AREA_COLUMNS, self._areas)

    def _publish(self, task: _Task, result: _Result) -> tuple[_Task, np.ndarray | None]:
        self._folder.note_mask(task.file("masks"), result.mask_digest, task.files())
        for name, staged in result.staged.items():
            self._publish_file(name, staged)
        self._areas += result.areas
        return task, result.page

    def _publish_file(self, name: str, staged: Path) -> None:
        try:
            self._folder.publish(name, staged)
        except UnusableFile as error:
            self._job.skipped[error.name] = error.reason

    def _write_stack(self, name: str, planes: Iterator[tuple[_Task, np.ndarray | None]]) -> None:
        """Write the pages as they arrive. A plane that was skipped gets a page of zeros."""
        first = next(planes)
        stack = first[0].image
        shapes = [each.shape()[1:] for each in stack.source.datasets() for _ in range(each.planes)]

        def pages() -> Iterator[np.ndarray]:
            waiting: tuple[_Task, np.ndarray | None] | None = first
            for plane in range(stack.planes):
                if waiting and waiting[1] is not None and place_of(waiting[0].image)[1] == plane:
                    yield waiting[1]
                    waiting = next(planes, None)
                else:
                    yield np.zeros(shapes[plane], np.uint8)

        staged = partial_in(self._folder.staging)
        write_mask_tiff(staged, pages(), self._legend, stack)
        self._publish_file(name, staged)
