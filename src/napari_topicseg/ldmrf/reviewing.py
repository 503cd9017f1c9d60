"""Comparing new paint with the result that the user was looking at.

A stroke that contradicts that result is a correction. Corrections lie where the model is
wrong, so they are not typical of their class, and experts that were fitted to them would learn the
exception as the rule. A stroke is an example if it agrees, or if the result had missed most
of its class in that image.
"""

from collections.abc import Iterator

import numpy as np

from napari_topicseg.features.blocks import Block, Region, tiles
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.history import CORRECTION, EXAMPLE, TURN, History, Review
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.overviews import overview_for
from napari_topicseg.ldmrf.painted import painted_values
from napari_topicseg.ldmrf.pieces import Target
from napari_topicseg.ldmrf.prediction import predict
from napari_topicseg.ldmrf.runs import Runs

# The user is taken to have seen the tiles of this size that hold new paint, in the painted planes.
_SEEN = (16, 2048, 2048)
_POINTS_PER_CLASS = 1500
# A stroke is a correction if more than this share of it contradicts the result.
_WRONG = 0.2


def review(model: Model, view: View, history: History, paint: Runs, seed: int) -> History:
    """`history`, with the part of `paint` that it lacks judged against the model's result."""
    unseen, rng, classes = history.unseen_in(paint), view.rng(seed), model.legend.values
    regions = list(_seen_regions(unseen))
    overview = overview_for(model, view) if len(view.blocks) > 1 else None
    codes, samples, pixels = [], [], np.zeros(256)
    for region in regions:
        block, target = Block(region, region), Target(region, paint.shape)
        shown = predict(model, view, probabilities=True, target=target, overview=overview)
        assert shown.probabilities is not None
        doubts = doubted(shown.labels, paint[region])
        judged = judge(shown.labels, unseen[region], doubts)
        codes.append((block.origin, np.where(judged, judged + history.next_turn * TURN, 0)))
        pixels += np.bincount(np.where(doubts, doubts, shown.labels).ravel(), minlength=256)
        trusted = Runs.of(block.shape, [((0,) * len(region), shown.labels * (doubts == 0))])
        local, counts = trusted.sample(-(-_POINTS_PER_CLASS // len(regions)), rng)
        places = np.unravel_index(local, block.shape) + np.array(block.origin)[:, None]
        beliefs = shown.probabilities.reshape(len(classes), -1)[:, local].T
        samples.append((np.ravel_multi_index(tuple(places), paint.shape), counts, beliefs))
    indices, counts, beliefs = map(np.concatenate, zip(*samples, strict=True))
    shares = pixels[list(classes)] / max(1, pixels[list(classes)].sum())
    found = Review(history.next_turn, classes, indices, counts.astype(np.float32), beliefs, shares)
    return history.extended(Runs.of(paint.shape, codes), found)


def judge(shown: np.ndarray, paint: np.ndarray, doubts: np.ndarray) -> np.ndarray:
    """Each painted pixel's value, with the flags of its stroke."""
    from scipy import ndimage

    codes = np.zeros_like(paint)
    for value in painted_values(paint):
        strokes, _ = ndimage.label(own := paint == value, np.ones((3,) * paint.ndim))
        wrong = np.bincount(strokes[own], shown[own] != value) > _WRONG * np.bincount(strokes[own])
        found = np.count_nonzero((shown == value) & (doubts == 0))
        missed = np.count_nonzero(doubts == value) > found
        codes[own] = value | np.where(wrong, CORRECTION | EXAMPLE * missed, EXAMPLE)[strokes[own]]
    return codes


def doubted(shown: np.ndarray, paint: np.ndarray) -> np.ndarray:
    """The class that paint suggests for each pixel around the errors that it marks, and else 0.

    An error goes on from a stroke through the classes that the stroke contradicts, for as far
    as the stroke is long. The nearest stroke wins, in units of that length.
    """
    from scipy import ndimage

    suggested, nearest = np.zeros(shown.shape, np.uint8), np.ones(shown.shape, np.float32)
    errors = np.where((paint != shown) & (shown > 0), paint, 0)
    for value in painted_values(errors):
        strokes, _ = ndimage.label(errors == value, np.ones((3,) * paint.ndim))
        for number, box in enumerate(ndimage.find_objects(strokes), 1):
            reach = int(np.linalg.norm([span.stop - span.start for span in box]))
            near = tuple(slice(max(0, span.start - reach), span.stop + reach) for span in box)
            stroke = strokes[near] == number
            regions, _ = ndimage.label(np.isin(shown[near], np.unique(shown[near][stroke])))
            distance = ndimage.distance_transform_edt(~stroke) / reach
            inside = np.isin(regions, np.unique(regions[stroke])) & (distance < nearest[near])
            suggested[near][inside], nearest[near][inside] = value, distance[inside]
    return suggested


def _seen_regions(paint: Runs) -> Iterator[Region]:
    ends = np.array(np.unravel_index(np.append(paint.table[0], paint.table[1] - 1), paint.shape))
    low, high = ends.min(axis=1), ends.max(axis=1)
    # Paint in one plane along y or x was made with the volume turned that way.
    axis = int(np.argmax(low == high)) if len(paint.shape) == 3 else 0
    sides = np.roll(_SEEN, axis).tolist()[-len(paint.shape) :]
    for tile in tiles(paint.shape, sides):
        spans = zip(tile.core, low, high, strict=True)
        if all(span.start <= last and first < span.stop for span, first, last in spans):
            places = np.nonzero(paint[tile.core])
            if len(places[0]):
                top, own = tile.origin[axis], places[axis]
                planes = slice(top + int(own.min()), top + int(own.max()) + 1)
                region = *tile.core[:axis], planes, *tile.core[axis + 1 :]
                yield region if len(sides) == 3 else tile.core
