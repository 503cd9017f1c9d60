"""An image, wherever its pixels are kept."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, fields, replace
from math import prod
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from napari_topicseg.collection.images.dataset import RGB, WHOLE, Channel, Dataset, Region
from napari_topicseg.collection.images.display import channel_colours
from napari_topicseg.collection.images.guesses import guess_nodata
from napari_topicseg.collection.images.raster import Raster, is_grey
from napari_topicseg.collection.images.spacing import Spacing
from napari_topicseg.collection.limits import check_size
from napari_topicseg.errors import UnusableFile

if TYPE_CHECKING:
    from napari_topicseg.collection.images.channel_choice import ChannelChoice


class Source(Hashable, Protocol):
    """A file or an array. It can be pickled."""

    @property
    def path(self) -> Path | None: ...

    def datasets(self) -> Sequence[Dataset]: ...

    def key(self, scene: int, planes: range | int | None) -> str:
        """A hash of the content, and of which planes are meant."""

    def portable(self, image: Image) -> Image:
        """The same image, with no more of the source in it than has to be pickled."""

    def reading(self, name: str) -> AbstractContextManager[None]:
        """Turns a failure to read into an `UnusableFile` of this name."""


class Brightness(Protocol):
    """A rule that takes stored values to pixels: `Limits`, or a format-1 model's `Exposure`."""

    @property
    def choice(self) -> "ChannelChoice": ...

    def pixels(self, image: Image, region: Region = WHOLE, level: int = 0) -> np.ndarray: ...


