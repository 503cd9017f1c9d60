"""What `project.json` holds."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self
from uuid import uuid4

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from napari_topicseg.collection.images.dataset import Overrides
from napari_topicseg.collection.masks.legend import LabelClass, Legend
from napari_topicseg.errors import TopicsegError
from napari_topicseg.objects.edits import Edit
from napari_topicseg.objects.object_class import ObjectClass
from napari_topicseg.runtime.atomic import stays_inside
from napari_topicseg.runtime.cache import digest
from napari_topicseg.workspace.storage.json_files import read_json

FORMAT = 2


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
ModelName = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
Score = Annotated[float, Field(ge=0, le=1)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Training(Record):
    """One model: its name, the painted images, its classes' values, and its mean IoU.

    `base` is the loaded model that it goes on from, or its own name if it was loaded itself. It
    is `interim` while its training runs. `size` is its file's, and 0 once that is no longer kept.
    """

    model: ModelName = Field(default_factory=lambda: uuid4().hex)
    base: ModelName | None = None
    painted: frozenset[str] = frozenset()
    values: tuple[int, ...] = ()
    interim: bool = False
    size: NonNegativeInt = 0
    score: Score | None = None
    estimate: Score | None = None

    @property
    def kept(self) -> bool:
        return self.size > 0

    def without_model(self) -> Self:
        return self.model_copy(update={"size": 0, "painted": frozenset()})


class Manifest(Record):
    """Folders are relative to the project, and paint files to its `labels` folder.

    `contents` has the digest of each painted image, by which its paint follows it. `model` is
    the one in use, and is up to date while `inputs` is the present `training_inputs`. `chosen` has
    the model that was last in use with each of the earlier inputs. `preview` is the quick fit
    that was on show when the project was closed, if one was. `objects` has the classes that are
    counted, and `objects_from` the loaded model that last brought some. A project of open layers
    has the key and the name of each in `arrays`. `maps` stands for the present topic maps, and is
    empty if there are none. `topic_classes` are the values of the classes that naming added.
    `objects_in_use` is `objects` with what was last learned about them.
    """

    format: int = FORMAT
    images: Folder = ".."
    arrays: tuple[tuple[str, str], ...] = ()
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
    background: int | None = None
    hidden: tuple[int, ...] = ()
    outlines: bool = False
    products: tuple[str, ...] = ("masks", "areas", "objects")
    background_as_zero: bool = False
    train_settings: dict[str, Any] = Field(default_factory=dict)
    discover_settings: dict[str, Any] = Field(default_factory=dict)
    trainings: tuple[Training, ...] = ()
    model: ModelName | None = None
    inputs: str = ""
    chosen: dict[str, ModelName] = Field(default_factory=dict)
    preview: Training | None = None
    preview_inputs: str = ""
    objects: tuple[ObjectClass, ...] = ()
    objects_in_use: tuple[ObjectClass, ...] = ()
    objects_from: ModelName | None = None
    object_edits: dict[str, tuple[Edit, ...]] = Field(default_factory=dict)
    topic: NonNegativeInt | None = None
    topic_names: dict[int, str] = Field(default_factory=dict)
    topic_classes: tuple[int, ...] = ()
    maps: str = ""
    groups: PositiveInt | None = None
    own_groups: tuple[tuple[int, ...], ...] = ()
    tile_size: PositiveInt = 100

    @model_validator(mode="after")
    def _has_valid_overrides(self) -> Self:
        try:
            _ = self.overrides
        except TopicsegError as error:
            raise ValueError(str(error)) from error
        return self

    @property
    def overrides(self) -> Overrides:
        return Overrides.parse(self.axes, self.spacing)

    @property
    def kept(self) -> dict[str, Training]:
        """The trainings whose models are kept, by name."""
        return {each.model: each for each in self.trainings if each.kept}


class _LastTraining(Training):
    inputs: str


class _Format1Trainings(Record):
    """Format 1 has a mark for each training, and the rest only for the last."""

    training: _LastTraining | None = None
    marks: tuple[Training, ...] = ()

    def as_fields(self) -> dict[str, Any]:
        trainings = {mark.model: mark for mark in self.marks}
        if not (last := self.training):
            return {"trainings": tuple(trainings.values())} if trainings else {}
        mark = trainings.pop(last.model, Training(model=last.model))
        trainings[last.model] = mark.model_copy(update={"painted": last.painted})
        return {"trainings": tuple(trainings.values()), "model": last.model, "inputs": last.inputs}


def stated(overrides: Overrides) -> dict[str, Any]:
    """The manifest's fields for what the user says of the images."""
    spacing = overrides.spacing and tuple(filter(None, overrides.spacing[:3]))
    return {"axes": overrides.axes, "spacing": spacing}


def training_inputs(paint: Mapping[str, str], settings: dict[str, Any]) -> str:
    """One digest for the saved settings and the digests of the images' paint."""
    return digest(digest(sorted(paint.items())), settings)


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
    if version == 1:
        content |= _Format1Trainings.model_validate(content).as_fields()
    return Manifest.model_validate(content)
