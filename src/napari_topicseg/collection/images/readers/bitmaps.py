"""PNG, JPEG, BMP, GIF and WebP, read with Pillow. They can only be decoded whole."""

import io
import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import cv2
import numpy as np
import PIL.Image
from PIL import WebPImagePlugin
from PIL.ExifTags import Base

from napari_topicseg.collection.images.dataset import Dataset
from napari_topicseg.collection.images.guesses import guess_display_table
from napari_topicseg.collection.limits import check_size

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", WebPImagePlugin.WebPImageFile.format)
_PNG_DEPTH_OFFSET = 24
_DTYPES = {"1": bool, "I;16": np.uint16, "I": np.int32}

# Each thread holds on to the picture that it reads block by block. One that is held is shared.
_last = threading.local()
_in_use: WeakValueDictionary[_Bitmap, np.ndarray] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class _Bitmap:
    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    shrink: int = 1

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        owner, values = getattr(_last, "decoded", (None, None))
        if owner is not self or values is None:
            _last.decoded = None, None
            if (values := _in_use.get(self)) is None:
                values = _in_use[self] = self._decode()
        if (part := values.reshape(self.shape)[key]).shape != self.shape:
            _last.decoded = self, values
        return part

    def _decode(self) -> np.ndarray:
        check_size(self.path.name, *self.shape)
        if self.dtype == np.uint16 and self.shape[2] > 2:
            # Pillow would keep only the high byte of 16-bit colour.
            values = cv2.imdecode(np.fromfile(self.path, np.uint8), cv2.IMREAD_UNCHANGED)
            if values is None:
                raise ValueError("its pixels can't be decoded")
            return values[..., [2, 1, 0, 3][: self.shape[2]]]
        with _open(self.path) as file:
            if self.shrink > 1:
                file.draft(None, (file.width // self.shrink, file.height // self.shrink))
            values = np.asarray(file)
        # Pillow's true is the byte 255, which numpy doesn't expect.
        return values.view(np.uint8) > 0 if values.dtype == bool else values


def open_datasets(path: Path) -> list[Dataset]:
    """An animation counts as its first frame. Dots per inch are for printing, and are not used."""
    with _open(path) as file:
        mode, (width, height), bands = file.mode, file.size, len(file.getbands())
        deep = file.format == "PNG" and mode in ("RGB", "RGBA") and _png_depth(path) == 16
        dtype = np.dtype(np.uint16 if deep else _DTYPES.get(mode, np.uint8))
        palette = _palette(file) if mode == "P" else None
        full, *drafts = (
            _Bitmap(path, (-(-height // n), -(-width // n), bands), dtype, n)
            for n in ((1, 2, 4, 8) if file.format == "JPEG" and min(file.size) > 64 else (1,))
        )
        inks = partial(inks_to_rgb, file.info.get("icc_profile")) if mode == "CMYK" else None
        dataset = Dataset(
            [full],
            "YXS",
            rgb=bands > 2,
            alpha=mode in ("LA", "RGBA"),
            palette=palette,
            display_only=palette is not None and guess_display_table(palette, microscopy=False),
            to_rgb=inks,
            orientation=_orientation(file),
            drafts=drafts,
        )
    return [dataset]


def inks_to_rgb(profile: bytes | None, inks: np.ndarray) -> np.ndarray:
    """Convert CMYK to sRGB, through the file's ICC profile if it has one."""
    if inks.dtype == np.uint16:
        inks = (inks >> 8).astype(np.uint8)
    rows = inks.reshape(-1, inks.shape[-2], inks.shape[-1])[..., :4]
    picture: Any = PIL.Image.frombytes("CMYK", rows.shape[1::-1], rows.tobytes())
    if profile:
        from PIL import ImageCms

        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        # Converters often leave the profile of the RGB original in place.
        if source.profile.xcolor_space == "CMYK":
            target = ImageCms.createProfile("sRGB")
            picture = ImageCms.profileToProfile(picture, source, target, outputMode="RGB")
    return np.asarray(picture.convert("RGB")).reshape(*inks.shape[:-1], 3)


def _open(path: Path) -> Any:
    """As `PIL.Image.open`, whose size limit is below ours, and belongs to the whole process."""
    PIL.Image.preinit()
    with path.open("rb") as file:
        prefix = file.read(16)
    for factory, accepts in (PIL.Image.OPEN[name] for name in _FORMATS):
        if accepts and accepts(prefix) is True:
            return factory(path, None)  # type: ignore[arg-type]
    raise PIL.UnidentifiedImageError


def _palette(file: Any) -> np.ndarray:
    """`getpalette` would decode the pixels."""
    blank = PIL.Image.new("P", (1, 1))
    blank.putpalette(file.palette.palette, file.palette.rawmode or file.palette.mode)
    return np.array(blank.getpalette("RGB"), np.uint8).reshape(-1, 3)


def _orientation(file: PIL.Image.Image) -> int:
    # On a PNG with no EXIF ahead of its pixels, getexif() would decode them all.
    try:
        stated = int(file.getexif().get(Base.Orientation, 1)) if "exif" in file.info else 1
    except SyntaxError, TypeError, ValueError:
        return 1
    return stated if 1 <= stated <= 8 else 1


def _png_depth(path: Path) -> int:
    with path.open("rb") as file:
        return file.read(_PNG_DEPTH_OFFSET + 1)[-1]
