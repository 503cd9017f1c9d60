"""What the writers of TIFFs say of spacing, channels and data bars, each in its own way."""

import re
from collections.abc import Iterable
from itertools import starmap, zip_longest
from typing import Any

from tifffile import RESUNIT

from napari_topicseg.collection.images.dataset import Channel
from napari_topicseg.collection.images.spacing import Length, Spacing, metres


def spacing_of(tiff: Any) -> Spacing | None:
    """The first calibration that holds. Dots per inch are never one."""
    for find in (_imagej, _aperio, _fei, _zeiss_sem, _zeiss_lsm, _metamorph, _resolution):
        if (lengths := find(tiff)) and (spacing := Spacing.of(*lengths)):
            return spacing
    return None


def channels_of(tiff: Any, series: Any) -> tuple[Channel, ...]:
    """From QPTIFF's page descriptions, or from ImageJ's slice labels and look-up tables."""
    count = series.shape[series.axes.index("C")] if "C" in series.axes else 0
    if series.kind == "qpi":
        return tuple(_qptiff_channel(page.aspage().description) for page in series.pages[:count])
    stated = tiff.imagej_metadata or {}
    labels, tables = (v if type(v := stated.get(n)) is list else [] for n in ("Labels", "LUTs"))
    names = (label.partition("\n")[0] for label in labels[:count])
    colours = (_hex(table[:, -1]) for table in tables[:count])
    return tuple(starmap(Channel, zip_longest(names, colours, fillvalue="")))


def _qptiff_channel(description: str) -> Channel:
    name = re.search("<Name>(.*?)<", description)
    colour = re.search(r"<Color>(\d+),(\d+),(\d+)<", description)
    return Channel(name[1] if name else "", _hex(colour.groups() if colour else ()))


def _hex(rgb: Iterable[Any]) -> str:
    return "".join(f"{int(part):02x}" for part in rgb)


def footer_rows(tiff: Any) -> int:
    """The height of the data bar that FEI's microscopes add below the scan."""
    scanned = (tiff.fei_metadata or {}).get("Image", {}).get("ResolutionY")
    return max(0, tiff.pages.first.imagelength - scanned) if type(scanned) is int and scanned else 0


_Lengths = tuple[Length | None, Length, Length] | None


def _imagej(tiff: Any) -> _Lengths:
    stated, (across, down) = tiff.imagej_metadata or {}, tiff.pages.first.resolution
    if "unit" not in stated or not across or not down:
        return None
    z, y, x = (
        re.sub(r"\\u([0-9A-Fa-f]{4})", lambda escape: chr(int(escape[1], 16)), str(unit))
        for unit in (stated.get(name, stated["unit"]) for name in ("zunit", "yunit", "unit"))
    )
    # ImageJ leaves out a z spacing of 1.
    depth = stated.get("spacing", 1 if stated.get("slices", 1) > 1 else None)
    return (depth, z), (1 / down, y), (1 / across, x)


def _aperio(tiff: Any) -> _Lengths:
    found = tiff.is_svs and re.search(r"\|MPP = ([\d.]+)", tiff.pages.first.description)
    return (None, (found[1], "µm"), (found[1], "µm")) if found else None


def _fei(tiff: Any) -> _Lengths:
    scan = (tiff.fei_metadata or {}).get("Scan", {})
    return None, metres(scan.get("PixelHeight")), metres(scan.get("PixelWidth"))


def _zeiss_sem(tiff: Any) -> _Lengths:
    stated = tiff.sem_metadata or {}
    size = stated.get("ap_image_pixel_size") or stated.get("ap_pixel_size")
    return (None, size[1:], size[1:]) if size and len(size) == 3 else None


def _zeiss_lsm(tiff: Any) -> _Lengths:
    z, y, x = (metres((tiff.lsm_metadata or {}).get(f"VoxelSize{axis}")) for axis in "ZYX")
    return z, y, x


def _metamorph(tiff: Any) -> _Lengths:
    stated = tiff.stk_metadata or {}
    sizes = (
        (*stated.get("ZDistance", ()), None)[0],
        *map(stated.get, ("YCalibration", "XCalibration")),
    )
    z, y, x = ((size, str(stated.get("CalibrationUnits", ""))) for size in sizes)
    return (z, y, x) if stated.get("SpatialCalibration") else None


def _resolution(tiff: Any) -> _Lengths:
    page = tiff.pages.first
    across, down = page.resolution
    # Anything coarser than 1,000 pixels a centimetre is a size for printing.
    if page.resolutionunit == RESUNIT.CENTIMETER and min(across, down) >= 1000:
        return None, (1e4 / down, "µm"), (1e4 / across, "µm")
    return None
