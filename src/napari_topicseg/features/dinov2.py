"""DINOv2 tokens for an image of any size and channel count. torch is imported on first use."""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import product
from math import ceil, sqrt
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from napari_topicseg.collection.images.display import to_rgb
from napari_topicseg.errors import TopicsegError
from napari_topicseg.features.channels import COLOUR, GREY
from napari_topicseg.features.dinov2_weights import model_folder, pin, require_extra
from napari_topicseg.features.filters import blur
from napari_topicseg.runtime.cache import cached
from napari_topicseg.runtime.device import current_device
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.settings import DEFAULT_BACKBONE

if TYPE_CHECKING:
    from napari_topicseg.features.dinov2_network import Network

SCALE = 1.4
PATCH = 14
# The network needs some context, so the longer side never has fewer tokens than in training.
FEWEST_ACROSS = 16
# Attention costs the square of a tile's tokens. These bound the cost of a tile and of an image.
MOST_TOKENS = 10_000
MIDDLE_WIDTH = 96


class Tiling(NamedTuple):
    """The most tokens along a tile's side, and the fewest that it shares with its neighbour."""

    side: int
    overlap: int


# The small tiles are about the size of DINOv2's training images.
LARGE_TILES, SMALL_TILES = Tiling(56, 12), Tiling(40, 4)

_loading = threading.Lock()
_failed: set[str] = set()


def prepare_backbone(source: str, job: Job) -> None:
    """See that the model, a hub name or a folder, is on disk, or raise `TopicsegError`."""
    model_folder(source, job)


def tokens(
    image_digest: str,
    shape: tuple[int, ...],
    read: Callable[[], np.ndarray],
    source: str = DEFAULT_BACKBONE,
    full_size: bool = False,
    detailed: bool = False,
) -> np.ndarray:
    """Rows × columns × width float16 tokens (384 wide for the small model), cached on disk.

    They cover the image evenly, so `cv2.resize` brings them to its pixels. `detailed` tokens end
    with `MIDDLE_WIDTH` features of a middle layer, are made in small tiles, and are sharpened,
    since attention blurs them across edges.

    `read` gives the pixels, of this `shape`. It is not called if the tokens are in the cache.
    """
    grid = token_grid(shape, full_size)

    def describe(network: "Network") -> np.ndarray:
        picture = network_input(read(), (grid[0] * network.patch, grid[1] * network.patch))
        found = in_tiles(network, picture, network.patch, SMALL_TILES if detailed else LARGE_TILES)
        return (2 * found - blur(found, 1) if detailed else found).astype(np.float16)

    def compute() -> dict[str, np.ndarray]:
        return {"tokens": _on_a_device(source, detailed, describe)}

    stage = "dinov2-detailed-1" if detailed else "dinov2-1"
    return cached(stage, (image_digest, grid, backbone_identity(source)), compute)["tokens"]


def token_grid(shape: tuple[int, ...], full_size: bool = False) -> tuple[int, int]:
    """The rows and columns of tokens for an image, with no jump from one size to the next.

    Up to 520 px the image is enlarged by `SCALE`. From there to 1,000 px it has as many tokens as
    at 520 px. Beyond, the tokens grow with the image again, up to `MOST_TOKENS`. With `full_size`,
    only that limit ever makes the image smaller.
    """
    height, width = shape[:2]
    longest = max(height, width)
    per_pixel = SCALE / PATCH * min(1, 520 / min(longest, 1000))
    per_pixel = max(per_pixel, FEWEST_ACROSS / longest, full_size / PATCH)
    per_pixel = min(per_pixel, sqrt(MOST_TOKENS / (height * width)), MOST_TOKENS / longest)
    return max(1, round(height * per_pixel)), max(1, round(width * per_pixel))


