"""The stated limits on input."""

from collections.abc import Sequence

from napari_topicseg.errors import UnusableFile

MOST_PIXELS = 200_000_000
MOST_CHANNELS = 64
MOST_CLASSES = 255
MOST_IMAGES = 100_000


def is_slide(shape: Sequence[int]) -> bool:
    """Whether a plane of this shape, whose last axes are Y and X, is only ever held in parts."""
    return shape[-2] * shape[-1] > MOST_PIXELS


def check_size(name: str, height: int, width: int, channels: int = 1) -> None:
    """Refuse a plane that is empty or past a limit. Call this before decoding it."""
    if min(height, width, channels) < 1:
        raise UnusableFile(name, "it has no pixels")
    if height * width > MOST_PIXELS:
        raise UnusableFile(
            name, f"it is {width}×{height}, and the limit is {MOST_PIXELS // 10**6} megapixels"
        )
    if channels > MOST_CHANNELS:
        raise UnusableFile(name, f"it has {channels} channels, and the limit is {MOST_CHANNELS}")
