"""Segmenting a collection, and writing the results to a folder."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, groupby
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from napari_topicseg.collection.folders.output_names import mask_names, output_stems, place_of
from napari_topicseg.collection.folders.outputs import (
    Output,
    OutputFolder,
    check_subfolders,
    writing_results,
)
from napari_topicseg.collection.images.image import Image, whole_volumes
from napari_topicseg.collection.masks.legend import Legend, write_legend
from napari_topicseg.collection.masks.masks import FileMasks, Masks
from napari_topicseg.collection.masks.sheets import ArraySheet, Sheet, read_sheets
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.pipeline.apply import Segmenter, for_images
from napari_topicseg.pipeline.products import (
    AREAS,
    OBJECT_PRODUCTS,
    OBJECTS,
    ProductWriter,
    Staged,
    Subject,
    checked_products,
)
from napari_topicseg.pipeline.streaming import BlockPlan, Streamer
from napari_topicseg.runtime.cache import digest
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.areas import AREA_COLUMNS
from napari_topicseg.scoring.csv_text import write_csv

if TYPE_CHECKING:
    from napari_topicseg.objects.edits import Edit
    from napari_topicseg.objects.table import Table

_CLASSES = "classes.txt"


class _Task(NamedTuple):
    """What the model takes as one, of the source at `path`. A lone plane has its `subject`."""

    image: Image
    path: PurePosixPath
    subject: Subject | None


def export(
    model: Model,
    images: Sequence[Image],
    out: Path,
    job: Job,
    *,
    labels: Masks | None = None,
    products: Iterable[str] = ("masks",),
    protected: Iterable[Path] = (),
    edits: "Mapping[str, Sequence[Edit]] | None" = None,
    background: str | None = None,
) -> None:
    """Segment `images`, volumes or their planes, with `labels` on top, and write `products`.

    `edits` are the corrections of objects, by the name of the volume. The class named
    `background` is 0 in the masks and clear in the overlays.
    Refuses an `out` that holds any of the images, the labels or the `protected` paths, or whose
    files would be lost or mixed with the new ones. See `collection.folders.outputs`.
    """
    products = checked_products(frozenset(products))
    counting, edits = bool(products & OBJECT_PRODUCTS), edits or {}
    if counting and not model.objects:
        raise TopicsegError("The model counts no class as objects. Train it with --objects CLASS.")
    model = for_images(model, [plane for image in images for plane in image.z_planes()], job)
    sources = {image.path.parent for image in images if image.is_file}
    sources |= {labels.folder} if isinstance(labels, FileMasks) else set()
    segmenter, subjects = Segmenter.of(model, labels), _subjects(images)
    check_subfolders(out, (own[0].stem for own in subjects.values()))
    covered = {_CLASSES}.union(*(each.files() for own in subjects.values() for each in own))

    def covers(name: str) -> bool:
        return name in covered or any(str(up) in covered for up in PurePosixPath(name).parents)

    legend = segmenter.legend
    zero = _value_of(legend, background) if background else 0
    made_by = model.digest, legend.values, legend.names, *model.objects
    output = Output(digest(*made_by, "background", zero) if zero else digest(*made_by), covers)
    with writing_results(out, job, sources.union(protected), output) as folder:
        streamer = Streamer(segmenter, folder.unfinished, "probabilities" in products, counting)
        writer = ProductWriter(segmenter, folder.staging, products, background=zero)
        if counting:
            # These load slowly, and most exports count nothing.
            from napari_topicseg.pipeline.objects_export import ObjectWriter, write_table

            layer = 1 + len(model.legend) * streamer.probabilities
            objects = ObjectWriter(model.objects, legend, edits, products, folder.staging, layer)
            writer = replace(writer, objects=objects)
        worker, areas = _Worker(streamer, writer), []
        tables: list[Table] = []
        # Closing waits for the running tasks, so that none writes after the folder is let go.
        with closing(_staged(worker, subjects, job)) as results:
            if (first := next(results, None)) is None:
                raise TopicsegError(f"Nothing was exported. {job.why_nothing()}")
            if products - {"overlays", "areas"} - OBJECT_PRODUCTS:
                with folder.writing(_CLASSES) as path:
                    write_legend(path, legend, zero)
            for done in chain([first], results):
                _publish(folder, done, edits, job)
                areas.extend(done.areas)
                tables.extend(done.objects)
        if tables:
            with folder.writing(OBJECTS) as path:
                write_table(path, tables)
        if "areas" in products:
            with folder.writing(AREAS) as path:
                write_csv(path, AREA_COLUMNS, areas)
        folder.finish()


def _value_of(legend: Legend, name: str) -> int:
    if found := legend.named(name):
        return found.value
    raise TopicsegError(
        f"There is no class {name!r} to export as 0. The classes are {', '.join(legend.names)}."
    )


def _subjects(images: Sequence[Image]) -> dict[PurePosixPath, list[Subject]]:
    """For each source, one subject if all its planes are given, and else one for each that is."""
    planes = [plane for image in images for plane in image.z_planes()]
    mask_names(planes)  # This refuses images whose masks would have one name.
    stems, sources = output_stems(planes), defaultdict(list)
    for plane in planes:
        sources[place_of(plane)[0]].append(plane)
    subjects = {}
    for path, own in sources.items():
        own.sort(key=lambda plane: plane.plane or 0)
        groups = [own] if len(own) == own[0].planes else [[plane] for plane in own]
        subjects[path] = [Subject(group, stems[path]) for group in groups]
    return subjects


@dataclass(frozen=True, eq=False)
class _Worker:
    """Runs one task. A lone plane's files are staged here, so that little has to travel back."""

    streamer: Streamer
    writer: ProductWriter

    def __call__(self, task: _Task) -> Staged | BlockPlan:
        streamer = self.streamer
        if task.subject is None or streamer.streams(task.image):
            return streamer.start(task.image)
        found = streamer.segmenter(task.image, probabilities=streamer.probabilities)
        return self.writer.stage(task.subject, [ArraySheet(streamer.layers(found))], Job(workers=1))


