"""What all settings have in common: frozen, checked, and started from a preset."""

from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from napari_topicseg.errors import TopicsegError

Preset = Literal["standard", "paper", "deep"]
DEFAULT_BACKBONE = "facebook/dinov2-small"
# A `type` statement would hide the tuple from the forms, which are built from the fields' types.
Item = TypeVar("Item")


def _split(value: object) -> object:
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return (value,) if isinstance(value, int) else value


Several = Annotated[
    tuple[Item, ...],
    BeforeValidator(_split),
    AfterValidator(lambda items: tuple(sorted(set(items)))),
]
"""A set of values, in order. As text they are separated by commas."""


def _joined(value: object) -> object:
    items = value if isinstance(value, list | tuple) else [value]
    return ",".join(str(item) for item in items if item is not None)


Channels = Annotated[
    str,
    BeforeValidator(_joined),
    Field(
        title="Channels",
        description="Learn from these channels alone: their names, or their numbers from 1, with "
        "commas between them. Empty uses all.",
    ),
]


class Settings(BaseModel):
    """The fields' defaults are the `standard` preset, and `PRESETS` holds what the others change.

    Forms and the command line are built from the fields, so each has a title and a description in
    plain words.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True
    )
    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {}

    seed: int = Field(
        0, ge=0, lt=2**31, title="Seed", description="The same seed gives the same result."
    )

    @classmethod
    def preset(cls, name: str = "standard", /, **changes: Any) -> Self:
        """The named preset with some fields changed. Values may be given as text."""
        if name not in get_args(Preset):
            raise TopicsegError(f"There is no preset {name!r}. Use {', '.join(get_args(Preset))}.")
        if unknown := sorted(changes.keys() - cls.model_fields.keys()):
            known = ", ".join(cls.model_fields)
            raise TopicsegError(f"There is no setting {unknown[0]!r}. The settings are: {known}.")
        changes = {key: cls._choice(key, value) for key, value in changes.items()}
        try:
            return cls(**{**cls.PRESETS.get(name, {}), **changes})
        except ValidationError as error:
            problem = error.errors()[0]
            setting = problem["loc"][0] if problem["loc"] else "settings"
            reason = problem["msg"].removeprefix("Value error, ")
            raise TopicsegError(f"{setting}: {reason} (got {problem['input']}).") from error

    @classmethod
    def _choice(cls, field: str, value: object) -> object:
        """pydantic reads numbers from text, except where they are a `Literal`'s choices."""
        choices = get_args(cls.model_fields[field].annotation)
        return next((each for each in choices if str(each) == value), value)
