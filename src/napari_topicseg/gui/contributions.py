"""The reader, the sample and the menu's command. napari imports this often, so it stays light."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

_NO_LAYERS: list[Any] = [(None,)]


def get_reader(path: str | list[str]) -> Callable[[Any], list[Any]] | None:
    """Takes one folder, image file or Zarr store, a `project.json`, our masks, or the sample."""
    if str(path).startswith("napari-topicseg://sample"):
        return _read_sample
    return _read_file_or_folder if _one(path) else None


def use_selected_layers() -> None:
    import napari

    from napari_topicseg.gui.launch import lay_out
    from napari_topicseg.gui.layer_actions import use_selected

    use_selected(lay_out(napari.current_viewer()))


def _read_sample(path: str) -> list[Any]:
    from napari_topicseg.collection.sample import NUCLEI, SAMPLE

    part = NUCLEI if NUCLEI in str(path) else ""
    opened = _open(lambda manager: manager.open_sample(part))
    return opened or _first_image(SAMPLE / part / "images")


def _one(path: str | list[str]) -> Path | None:
    """N5 folders, and all that is inside them or a Zarr store, are left to other plugins."""
    paths = [Path(each).absolute() for each in (path if isinstance(path, list) else [path])]
    if len(paths) != 1 or paths[0].suffix.lower() == ".n5":
        return None
    if any(folder.suffix.lower() in (".n5", ".zarr") for folder in paths[0].parents):
        return None
    one = paths[0].parent if paths[0].name == "project.json" else paths[0]
    return one if os.path.exists(one) else None  # noqa: PTH110 (Path.exists can raise)


def _read_file_or_folder(path: str | list[str]) -> list[Any]:
    from napari_topicseg.gui.exported_masks import as_layers, is_our_mask

    file = _one(path)
    assert file
    if is_our_mask(file):
        return as_layers(file)
    return _open(lambda manager: manager.open(file)) or _first_image(file)


def _open(start: Callable[[Any], None]) -> list[Any] | None:
    """Returns once the first image is on show, as callers expect of a reader. None if no window."""
    import napari

    viewer = napari.current_viewer()
    if viewer is None:
        return None
    from napari_topicseg.gui.launch import lay_out, wait_until_shown

    manager = lay_out(viewer).manager
    start(manager)
    wait_until_shown(manager)
    return _NO_LAYERS


def _first_image(folder: Path) -> list[Any]:
    from napari_topicseg.collection.folders.listing import iter_images
    from napari_topicseg.collection.images.display import to_rgb
    from napari_topicseg.runtime.job import Job

    image = next(iter_images(folder, Job()))
    return [(to_rgb(image.pixels()), {"name": "image", "rgb": True}, "image")]
