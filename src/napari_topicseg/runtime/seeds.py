"""Random numbers that depend on the seed and the picture, never on names or scheduling."""

import zlib

import numpy as np


def image_rng(seed: int, pixels: np.ndarray) -> np.random.Generator:
    """A generator for one image, from bytes or pixels in 0 to 1, whatever the file's format."""
    stride = max(1, min(pixels.shape[:2]) // 32)
    sketch = pixels[::stride, ::stride]
    if sketch.dtype != np.uint8:
        sketch = np.rint(sketch * 255).astype(np.uint8)
    return np.random.default_rng([seed, zlib.crc32(sketch.tobytes())])
