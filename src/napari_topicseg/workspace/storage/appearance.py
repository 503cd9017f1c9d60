"""What is noted about a painted image, so that it can be recognised under another name."""

import cv2
import numpy as np

from napari_topicseg.collection.folders.content_order import sampled_hash
from napari_topicseg.collection.images.fingerprints import version_of
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.images.thumbnails import thumbnail
from napari_topicseg.workspace.storage.records import SKETCH_SIDE, Appearance

# Saving again, or changing the contrast, leaves a sketch's edges more alike than this.
LEAST_CORRELATION = 0.9


def appearance_of(image: Image) -> Appearance:
    """Raises `OSError` or `UnusableFile`."""
    return Appearance(
        size=image.path.stat().st_size,
        version=file_version(image),
        sample=sampled_hash(image.path),
        sketch=_sketch(image).tobytes().hex(),
    )


def file_version(image: Image) -> tuple[int, ...]:
    """Changes if the file is written, or if another takes its name, whatever its date."""
    return *version_of(image.path), image.path.stat().st_ino


def looks_like(image: Image, sketch: str) -> bool:
    """Whether the image shows the picture that was sketched, though its bytes may differ."""
    now = _sketch(image)
    then = np.frombuffer(bytes.fromhex(sketch), np.uint8).reshape(now.shape)
    # Edges are compared because uneven lighting is alike in all the fields of one microscope.
    a, b = (np.ravel(np.gradient(each.astype(float), axis=(0, 1))) for each in (now, then))
    return bool(a @ b >= LEAST_CORRELATION * np.sqrt((a @ a) * (b @ b)) and a.any() == b.any())


def _sketch(image: Image) -> np.ndarray:
    rgb = thumbnail(image, 4 * SKETCH_SIDE)
    return cv2.resize(rgb, (SKETCH_SIDE, SKETCH_SIDE), interpolation=cv2.INTER_AREA)