@dataclass(frozen=True, slots=True)
class Image:
    """A volume, at one time point and of one scene. A photo is a volume with Z = 1.

    It is cheap to make, hash and pickle, and reads only what it is asked for. Whatever needs the
    header or the pixels raises `UnusableFile` if they can't be read.
    """

    source: Source
    label: str
    """The file's path within its collection, or the array's name."""
    scene: int = 0
    position: tuple[int, ...] = ()
    """Where it lies along the scene's axes of separate images, such as time."""
    numbers: range = range(1)
    """The place of each of the volume's planes among all those of the source."""
    planes: int = 1
    """How many planes the whole source has."""
    z: int | None = None
    """Set if this is only one plane of the volume."""
    picked: tuple[int, ...] = ()
    """The places of its channels among the source's, if it has only some of them."""
    limits: Brightness | None = field(default=None, compare=False)
    """Those of its collection, if they have been measured."""
    decoded: np.ndarray | None = field(default=None, compare=False, repr=False)
    """The whole volume's stored values, if it is `in_memory`."""

    def __reduce__(self) -> tuple[Any, ...]:
        image = self.source.portable(self)
        return Image, tuple(getattr(image, each.name) for each in fields(image))

    @property
    def name(self) -> str:
        """`cells.tif`, or for part of a file its planes, from 1: `cells.tif [3]` or `[6-10]`."""
        if len(own := self._own) == self.planes:
            return self.label
        return f"{self.label} [{own[0] + 1}{f'-{own[-1] + 1}' if len(own) > 1 else ''}]"

    @property
    def is_file(self) -> bool:
        return self.source.path is not None

    @property
    def path(self) -> Path:
        """Only for an image that `is_file`."""
        assert self.source.path
        return self.source.path

    @property
    def relative(self) -> PurePosixPath:
        return PurePosixPath(self.label)

    @property
    def plane(self) -> int | None:
        """Its number from 0, if it is one plane of a source that has more."""
        return self._own[0] if len(self._own) == 1 < self.planes else None

    @property
    def volume(self) -> Image:
        """The volume that a plane is part of."""
        return replace(self, z=None)

    def z_planes(self) -> list[Image]:
        """Its planes, as images with Z = 1."""
        if len(self._own) == 1:
            return [self]
        return [replace(self, z=z) for z in range(len(self.numbers))]

    @property
    def dataset(self) -> Dataset:
        with self.source.reading(self.name):
            dataset = self.source.datasets()[self.scene]
        if dataset.levels[0].dtype is None or dataset.levels[0].dtype.kind not in "buif":
            raise UnusableFile(self.name, "it does not hold real numbers")
        check_size(self.name, min(*dataset.shape(), 1), 1, dataset.extent("CS"))
        return dataset

    @property
    def levels(self) -> list[tuple[int, int, int]]:
        """The Z, Y and X of each level of the pyramid, from full size down."""
        dataset = self.dataset
        return [(len(self._own), *dataset.shape(n)[1:]) for n in range(len(dataset.levels))]

    @property
    def axes(self) -> str:
        """The axes of its file or array, as they were read."""
        return self.dataset.axes

    @property
    def spacing(self) -> Spacing | None:
        return self.dataset.spacing

    @property
    def rgb(self) -> bool:
        """Whether it is a colour picture, and not grey or measured channels."""
        return self.dataset.in_colour and self.picked in ((), (0, 1, 2))

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(each.name or f"channel {n + 1}" for n, each in enumerate(self.stated_channels))

    @property
    def colours(self) -> np.ndarray:
        """Channels × RGB in 0 to 1: each one's tint at full brightness, as stated or else ours."""
        stated = self.stated_channels
        colours = channel_colours(len(stated)) if len(stated) > 1 else np.ones((1, 3), np.float32)
        for tint, (_, colour) in zip(colours, stated, strict=True):
            if re.fullmatch("[0-9A-Fa-f]{6}", colour) and any(rgb := bytes.fromhex(colour)):
                tint[:] = np.divide(list(rgb), max(rgb))
        return colours

    @property
    def stated_channels(self) -> tuple[Channel, ...]:
        dataset = self.dataset
        count = dataset.extent("CS") - dataset.alpha
        stated = dataset.channels if len(dataset.channels) == count else (Channel(""),) * count
        stated = RGB if dataset.in_colour else stated
        return tuple(stated[n] for n in self.picked) or stated

    @property
    def dtype(self) -> np.dtype:
        """Of what `read` gives."""
        dataset = self.dataset
        return np.dtype(np.uint8) if dataset.indexed or dataset.to_rgb else dataset.levels[0].dtype

    @property
    def nodata(self) -> float | None:
        """The value that the source declares to mean no data."""
        return self.dataset.nodata

    @property
    def key(self) -> str:
        """Follows the content and not the name, and is far cheaper than decoding."""
        with self.source.reading(self.name):
            return self.source.key(self.scene, self._own if len(self._own) > 1 else self.plane)

    def shape(self) -> tuple[int, int]:
        """A plane's height and width. Refuses one that is too large to work on."""
        _, height, width = self.dataset.shape()
        check_size(self.name, height, width)
        return height, width

    def read(self, region: Region = WHOLE, level: int = 0) -> np.ndarray:
        """Z×Y×X×C stored values, upright and without opacity. `region` counts in `level`'s pixels.

        An indexed or CMYK picture comes as RGB. Don't write to the result.
        """
        dataset, values = self.dataset, self.stored(region, level)
        values = values[..., :-1] if dataset.alpha else values
        if dataset.to_rgb:
            values = dataset.to_rgb(values)
        elif dataset.palette is not None and dataset.indexed:
            values = dataset.palette.take(values[..., 0], axis=0, mode="clip")
        elif dataset.inverted and not dataset.display_only:
            values = 1 - values if values.dtype.kind == "f" else ~values
        return values.take(self.picked, axis=-1) if self.picked else values

    def stored(self, region: Region = WHOLE, level: int = 0) -> np.ndarray:
        """As `read`, but with opacity, and with no palette or colour space applied."""
        dataset, depth = self.dataset, range(self.z or 0, len(self.numbers))[: len(self._own)]
        depth = depth[region[0]]
        region = slice(depth.start, depth.stop, depth.step), *region[1:]
        if self.decoded is not None and not level:
            return self.decoded[region]
        with self.source.reading(self.name):
            return dataset.read(self.position, region, level)

    def in_memory(self, most_bytes: float) -> Image:
        """An equal image that is decoded only once, if it is a whole volume and no larger."""
        dataset = self.dataset
        size = prod(dataset.shape()) * dataset.extent("CS") * dataset.levels[0].dtype.itemsize
        fits = self.is_file and len(self._own) == len(self.numbers) and size <= most_bytes
        return replace(self, decoded=self.stored()) if fits else self

    def raster(self, region: Region = WHOLE) -> Raster:
        """A plane's stored numbers, palette and opacity, as a mask needs them."""
        if region == WHOLE:
            self.shape()
        dataset, values = self.dataset, self.stored(region)[0]
        values, alpha = (values[..., :-1], values[..., -1]) if dataset.alpha else (values, None)
        if dataset.to_rgb:
            values = dataset.to_rgb(values)
        if dataset.display_only:
            return Raster(values, alpha=alpha)
        if values.dtype == bool:
            values = values ^ dataset.inverted if dataset.palette is None else values.view(np.uint8)
        return Raster(values, dataset.palette, alpha)

    def gaps(self, values: np.ndarray, region: Region = WHOLE, level: int = 0) -> np.ndarray | None:
        """Which of the `values` that were read from `region` hold no data. None if none can."""
        dataset = self.dataset
        if not self.may_have_gaps:
            return None
        gaps = guess_nodata(values) if values.dtype.kind == "f" else np.zeros(values.shape, bool)
        if dataset.nodata is not None:
            with np.errstate(over="ignore"):
                declared = values == dataset.nodata
            # A colour may well have one component at that value.
            gaps |= declared.all(axis=-1, keepdims=True) if dataset.rgb else declared
        if dataset.footer:
            height = dataset.shape(level)[1]
            scanned = height - dataset.footer * height // dataset.shape()[1]
            gaps[:, max(0, scanned - range(height)[region[1]].start) :] = True
        return gaps

    @property
    def may_have_gaps(self) -> bool:
        return self.dtype.kind == "f" or self.nodata is not None or self.dataset.footer > 0

    def missing(self, region: Region = WHOLE) -> np.ndarray | None:
        """Z×Y×X, true where no channel has data. None, with nothing read, if that can't be."""
        gaps = self.gaps(self.read(region), region) if self.may_have_gaps else None
        return None if gaps is None else np.asarray(gaps.all(axis=-1))

    def pixels(self, limits: Brightness | None = None) -> np.ndarray:
        """Y×X×C, or Z×Y×X×C for a volume, as float32 with black at 0 and white at 1 or below.

        Without `limits`, those of its collection are used, or else of its source. Colour whose
        channels are all the same is grey, with one channel.
        """
        from napari_topicseg.collection.images.brightness import limits_of_source, own_pixels

        self.shape()
        limits = limits or self.limits
        if not limits and len(self._own) < self.planes:
            limits = limits_of_source(self.source, self.source.key(0, None))
        pixels = limits.pixels(self) if limits else own_pixels(self)[0]
        pixels = np.ascontiguousarray(pixels[..., :1]) if is_grey(pixels) else pixels
        return pixels if len(pixels) > 1 else pixels[0]

    @property
    def _own(self) -> range:
        return self.numbers if self.z is None else self.numbers[self.z : self.z + 1]


