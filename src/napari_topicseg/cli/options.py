"""The arguments and options that the commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from napari_topicseg.errors import TopicsegError

Images = Annotated[Path, typer.Argument(metavar="IMAGES", help="A folder of images, or one file.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="A folder for the results.")]
Truth = Annotated[Path, typer.Option(metavar="DIR", help="A folder of true masks.")]
_PresetName = Literal["standard", "paper", "deep"]
_PRESET = typer.Option(help="The best with no download, the methods as published, or with DINOv2.")
Preset = Annotated[_PresetName, _PRESET]
PresetIfGiven = Annotated[_PresetName | None, _PRESET]
Include = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME", help="Use a file or subfolder that is left out for its name. * is any text."
    ),
]
Device = Annotated[
    Literal["auto", "cpu", "cuda", "mps"],
    typer.Option(help="Where the deep preset runs. auto takes a GPU if one works."),
]
Seed = Annotated[int | None, typer.Option(metavar="N", help="The same seed gives the same result.")]
Changes = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="Change a setting. 'topicseg settings' lists them."
    ),
]
Values = Annotated[
    list[str] | None,
    typer.Option(
        "--value",
        metavar="VALUE=CLASS",
        help="What a value or colour in the masks means, such as 0=background or 255=ignore.",
    ),
]
Axes = Annotated[
    str | None,
    typer.Option(
        metavar="LETTERS", help="The images' axes, such as ZYX, whatever their files say."
    ),
]
Channels = Annotated[
    str | None,
    typer.Option(metavar="LIST", help="Learn from these channels alone: names, or numbers from 1."),
]
Spacing = Annotated[
    str | None,
    typer.Option(metavar="Z,Y,X", help="The size of a voxel in µm, whatever the files say."),
]
Workers = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Threads to use. The default is one for each core."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run the per-image work on this Dask scheduler."),
]
# The options of every command that reads images, with their defaults.
SHARED = {
    "include": (Include, None),
    "axes": (Axes, None),
    "spacing": (Spacing, None),
    "device": (Device, "auto"),
    "workers": (Workers, None),
    "scheduler": (Scheduler, None),
}


def settings_in(
    verb: Callable[..., Any], changes: list[str] | None, **named: object
) -> dict[str, Any]:
    """The settings that have options of their own, and then those of `--set`."""
    pairs = [_pair(text, "--set", text.partition("=")) for text in changes or ()]
    changed = {name.strip().replace("-", "_"): value for name, value in pairs}
    for name in changed.keys() & inspect.signature(verb).parameters.keys():
        raise TopicsegError(f"There is no setting {name!r}. 'topicseg settings' lists them.")
    return {name: value for name, value in named.items() if value is not None} | changed


def values_in(values: list[str] | None) -> dict[str, str]:
    """An annotation's label may have "=" in it."""
    return dict(_pair(text, "--value", text.rpartition("=")) for text in values or ())


def _pair(text: str, option: str, parts: tuple[str, str, str]) -> tuple[str, str]:
    if not (parts[0] and parts[1]):
        raise TopicsegError(f"{option} takes two things joined by '=', and got {text!r}.")
    return parts[0], parts[2]
