"""What `project.json` holds."""

import os
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeInt

from napari_topicseg.collection.masks.legend import LabelClass, Legend
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.atomic import stays_inside
from napari_topicseg.workspace.storage.json_files import read_json

FORMAT = 1


def _names_a_path(path: str) -> str:
    if b"\0" in os.fsencode(path):
        raise ValueError("a path holds a null character")
    return path


def _valid_classes(classes: tuple[LabelClass, ...]) -> tuple[LabelClass, ...]:
    if any(not 0 <= level <= 255 for each in classes for level in each.colour):
        raise ValueError("a colour is out of range")
    try:
        return Legend(classes).classes
    except TopicsegError as error:
        raise ValueError(str(error)) from error


Folder = Annotated[str, AfterValidator(_names_a_path)]
InnerPath = Annotated[str, AfterValidator(stays_inside)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Training(Record):
    """Where the model came from. It is up to date while `inputs` is the paint's own digest.

    `model` is never used twice, as the same paint gives another model once the images change.
    """

    model: str = Field(default_factory=lambda: uuid4().hex)
    inputs: str
    painted: frozenset[str] = frozenset()


class Mark(Record):
    """The mean IoU after one training: against the truth if there is any, and as estimated."""

    model: str
    score: float | None = None
    estimate: float | None = None


class Manifest(Record):
    """Folders are relative to the project, and paint files to its `labels` folder.

    `contents` has the digest of each painted image, by which its paint follows it.
    """

    format: int = FORMAT
    images: Folder = ".."
    include: tuple[str, ...] = ()
    truth: Folder | None = None
    axes: str | None = None
    spacing: tuple[float, ...] | None = None
    meanings: dict[str, dict[str, str | None]] = Field(default_factory=dict)
    classes: Annotated[tuple[LabelClass, ...], AfterValidator(_valid_classes)] = ()
    paint: dict[str, InnerPath] = Field(default_factory=dict)
    contents: dict[str, str] = Field(default_factory=dict)
    current: str | None = None
    live: bool = True
    train_settings: dict[str, Any] = Field(default_factory=dict)
    discover_settings: dict[str, Any] = Field(default_factory=dict)
    training: Training | None = None
    marks: tuple[Mark, ...] = ()
    topic: NonNegativeInt | None = None
    topic_names: dict[int, str] = Field(default_factory=dict)


def read_manifest(path: Path) -> Manifest:
    """Raises ValueError if the file is damaged, and TopicsegError if its format is newer."""
    content = read_json(path)
    version = content.get("format") if isinstance(content, dict) else None
    if not isinstance(version, int) or not (version > FORMAT or "images" in content):
        raise ValueError("it is not a project's manifest")
    if version > FORMAT:
        raise TopicsegError(
            f"{path} is a project of format {version}, and this release reads formats up to "
            f"{FORMAT}. Upgrade napari-topicseg to open it."
        )
    return Manifest.model_validate(content)
