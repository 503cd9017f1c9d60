"""The folder reader and the sample. napari imports this for every folder, so it stays light."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

_NO_LAYERS: list[Any] = [(None,)]


def get_reader(path: str | list[str]) -> Callable[[Any], list[Any]] | None:
    """Takes one folder of images, a project's `project.json`, or the manifest's sample."""
    if str(path).startswith("napari-topicseg://sample"):
        return _read_sample
    return _read if _folder(path) else None


def _read_sample(path: str) -> list[Any]:
    from napari_topicseg.collection.sample import SAMPLE

    return _open(lambda manager: manager.open_sample()) or _first_image(SAMPLE / "images")


def _folder(path: str | list[str]) -> Path | None:
    paths = [Path(each) for each in (path if isinstance(path, list) else [path])]
    if len(paths) != 1 or _in_array_store(paths[0]):
        return None
    if paths[0].name == "project.json":
        return paths[0].parent
    return paths[0] if paths[0].is_dir() else None


def _in_array_store(path: Path) -> bool:
    """Zarr and N5 folders, and all that is inside them, are left to the plugins that read them."""
    folders = path.absolute(), *path.absolute().parents
    return any(folder.suffix.lower() in (".zarr", ".n5") for folder in folders) or any(
        os.path.exists(path / marker)  # noqa: PTH110 (Path.exists raises where access is denied)
        for marker in (".zarray", ".zgroup", "zarr.json")
    )


def _read(path: str | list[str]) -> list[Any]:
    folder = _folder(path)
    assert folder
    return _open(lambda manager: manager.open(folder)) or _first_image(folder)


def _open(start: Callable[[Any], None]) -> list[Any] | None:
    """Returns once the first image is on show, as callers expect of a reader. None if no window."""
    import napari

    viewer = napari.current_viewer()
    if viewer is None:
        return None
    from qtpy.QtCore import QEventLoop
    from qtpy.QtWidgets import QApplication

    from napari_topicseg.gui.launch import lay_out

    manager = lay_out(viewer).manager
    start(manager)

    def shown() -> bool:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        return not manager.activity.busy and not (
            manager.workspace and not manager.workspace.current.image
        )

    manager.wait(shown, float("inf"))
    return _NO_LAYERS


def _first_image(folder: Path) -> list[Any]:
    from napari_topicseg.collection.folders.listing import iter_images
    from napari_topicseg.collection.images.display import to_rgb
    from napari_topicseg.runtime.job import Job

    image = next(iter_images(folder, Job()))
    return [(to_rgb(image.pixels()), {"name": "image", "rgb": True}, "image")]
