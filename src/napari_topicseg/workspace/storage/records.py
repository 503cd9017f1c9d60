"""The project's files of one record for each image, which can be computed again if lost."""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import Field, TypeAdapter

from napari_topicseg.workspace.storage.json_files import read_json, write_json
from napari_topicseg.workspace.storage.manifest import InnerPath, Record
from napari_topicseg.workspace.storage.project import Project

SKETCH_SIDE = 16


class Stamp(NamedTuple):
    """An image's file as it was last seen."""

    size: int
    modified: int
    digest: str
    inode: int = 0


class Appearance(Record):
    """A painted image's file and picture, by its digest. `sketch` is a tiny RGB copy, in hex."""

    size: int | None = None
    version: tuple[int, ...] = ()
    sample: str = ""
    sketch: str = Field(default="", pattern=f"^([0-9a-f]{{{6 * SKETCH_SIDE**2}}})?$")


class Result(Record):
    """One image's segmentation: where it is, and the model, pixels and paint that it came from."""

    file: InnerPath
    model: str
    image: str
    paint: str
    painted: bool
    doubt: float


class Records[Entry]:
    def __init__(self, name: str, entries: type[dict[str, Entry]]) -> None:
        self._name, self._format = name, TypeAdapter(entries)

    def read(self, project: Project) -> dict[str, Entry]:
        try:
            return self._format.validate_python(read_json(project.folder / self._name))
        except OSError, ValueError:
            return {}

    def write(self, project: Project, entries: Mapping[str, Entry]) -> None:
        content = self._format.dump_python(dict(entries))
        write_json(project.writable(project.folder / self._name), content, durable=False)


STAMPS = Records("images.json", dict[str, Stamp])
APPEARANCES = Records("painted.json", dict[str, Appearance])
RESULTS = Records("results.json", dict[str, Result])
