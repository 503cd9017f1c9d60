"""The soup of one image: its overlapping candidate segments."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import cv2
import numpy as np
from scipy import sparse

from napari_topicseg.discovery.atoms import merge_superpixels, superpixels
from napari_topicseg.discovery.boundaries import (
    border_sums,
    boundary_map,
    contrasts,
    cue_bins,
    histograms,
)
from napari_topicseg.discovery.cues import tones
from napari_topicseg.discovery.merging import merge_levels
from napari_topicseg.discovery.ncuts import intervening_contour, normalized_cuts
from napari_topicseg.discovery.settings import Cut
from napari_topicseg.features.deep import unit_rows
from napari_topicseg.features.filters import blur, oriented_energy

# Affinity falls by a factor of e across a border of this strength, in units of the image's mean.
SOFTNESS = 0.2
# Likeness falls by a factor of e over this cosine distance between deep features.
DEEP_SOFTNESS = 0.15
# The weight of the links between distant atoms that are alike, beside that of the local links.
FAR_SHARE = 0.05
# With so many atoms, the segments of all the cuts can still be numbered in 16 bits.
_MOST_ATOMS = 42_000


@dataclass(frozen=True)
class Soup:
    """A map of atoms, and a table that gives each atom's segment in each cut.

    The map is kept as a PNG, since thousands are in memory at once. Segments are numbered from 0
    through all the cuts, and `sizes` says how many each cut has.
    """

    png: np.ndarray
    table: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, atoms: np.ndarray, partitions: Sequence[np.ndarray] | np.ndarray) -> Self:
        """From a uint8 or uint16 map, and for each cut the label of each atom, from 0."""
        sizes = np.array([labels.max() + 1 for labels in partitions])
        table = np.array(partitions) + (sizes.cumsum() - sizes)[:, None]
        return cls(cv2.imencode(".png", atoms)[1].ravel(), table.astype(np.uint16), sizes)

    def atoms(self) -> np.ndarray:
        """The map of atoms, at the size at which the image was cut."""
        return np.asarray(cv2.imdecode(self.png, cv2.IMREAD_UNCHANGED))

    def members(self) -> sparse.csr_array:
        """Segments × atoms: 1 where the atom is part of the segment."""
        atoms = np.broadcast_to(np.arange(self.table.shape[1]), self.table.shape)
        entries = np.ones(self.table.size, np.float32), (self.table.ravel(), atoms.ravel())
        return sparse.csr_array(entries, (self.sizes.sum(), atoms.shape[1]))

    def sums(self, of_atoms: np.ndarray | sparse.sparray) -> np.ndarray:
        """A number or a row for each atom, summed over each segment."""
        return self.members() @ of_atoms

    def atom_topics(self, doc_topic: np.ndarray) -> np.ndarray:
        """For each atom, the mean of its segments' topics, in which small ones count for more."""
        votes = 1 / np.sqrt(self.sums(self.atom_areas()) + 1e-12)[self.table]
        return np.einsum("ca,cak->ak", votes / votes.sum(axis=0), doc_topic[self.table])

    def atom_areas(self) -> np.ndarray:
        """Each atom's share of the image."""
        atoms = self.atoms()
        return np.bincount(atoms.ravel(), minlength=self.table.shape[1]) / atoms.size


def cut_image(
    pixels: np.ndarray, cuts: Sequence[Cut], deep: np.ndarray | None = None, measured: bool = False
) -> Soup:
    """Segment an image once for each cut. `deep` is a coarse map of features that also count."""
    planes = tones(pixels, measured)
    atoms = _find_atoms(planes)
    count = int(atoms.max()) + 1
    bins = cue_bins(planes)
    contrast = contrasts(histograms(bins, atoms, count))
    lengths = border_sums(atoms, np.ones(atoms.shape, np.float32), count)
    likeness = None if deep is None else _likeness(atoms, count, deep)
    thickness = _core_shares(atoms)
    partitions = []
    for scale, group in groupby(cuts, key=lambda cut: cut.scale):
        along = border_sums(atoms, boundary_map(bins, scale), count) / np.maximum(lengths, 1)
        # The map's ridges are wide. Only a border between unlike atoms is on the crest.
        strength = _relative(np.sqrt(along * contrast), lengths)
        # The second term keeps strong borders in their order, where the first is all but zero.
        openness = np.exp(-strength / SOFTNESS) + 0.003 / (1 + strength**4)
        affinity = intervening_contour(atoms, openness, scale)
        # A sliver along a blurred edge would otherwise hold together as a segment of its own.
        affinity[np.diag_indices(count)] *= thickness
        if likeness is not None:
            affinity = _with_likeness(affinity, likeness, atoms)
        # These links reach the atoms that the rays missed, and keep the graph in one piece.
        affinity += 0.1 * lengths * openness + 1e-9
        partitions += normalized_cuts(affinity, [cut.k for cut in group])
    return Soup.of(atoms, partitions)


def merge_image(pixels: np.ndarray, areas: Sequence[int], measured: bool = False) -> Soup:
    """Segment an image of small things, coarsest cut first, by merging superpixels.

    The segments of each cut have one of the rising `areas` on average, and the smallest are atoms.
    """
    planes = tones(pixels, measured)
    labels = superpixels(blur(planes, 1, wide=True), np.sqrt(areas[0]) / 3)
    atoms = min(labels.size / areas[0], _MOST_ATOMS)
    counts = [max(2, int(atoms * areas[0] / area)) for area in areas]
    levels = merge_levels(labels, planes, counts)
    examples = np.unique(levels[0], return_index=True)[1]
    return Soup.of(levels[0].astype(np.uint16)[labels], levels[::-1, examples])


def _find_atoms(planes: np.ndarray) -> np.ndarray:
    busy = np.sqrt(oriented_energy(np.ascontiguousarray(planes[..., 0])))
    return merge_superpixels(superpixels(blur(planes, 0.7, wide=True)), np.dstack([planes, busy]))


def _core_shares(atoms: np.ndarray) -> np.ndarray:
    core = cv2.morphologyEx(atoms, cv2.MORPH_GRADIENT, np.ones((3, 3))) == 0
    return np.bincount(atoms.ravel(), core.ravel()) / np.bincount(atoms.ravel())


def _relative(strength: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return strength / ((strength * lengths).sum() / max(lengths.sum(), 1) + 1e-3)


def _likeness(atoms: np.ndarray, count: int, deep: np.ndarray) -> np.ndarray:
    """How alike each two atoms' mean deep features are, in 0 to 1."""
    rows, columns, depth = deep.shape
    cells = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    cells = np.asarray(cv2.resize(cells, atoms.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT))
    shared = np.bincount((cells * count + atoms).ravel(), minlength=rows * columns * count)
    means = unit_rows(shared.reshape(-1, count).T.astype(np.float32) @ deep.reshape(-1, depth))
    return np.exp((means @ means.T - 1) / DEEP_SOFTNESS)


def _with_likeness(affinity: np.ndarray, likeness: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """Weaken the links between unlike atoms, and join the parts of an object across its edges."""
    areas = np.bincount(atoms.ravel())
    near, far = affinity * likeness, likeness * np.outer(areas, areas)
    np.fill_diagonal(far, 0)
    return near + far * (FAR_SHARE * near.sum() / (far.sum() + 1e-9))
