"""Segmenting a collection, and writing the results to a folder."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from napari_topicseg.collection.folders.output_names import mask_names, output_stems, place_of
from napari_topicseg.collection.folders.outputs import check_subfolders, writing_results
from napari_topicseg.collection.images.display import overlay, to_rgb
from napari_topicseg.collection.images.files import FileImage
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.finding import find_masks
from napari_topicseg.collection.masks.legend import Legend, name_key, read_legend, write_legend
from napari_topicseg.collection.masks.masks import FileMasks, Masks
from napari_topicseg.collection.masks.writing import (
    write_mask,
    write_mask_tiff,
    write_picture,
    write_probabilities,
)
from napari_topicseg.errors import TopicsegError
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.pipeline.apply import Segmenter
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.areas import AREA_COLUMNS, area_rows
from napari_topicseg.scoring.csv_text import write_csv

PRODUCTS = ("masks", "tiff", "overlays", "probabilities", "areas")

_MASK_ENDINGS = {"masks": ".png", "tiff": ".tif"}
_Rows = list[tuple[object, ...]]


class _Task(NamedTuple):
    image: Image
    stem: PurePosixPath
    stack: PurePosixPath | None
    """The TIFF that this plane's mask is a page of, if all of its stack is exported."""


class _Result(NamedTuple):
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

    Refuses an `out` that holds any of the images, the labels or the `protected` paths, or that
    holds images or masks which were not exported to it.
    """
    products = checked_products(products)
    sources = {image.path.parent for image in images if isinstance(image, FileImage)}
    sources |= {labels.folder} if isinstance(labels, FileMasks) else set()
    segmenter = Segmenter.of(model, labels)
    with writing_results(out, job, sources.union(protected)):
        _write_all(_Writer(segmenter, out.absolute(), products), images, job)


def checked_products(names: Iterable[str]) -> frozenset[str]:
    """Refuse anything but one or more of `PRODUCTS`."""
    products = frozenset(names)
    if unknown := sorted(products - set(PRODUCTS)) if products else [""]:
        raise TopicsegError(f"{unknown[0]!r} can't be exported. Use some of {', '.join(PRODUCTS)}.")
    return products


def _write_all(writer: "_Writer", images: Sequence[Image], job: Job) -> None:
    with_masks = bool(writer.products & _MASK_ENDINGS.keys())
    tasks = _tasks(images, stacks=with_masks)
    check_subfolders(writer.out, (task.stem for task in tasks))
    if with_masks or "probabilities" in writer.products:
        _check_leftovers(writer, tasks, job)
        write_legend(writer.out / "classes.txt", writer.legend)
    areas: _Rows = []
    # Closing waits for the running tasks, so that none writes after the folder is sealed.
    with closing(done for done in job.map("Segmenting", writer, tasks)) as results:
        if not writer.collect(results, areas):
            raise TopicsegError(f"Nothing was exported. {job.why_nothing()}")
    if "areas" in writer.products:
        write_csv(writer.out / "areas.csv", AREA_COLUMNS, areas)


def _check_leftovers(writer: "_Writer", tasks: Sequence[_Task], job: Job) -> None:
    """A new class list must not give other names to the masks that an earlier export leaves."""
    out = writer.out
    if not (out / "classes.txt").exists():
        return
    names = {each.value: name_key(each.name) for each in writer.legend}
    if any(names.get(e.value) != name_key(e.name) for e in read_legend(out / "classes.txt")):
        replaced = {path for task in tasks for path in writer.masks_of(task)}
        for entry in (e for e in find_masks(out, job) if e.path not in replaced):
            raise TopicsegError(
                f"{entry.path} is from a model with other classes, and would be left among the "
                "new masks. Choose a new or empty folder for the results."
            )


def _tasks(images: Sequence[Image], stacks: bool) -> list[_Task]:
    """One for each image, with the planes of a file together and in order."""
    names, stems = mask_names(images), output_stems(images)
    counts = Counter(place_of(image)[0] for image in images)
    order = {path: position for position, path in enumerate(counts)}
    tasks = []
    for image in sorted(images, key=lambda each: (order[place_of(each)[0]], place_of(each)[1])):
        path, _ = place_of(image)
        whole = stacks and isinstance(image, FileImage) and 1 < image.planes == counts[path]
        stack = PurePosixPath(f"{stems[path]}.tif") if whole else None
        tasks.append(_Task(image, names[image.name].with_suffix(""), stack))
    return tasks


@dataclass(frozen=True, eq=False)
class _Writer:
    """The task for one image. It writes its own files, so that little has to travel back."""

    segmenter: Segmenter
    out: Path
    products: frozenset[str]

    @property
    def legend(self) -> Legend:
        return self.segmenter.legend

    def __call__(self, task: _Task) -> _Result:
        image, products = task.image, self.products
        result = self.segmenter(image, probabilities="probabilities" in products)
        mask = result.labels
        size = image.pixel_size() if isinstance(image, FileImage) else None
        for path in () if task.stack else self.masks_of(task):
            if path.suffix == ".png":
                write_mask(path, mask, self.legend, durable=False)
            else:
                write_mask_tiff(path, [mask], self.legend, size)
        if result.probabilities is not None:
            path = self.out / "probabilities" / f"{task.stem}.probabilities.tif"
            write_probabilities(path, result.probabilities, self.segmenter.model.legend, size)
        del result
        if "overlays" in products:
            picture = overlay(to_rgb(image.pixels()), mask, self.legend.palette())
            write_picture(self.out / "overlays" / f"{task.stem}.overlay.png", picture)
        areas = area_rows(image.name, mask, self.legend, size) if "areas" in products else []
        return _Result(mask if task.stack else None, areas)

    def masks_of(self, task: _Task) -> list[Path]:
        """The task's mask files. An older one in the other format is renewed, or would be read."""
        if task.stack:
            return [self.out / task.stack]
        paths = {kind: self.out / f"{task.stem}{end}" for kind, end in _MASK_ENDINGS.items()}
        wanted = self.products & paths.keys()
        return [
            path for kind, path in paths.items() if kind in wanted or (wanted and path.exists())
        ]

    def collect(self, results: Iterator[tuple[_Task, _Result]], areas: _Rows) -> bool:
        """Join planes into stacks and add to `areas`. False if there were no results."""
        any_results = False
        for stack, group in groupby(results, lambda done: done[0].stack):
            any_results = True
            if stack:
                self._write_stack(stack, group, areas)
            else:
                areas.extend(row for _, result in group for row in result.areas)
        return any_results

    def _write_stack(
        self, name: PurePosixPath, results: Iterator[tuple[_Task, _Result]], areas: _Rows
    ) -> None:
        """Write the pages as they arrive. A plane that was skipped gets a page of zeros."""
        first = next(results)
        stack = first[0].image
        assert isinstance(stack, FileImage)

        def pages() -> Iterator[np.ndarray]:
            waiting: tuple[_Task, _Result] | None = first
            for plane in range(stack.planes):
                if (
                    waiting
                    and waiting[1].page is not None
                    and place_of(waiting[0].image)[1] == plane
                ):
                    areas.extend(waiting[1].areas)
                    yield waiting[1].page
                    waiting = next(results, None)
                else:
                    yield np.zeros(stack.shape(), np.uint8)

        write_mask_tiff(self.out / name, pages(), self.legend, stack.pixel_size())
