"""What is remembered between launches: the last folder, projects kept elsewhere, the device."""

from contextlib import suppress
from pathlib import Path

import platformdirs
from pydantic import BaseModel, Field

from napari_topicseg.runtime.device import Device, set_default_device
from napari_topicseg.workspace.storage.json_files import read_json, write_json


class Recent(BaseModel):
    folder: Path | None = None
    projects: dict[Path, Path] = Field(default_factory=dict)
    device: Device = "auto"


def recent_file() -> Path:
    return platformdirs.user_state_path("napari-topicseg") / "recent.json"


def read_recent() -> Recent:
    try:
        return Recent.model_validate(read_json(recent_file()))
    except OSError, ValueError:
        return Recent()


def remember(folder: Path, project: Path | None, *, as_last: bool = True) -> None:
    """`project` is None where it is in its usual place."""
    projects = {path: place for path, place in read_recent().projects.items() if path != folder}
    last = folder if as_last else read_recent().folder
    _update(folder=last, projects=projects | ({folder: project} if project else {}))


def remember_device(device: str) -> None:
    """Use this device from now on, and after the next launch."""
    set_default_device(device)
    _update(device=device)


def _update(**changes: object) -> None:
    recent = read_recent().model_copy(update=changes)
    projects = {str(folder): place for folder, place in recent.projects.items()}
    with suppress(OSError):
        write_json(recent_file(), dict(recent) | {"projects": projects}, durable=False)
