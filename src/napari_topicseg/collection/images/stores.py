"""Finding the images and labels in a Zarr store, which is a folder that stands for a file."""

import os
from pathlib import Path, PurePosixPath

from natsort import natsorted

from napari_topicseg.collection.images.formats import ZARR, named_format
from napari_topicseg.errors import TopicsegError

_MARKERS = ("zarr.json", ".zgroup", ".zarray")


def is_store(path: Path) -> bool:
    """Whether this is a Zarr store, or a group or an array in one."""
    return any((path / marker).is_file() for marker in _MARKERS)


def own_name(path: Path) -> PurePosixPath:
    """A file's name, or a path in a store from the store's name on: `plate.zarr/A/1/0`."""
    root = path = Path(os.path.normpath(path.absolute()))
    while root != root.parent and is_store(root.parent):
        root = root.parent
    return PurePosixPath(path.relative_to(root.parent).as_posix())


def images_of(path: Path, name: PurePosixPath) -> list[tuple[Path, PurePosixPath]]:
    """The folder and name of each image in a store. A file, or a store with none, is its own."""
    if named_format(path) != ZARR:
        return [(path, name)]
    from napari_topicseg.collection.images.readers.ome_zarr import members

    found = natsorted(members(path), key=str) or [path]
    return [(each, name / each.relative_to(path).as_posix()) for each in found]


def labels_of(store: Path, name: PurePosixPath) -> list[tuple[Path, PurePosixPath]]:
    """Each label image's folder, and the name of the image that it belongs to.

    A file, or an image without labels, may be a mask itself.
    """
    if named_format(store) != ZARR:
        return [(store, name)]
    if store.name == "labels" and is_store(store.parent):
        store, name = store.parent, name.parent
    elif store.parent.name == "labels" and is_store(store.parent.parent):
        return [(store, name.parent.parent)]
    found = []
    for image, own in images_of(store, name):
        labels = sorted(path for path in image.glob("labels/*") if is_store(path)) or [image]
        if len(labels) > 1:
            names = ", ".join(path.name for path in labels)
            raise TopicsegError(f"{own} has the labels {names}. Give one, such as {labels[0]}.")
        found.append((labels[0], own))
    return found
