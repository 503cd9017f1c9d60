"""A project file of one record for each image, which can be computed again if it is lost."""

from collections.abc import Mapping
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from napari_topicseg.runtime.atomic import atomic_write
from napari_topicseg.workspace.storage.project import Project

Entry = TypeVar("Entry")


class Records(Generic[Entry]):
    def __init__(self, project: Project, name: str, entry: type[Entry]) -> None:
        self._project, self._path = project, project.folder / name
        self._format: TypeAdapter[dict[str, Entry]] = TypeAdapter(dict[str, entry])  # type: ignore[valid-type]

    def read(self) -> dict[str, Entry]:
        try:
            return self._format.validate_json(self._path.read_bytes())
        except (OSError, ValueError):
            return {}

    def write(self, entries: Mapping[str, Entry]) -> None:
        with atomic_write(self._project.writable(self._path), durable=False) as file:
            file.write(self._format.dump_json(dict(entries)))
