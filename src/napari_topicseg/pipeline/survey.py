"""The part of training that needs no labels: channels, vocabularies, and a pool of sites."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from napari_topicseg.collection.folders.content_order import shuffled_by_content
from napari_topicseg.collection.images.brightness import Range, limits_of, own_pixels
from napari_topicseg.collection.images.channel_choice import ChannelChoice
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.images.raster import is_grey
from napari_topicseg.collection.limits import is_slide
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.features.blocks import Block, spread, tiles
from napari_topicseg.features.channels import COLOUR, GREY, shared_channels
from napari_topicseg.features.coding import Codebook, Coder, Scaler
from napari_topicseg.features.descriptors import DESCRIPTORS, at_sites
from napari_topicseg.features.extractor import FeatureExtractor
from napari_topicseg.features.view import View
from napari_topicseg.features.vocabulary import SAMPLES_PER_WORD, learn_vocabulary
from napari_topicseg.ldmrf.examples import Sites
from napari_topicseg.ldmrf.model import make_extractor
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.pipeline.depth import usual_depth
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.seeds import image_rng

# Reduced images keep at least this many pixels across.
_SMALLEST_SIDE = 300
# The usual scale is the finest at which a plane has at most this many pixels.
_EASY_PIXELS = 1.6e6
# A slide's size tells nothing of its objects', so it starts in the middle of the scales.
_SLIDE_REDUCTION = 8
_FEWEST_PER_WORD = 10
_SCALER_SAMPLES = 6000
# How many images, and how many pixels, are read for scalers and for vocabularies.
_FOR_SCALERS, _FOR_WORDS = (24, 8e6), (240, 100e6)
_POOL_BYTES, _POOL_SITES, _POOL_PIXELS = 200e6, 1_000_000, 200e6
# The descriptors of a sample with no more sites than this are kept for the pool, unless they would
# have to travel back from a cluster.
_KEPT_SITES = 150_000
# Images that take no more than this in all are decoded only once for the pool.
_DECODED_BYTES = 64 << 20
# The stand-ins for images that are not here have these multiples of the exposure.
_EXPOSURES = 0.5, 2
# A slide or a large volume is known by a few windows of this size, and a few of its blocks.
_WINDOW, _WINDOWS, _BLOCKS = (16, 512, 512), 16, 6


class _Look(NamedTuple):
    """What one decoding tells of an image. `draw` is a random number that its pixels set."""

    draw: float
    channels: int
    ranges: list[Range]


class Survey:
    """A collection in a random order, set by the seed and the content, to take samples from."""

    def __init__(self, images: Sequence[Image], settings: TrainSettings, job: Job) -> None:
        self.settings = settings
        self._described: dict[FeatureExtractor, dict[Image, View]] = {}
        self._decoded: dict[Image, Image] = {}
        self._images = shuffled_by_content(images, settings.seed, job)
        self.depth = usual_depth(self._images, job)
        if not self.depth and any(len(image.z_planes()) > 1 for image in images):
            planes = [plane for image in images for plane in image.z_planes()]
            self._images = shuffled_by_content(planes, settings.seed, job)
        added = [name for name, each in DESCRIPTORS.items() if each.for_volumes and self.depth]
        self.modalities = list(dict.fromkeys([*settings.modalities, *added * settings.tune]))
        self._choice = ChannelChoice.of(settings.channels, self._images)
        looks = self._look(job)
        # By their pixels, so that arrays and files give the same samples.
        self._images.sort(key=lambda image: looks[image].draw if image in looks else 1)
        shapes = sorted(
            (image.levels[0][1:] for image in self._first(*_FOR_SCALERS, job)), key=prod
        )
        self.usual_shape = shapes[len(shapes) // 2]
        self.channels = shared_channels(look.channels for look in looks.values())
        limits = limits_of([each for look in looks.values() for each in look.ranges])
        self.limits = replace(limits, choice=self._choice)
        if self.channels == GREY and self._any_colour(self._images[len(looks) :], job):
            self.channels = COLOUR

    def reductions(self) -> list[int]:
        """The scales that are worth trying, with the usual one first."""
        height, width = self.usual_shape
        possible = [2**n for n in range(7) if n == 0 or max(height, width) >> n >= _SMALLEST_SIDE]
        easy = next((r for r in possible if height * width <= _EASY_PIXELS * r * r), possible[-1])
        easy = min(easy, _SLIDE_REDUCTION) if is_slide(self.usual_shape) else easy
        return [easy, *(reduction for reduction in possible if reduction != easy)]

    def extractor(self, reduction: int, job: Job) -> FeatureExtractor:
        """Learn each modality's vocabulary or scaler at this scale."""
        settings = self.settings
        most_words = max(DESCRIPTORS[name].words for name in self.modalities)
        sample = self._first(*(_FOR_WORDS if most_words else _FOR_SCALERS), job)
        count = -(-max(_SCALER_SAMPLES, SAMPLES_PER_WORD * most_words) // len(sample))
        blank = make_extractor(
            settings, self.channels, self.limits, reduction, {}, depth=self.depth
        )
        cell = prod(View(blank, sample[0]).cell(blank.site_step))
        pixels = sum(prod(image.levels[0]) for image in sample)
        keep = job.executor is None and pixels <= _KEPT_SITES * cell
        draw = partial(_draw_descriptors, blank, self.modalities, settings.seed, count, keep)
        found = dict(job.map("Sampling the images", draw, self._at_hand(sample)))
        drawn = [each for each, _ in found.values()]
        side = min(self.usual_shape) / reduction
        coders: dict[str, Coder] = {
            name: _learn_coder(name, [each[name] for each in drawn], side, settings.seed, job)
            for name in self.modalities
        }
        extractor = replace(blank, coders=coders)
        self._described[extractor] = {image: view for image, (_, view) in found.items() if view}
        return extractor

    def pool(self, extractor: FeatureExtractor, job: Job) -> dict[str, Sites]:
        """The sites of as many images as fit in a bounded pool, by name.

        That is one block of each, or several numbered ones of a slide or a large volume.
        """
        width = sum(len(c.mean) if isinstance(c, Scaler) else 1 for c in extractor.coders.values())
        sites = min(_POOL_SITES, _POOL_BYTES / (2 * width))
        cell = prod(View(extractor, self._first(1, 0, job)[0]).cell(extractor.site_step))
        images = self._first(len(self._images), min(_POOL_PIXELS, sites * cell), job)
        view = View(extractor, images[0])
        fitting = round(sites / view.part(view.blocks[len(view.blocks) // 2]).grid.size)
        count = -(-int(np.clip(fitting, 1, _BLOCKS)) // len(images))
        describe = partial(_sites_of, extractor, self.settings.seed, count)
        kept = self._described.pop(extractor, {})
        rest = self._at_hand([image for image in images if image not in kept])
        self._decoded = {}
        encode = partial(_kept_sites, extractor, kept)
        found = dict(job.map(None, encode, [each for each in images if each in kept], local=True))
        found |= job.map("Describing images", describe, rest)
        return {
            image.name + (f" #{n}" if n else ""): block
            for image in images
            for n, block in enumerate(found.get(image, ()))
        }

    def exposed(self, extractor: FeatureExtractor, job: Job) -> list[Sites]:
        """A block of the first image as it would look with less exposure, and with more.

        A slide or a large volume gives none. It is varied itself, and slow to measure anew.
        """
        (image,), seed = self._first(1, 0, job), self.settings.seed
        if View(extractor, image).streamed:
            return []
        extractors = [replace(extractor, exposure=each) for each in _EXPOSURES]
        found = job.map(None, lambda e: _sites_of(e, seed, 1, image), extractors, local=True)
        return [sites for _, (sites,) in found]

    def samples(self, extractor: FeatureExtractor) -> dict[Image, View]:
        """The views that still have their sites' descriptors at this scale. Work on a `copy`."""
        return self._described.get(extractor, {}).copy()

    def forget_samples(self, but: FeatureExtractor) -> None:
        """Free the descriptors that were kept in case a pool is wanted at another scale."""
        for other in self._described.keys() - {but}:
            self._described.pop(other, None)

    def _at_hand(self, images: Sequence[Image]) -> list[Image]:
        return [self._decoded.get(image, image) for image in images]

    def _first(self, count: int, pixels: float, job: Job) -> list[Image]:
        """The first images with sound headers, up to `count` or, after three, `pixels` in all."""
        chosen: list[Image] = []
        for image in self._images:
            job.check()
            if len(chosen) == count or (pixels <= 0 and len(chosen) >= 3):
                break
            try:
                pixels -= prod(image.levels[0])
            except UnusableFile as error:
                job.skipped[error.name] = error.reason
            else:
                chosen.append(image)
        return chosen

    def _look(self, job: Job) -> dict[Image, _Look]:
        """Decode as many images as a pool can hold. Those that fail leave the survey."""
        while sample := self._first(len(self._images), _POOL_PIXELS, job):
            look: Callable[[Image], _Look] = partial(_look_at, self.settings.seed, self._choice)
            if job.executor is None:
                look = partial(self._keep_decoded, look, _DECODED_BYTES / len(sample))
            looks = dict(job.map("Reading images", look, sample))
            damaged = set(sample) - looks.keys()
            self._images = [image for image in self._images if image not in damaged]
            if looks:
                return looks
        raise TopicsegError(f"There is no usable image to train on. {job.why_nothing()}")

    def _keep_decoded(self, look: Callable[[Image], _Look], room: float, image: Image) -> _Look:
        self._decoded[image] = image.in_memory(room)
        return look(self._decoded[image])

    def _any_colour(self, images: Sequence[Image], job: Job) -> bool:
        is_colour = partial(_is_colour, self._choice)
        return any(colour for _, colour in job.map("Looking for colour", is_colour, images))


def _look_at(seed: int, choice: ChannelChoice, image: Image) -> _Look:
    shape = image.levels[0]
    large = is_slide(shape) or (shape[0] > 1 and prod(shape) > prod(_WINDOW) * 4)
    ranges: list[Range] = []
    draw, channels = 0.0, GREY
    for window in spread(tiles(shape, _WINDOW), _WINDOWS) if large else [Block.whole(shape)]:
        z, y, x = window.core
        pixels, found = own_pixels(choice.pick(image), region=(z, y, x))
        pixels = pixels[..., :1] if is_grey(pixels) else pixels
        draw = image_rng(seed, pixels[len(pixels) // 2]).random()
        channels, ranges = max(channels, pixels.shape[-1]), [*ranges, found]
    return _Look(draw, channels, ranges)


def _is_colour(choice: ChannelChoice, image: Image) -> bool:
    return image.rgb and _look_at(0, choice, image).channels == COLOUR


def _sampled(view: View, rng: np.random.Generator, count: int) -> Iterator[View]:
    """One block of an image at random, or `count` from all over a slide or a large volume."""
    blocks = (
        view.some_blocks(count) if view.streamed else [view.blocks[rng.integers(len(view.blocks))]]
    )
    return map(view.part, blocks)


def _draw_descriptors(
    extractor: FeatureExtractor,
    names: Sequence[str],
    seed: int,
    count: int,
    keep: bool,
    image: Image,
) -> tuple[dict[str, list[np.ndarray]], View | None]:
    """The descriptors of some sites and, to `keep` for an image of one block, a view of all."""
    view = View(extractor, image)
    rng, drawn = view.rng(seed), []
    for part in _sampled(view, rng, _BLOCKS):
        sites = rng.permutation(part.grid.size)[:count]
        drawn.append({n: [g[sites] for g in DESCRIPTORS[n].groups(part)] for n in names})
    joined = {
        name: [np.vstack(group) for group in zip(*(each[name] for each in drawn), strict=True)]
        for name in names
    }
    if not keep or len(view.blocks) > 1:
        return joined, None
    view.colours(view.grid.step)
    view.keep_only(at_sites)
    return joined, view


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


def _kept_sites(extractor: FeatureExtractor, kept: dict[Image, View], image: Image) -> list[Sites]:
    return [Sites.of(extractor, kept.pop(image).copy(extractor), list(extractor.coders))]


def _sites_of(extractor: FeatureExtractor, seed: int, count: int, image: Image) -> list[Sites]:
    view = View(extractor, image)
    parts = _sampled(view, view.rng(seed), count)
    return [Sites.of(extractor, part, list(extractor.coders)) for part in parts]
