"""Pixels with any number of channels, as something to look at."""

import colorsys

import cv2
import numpy as np

# Green and magenta come first, as the pair that colour-blind viewers can tell apart.
_CHANNEL_COLOURS = ((0, 1, 0), (1, 0, 1), (0, 0.6, 1), (1, 0.8, 0), (1, 0.1, 0), (0, 1, 1))


def to_rgb(pixels: np.ndarray) -> np.ndarray:
    """uint8 H×W×3. Grey and RGB are shown as they are, and other channels as a composite."""
    channels = pixels.shape[2]
    if channels not in (1, 3):
        pixels = _composite(pixels)
    shown = cv2.convertScaleAbs(np.maximum(pixels, 0), alpha=255)
    return cv2.cvtColor(shown, cv2.COLOR_GRAY2RGB) if channels == 1 else shown


def channel_colours(count: int) -> np.ndarray:
    """The RGB tint of each channel in a composite, in 0 to 1."""
    if count <= len(_CHANNEL_COLOURS):
        return np.array(_CHANNEL_COLOURS[:count], np.float32)
    return np.array([colorsys.hsv_to_rgb(n / count, 1, 1) for n in range(count)], np.float32)


def overlay(rgb: np.ndarray, mask: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """The picture, half covered by each class's colour. Unlabelled pixels are left clear."""
    tinted = cv2.addWeighted(rgb, 0.5, palette[mask], 0.5, 0)
    np.copyto(tinted, rgb, where=(mask == 0)[..., None])
    return tinted


def _composite(pixels: np.ndarray) -> np.ndarray:
    """Every channel is brightened alike, and the sum is dimmed until little of it clips."""
    stride = max(1, max(pixels.shape[:2]) // 256)
    sample = pixels[::stride, ::stride].reshape(-1, pixels.shape[2])
    tops = np.maximum(np.percentile(sample, 99.8, axis=0), 0.1)
    tints = channel_colours(pixels.shape[2]) / tops[:, None]
    tints /= max(1, np.percentile(sample @ tints, 99))
    return pixels @ tints.astype(np.float32)
