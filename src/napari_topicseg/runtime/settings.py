"""What all settings have in common: frozen, checked, and started from a preset."""

from typing import Any, ClassVar, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from napari_topicseg.errors import TopicsegError

Preset = Literal["standard", "paper", "deep"]


class Settings(BaseModel):
    """The fields' defaults are the `standard` preset, and `PRESETS` holds what the others change.

    Forms and the command line are built from the fields, so each has a title and a description in
    plain words.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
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
        try:
            return cls(**{**cls.PRESETS.get(name, {}), **changes})
        except ValidationError as error:
            problem = error.errors()[0]
            setting = problem["loc"][0] if problem["loc"] else "settings"
            raise TopicsegError(f"{setting}: {problem['msg']} (got {problem['input']}).") from error
