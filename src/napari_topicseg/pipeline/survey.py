"""The part of training that needs no labels: channels, vocabularies, and a pool of sites."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from napari_topicseg.collection.folders.content_order import shuffled_by_content
from napari_topicseg.collection.images.files import FileImage
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.images.levels import Exposure, usual_exposure
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.features.channels import COLOUR, GREY, shared_channels
from napari_topicseg.features.coding import Codebook, Coder, Scaler
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.extractor import FeatureExtractor
from napari_topicseg.features.view import View
from napari_topicseg.features.vocabulary import SAMPLES_PER_WORD, learn_vocabulary
from napari_topicseg.ldmrf.examples import Sites
from napari_topicseg.ldmrf.model import make_extractor
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.seeds import image_rng

_FEWEST_PER_WORD = 10
_SCALER_SAMPLES = 6000
# How many images, and how many pixels, are read for scalers and for vocabularies.
_FOR_SCALERS, _FOR_WORDS = (24, 8e6), (240, 100e6)
_POOL_BYTES, _POOL_SITES, _POOL_PIXELS = 200e6, 1_000_000, 200e6


class Survey:
    """A collection in a random order, set by the seed and the content, to take samples from."""

    def __init__(self, images: Sequence[Image], settings: TrainSettings, job: Job) -> None:
        self.settings = settings
        self._images = shuffled_by_content(images, settings.seed, job)
        self._order_by_pixels(job)
        kinds = self._first_kinds(job)
        found, shapes = kinds.values(), sorted((image.shape() for image in kinds), key=np.prod)
        self.usual_shape = shapes[len(shapes) // 2]
        self.channels = shared_channels(channels for channels, _ in found)
        self.exposure = usual_exposure(exposure for _, exposure in found)
        if self.channels == GREY and self._any_colour(job):
            self.channels = COLOUR

    def extractor(self, reduction: int, job: Job) -> FeatureExtractor:
        """Learn each modality's vocabulary or scaler at this scale."""
        settings = self.settings
        most_words = max(DESCRIPTORS[name].words for name in settings.modalities)
        sample = self._first(*(_FOR_WORDS if most_words else _FOR_SCALERS), job)
        count = -(-max(_SCALER_SAMPLES, SAMPLES_PER_WORD * most_words) // len(sample))
        blank = make_extractor(settings, self.channels, self.exposure, reduction, {})
        draw = partial(_draw_descriptors, blank, settings, count)
        drawn = [found for _, found in job.map("Sampling the images", draw, sample)]
        side = min(self.usual_shape) / reduction
        coders: dict[str, Coder] = {
            name: _learn_coder(name, [each[name] for each in drawn], side, settings.seed, job)
            for name in settings.modalities
        }
        return make_extractor(settings, self.channels, self.exposure, reduction, coders)

    def pool(self, extractor: FeatureExtractor, job: Job) -> dict[str, Sites]:
        """The sites of as many images as fit in a bounded pool, by name: one block of each."""
        width = sum(len(c.mean) if isinstance(c, Scaler) else 1 for c in extractor.coders.values())
        sites = min(_POOL_SITES, _POOL_BYTES / (2 * width))
        pixels = min(_POOL_PIXELS, sites * (extractor.step * extractor.reduction) ** 2)
        images = self._first(len(self._images), pixels, job)
        describe = partial(_sites_of, extractor, self.settings.seed)
        return {
            image.name: found for image, found in job.map("Describing images", describe, images)
        }

    def _order_by_pixels(self, job: Job) -> None:
        """Reorder as many as a pool can hold, so that arrays and files give the same samples."""
        head = self._first(len(self._images), _POOL_PIXELS, job)
        draws = dict(job.map("Reading images", partial(_draw_place, self.settings.seed), head))
        self._images.sort(key=lambda image: draws.get(image, 1))

    def _first(self, count: int, pixels: float, job: Job) -> list[Image]:
        """The first images with sound headers, up to `count` or, after three, `pixels` in all."""
        chosen: list[Image] = []
        for image in self._images:
            job.check()
            if len(chosen) == count or (pixels <= 0 and len(chosen) >= 3):
                break
            try:
                pixels -= np.prod(image.shape())
            except UnusableFile as error:
                job.skipped[error.name] = error.reason
            else:
                chosen.append(image)
        return chosen

    def _first_kinds(self, job: Job) -> dict[Image, tuple[int, Exposure | None]]:
        """The first sample's channels and exposures. Images that don't decode leave the survey."""
        while sample := self._first(*_FOR_SCALERS, job):
            kinds = dict(job.map("Reading images", _kind_of, sample))
            damaged = set(sample) - kinds.keys()
            self._images = [image for image in self._images if image not in damaged]
            if kinds:
                return kinds
        raise TopicsegError(f"There is no usable image to train on. {job.why_nothing()}")

    def _any_colour(self, job: Job) -> bool:
        found = job.map("Looking for colour", _is_colour, self._images)
        return any(colour for _, colour in found)


def _draw_place(seed: int, image: Image) -> float:
    return image_rng(seed, image.pixels()).random()


def _kind_of(image: Image) -> tuple[int, Exposure | None]:
    return image.pixels().shape[2], image.exposure()


def _is_colour(image: Image) -> bool:
    maybe = not isinstance(image, FileImage) or image.is_colour()
    return maybe and image.pixels().shape[2] == COLOUR


def _draw_descriptors(
    extractor: FeatureExtractor, settings: TrainSettings, count: int, image: Image
) -> dict[str, list[np.ndarray]]:
    view = View(extractor, image)
    rng = view.rng(settings.seed)
    part = view.part(view.blocks[rng.integers(len(view.blocks))])
    sites = rng.permutation(part.grid.size)[:count]
    return {
        name: [g[sites] for g in DESCRIPTORS[name].groups(part)] for name in settings.modalities
    }


def _learn_coder(
    name: str, images: list[list[np.ndarray]], side: float, seed: int, job: Job
) -> Coder:
    modality, joined = DESCRIPTORS[name], [np.hstack(groups) for groups in images]
    if not modality.words:
        widths = [group.shape[1] for group in images[0]]
        return Scaler.fit(joined, widths, modality.group_weights(side), within=modality.relative)
    samples, rng = np.concatenate(joined), np.random.default_rng(seed)
    if samples.dtype.kind == "i":
        return Codebook(np.empty((0, 1), np.float32))
    samples = rng.permutation(samples)[: max(_SCALER_SAMPLES, SAMPLES_PER_WORD * modality.words)]
    return Codebook(learn_vocabulary(samples, modality.words, _FEWEST_PER_WORD, rng, job))


def _sites_of(extractor: FeatureExtractor, seed: int, image: Image) -> Sites:
    view = View(extractor, image)
    part = view.part(view.blocks[view.rng(seed).integers(len(view.blocks))])
    return Sites.of(extractor, part, list(extractor.coders))
