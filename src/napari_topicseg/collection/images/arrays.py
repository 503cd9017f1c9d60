"""Images that are arrays: numpy's, or lazy ones such as dask's and zarr's."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from napari_topicseg.collection.images.brightness import limits_of_source
from napari_topicseg.collection.images.dataset import Channel, Dataset, Overrides
from napari_topicseg.collection.images.fingerprints import hash_values
from napari_topicseg.collection.images.guesses import guess_axes, guess_rgb
from napari_topicseg.collection.images.image import Image, images_in
from napari_topicseg.collection.images.spacing import Spacing
from napari_topicseg.collection.limits import MOST_CHANNELS, is_slide
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.runtime.cache import digest


@dataclass(frozen=True, eq=False)
class ArraySource:
    dataset: Dataset
    path: None = None
    known_content: str = ""

    def datasets(self) -> Sequence[Dataset]:
        return [self.dataset]

    def key(self, scene: int, planes: range | int | None) -> str:
        return digest(self._content, planes)

    def portable(self, image: Image) -> Image:
        """A plane or a time point of an array in memory takes only its own pixels along."""
        dataset = self.dataset
        if image.name == image.label or not isinstance(dataset.levels[0], np.ndarray):
            return image
        depth = slice(None) if image.z is None else slice(image.z, image.z + 1)
        region = depth, slice(None), slice(None)
        keys = [dataset.slices(image.position, region, n) for n in range(len(dataset.levels))]
        levels = [_Part(a.shape, key, a[key]) for a, key in zip(dataset.levels, keys, strict=True)]
        source = ArraySource(replace(dataset, levels=levels), known_content=self._content)
        return replace(image, source=source, limits=image.limits or limits_of_source(self, ""))

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UnusableFile(name, f"it can't be read ({error})") from error

    @cached_property
    def _content(self) -> str:
        smallest = self.dataset.levels[-1]
        in_memory = type(smallest) is np.ndarray and not is_slide(self.dataset.shape())
        return self.known_content or hash_values(self.dataset, whole=in_memory)


@dataclass(frozen=True, eq=False)
class _Part:
    """An array of `shape`, of which only `values` are at hand. They lie at `key`."""

    shape: tuple[int, ...]
    key: tuple[slice, ...]
    values: np.ndarray

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        pairs = list(zip(key, self.key, strict=True))
        if any(part.start < own.start or part.stop > own.stop for part, own in pairs):
            raise IndexError("A pickled plane or time point holds only its own pixels.")
        return self.values[tuple(slice(p.start - o.start, p.stop - o.start) for p, o in pairs)]


def array_images(
    name: str, data: Any, overrides: Overrides, channels: Sequence[str] = ()
) -> list[Image]:
    """One image for each time point of an array, or of a list of arrays that is a pyramid."""
    pyramid = isinstance(data, list | tuple) and all(len(getattr(d, "shape", ())) > 1 for d in data)
    levels = [_lazy(level) for level in (data if pyramid and data else [data])]
    shape, dtype = tuple(levels[0].shape), levels[0].dtype
    if not 2 <= len(shape) <= 5 or dtype.kind not in "buif" or 0 in shape:
        raise UnusableFile(
            name,
            f"an image is an array of real numbers with 2 to 5 axes, and this is {dtype} of "
            f"shape {shape}",
        )
    if any(a.shape <= b.shape for a, b in pairwise(levels)):
        raise UnusableFile(name, "a list of arrays is a pyramid, so each must be smaller")
    dataset = Dataset(levels, guess_axes(shape), writer="array")
    dataset = replace(dataset, rgb=not channels and guess_rgb(dataset.extent("C"), dtype))
    try:
        dataset = replace(dataset.overruled(overrides), channels=tuple(map(Channel, channels)))
    except UnusableFile as error:
        raise UnusableFile(name, error.reason) from None
    images = images_in(ArraySource(dataset), name)
    if len(channels) not in (0, count := len(images[0].channels)):
        raise TopicsegError(
            f"There are {len(channels)} channel names, and as {dataset.axes} the image has "
            f"{count} channels. Say which axis they are on with axes, such as CYX."
        )
    return images


def array_image(name: str, data: Any, spacing: Spacing | None = None) -> Image:
    """An H×W or H×W×C array. What any other axis is must be said, and not guessed."""
    shape = np.shape(data)
    if len(shape) > 3 or prod(shape[2:]) > MOST_CHANNELS:
        raise UnusableFile(
            name,
            f"its shape is {shape}, which is not height × width with up to {MOST_CHANNELS} "
            "channels last. Name its axes, as in axes='ZYX'",
        )
    rgb = len(shape) == 3 and guess_rgb(shape[2], _lazy(data).dtype)
    axes = ("YXS" if rgb else "YXC")[: len(shape)]
    return array_images(name, _lazy(data), Overrides(axes, spacing))[0]


def _lazy(data: Any) -> Any:
    """As it is, if it has numpy's shape and type, so that a lazy array is not loaded."""
    return data if isinstance(getattr(data, "dtype", None), np.dtype) else np.asarray(data)
