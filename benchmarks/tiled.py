"""Slides and volumes of any size, with strokes, made by tiling small images."""

import zlib
from functools import cache

import cv2
import numpy as np
import PIL.Image
import tifffile

# A slide repeats after this many pixels, which is no multiple of a block's side.
PERIOD = 3072
_TILE = 512


def make_slide(blood, side, folder):
    """Write images/slide.tif, a JPEG pyramid, and strokes/slide.tif, painted in one corner."""
    images, strokes = _folders(blood, folder)
    paths = sorted((blood / "images").iterdir())
    picture = _mosaic([np.asarray(PIL.Image.open(path).convert("RGB")) for path in paths])
    steps = [step for step in (1, 4, 16, 64) if step == 1 or side // step >= _TILE]
    with tifffile.TiffWriter(images / "slide.tif", bigtiff=True) as tiff:
        for step in steps:
            level = cv2.resize(picture, (PERIOD // step,) * 2, interpolation=cv2.INTER_AREA)
            tiff.write(
                _jpeg_tiles(level, side // step),
                shape=(side // step, side // step, 3),
                dtype=np.uint8,
                tile=(_TILE, _TILE),
                compression="jpeg",
                resolution=(4e4 / step,) * 2,
                resolutionunit="centimeter",
                metadata=None,
                **({"subifds": len(steps) - 1} if step == 1 else {"subfiletype": 1}),
            )
    painted = (blood / "strokes" / "0" / f"{path.stem}.png" for path in paths)
    blank = np.zeros((300, 300), np.uint8)
    paint = _mosaic([np.asarray(PIL.Image.open(p)) if p.exists() else blank for p in painted])
    paint[600:] = 0
    tifffile.imwrite(
        strokes / "slide.tif",
        (zlib.compress(_padded(paint[y:, x:]), 1) for y, x in _corners(side)),
        shape=(side, side),
        dtype=np.uint8,
        tile=(_TILE, _TILE),
        compression="zlib",
    )
    return images, strokes


def make_volume(ovule, side, folder):
    """Write images/volume.tif, mirrored along each axis, and its strokes, in one corner."""
    images, strokes = _folders(ovule, folder)
    [source] = (ovule / "strokes" / "0").iterdir()
    small, paint = tifffile.imread(ovule / "images" / source.name), tifffile.imread(source)
    z, y, x = (np.pad(np.arange(n), (0, side - n), "symmetric") for n in small.shape)
    options = {"shape": (side,) * 3, "imagej": True, "resolution": (1 / 0.127,) * 2}
    options["metadata"] = {"axes": "ZYX", "spacing": 0.284, "unit": "um"}
    planes = (small[n][np.ix_(y, x)] for n in z)
    tifffile.imwrite(images / "volume.tif", planes, dtype=small.dtype, **options)
    planes = (_padded(paint[n : n + 1].sum(0, np.uint8), side) for n in range(side))
    tifffile.imwrite(strokes / "volume.tif", planes, dtype=np.uint8, compression="zlib", **options)
    return images, strokes


def _folders(source, folder):
    images, strokes = folder / "images", folder / "strokes"
    images.mkdir(parents=True)
    strokes.mkdir()
    (strokes / "classes.txt").write_bytes((source / "classes.txt").read_bytes())
    return images, strokes


def _mosaic(pictures):
    across = -(-PERIOD // len(pictures[0]))
    rows = [
        [pictures[(y * across + x) % len(pictures)] for x in range(across)] for y in range(across)
    ]
    return np.vstack([np.hstack(row) for row in rows])[:PERIOD, :PERIOD]


def _corners(side):
    return ((y, x) for y in range(0, side, _TILE) for x in range(0, side, _TILE))


def _padded(plane, side=_TILE):
    plane = plane[:side, :side]
    return np.pad(plane, [(0, side - n) for n in plane.shape])


def _jpeg_tiles(level, side):
    @cache
    def tile(y, x):
        rows, columns = (np.arange(n, n + _TILE) % len(level) for n in (y, x))
        return cv2.imencode(".jpg", level[np.ix_(rows, columns)][..., ::-1])[1].tobytes()

    return (tile(y % len(level), x % len(level)) for y, x in _corners(side))
