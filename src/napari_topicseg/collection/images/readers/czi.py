"""Zeiss CZI, read with pylibCZIrw. A mosaic's tiles are put together."""

from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import fromstring

import numpy as np
from pylibCZIrw.czi import open_czi

from napari_topicseg.collection.images.dataset import Channel, Dataset
from napari_topicseg.collection.images.readers.reopened import Reopened
from napari_topicseg.collection.images.spacing import Spacing, metres

_DTYPES = {
    **dict.fromkeys(("Gray8", "Bgr24"), np.uint8),
    **dict.fromkeys(("Gray16", "Bgr48"), np.uint16),
    **dict.fromkeys(("Gray32Float", "Bgr96Float"), np.float32),
}


def open_datasets(path: Path) -> list[Dataset]:
    opener = partial(open_czi, str(path))
    with opener() as file:
        root, kinds = fromstring(file.raw_metadata), list(file.pixel_types.values())
        sizes = {axis: stop for axis, (_, stop) in file.total_bounding_box.items()}
        scenes = file.scenes_bounding_rectangle_no_pyramid
        scenes = scenes or {None: file.total_bounding_rectangle_no_pyramid}
        factors = _pyramid_factors(file)
    axes = "".join(axis for axis in "BVIRHTZ" if sizes.get(axis, 1) > 1) + "C"
    outer, dtype = [sizes[axis] for axis in axes], np.result_type(*map(_DTYPES.__getitem__, kinds))
    samples = 3 if any(kind.startswith("Bgr") for kind in kinds) else 1
    z, y, x = (metres(root.findtext(f".//Scaling//Distance[@Id='{n}']/Value")) for n in "ZYX")
    channels = tuple(
        Channel(each.get("Name", ""), each.findtext("Color", "")[-6:])
        for each in root.iterfind(".//Information/Image/Dimensions/Channels/Channel")
    )
    return [
        Dataset(
            [
                Reopened(
                    (*outer, box.h // factor, box.w // factor, samples),
                    dtype,
                    opener,
                    partial(_read, axes, scene, box, factor),
                    len(axes),
                )
                for factor in factors
                if factor <= min(box.h, box.w)
            ],
            axes + "YXS",
            Spacing.of(z, y, x),
            channels,
            rgb=samples == 3 and len(kinds) == 1,
        )
        for scene, box in scenes.items()
    ]


def _pyramid_factors(file: Any) -> list[int]:
    """How many times smaller each stored level is."""
    factors = {1}

    def note(index: int, block: Any) -> bool:
        factors.add(round(block.logicalRect.w / block.physicalSize.w))
        return True

    file.enumerate_subblocks(note)
    return sorted(factors - {0})


def _read(
    axes: str,
    scene: int | None,
    box: Any,
    factor: int,
    file: Any,
    index: tuple[int, ...],
    key: tuple[slice, ...],
) -> np.ndarray:
    y, x, samples = key
    height, width = y.stop - y.start, x.stop - x.start
    # The library rounds a reduced size down, so it is asked for a little more.
    sides = ((side + 1) * factor - 1 for side in (width, height))
    roi = box.x + x.start * factor, box.y + y.start * factor, *sides
    plane = dict(zip(axes, index, strict=True))
    bgr = file.read(roi=roi, plane=plane, scene=scene, zoom=1 / factor)
    return bgr[:height, :width, ::-1][..., samples]
