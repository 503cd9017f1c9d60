"""What discovery found, and its file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import Field

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.limits import MOST_IMAGES, MOST_PIXELS
from napari_topicseg.discovery.atoms import snap_to_edges
from napari_topicseg.discovery.kinship import tree_of_divergences
from napari_topicseg.discovery.labelling import TopicMap
from napari_topicseg.discovery.looks import LOOKS, Makeup
from napari_topicseg.discovery.scale import SMALL_CUTS
from napari_topicseg.discovery.settings import Cut, DiscoverSettings
from napari_topicseg.discovery.soup import Soup
from napari_topicseg.discovery.tree import TopicTree
from napari_topicseg.discovery.vocabulary import (
    Vocabulary,
    VocabularyHeader,
    read_vocabulary,
    vocabulary_keys,
)
from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.archive import Members, read_archive, write_archive

FORMAT = 3
MOST_BYTES = 8 << 30
_MOST_SEGMENTS = 1 << 16
PURITY = 0.85
"""A segment fits a topic if the map gives the topic this share of it."""


@dataclass(frozen=True, eq=False)
class Discovery:
    """Every segment of every image, and its divergence from every topic: lower is better.

    Images are in an order that follows from their pixels, and segments are numbered image by image
    and cut by cut. Ties go to the lower number, so names play no part. Topics count from 0.
    `area` is each segment's share of its image, and `shapes` has each image's height and width.
    Files of formats 1 and 2 have no `maps` of the images, and no `makeup` of the segments.
    """

    settings: DiscoverSettings
    vocabulary: Vocabulary
    names: tuple[str, ...]
    digests: tuple[str, ...]
    shapes: np.ndarray
    soups: tuple[Soup, ...]
    area: np.ndarray
    divergence: np.ndarray
    tree: TopicTree
    maps: tuple[TopicMap, ...] = ()
    makeup: Makeup | None = None

    @property
    def has_maps(self) -> bool:
        return bool(self.maps)

    @cached_property
    def coverage(self) -> np.ndarray:
        """Each topic's mean share of an image's map."""
        if self.makeup is None:
            return np.zeros(self.topics)
        first = self.cut == 0
        areas = self.area[first] @ self.makeup.shares[first]
        return areas / areas.sum()

    @property
    def topics(self) -> int:
        return self.divergence.shape[1]

    @cached_property
    def cuts(self) -> tuple[Cut, ...]:
        """The segmentations of each image. For small things, they are those of a typical one."""
        scale = self.vocabulary.scale
        return scale.cuts(self.shapes, self._sizes) if scale else self.settings.cuts

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.array([soup.sizes for soup in self.soups])

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.concatenate([[0], self._sizes.sum(axis=1).cumsum()])

    @cached_property
    def _index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def image(self) -> np.ndarray:
        """Each segment's image, as an index into `names`."""
        return np.repeat(np.arange(len(self.names)), self._sizes.sum(axis=1))

    @cached_property
    def cut(self) -> np.ndarray:
        """Each segment's segmentation, as an index into `cuts`."""
        return np.repeat(np.arange(self._sizes.size) % len(self.cuts), self._sizes.ravel())

    def covers(self, image: Image) -> bool:
        """Whether the image took part, and its file has not changed since."""
        return image.name in self._index and image.key == self.digests[self._index[image.name]]

    def segments_of(self, name: str) -> np.ndarray:
        """The segments of one image; none if it took no part."""
        if name not in self._index:
            return np.arange(0)
        return np.arange(*self._starts[self._index[name] :][:2])

    def index_of(self, image: Image) -> int:
        """The image's place in `names`. Raises `UnusableFile` if it took no part."""
        if image.name not in self._index:
            raise UnusableFile(image.name, "it was not part of this discovery")
        return self._index[image.name]

    def atoms_of(self, segment: int) -> np.ndarray:
        """For each atom of the segment's image, whether it is part of the segment."""
        index = self.image[segment]
        return self.soups[index].table[self.cut[segment]] == segment - self._starts[index]

    def divergence_from(self, topic: int | Sequence[int]) -> np.ndarray:
        """Each segment's divergence from a topic, or from the nearest of a group of topics."""
        return self.divergence[:, np.atleast_1d(topic)].min(axis=1)

    def ranking(self, topic: int | Sequence[int]) -> np.ndarray:
        """The best segment of each image for a topic or a group, best first."""
        order = np.argsort(self.divergence_from(topic), kind="stable")
        return order[np.sort(np.unique(self.image[order], return_index=True)[1])]

    def fits(
        self, topic: int | Sequence[int], segments: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Which of these segments, or of all, are of a topic or a group.

        No other topic explains them better, and the maps, if any, give it `PURITY` of their area.
        """
        topics, divergence = np.atleast_1d(topic), self.divergence[segments]
        own = divergence[:, topics].min(axis=1)
        nearest = np.isfinite(own) & (own <= divergence.min(axis=1))
        if self.makeup is None:
            return nearest
        return nearest & (self.makeup.shares[segments][:, topics].sum(axis=1) >= 255 * PURITY)

    def folder_rank(self, topic: int | Sequence[int]) -> np.ndarray:
        """Each segment's rank among all the segments of all the images, from 1."""
        ranks = np.empty(len(self.divergence), np.int64)
        ranks[np.argsort(self.divergence_from(topic), kind="stable")] = np.arange(len(ranks)) + 1
        return ranks

    def regions(
        self, image: Image, pixels: np.ndarray | None = None, *, full_size: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """A uint8 or uint16 map of atoms, and a table of cuts × atoms that gives their segments.

        Giving `pixels` saves reading the image. Without `full_size`, the map is at the size at
        which the image was cut, and no pixels are needed.
        """
        index = self.index_of(image)
        soup = self.soups[index]
        atoms = self.at_full_size(image, soup.atoms(), pixels) if full_size else soup.atoms()
        return atoms, soup.table.astype(np.int32) + int(self._starts[index])

    def at_full_size(
        self, image: Image, labels: np.ndarray, pixels: np.ndarray | None = None
    ) -> np.ndarray:
        """Enlarge a map from the size at which the image was cut, along the image's edges."""
        shape = tuple(self.shapes[self.index_of(image)])
        if image.shape() != shape:
            raise UnusableFile(image.name, "its size has changed since this discovery")
        if labels.shape == shape:
            return labels
        pixels = image.pixels(self.vocabulary.limits) if pixels is None else pixels
        return snap_to_edges(labels, pixels)

    def segment_mask(self, image: Image, segment: int) -> np.ndarray:
        """H × W, true inside the segment where there is data."""
        atoms, table = self.regions(image)
        inside, missing = (table[self.cut[segment]] == segment)[atoms], image.missing()
        return inside if missing is None else inside & ~missing[0]


def save_discovery(discovery: Discovery, path: Path) -> None:
    """Write the whole result to one file, atomically."""
    soups = discovery.soups
    header = {
        "settings": discovery.settings.model_dump(mode="json"),
        **vocabulary_keys(discovery.vocabulary),
        "names": discovery.names,
        "digests": discovery.digests,
    }
    arrays = {
        "shapes": discovery.shapes,
        "area": discovery.area,
        "divergence": discovery.divergence,
        **vars(discovery.tree),
        "sizes": np.array([soup.sizes for soup in soups]),
        "lengths": np.array([(len(soup.png), soup.table.shape[1]) for soup in soups]),
        "maps": np.concatenate([soup.png for soup in soups]),
        "tables": np.concatenate([soup.table for soup in soups], axis=1),
        **{f"words_{kind}": words for kind, words in discovery.vocabulary.centres.items()},
    }
    if discovery.makeup is not None:
        pngs = [png for each in discovery.maps for png in vars(each).values()]
        arrays["topic_map_lengths"] = np.array([len(png) for png in pngs])
        arrays["topic_maps"] = np.concatenate(pngs)
        arrays |= discovery.makeup._asdict()
    write_archive(path, "discovery", FORMAT, header, arrays)


class DiscoveryHeader(VocabularyHeader):
    settings: DiscoverSettings
    names: tuple[str, ...] = Field(min_length=1, max_length=MOST_IMAGES)
    digests: tuple[str, ...]


def load_discovery(path: Path) -> Discovery:
    """Read a file of `save_discovery`. Raises `TopicsegError` if it is anything else."""
    return read_archive(path, "discovery", FORMAT, DiscoveryHeader, _assemble, MOST_BYTES)


def _assemble(header: DiscoveryHeader, members: Members) -> Discovery:
    settings, images = header.settings, len(header.names)
    if not len(set(header.names)) == len(header.digests) == images:
        raise ValueError("its images do not each have one name and one digest")
    cuts = SMALL_CUTS if header.small_things else len(settings.cuts)
    shapes = _counts(members, "shapes", MOST_PIXELS, images, 2)
    sizes = _counts(members, "sizes", _MOST_SEGMENTS, images, cuts)
    lengths = _counts(members, "lengths", MOST_PIXELS, images, 2)
    if lengths[:, 1].max() > _MOST_SEGMENTS:
        raise ValueError("an image has too many atoms")
    (map_bytes, atoms), segments = lengths.sum(axis=0), sizes.sum()
    map_ends, table_ends = lengths.cumsum(axis=0)[:-1].T
    maps = np.split(members.array("maps", ("uint8",), map_bytes), map_ends)
    tables = np.split(members.array("tables", ("uint16",), sizes.shape[1], atoms), table_ends, 1)
    soups = tuple(Soup(*parts) for parts in zip(maps, tables, sizes, strict=True))
    for soup, shape in zip(soups, shapes, strict=True):
        _check_soup(soup, shape)
    divergence = members.array("divergence", ("float32", "float64"), segments, settings.topics)
    if np.isnan(divergence).any():
        raise ValueError("divergence has numbers that are out of range")
    return Discovery(
        settings,
        read_vocabulary(members, settings.words, header, "words_"),
        header.names,
        header.digests,
        shapes,
        soups,
        members.floats("area", segments),
        divergence,
        _tree(members, settings.topics) if "merges" in members else tree_of_divergences(divergence),
        *(_maps(members, soups, divergence.shape) if "topic_maps" in members else ((), None)),
    )


def _tree(members: Members, topics: int) -> TopicTree:
    merges = members.array("merges", ("int32",), topics - 1, 2)
    early = merges < topics + np.arange(topics - 1)[:, None]
    if not early.all() or sorted(merges.ravel()) != list(range(merges.size)):
        raise ValueError("its merges do not make a tree")
    return TopicTree(merges, members.floats("quality", topics))


def _maps(
    members: Members, soups: Sequence[Soup], shape: tuple[int, ...]
) -> tuple[tuple[TopicMap, ...], Makeup]:
    lengths = _counts(members, "topic_map_lengths", MOST_PIXELS, 2 * len(soups))
    pngs = np.split(members.array("topic_maps", ("uint8",), lengths.sum()), lengths.cumsum()[:-1])
    if any(_png_shape(png) != _png_shape(soups[n // 2].png) for n, png in enumerate(pngs)):
        raise ValueError("a topic map is not of the size at which its image was cut")
    return tuple(map(TopicMap, pngs[::2], pngs[1::2], strict=True)), Makeup(
        members.array("shares", ("uint8",), *shape), members.floats("looks", shape[0], LOOKS)
    )


def _counts(members: Members, name: str, most: int, *shape: int) -> np.ndarray:
    counts = members.array(name, ("int32", "int64", "uint8", "uint16"), *shape)
    if not 1 <= counts.min() <= counts.max() <= most:
        raise ValueError(f"{name} has numbers that are out of range")
    return counts


def _png_shape(png: np.ndarray) -> tuple[int, int]:
    """A PNG states its width and height in its bytes 16 to 23."""
    width, height = map(int, png[16:24].view(">u4"))
    return height, width


def _check_soup(soup: Soup, shape: np.ndarray) -> None:
    if not 0 < math.prod(_png_shape(soup.png)) <= min(math.prod(map(int, shape)), MOST_PIXELS):
        raise ValueError("a map of atoms is larger than its image")
    if soup.table.max() >= soup.sizes.sum():
        raise ValueError("a table names a segment that does not exist")
