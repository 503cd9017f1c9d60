"""From the classes of an image to its objects."""

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from napari_topicseg.errors import UnusableFile
from napari_topicseg.objects.edits import Edit, apply_edits, as_edited
from napari_topicseg.objects.fragments import Crop, Fragments, fragment
from napari_topicseg.objects.merging import merge
from napari_topicseg.objects.moments import ball_size
from napari_topicseg.objects.numbered import Objects, write_parts
from napari_topicseg.objects.object_class import ObjectClass
from napari_topicseg.objects.regions import Regions, find_regions, region_in
from napari_topicseg.objects.segmented import Box, Segmented, box_of, in_block_order

Check = Callable[[], None]

# A region under this share of the usual size is a speck.
SPECK = 1 / 20
MOST_REGION_PIXELS = 1 << 26
# A region is seen with this many pixels of its surroundings.
_SURROUNDINGS = 3


def find_objects(
    image: Segmented,
    kinds: Sequence[ObjectClass],
    edits: Sequence[Edit] = (),
    *,
    out: Any = None,
    check: Check = lambda: None,
) -> Objects:
    """`split`, `apply_edits` and `select` in turn."""
    objects = split(image, as_edited(kinds, edits), out=out, check=check)
    apply_edits(objects, edits, image.proportions)
    select(objects, image, kinds)
    return objects


def split(
    image: Segmented, kinds: Sequence[ObjectClass], *, out: Any = None, check: Check = lambda: None
) -> Objects:
    """Split the regions of each of `kinds`, and drop specks. The result is the same for any blocks.

    `out` is a uint32 array of zeros for the labels, which may be on disk. `check` is called often,
    and may raise to cancel. Raises `UnusableFile` for a region past `MOST_REGION_PIXELS`.
    """
    labels = np.zeros(image.shape, np.uint32) if out is None else out
    corners = [np.zeros((0, 2, len(image.shape)), np.int64)]
    values: list[int] = []
    for kind in kinds:
        for box, fragments, usual in fragmented(image, kind, check):
            parts = _numbered(fragments, merge(fragments, kind, usual), _least(image, kind, usual))
            corners.append(write_parts(labels, box, parts, len(values)))
            values += [kind.value] * len(corners[-1])
    return Objects(labels, np.concatenate(corners), np.array(values, np.uint8))


def select(objects: Objects, image: Segmented, kinds: Sequence[ObjectClass]) -> None:
    """Remove the objects that the user's limits leave out, and number the rest in order."""
    kept, at_border, pixel = objects.values > 0, objects.at_border, prod(image.steps)
    for kind in kinds:
        own = objects.values == kind.value
        if not kind.border:
            kept &= ~(own & at_border)
        if kind.min_size or kind.max_size:
            for index in np.flatnonzero(own & kept).tolist():
                size = np.count_nonzero(objects[index + 1].inside) * pixel
                kept[index] = (kind.min_size or 0) <= size <= (kind.max_size or np.inf)
    objects.keep(kept)


def fragmented(
    image: Segmented, kind: ObjectClass, check: Check = lambda: None
) -> Iterator[tuple[Box, Fragments, float]]:
    """Each region that is no speck: its box and fragments, and the image's usual pixel count."""
    regions = find_regions(image.mask, kind.value, check)
    if not len(regions.pixels):
        return
    low, high = (ball_size(radius, len(image.shape)) / image.voxel for radius in kind.radii)
    usual = float(
        np.clip(usual_of(regions.pixels, regions.pixels ** (1 / len(image.shape))), low, high)
    )
    proportions = image.proportions
    for box, inside, around in cropped(image, kind.value, regions, _least(image, kind, usual)):
        check()
        region = Crop(inside, around, np.asarray(image.uncertainty[box]), image.values[box])
        yield box, fragment(region, proportions, SPECK * usual, trim=kind.trim), usual


def _numbered(fragments: Fragments, owners: np.ndarray, least: float) -> np.ndarray:
    """Number from 1 the objects that have at least `least` pixels."""
    sizes = np.bincount(fragments.labels.ravel(), minlength=len(owners))
    kept = np.bincount(owners, sizes) >= least
    kept[0] = False
    return (kept.cumsum() * kept)[owners][fragments.labels]


def _least(image: Segmented, kind: ObjectClass, usual: float) -> float:
    """The fewest pixels that are no speck."""
    wanted = np.inf if kind.min_size is None else kind.min_size / prod(image.steps)
    return max(1, min(SPECK * usual, wanted))


def cropped(
    image: Segmented, value: int, regions: Regions, least: float = 0
) -> Iterator[tuple[Box, np.ndarray, np.ndarray]]:
    """The regions of at least `least` pixels: each one's box, its pixels, and other classes'."""
    spans = regions.corners[:, 1] - regions.corners[:, 0]
    if len(large := spans[spans.prod(axis=1) > MOST_REGION_PIXELS]):
        raise UnusableFile(
            image.name,
            f"one connected region of a counted class spans {'×'.join(map(str, large[0][::-1]))} "
            f"pixels, and at most {MOST_REGION_PIXELS:,} can be split into objects",
        )
    order = in_block_order(regions.corners)
    shape = image.shape
    seeds = np.transpose(np.unravel_index(regions.seeds, shape))
    for index in order[regions.pixels[order] >= least].tolist():
        box = box_of(regions.corners[index], shape, _SURROUNDINGS)
        own = np.asarray(image.mask[box]) == value
        yield box, region_in(own, box, seeds[index].tolist()), ~own


def usual_of(figures: Any, widths: Any, share: float = 0.5) -> float:
    """A quantile over objects, each weighted by its width, so that specks count for little."""
    return float(np.quantile(figures, share, weights=widths, method="inverted_cdf"))
