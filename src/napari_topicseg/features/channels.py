"""Grey, colour and many-channel pixels, in the forms that descriptors start from."""

from collections import Counter
from collections.abc import Callable, Iterable

import cv2
import numpy as np

from napari_topicseg.collection.images.dataset import WHOLE, Region
from napari_topicseg.collection.images.image import Brightness, Image
from napari_topicseg.collection.images.raster import is_grey
from napari_topicseg.errors import UnusableFile

GREY, COLOUR = 1, 3
_ROTATION = (np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]).T / np.sqrt([9, 6, 18])).astype("f4")


def shared_channels(counts: Iterable[int]) -> int:
    """The channel count that serves most of these images. Colour serves grey ones too."""
    served = Counter(counts)
    if served[COLOUR]:
        served[COLOUR] += served.pop(GREY, 0)
    return max(served, key=lambda count: (served[count], count))


def conform(
    image: Image, channels: int, limits: Brightness, region: Region = WHOLE, level: int = 0
) -> np.ndarray:
    """Z×Y×X×`channels` pixels of a region. Grey passes for colour, and nothing else."""
    pixels = limits.pixels(image, region, level)
    found = pixels.shape[-1]
    if found == channels:
        return pixels
    if is_grey(pixels):
        pixels, found = np.ascontiguousarray(pixels[..., :1]), GREY
    if found == channels:
        return pixels
    if (found, channels) == (GREY, COLOUR):
        return _converted(pixels, cv2.COLOR_GRAY2RGB)
    raise UnusableFile(
        image.name, f"it is {_kind(found)} image, where {_kind(channels)} one is expected"
    )


def _converted(pixels: np.ndarray, conversion: int) -> np.ndarray:
    """OpenCV's colour conversion, for any number of axes before the channels."""
    rows = cv2.cvtColor(pixels.reshape(-1, *pixels.shape[-2:]), conversion)
    return rows.reshape(*pixels.shape[:-1], -1)


def _kind(channels: int) -> str:
    return {GREY: "a grey", COLOUR: "a colour"}.get(channels, f"a {channels}-channel")


def luminance(pixels: np.ndarray) -> np.ndarray:
    """Brightness in 0 to 1, with no channel axis."""
    if pixels.shape[-1] == COLOUR:
        return _converted(pixels, cv2.COLOR_RGB2GRAY)[..., 0]
    return pixels[..., 0] if pixels.shape[-1] == GREY else pixels.mean(axis=-1)


def perceptual(pixels: np.ndarray) -> np.ndarray:
    """Channels in which distance means visible difference: Lab / 100 for colour, else unchanged."""
    if pixels.shape[-1] != COLOUR:
        return pixels
    lab = _converted(pixels, cv2.COLOR_RGB2Lab)
    lab *= np.float32(0.01)
    # OpenCV clips to 0 to 1, and what lies beyond the limits must still differ.
    if pixels.min() < 0 or pixels.max() > 1:
        lab += pixels - pixels.clip(0, 1)
    return lab


def _mean(pixels: np.ndarray) -> np.ndarray:
    return pixels.mean(axis=-1)


def _mean_and_differences(pixels: np.ndarray) -> np.ndarray:
    """A rotation, so each channel counts alike. As in Lab, brightness comes first."""
    return pixels @ _ROTATION if pixels.shape[-1] == COLOUR else pixels


FOR_MEASURED: dict[Callable, Callable] = {luminance: _mean, perceptual: _mean_and_differences}
"""What takes each conversion's place where three channels are not red, green and blue."""


def resize(planes: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Resample H × W × C to `shape`: by area when it gets smaller, and linearly otherwise."""
    if planes.shape[:2] == shape:
        return planes
    method = cv2.INTER_AREA if shape[0] * shape[1] < planes[..., 0].size else cv2.INTER_LINEAR
    # OpenCV takes only so many channels at once when it averages over areas.
    most = 4 if method == cv2.INTER_AREA else 128
    parts = [
        cv2.resize(planes[..., first : first + most], shape[::-1], interpolation=method)
        for first in range(0, planes.shape[2], most)
    ]
    return np.atleast_3d(parts[0]) if len(parts) == 1 else np.dstack(parts)


def shrink(pixels: np.ndarray, longest: int) -> np.ndarray:
    """Scale down, if need be, until the longer side has `longest` pixels."""
    scale = min(1, longest / max(pixels.shape[:2]))
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    return resize(pixels, (height, width))
