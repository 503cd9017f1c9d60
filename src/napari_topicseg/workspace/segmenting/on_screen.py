"""Segmenting only what is on screen: a plane of a volume, or some tiles of a slide."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.limits import is_slide
from napari_topicseg.features.blocks import Block, overlap
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.pieces import Target
from napari_topicseg.pipeline.apply import Segmentation, segment_target
from napari_topicseg.workspace.images.picture import is_streamed
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.labels.store import LabelStore
from napari_topicseg.workspace.labels.viewport import Viewport, cells_of
from napari_topicseg.workspace.painting.paint import PaintMasks
from napari_topicseg.workspace.segmenting.trainings import Trained

# At the model's working size, a tile of this side and its margins are one block.
TILE_SIDE = 768
# From far out, only the middle of the screen is segmented, as the rest would be the whole slide.
MOST_TILES = 25
_MOST_KNOWN_CELLS = 2 * MOST_TILES * TILE_SIDE**2

Tiles = dict[Viewport, Segmentation]


class Shown(NamedTuple):
    """A slide's arrays cover only their `viewport`. Those of other images have none."""

    labels: LabelStore
    uncertainty: np.ndarray | LabelStore | None = None
    preview: Trained | None = None
    viewport: Viewport | None = None

    @classmethod
    def of(cls, found: Segmentation, preview: Trained | None) -> Shown:
        return cls(LabelStore(LabelSnapshot.of(found.labels)), found.uncertainty, preview)


@dataclass(frozen=True)
class OnScreen:
    """Made on the main thread, and used in a job. `known` has tiles of this model and paint."""

    image: Image
    viewport: Viewport
    labels: PaintMasks
    before: Shown | None
    known: Tiles

    def steps(self, model: Model, preview: Trained | None, view: View | None) -> Iterator[Shown]:
        """What to show after each tile. What is not done yet stays as it was `before`."""
        full, viewport = self.image.levels[0], self.viewport
        slide, shape = is_slide(full), cells_of(full, viewport.step)
        shown = self._start(viewport if slide else None)._replace(preview=preview)
        for tile in _tiles(viewport, shape, model.extractor.reduction) if slide else [viewport]:
            found = self.known.pop(tile, None) or segment_target(
                model, self.image, Target(tile.region, shape), labels=self.labels, kept=view
            )
            self.known[tile] = found
            while sum(each.labels.size for each in self.known.values()) > _MOST_KNOWN_CELLS:
                del self.known[next(iter(self.known))]
            place = overlap(tile.region, viewport.region)
            assert place
            found = found.at(Block(place, tile.region).inner)
            if slide:
                place, found = Block(place, viewport.region).inner[1:], found.at((0,))
            assert shown.uncertainty is not None
            shown = shown._replace(
                labels=_with(shown.labels, place, found.labels),
                uncertainty=_with(shown.uncertainty, place, found.uncertainty),
            )
            yield shown

    def _start(self, frame: Viewport | None) -> Shown:
        shape = frame.shape[1:] if frame else self.image.levels[0]
        blank, before = LabelStore(LabelSnapshot(shape)), self.before
        shown = before if before and before.viewport == frame else Shown(blank, viewport=frame)
        if shown.uncertainty is not None:
            return shown
        sparse = is_streamed(self.image) and not frame
        return shown._replace(uncertainty=blank if sparse else np.zeros(shape, np.uint8))


def _tiles(viewport: Viewport, shape: tuple[int, ...], reduction: int) -> list[Viewport]:
    """From the middle outwards. They lie on one grid, so that a move finds most of them known."""
    if max(viewport.shape) * viewport.step <= TILE_SIDE * reduction:
        return [viewport]
    side = min(TILE_SIDE, max(1, TILE_SIDE * reduction // viewport.step))
    spans = (range(span.start // side * side, span.stop, side) for span in viewport.region[1:])
    starts = np.array(list(product(*spans)))
    middle = (np.add(viewport.start, viewport.stop)[1:] - side) / 2
    nearest = starts[np.argsort(np.abs(starts - middle).max(axis=1), kind="stable")[:MOST_TILES]]
    return [
        Viewport((0, y, x), (1, min(y + side, shape[1]), min(x + side, shape[2])), viewport.step)
        for y, x in nearest.tolist()
    ]


def _with[Labels: (LabelStore, np.ndarray | LabelStore)](
    array: Labels, place: tuple[slice, ...], values: np.ndarray
) -> Labels:
    """A new object, so that its layer is drawn again. A NumPy array's memory is shared."""
    changed = array.view() if isinstance(array, np.ndarray) else LabelStore(array.snapshot())
    changed[place] = values
    if isinstance(changed, LabelStore):
        changed.snapshot()
    return changed
