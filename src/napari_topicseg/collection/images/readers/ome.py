"""What OME-XML says of spacing and channels, and of data sets that span several files."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring

import tifffile

from napari_topicseg.collection.images.dataset import Channel
from napari_topicseg.collection.images.spacing import Spacing

Description = tuple[Spacing | None, tuple[Channel, ...]]
"""An image's spacing and channels."""
_Pages = list[tuple[Path, int]]
"""The file and page number of each channel of one plane."""


class Part(NamedTuple):
    """One file's share of an image: its planes, and their axes and lengths."""

    planes: list[_Pages]
    stack: list[tuple[str, int]]
    description: Description


class _Plane(NamedTuple):
    image: int
    t: int
    pages: _Pages
    description: Description


class _DataSet(NamedTuple):
    planes: dict[str, list[_Plane]]
    """By a file's name, the planes that it has a channel of."""
    uuids: dict[str, str | None]
    """By the name that a file was saved with, its UUID."""


def descriptions(xml: str) -> list[Description]:
    """One for each image in the XML."""
    return [_description(pixels) for pixels in _parse(xml).iterfind(".//{*}Pixels")]


def parts_in(path: Path, xml: str) -> list[Part] | None:
    """The planes whose first channel is in this file. None if the set's XML is not at hand.

    Channels whose files are not beside it are left out, as when only some were copied.
    """
    root = _parse(xml)
    if (pointer := root.find("{*}BinaryOnly")) is None:
        data_set = _data_set(root)
    elif (source := path.parent / _file_name(pointer.get("MetadataFile"))).is_file():
        data_set = _data_set_in(source, source.stat().st_mtime_ns)
    else:
        return None
    # The UUID tells which file this is after it has been renamed, unless others have the same.
    same = [name for name, uuid in data_set.uuids.items() if uuid and uuid == root.get("UUID")]
    own = same[0] if len(same) == 1 else path.name
    if own not in data_set.planes:
        return None
    found = functools.cache(lambda name: name == own or (path.parent / name).is_file())
    planes = []
    for plane in data_set.planes[own]:
        pages = [(file.name, page) for file, page in plane.pages if found(file.name)]
        if pages[0][0] == own:
            located = [(path if n == own else path.parent / n, page) for n, page in pages]
            planes.append(plane._replace(pages=located))
    parts = []
    for _, group in groupby(planes, lambda plane: (plane.image, len(plane.pages))):
        alike = list(group)
        depths = [len(list(frame)) for _, frame in groupby(alike, lambda plane: plane.t)]
        stack = [("T", len(depths)), ("Z", depths[0])] if len(set(depths)) == 1 else []
        pages_of = [plane.pages for plane in alike]
        parts.append(Part(pages_of, stack or [("T", len(alike))], alike[0].description))
    return parts


def is_part_of_set(xml: str) -> bool:
    """Whether the XML refers to other files."""
    root = _parse(xml)
    files = {uuid.get("FileName") for uuid in root.iterfind(".//{*}TiffData/{*}UUID")}
    return len(files) > 1 or root.find("{*}BinaryOnly") is not None


@functools.lru_cache(maxsize=4)
def _data_set_in(path: Path, version: int) -> _DataSet:
    """The XML that a set's files share is in one of them, or in a `.companion.ome`."""
    if path.suffix.lower() == ".ome":
        return _data_set(_parse(path.read_bytes()))
    with tifffile.TiffFile(path) as tiff:
        return _data_set(_parse(tiff.ome_metadata or ""))


def _data_set(root: Element) -> _DataSet:
    planes = defaultdict(list)
    for image, pixels in enumerate(root.iterfind(".//{*}Pixels")):
        channels, description = defaultdict(list), _description(pixels)
        for (t, z, _), page in sorted(dict(_pages(pixels)).items()):
            channels[t, z].append(page)
        for (t, _), pages in channels.items():
            for name in {file.name for file, _ in pages}:
                planes[name].append(_Plane(image, t, pages, description))
    uuids = root.iterfind(".//{*}TiffData/{*}UUID")
    return _DataSet(planes, {_file_name(uuid.get("FileName")): uuid.text for uuid in uuids})


def _pages(pixels: Element) -> Iterator[tuple[tuple[int, ...], tuple[Path, int]]]:
    """Each time, z and channel, with its file and page."""
    order = pixels.attrib["DimensionOrder"][2:]
    sizes = {axis: int(pixels.attrib[f"Size{axis}"]) for axis in order}
    # An RGB page holds three of the channels.
    if (channel := pixels.find("{*}Channel")) is not None:
        sizes["C"] = max(1, sizes["C"] // int(channel.get("SamplesPerPixel", 1)))
    steps = {axis: math.prod(sizes[each] for each in order[:n]) for n, axis in enumerate(order)}
    blocks = {
        sum(int(data.get(f"First{axis}", 0)) * steps[axis] for axis in order): data
        for data in pixels.iterfind("{*}TiffData[{*}UUID]")
    }
    starts = sorted(blocks)
    for start, end in zip(starts, [*starts[1:], math.prod(sizes.values())], strict=False):
        data = blocks[start]
        file = Path(_file_name(data.findall("{*}UUID")[0].get("FileName")))
        count = int(data.get("PlaneCount", 1 if "IFD" in data.attrib else end - start))
        for n in range(min(count, end - start)):
            place = tuple((start + n) // steps[axis] % sizes[axis] for axis in "TZC")
            yield place, (file, int(data.get("IFD", 0)) + n)


def _file_name(stated: str | None) -> str:
    """Only files beside this one are read, whichever system wrote the path."""
    return PureWindowsPath(stated or "").name


def _parse(xml: str | bytes) -> Element:
    try:
        return fromstring(xml)
    except ParseError:
        return Element("OME")


def _description(pixels: Element) -> Description:
    z, y, x = (
        (pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "ZYX"
    )
    # A colour is RGBA as a signed number.
    channels = tuple(
        Channel(each.get("Name", ""), f"{int(each.get('Color', 0)) >> 8 & 0xFFFFFF:06x}")
        for each in pixels.iterfind("{*}Channel")
    )
    return Spacing.of(z, x if y[0] is None else y, x), channels
