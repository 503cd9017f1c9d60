"""Paint belongs to a picture, and follows it when its file is renamed or moved."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import PurePosixPath

from napari_topicseg.collection.folders.content_order import sampled_hash
from napari_topicseg.collection.images.image import Image
from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.notices import counted, some_of
from napari_topicseg.workspace.storage.appearance import file_version, looks_like
from napari_topicseg.workspace.storage.manifest import Manifest, Training
from napari_topicseg.workspace.storage.project import Project
from napari_topicseg.workspace.storage.records import APPEARANCES, STAMPS, Appearance

_UNKNOWN = Appearance()


def follow_renames(
    project: Project, manifest: Manifest, images: Sequence[Image], job: Job
) -> Manifest:
    """The manifest, with each image's paint under the name that the image has now.

    Paint whose image has gone keeps its name, unless another picture has taken that. It then gets
    a name that no file has, and returns with its image like the paint of any missing one.
    """
    stamps, by_name = STAMPS.read(project), {image.name: image for image in images}
    # A project of release 0.1.0 has only the stamps.
    seen = {each.digest: Appearance(size=each.size) for each in stamps.values()}
    seen |= APPEARANCES.read(project)
    noted = {name: each.digest for name, each in stamps.items()} | manifest.contents
    worked_on = {**manifest.paint, **manifest.object_edits}.keys()
    contents = {name: noted[name] for name in worked_on if name in noted}
    looks = {name: seen.get(digest, _UNKNOWN) for name, digest in contents.items()}

    def has_left(name: str) -> bool:
        return name not in by_name or _differs(by_name[name], contents[name], looks[name])

    checked = job.map("Checking the painted images", has_left, list(contents), local=True)
    left = {name: contents[name] for name, gone in checked if gone}
    settled = worked_on - left.keys()
    free = [image for image in images if image.name not in settled]
    renames = dict(_pair(left, _find(left, looks, free, job)))
    if moved := [f"{old} is now {new}" for old, new in renames.items()]:
        project.warnings.append(
            f"The paint followed {counted(len(moved), 'renamed image')} ({some_of(moved)})."
        )
    taken, aside = set(renames.values()), {}
    for name in sorted((left.keys() & by_name.keys()) - renames.keys()):
        job.check()
        if name in taken or _is_another_picture(by_name[name], looks[name], seen):
            names = (f"{name} (replaced {n})" for n in count(1))
            aside[name] = next(each for each in names if each not in worked_on)
    if aside:
        project.warnings.append(
            f"Another picture has taken the name of {some_of(list(aside))}. The earlier paint is "
            "kept in the project's labels folder, and returns with its own picture."
        )
    return _renamed(manifest.model_copy(update={"contents": contents}), renames | aside)


def _differs(image: Image, digest: str, look: Appearance) -> bool:
    """A file that can't be read for now keeps its paint."""
    with suppress(OSError, UnusableFile):
        return file_version(image) != look.version and image.key != digest
    return False


def _is_another_picture(image: Image, look: Appearance, seen: Mapping[str, object]) -> bool:
    with suppress(UnusableFile):
        return not looks_like(image, look.sketch) if look.sketch else image.key in seen
    return False


def _find(
    left: Mapping[str, str], looks: Mapping[str, Appearance], images: Sequence[Image], job: Job
) -> dict[str, list[str]]:
    """Names by digest. A file is read in full only if its size and a sample of it fit."""
    samples = defaultdict(set)
    for name in left:
        samples[looks[name].size].add(looks[name].sample)
    sample_of, found = cache(sampled_hash), defaultdict(list)
    for index in job.steps("Looking for renamed images", len(images)) if left else ():
        image = images[index]
        with suppress(OSError, UnusableFile):
            fitting = samples[None] | samples[image.path.stat().st_size]
            if fitting and ("" in fitting or sample_of(image.path) in fitting):
                found[image.key].append(image.name)
    return found


def _pair(left: Mapping[str, str], found: Mapping[str, list[str]]) -> Iterator[tuple[str, str]]:
    """Old and new names. Among copies of one picture, only a file that kept its name is clear."""
    owners = defaultdict(list)
    for name, digest in left.items():
        owners[digest].append(name)
    for digest, olds in owners.items():
        news = found.get(digest, [])
        copies = len(olds) > 1 or len(news) > 1
        groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, names in enumerate((olds, news)):
            for name in names:
                groups[PurePosixPath(name).name if copies else ""][side].append(name)
        yield from ((old[0], new[0]) for old, new in groups.values() if len(old) == len(new) == 1)


def _renamed(manifest: Manifest, names: Mapping[str, str]) -> Manifest:
    def new(name: str) -> str:
        return names.get(name, name)

    def renamed(training: Training) -> Training:
        return training.model_copy(update={"painted": frozenset(map(new, training.painted))})

    return manifest.model_copy(
        update={
            "paint": {new(name): file for name, file in manifest.paint.items()},
            "contents": {new(name): digest for name, digest in manifest.contents.items()},
            "object_edits": {new(name): own for name, own in manifest.object_edits.items()},
            "current": manifest.current and new(manifest.current),
            "trainings": tuple(map(renamed, manifest.trainings)),
            "preview": manifest.preview and renamed(manifest.preview),
        }
    )