def whole_volumes(images: Sequence[Image]) -> list[Image]:
    """The same images, with each volume in place of its planes if they are all among them."""
    counts = Counter(image.volume for image in images)
    whole = (i.volume if counts[i.volume] == len(i.numbers) else i for i in images)
    return list(dict.fromkeys(whole))


def images_in(source: Source, label: str) -> list[Image]:
    """One image for each volume. Planes are numbered scene by scene, in the order of the axes."""
    with source.reading(label):
        datasets = source.datasets()
    images, first, planes = [], 0, sum(dataset.planes for dataset in datasets)
    for scene, dataset in enumerate(datasets):
        for position, numbers in _volumes(dataset, first):
            images.append(Image(source, label, scene, position, numbers, planes))
        first += dataset.planes
    return images


def _volumes(dataset: Dataset, first: int) -> Iterator[tuple[tuple[int, ...], range]]:
    letters, sizes = [axis for axis, _ in dataset.stack], [size for _, size in dataset.stack]
    numbers = first + np.arange(dataset.planes).reshape(sizes)
    numbers = np.moveaxis(numbers, letters.index("Z"), -1) if "Z" in letters else numbers[..., None]
    step = numbers.strides[-1] // numbers.itemsize if numbers.shape[-1] > 1 else 1
    for position in np.ndindex(numbers.shape[:-1]):
        yield position, range(numbers[position][0], numbers[position][-1] + 1, step)
