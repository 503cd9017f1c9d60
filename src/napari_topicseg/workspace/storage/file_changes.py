"""Which images were added, changed or removed since the project was last open."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from napari_topicseg.collection.images.image import Image
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.notices import counted, some_of
from napari_topicseg.workspace.storage.project import Project
from napari_topicseg.workspace.storage.records import STAMPS, Stamp


class Changes(NamedTuple):
    digests: dict[str, str]
    added: list[str]
    changed: list[str]
    removed: list[str]

    def describe(self, painted: Collection[str]) -> str:
        kinds = {"added": self.added, "changed": self.changed, "removed": self.removed}
        parts = [
            f"{counted(len(names), 'image')} {verb} ({some_of(names)})"
            for verb, names in kinds.items()
            if names
        ]
        text = f"Since last time: {'; '.join(parts)}." if parts else ""
        if any(name in painted for name in self.removed):
            text += " The paint of a missing image is kept."
        if any(name in painted for name in self.changed):
            text += " Check that the paint of a changed image still fits it."
        return text


def find_changes(project: Project, images: Sequence[Image], job: Job) -> Changes:
    """Only files that are new or have a new size or date are read. New content is a change."""
    old, new = STAMPS.read(project), {}
    for index in job.steps("Checking the files", len(images)):
        image = images[index]
        with suppress(OSError, UnusableFile):
            if not image.is_file:
                new[image.name] = Stamp(0, 0, image.key)
                continue
            status, known = image.path.stat(), old.get(image.name)
            outside = (status.st_size, status.st_mtime_ns)
            # Files that swap names may well have one size and date.
            same = known and known[:2] == outside and known.inode == status.st_ino
            digest = known.digest if known and same else image.key
            new[image.name] = Stamp(*outside, digest, status.st_ino)
    if new != old:
        with suppress(OSError, TopicsegError):
            STAMPS.write(project, new)
    return Changes(
        {name: stamp.digest for name, stamp in new.items()},
        [name for name in new if old and name not in old],
        [name for name in new if name in old and old[name].digest != new[name].digest],
        [name for name in old if name not in new],
    )
