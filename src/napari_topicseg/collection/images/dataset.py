"""What a reader hands over: a lazy array with named axes, and what its file says about it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from napari_topicseg.collection.images.spacing import Spacing
from napari_topicseg.errors import TopicsegError, UnusableFile

Region = tuple[slice, slice, slice]
"""Slices along z, y and x."""

WHOLE: Region = (slice(None), slice(None), slice(None))


class LazyArray(Protocol):
    """As numpy's, dask's and zarr's. It is indexed with one slice, of step 1, for each axis."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, key: tuple[slice, ...], /) -> Any: ...


class Channel(NamedTuple):
    """What a file says of a channel. Either may be empty."""

    name: str
    colour: str = ""
    """As `rrggbb`."""


RGB = Channel("red", "ff0000"), Channel("green", "00ff00"), Channel("blue", "0000ff")


@dataclass(frozen=True)
class Overrides:
    """What the user says of the images, which overrules their files and every guess."""

    axes: str | None = None
    spacing: Spacing | None = None
    labels: bool = False
    """Whether they are masks, in which an unnamed first axis is planes and never colour."""

    @classmethod
    def parse(cls, axes: str | None, spacing: str | Sequence[float] | None) -> Overrides:
        if axes is not None:
            axes = str(axes).upper()
            once = all(axes.count(axis) <= 1 for axis in "ZYXCS") and {"Y", "X"} <= set(axes)
            if not once or not axes.isalpha():
                raise TopicsegError(
                    "axes has one letter for each axis, such as ZYX: Y and X, and any of T for "
                    f"time, Z, and C for channels or S for RGB. It got {axes!r}."
                )
        return cls(axes, None if spacing is None else Spacing.parse(spacing))


AS_STATED = Overrides()


