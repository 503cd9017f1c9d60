"""Segmenting into files of parts, block by block, so that no result is ever held whole."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.sheets import write_parts
from napari_topicseg.features.blocks import Block
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.prediction import Overview, Segmentation, predict_block
from napari_topicseg.pipeline.apply import Segmenter, result_key
from napari_topicseg.runtime.cache import digest
from napari_topicseg.runtime.job import Job

# A block takes up to about 500 MB, and a volume or a slide should need no more on a larger machine.
_BLOCKS_AT_ONCE = 3


class BlockPlan(NamedTuple):
    """The files that hold an image's result, and the blocks whose files are still to be written."""

    files: list[Path]
    left: list[tuple[Block, Path]]
    overview: Overview | None = None


@dataclass(frozen=True, eq=False)
class Streamer:
    """Writes in `folder`. A file is named by all that it depends on, and is written once."""

    segmenter: Segmenter
    folder: Path
    probabilities: bool
    uncertainty: bool = False

    def layers(self, found: Segmentation) -> list[np.ndarray]:
        """The mask, any probabilities, and then the uncertainty if it is wanted."""
        shares = () if found.probabilities is None else found.probabilities
        return [found.labels, *shares, *([found.uncertainty] if self.uncertainty else [])]

    def streams(self, image: Image) -> bool:
        """Whether the image is too large to be one task."""
        return View(self.segmenter.model.extractor, image).streamed

    def start(self, image: Image) -> BlockPlan:
        """Segment an image that is one task, and plan the blocks of any other."""
        model = self.segmenter.model
        view = View(model.extractor, image)
        paint = self.segmenter.paint(image, volume=bool(view.spacing))
        key = (
            *result_key(model, image),
            paint and paint.digest(),
            self.probabilities,
            self.uncertainty,
        )
        if not view.streamed:
            if not (path := self.folder / digest(*key)).exists():
                found = self.segmenter(image, probabilities=self.probabilities)
                write_parts(path, [((0, 0, 0), self._volumes(found))])
            return BlockPlan([path], [])
        blocks = [(block, self.folder / digest(*key, block)) for block in view.blocks]
        left = [(block, path) for block, path in blocks if not path.exists()]
        overview = Overview.of(model, view, paint) if left else None
        return BlockPlan([path for _, path in blocks], left, overview)

    def finish(self, image: Image, plan: BlockPlan, job: Job) -> bool:
        """Segment the blocks that are left. False if one could not be read, which the job notes."""
        if plan.overview is None:
            return True
        task = partial(self._write_block, image, plan.overview)
        done = job.map(f"Segmenting {image.name}", task, plan.left, most_threads=_BLOCKS_AT_ONCE)
        return len(list(done)) == len(plan.left)

    def _write_block(self, image: Image, overview: Overview, task: tuple[Block, Path]) -> None:
        model, (block, path) = self.segmenter.model, task
        view = View(model.extractor, image).part(block)
        paint = self.segmenter.paint(image, volume=bool(view.spacing))
        pieces = predict_block(model, view, overview, paint, self.probabilities)
        write_parts(
            path,
            (
                ([0, *(s.start for s in region)][-3:], self._volumes(found))
                for region, found in pieces
            ),
        )

    def _volumes(self, found: Segmentation) -> list[np.ndarray]:
        return [layer.reshape(-1, *layer.shape[-2:]) for layer in self.layers(found)]
