"""Writing a mask as an OME-Zarr 0.4 label image."""

from pathlib import Path
from typing import Any

import numpy as np

from napari_topicseg.collection.images.spacing import MICRONS_IN
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.sheets import BAND_ROWS, bands, pyramid_steps
from napari_topicseg.collection.masks.tiffs import Scene
from napari_topicseg.runtime.job import Job


def write_zarr_labels(path: Path, scene: Scene, legend: Legend, job: Job) -> None:
    """Write a pyramid, a band at a time. Time comes ahead of z, as the standard requires."""
    import zarr

    order = sorted(range(len(scene.axes)), key=scene.axes.__getitem__)
    plane, group = scene.sheets[0].shape, zarr.open_group(path, mode="w", zarr_format=2)
    steps = pyramid_steps(plane)
    for level, step in enumerate(steps):
        sides = [-(-side // step) for side in plane]
        array = group.create_array(
            str(level),
            shape=(*(scene.lengths[n] for n in order), *sides),
            chunks=(*[1] * len(order), *(min(side, BAND_ROWS) for side in sides)),
            dtype=np.uint8,
            fill_value=0,
            chunk_key_encoding={"name": "v2", "separator": "/"},
        )
        for place, sheet in zip(np.ndindex(scene.lengths), scene.sheets, strict=True):
            for n, band in enumerate(bands(sheet, step)):
                job.check()
                array[*(place[axis] for axis in order), n * BAND_ROWS : (n + 1) * BAND_ROWS] = band
    group.attrs.update({"multiscales": [_multiscale(scene, steps)], "image-label": _label(legend)})


def _multiscale(scene: Scene, steps: list[int]) -> dict[str, Any]:
    spacing, sizes = scene.spacing, {}
    if spacing and spacing.unit in MICRONS_IN:
        stated = zip("zyx", spacing[:3], strict=True)
        sizes = {axis: size * MICRONS_IN[spacing.unit] for axis, size in stated if size}
    names = [*sorted(scene.axes.lower()), "y", "x"]
    axes = [
        {"name": name, "type": "time" if name == "t" else "space"}
        | ({"unit": "micrometer"} if name in sizes else {})
        for name in names
    ]
    scales = [[sizes.get(a, 1.0) * (step if a in "yx" else 1) for a in names] for step in steps]
    datasets = [
        {"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": scale}]}
        for level, scale in enumerate(scales)
    ]
    return {"version": "0.4", "name": "segmentation", "axes": axes, "datasets": datasets}


def _label(legend: Legend) -> dict[str, Any]:
    return {
        "version": "0.4",
        "colors": [{"label-value": each.value, "rgba": [*each.colour, 255]} for each in legend],
        "properties": [{"label-value": each.value, "name": each.name} for each in legend],
    }