def _staged(
    worker: _Worker, subjects: dict[PurePosixPath, list[Subject]], job: Job
) -> Generator[Staged]:
    """Sources with blocks to stream come last, and take all the workers in turn."""
    tasks = []
    for path, own in subjects.items():
        lone = {each.planes[0]: each for each in own if len(each.planes) == 1}
        volumes = whole_volumes([plane for each in own for plane in each.planes])
        taken = worker.streamer.segmenter.model.extractor.taken(volumes)
        tasks += [_Task(image, path, lone.get(image)) for image in taken]
    waiting = {}
    with closing(done for done in job.map("Segmenting", worker, tasks)) as results:
        for path, group in groupby(results, lambda done: done[0].path):
            plans = {}
            for task, result in group:
                if isinstance(result, Staged):
                    yield result
                else:
                    plans[task.image] = result
            if any(plan.left for plan in plans.values()):
                waiting[path] = plans
            else:
                yield from _assembled(worker, subjects[path], plans, job)
    for path, plans in waiting.items():
        yield from _assembled(worker, subjects[path], plans, job)


def _assembled(
    worker: _Worker, subjects: Sequence[Subject], plans: dict[Image, BlockPlan], job: Job
) -> Iterator[Staged]:
    sheets: dict[Image, Sheet] = {}
    for image, plan in plans.items():
        if worker.streamer.finish(image, plan, job):
            found = read_sheets(plan.files, image.levels[0])
            sheets.update(zip(image.z_planes(), found, strict=True))
    for subject in subjects:
        if any(plane in sheets for plane in subject.planes):
            if any(plan.left for plan in plans.values()):
                job.report(f"Writing {subject.stem}", 0, 1)
            yield worker.writer.stage(subject, [sheets.get(p) for p in subject.planes], job)


def _publish(
    folder: OutputFolder, staged: Staged, edits: "Mapping[str, Sequence[Edit]]", job: Job
) -> None:
    subject, files = staged.subject, staged.subject.files()
    for plane, mask in zip(subject.planes, staged.digests, strict=True):
        own = edits.get(plane.volume.name)
        folder.note_mask(subject.file("masks", plane), digest(mask, *own) if own else mask, files)
    for name, path in staged.paths.items():
        try:
            folder.publish(name, path)
        except UnusableFile as error:
            job.skipped[error.name] = error.reason
