"""PNG, JPEG, BMP and WebP, read with Pillow."""

import io
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from PIL.ExifTags import Base

from napari_topicseg.collection.images.raster import Header, Raster, swaps_sides, upright
from napari_topicseg.collection.limits import MOST_PIXELS, check_size

# Pillow's own guard would refuse planes that are within our limit.
if PIL.Image.MAX_IMAGE_PIXELS:
    PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS, MOST_PIXELS)

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP")
_PNG_DEPTH_OFFSET = 24


def plane_count(path: Path) -> int:
    """An animation counts as its first frame."""
    return 1


def read_header(path: Path, plane: int) -> Header:
    """Dots per inch are for printing, so these formats give no pixel size."""
    with PIL.Image.open(path, formats=_FORMATS) as file:
        width, height = file.size
        if swaps_sides(_orientation(file)):
            width, height = height, width
        return Header(height, width, PIL.Image.getmodebase(file.mode) != "L")


def read_raster(path: Path, plane: int, shrink: int = 1) -> Raster:
    """Decode the whole picture, or raise. A JPEG may come out up to `shrink` times smaller."""
    with PIL.Image.open(path, formats=_FORMATS) as file:
        check_size(path.name, file.height, file.width)
        orientation = _orientation(file)
        if shrink > 1:
            file.draft(None, (max(1, file.width // shrink), max(1, file.height // shrink)))
        palette = None
        if file.format == "PNG" and file.mode in ("RGB", "RGBA") and _png_depth(path) == 16:
            values = _deep_png(path)
        elif file.mode == "CMYK":
            values = to_srgb(file)
        else:
            values = np.asarray(file)
            if file.mode == "P":
                palette = np.array(file.getpalette("RGB"), np.uint8).reshape(-1, 3)
    if values.dtype == bool:
        # Pillow's true is the byte 255, which numpy doesn't expect.
        values = values.view(np.uint8) > 0
    values = upright(np.atleast_3d(values), orientation)
    if values.shape[2] in (2, 4):
        return Raster(values[..., :-1], values.shape[2] == 4, alpha=values[..., -1])
    return Raster(values, values.shape[2] == 3, palette)


def to_srgb(file: PIL.Image.Image) -> np.ndarray:
    """Convert from another colour space. Inks go through the file's profile if it has one."""
    if file.mode == "CMYK" and (profile := file.info.get("icc_profile")):
        from PIL import ImageCms

        source, target = (
            ImageCms.getOpenProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
        )
        # Converters often leave the profile of the RGB original in place.
        if source.profile.xcolor_space == "CMYK":
            return np.asarray(ImageCms.profileToProfile(file, source, target, outputMode="RGB"))
    return np.asarray(file.convert("RGB"))


def _orientation(file: PIL.Image.Image) -> int:
    # On a PNG with no EXIF ahead of its pixels, getexif() would decode them all.
    if "exif" not in file.info:
        return 1
    try:
        return int(file.getexif().get(Base.Orientation, 1))
    except (SyntaxError, TypeError, ValueError):
        return 1


def _png_depth(path: Path) -> int:
    with path.open("rb") as file:
        return file.read(_PNG_DEPTH_OFFSET + 1)[-1]


def _deep_png(path: Path) -> np.ndarray:
    """16-bit colour, of which Pillow would keep only the high byte."""
    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise ValueError("its pixels can't be decoded")
    return values[..., [2, 1, 0, 3][: values.shape[2]]]
