"""Arrays that are open elsewhere, such as in napari's layers, as the images of a project."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from napari_topicseg.collection.images.arrays import ArraySource
from napari_topicseg.collection.images.dataset import Channel, Dataset, Overrides
from napari_topicseg.collection.images.fingerprints import hash_values
from napari_topicseg.collection.images.image import Image, images_in
from napari_topicseg.collection.images.spacing import Spacing
from napari_topicseg.collection.limits import MOST_IMAGES
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.runtime.cache import digest

MOST_NAMES = 3
Known = tuple[tuple[str, str], ...]
"""The key and the name of each of a project's arrays, in the order of its channels."""


@dataclass(frozen=True, eq=False)
class OpenArray:
    """`axes` ends in YX or YXS. Arrays with equal `place` lie on each other."""

    name: str
    levels: Sequence[Any]
    axes: str
    place: Hashable = ()
    spacing: Spacing | None = None
    colour: str = ""
    owner: Any = None
    """What it came from, such as its layer."""

    @cached_property
    def key(self) -> str:
        """The same for the same values, whether numpy, dask or zarr holds them."""
        shape = self.levels[0].shape
        axes = "YXS" if self.axes.endswith("S") else "YX"
        return hash_values(Dataset(self.levels, axes.rjust(len(shape), "T")))


@dataclass(frozen=True, eq=False)
class _Channels:
    """Arrays of one shape along a new first axis, with nothing copied."""

    parts: Sequence[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.parts), *self.parts[0].shape

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(*(part.dtype for part in self.parts))

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        parts = [np.asarray(part[key[1:]]) for part in self.parts[key[0]]]
        return np.stack(parts, dtype=self.dtype)


def home_of(arrays: Sequence[OpenArray]) -> Path:
    """The folder that holds the project of this data, whatever its names and its order."""
    key = digest(sorted(each.key for each in arrays))
    return platformdirs.user_data_path("napari-topicseg") / "layers" / key


def as_known(arrays: Sequence[OpenArray], known: Known) -> list[OpenArray]:
    """In the order and under the names that the project's paint and model know them by."""
    if sorted(key for key, _ in known) != sorted(each.key for each in arrays):
        return list(arrays)
    left, found = list(arrays), []
    for key, name in known:
        same = [each for each in left if each.key == key]
        left.remove(chosen := next((each for each in same if each.name == name), same[0]))
        found.append(chosen if chosen.name == name else replace(chosen, name=name))
    return found


def planes_in(arrays: Sequence[OpenArray], overrides: Overrides) -> list[Image]:
    """Arrays of one shape and place are one image's channels, unless they have their own."""
    groups = defaultdict(list)
    for each in arrays:
        shapes = tuple(tuple(level.shape) for level in each.levels)
        alone = {"C", "S"} & set(each.axes)
        groups[each if alone else (shapes, each.axes, each.place)].append(each)
    sources = {_title(group): _source(group, overrides) for group in groups.values()}
    if sum(source.dataset.planes for source in sources.values()) > MOST_IMAGES:
        raise TopicsegError(f"These layers have more than {MOST_IMAGES:,} planes, the limit.")
    volumes = (volume for name, source in sources.items() for volume in images_in(source, name))
    return [plane for volume in volumes for plane in volume.z_planes()]


def members(dataset: Dataset) -> Sequence[Any]:
    """The full-size arrays that a dataset was made of."""
    first = dataset.levels[0]
    return first.parts if isinstance(first, _Channels) else [first]


def check_axes(dataset: Dataset, axes: str) -> None:
    """Refuse axes under which results would not lie on the arrays as a viewer shows them."""
    start = "C" if len(members(dataset)) > 1 else ""
    end = "YXS" if dataset.axes.endswith("S") else "YX"
    if len(axes) != len(dataset.axes) or not (axes.startswith(start) and axes.endswith(end)):
        raise UnusableFile("", f"its {len(dataset.axes)} axes must be like {start}…{end}")
    if "Z" in axes and not axes.endswith(f"Z{end}"):
        raise UnusableFile("", f"a layer's Z comes just before its {end}")


def _title(group: Sequence[OpenArray]) -> str:
    names = [each.name for each in group]
    return " + ".join(names) if len(names) <= MOST_NAMES else f"{names[0]} + {len(names) - 1} more"


def _source(group: Sequence[OpenArray], overrides: Overrides) -> ArraySource:
    """Axes that were given for another of the project's images leave this one as it is."""
    first, channels = group[0], tuple(Channel(each.name, each.colour) for each in group)
    if len(group) > 1:
        levels = [_Channels(parts) for parts in zip(*(each.levels for each in group), strict=True)]
        dataset = Dataset(levels, f"C{first.axes}", first.spacing, channels)
    else:
        # The names of lone layers differ from image to image, and so can't name a channel.
        dataset = Dataset(first.levels, first.axes, first.spacing, (Channel("", first.colour),))
    axes = dataset.axes
    with suppress(UnusableFile):
        check_axes(dataset, overrides.axes or "")
        axes = overrides.axes or axes
    contents = [ArraySource(Dataset(each.levels, each.axes)).key(0, None) for each in group]
    dataset = dataset.overruled(replace(overrides, axes=axes))
    return ArraySource(dataset, known_content=digest(axes, contents))
