"""The project's files of one record for each image, which can be computed again if lost."""

from collections.abc import Mapping
from typing import Generic, NamedTuple, TypeVar

from pydantic import TypeAdapter

from napari_topicseg.runtime.atomic import atomic_write
from napari_topicseg.workspace.storage.manifest import InnerPath, Record
from napari_topicseg.workspace.storage.project import Project

Entry = TypeVar("Entry")


class Stamp(NamedTuple):
    """An image's file as it was last seen."""

    size: int
    modified: int
    digest: str


class Result(Record):
    """One image's segmentation: where it is, and the model, pixels and paint that it came from."""

    file: InnerPath
    model: str
    image: str
    paint: str
    painted: bool
    doubt: float


class Records(Generic[Entry]):
    def __init__(self, name: str, entries: type[dict[str, Entry]]) -> None:
        self._name, self._format = name, TypeAdapter(entries)

    def read(self, project: Project) -> dict[str, Entry]:
        try:
            return self._format.validate_json((project.folder / self._name).read_bytes())
        except (OSError, ValueError):
            return {}

    def write(self, project: Project, entries: Mapping[str, Entry]) -> None:
        with atomic_write(project.writable(project.folder / self._name), durable=False) as file:
            file.write(self._format.dump_json(dict(entries)))


STAMPS = Records("images.json", dict[str, Stamp])
RESULTS = Records("results.json", dict[str, Result])