@dataclass(frozen=True, eq=False)
class Dataset:
    """One scene of a file, or one array.

    `axes` has a letter for each axis of the `levels`: Z, Y and X, C or S for channels, and any
    other, such as T, for an axis along which there are separate images.
    """

    levels: Sequence[LazyArray]
    """A pyramid, from full size down."""
    axes: str
    spacing: Spacing | None = None
    channels: tuple[Channel, ...] = ()
    rgb: bool = False
    alpha: bool = False
    """Whether the last channel is opacity."""
    nodata: float | None = None
    footer: int = 0
    """How many rows at the bottom are an instrument's data bar."""
    palette: np.ndarray | None = None
    inverted: bool = False
    """Whether zero is shown as white."""
    display_only: bool = False
    """Whether `palette` and `inverted` are only a way of showing intensities."""
    to_rgb: Callable[[np.ndarray], np.ndarray] | None = None
    """Converts channels of another colour space."""
    orientation: int = 1
    """As in EXIF."""
    drafts: Sequence[LazyArray] = ()
    """Further levels that are only good enough for thumbnails."""
    other_files: Sequence[Sequence[Path]] = ()
    """For each plane, the files that hold more of its channels."""
    is_mask: bool = False
    """Whether it is labels that are kept in one file with their image."""
    writer: str = ""
    """Either `imagej`, or `array` if the axes were not named, and are a guess."""

    @property
    def indexed(self) -> bool:
        """Whether its values stand for the colours of its palette."""
        return self.palette is not None and not self.display_only

    @property
    def in_colour(self) -> bool:
        return self.rgb or self.indexed

    def extent(self, letters: str, level: int = 0) -> int:
        shape = (*self.levels, *self.drafts)[level].shape
        return prod(n for axis, n in zip(self.axes, shape, strict=True) if axis in letters)

    def shape(self, level: int = 0) -> tuple[int, int, int]:
        """Z, Y and X, once it is upright."""
        z, y, x = (self.extent(axis, level) for axis in ("ZXY" if self.orientation > 4 else "ZYX"))
        return z, y, x

    @property
    def stack(self) -> list[tuple[str, int]]:
        """The letter and length of each axis along which there are planes, in the file's order."""
        sizes = zip(self.axes, self.levels[0].shape, strict=True)
        return [(axis, size) for axis, size in sizes if axis not in "YXCS"]

    @property
    def planes(self) -> int:
        return prod(size for _, size in self.stack)

    def overruled(self, overrides: Overrides) -> Dataset:
        """A single plane of one channel has no axes to overrule."""
        axes, shape = overrides.axes, self.levels[0].shape
        if overrides.labels and self.writer == "array" and self.axes.endswith("SYX"):
            axes = self.axes.replace("Z", "T").replace("S", "Z")
        given, own = overrides.spacing, self.spacing
        if given and own and not given.z:
            given = Spacing.of((own.z, own.unit), (given.y, given.unit), (given.x, given.unit))
        changed = replace(self, spacing=given or own)
        if not axes or (len(shape) == 2 and len(axes) > 2):
            return changed._with_all_planes()
        # Files have letters of their own for axes of separate images, such as P for positions.
        if len(axes) != len(shape) or not set(axes) <= {*"TZYXCS", *self.axes}:
            raise UnusableFile("", f"its shape is {shape}, which the axes {axes} don't fit")
        names = self.channels if axes.find("C") == self.axes.find("C") else ()
        changed = replace(changed, axes=axes, channels=names)
        samples = changed.extent("S")
        if samples in (3, 4) and changed.extent("C") == 1:
            changed = replace(changed, rgb=True, alpha=samples == 4)
        elif "S" not in axes:
            changed = replace(changed, rgb=False, alpha=False)
        elif axes.index("S") != self.axes.find("S"):
            raise UnusableFile("", f"S is for RGB or RGBA, and its shape is {shape}")
        return changed._with_all_planes()

    def _with_all_planes(self) -> Dataset:
        """Without the levels that have fewer planes, as a plane is read at the same z in each."""
        depth = self.extent("Z")
        kept = [level for n, level in enumerate(self.levels) if self.extent("Z", n) == depth]
        return replace(self, levels=kept)

    def slices(self, position: tuple[int, ...], region: Region, level: int) -> tuple[slice, ...]:
        """Where an upright region is stored. `position` is along the axes of separate images."""
        spans = [range(n)[part] for n, part in zip(self.shape(level), region, strict=True)]
        if any(span.step != 1 for span in spans):
            raise ValueError("A region's slices have no step.")
        spans[1:] = _stored_spans(spans[1], spans[2], self.shape(level), self.orientation)
        places, wanted, key = iter(position), dict(zip("ZYX", spans, strict=True)), []
        for axis, size in zip(self.axes, (*self.levels, *self.drafts)[level].shape, strict=True):
            span = wanted.get(axis, range(size))
            span = span if axis in "ZYXCS" else span[next(places, 0) :][:1]
            key.append(slice(span.start, span.start + len(span)))
        return tuple(key)

    def read(self, position: tuple[int, ...], region: Region, level: int) -> np.ndarray:
        """Z×Y×X×C as stored, and upright."""
        values = np.asarray(
            (*self.levels, *self.drafts)[level][self.slices(position, region, level)]
        )
        sizes = dict(zip(self.axes, values.shape, strict=True))
        order = sorted(range(values.ndim), key=lambda n: "ZYXCS".find(self.axes[n]))
        values = values.transpose(order).reshape(
            *(sizes.get(a, 1) for a in "ZYX"), self.extent("CS")
        )
        return (values.swapaxes(1, 2) if self.orientation > 4 else values)[_flips(self.orientation)]


def _flips(orientation: int) -> Region:
    down, across = orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)
    return np.s_[:, :: -1 if down else 1, :: -1 if across else 1]


def _stored_spans(y: range, x: range, shape: tuple[int, int, int], orientation: int) -> list[range]:
    """Where upright rows and columns lie in the file."""
    spans = [
        range(size - span.stop, size - span.start) if flip.step == -1 else span
        for span, size, flip in zip((y, x), shape[1:], _flips(orientation)[1:], strict=True)
    ]
    return spans[::-1] if orientation > 4 else spans