def network_input(pixels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """An RGB picture of `shape`, in 0 to 1. Measured channels are mixed as they are on screen."""
    channels = pixels.shape[2]
    if channels not in (GREY, COLOUR):
        pixels = to_rgb(pixels) / np.float32(255)
    method = cv2.INTER_AREA if shape[0] < pixels.shape[0] else cv2.INTER_CUBIC
    picture = cv2.resize(pixels, shape[::-1], interpolation=method).clip(0, 1)
    return cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB) if channels == GREY else picture


def in_tiles(
    describe: Callable[[Sequence[np.ndarray]], list[np.ndarray]],
    picture: np.ndarray,
    patch: int,
    tiling: Tiling,
) -> np.ndarray:
    """Run `describe` on overlapping tiles, and fade each tile's tokens into its neighbours'."""
    rows, columns = picture.shape[0] // patch, picture.shape[1] // patch
    places, weights, tiles = [], [], []
    for (top, down), (left, across) in product(_spans(rows, *tiling), _spans(columns, *tiling)):
        bottom, right = top + len(down), left + len(across)
        places.append(np.s_[top:bottom, left:right])
        weights.append(np.outer(down, across)[..., None])
        tiles.append(picture[top * patch : bottom * patch, left * patch : right * patch])
    found = describe(tiles)
    blended = np.zeros((rows, columns, found[0].shape[2]), np.float32)
    for place, weight, tile in zip(places, weights, found, strict=True):
        blended[place] += tile * weight
    return blended


def _spans(length: int, side: int, overlap: int) -> list[tuple[int, np.ndarray]]:
    """The fewest equal tiles along one side: each one's start, and weights that add up to 1."""
    count = max(1, ceil((length - overlap) / (side - overlap)))
    size = ceil((length + (count - 1) * overlap) / count)
    starts = np.linspace(0, length - size, count).round().astype(int)
    tent = np.minimum(np.arange(size, 0, -1), np.arange(1, size + 1)).astype(np.float32)
    total = np.zeros(length, np.float32)
    for start in starts:
        total[start : start + size] += tent
    return [(start, tent / total[start : start + size]) for start in starts]


def _on_a_device(
    backbone: str, detailed: bool, work: "Callable[[Network], np.ndarray]"
) -> np.ndarray:
    """Run `work` on the chosen device. Under `auto`, the CPU takes over from a GPU that fails."""
    chosen = current_device()
    device = _gpu() if chosen == "auto" else chosen
    if device and device != "cpu":
        try:
            return work(load_network(backbone, device, detailed))
        # torch raises AssertionError for a kind of GPU that it was built without.
        except (RuntimeError, AssertionError) as error:
            reason = str(error).partition("\n")[0]
            problem = f"The {device} device can't be used ({reason})."
            if chosen != "auto":
                raise TopicsegError(f"{problem} Choose the device cpu or auto.") from error
            _failed.add(device)
            logging.getLogger("napari_topicseg").warning("%s Using the CPU.", problem)
    return work(load_network(backbone, "cpu", detailed))


def _gpu() -> str | None:
    require_extra()
    from napari_topicseg.features.dinov2_network import listed_gpus

    return next((gpu for gpu in listed_gpus() if gpu not in _failed), None)


def load_network(backbone: str, device: str = "cpu", detailed: bool = False) -> "Network":
    """The model, loaded once for all threads. A cluster's workers download it here if need be."""
    with _loading:
        return _load_network(pin(backbone), device, detailed)


@lru_cache(maxsize=2)
def _load_network(pinned: str, device: str, detailed: bool) -> "Network":
    folder = model_folder(pinned, Job())
    from napari_topicseg.features.dinov2_network import Network
    from napari_topicseg.features.dinov2_products import fastest_dtype, has_onednn

    dtype = fastest_dtype(device)
    # 8 bits gain nothing over bfloat16, and would change the masks of models with plain tokens.
    int8 = detailed and dtype.itemsize == 4 and has_onednn(device)
    return Network(folder, device, dtype, int8=int8, middle=MIDDLE_WIDTH * detailed)


def backbone_identity(backbone: str) -> str:
    """The revision of the weights, for cache keys."""
    return pin(backbone).rpartition("@")[2]
