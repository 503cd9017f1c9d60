"""OME-Zarr 0.4 and 0.5, and plain Zarr arrays, read with zarr."""

from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_topicseg.collection.images import guesses
from napari_topicseg.collection.images.dataset import RGB, Channel, Dataset
from napari_topicseg.collection.images.spacing import Spacing

_LETTERS = {"time": "T", "channel": "C"}
_NOT_IMAGES = ("OME", "labels", "tables")


def open_datasets(path: Path) -> list[Dataset]:
    """`path` is one of a store's `members`."""
    node: Any = zarr.open(path, mode="r")
    if getattr(node, "ndim", 0) > 1:
        axes = guesses.guess_axes(node.shape)
        rgb = axes.endswith("C") and guesses.guess_rgb(node.shape[-1], node.dtype)
        return [Dataset([node], axes, rgb=rgb)]
    if "multiscales" not in (stated := _metadata(node)):
        return []
    pyramid = stated["multiscales"][0]
    levels = [node[level["path"]] for level in pyramid["datasets"]]
    # Versions before 0.4 have only letters, or always five axes.
    named = [{"name": n} if isinstance(n, str) else n for n in pyramid.get("axes", "tczyx")]
    axes = "".join(_LETTERS.get(axis.get("type", ""), axis["name"][0].upper()) for axis in named)
    scale = np.ones(len(axes))
    for owner in (pyramid, pyramid["datasets"][0]):
        for step in owner.get("coordinateTransformations", ()):
            scale *= step.get("scale", 1)
    sizes = {a: (n, axis.get("unit") or "") for a, n, axis in zip(axes, scale, named, strict=True)}
    channels = tuple(
        Channel(each.get("label") or "", (each.get("color") or "").removeprefix("#").lower())
        for each in stated.get("omero", {}).get("channels", ())
    )
    # The format has no word for RGB, so converters write three channels in those colours.
    rgb = [each.colour for each in channels] == [each.colour for each in RGB]
    spacing = Spacing.of(sizes.get("Z"), sizes["Y"], sizes["X"])
    return [Dataset(levels, axes, spacing, channels, rgb=rgb and levels[0].dtype == np.uint8)]


def members(path: Path) -> list[Path]:
    """The images in a store: itself, a plate's fields, or a converted file's series.

    Labels are not among them. What can't be read is a member, which says why when it is used.
    """
    try:
        node = zarr.open(path, mode="r")
        if isinstance(node, zarr.Array) or "multiscales" in _metadata(node):
            return [path]
    except Exception:
        return [path]
    inside = (each for each in path.iterdir() if each.is_dir() and each.name not in _NOT_IMAGES)
    return [found for each in inside for found in members(each)]


def _metadata(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)
