"""The segments of the whole collection that are most like a given one."""

import cv2
import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.discovery.looks import TONES, Makeup, makeup_of
from napari_topicseg.discovery.result import Discovery
from napari_topicseg.discovery.soup import Soup
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.features.channels import perceptual
from napari_topicseg.features.view import Sampling, View

MOST = 60
# A segment is left out if it shares more than this of the smaller one's area with a better one.
_OVERLAP = 0.25
_ROWS_AT_ONCE = 1 << 16


def like_segment(discovery: Discovery, segment: int, most: int = MOST) -> np.ndarray:
    """Up to `most` segments that overlap little, the most alike first. It leads them itself."""
    if discovery.makeup is None:
        profiles = np.nan_to_num(discovery.divergence, posinf=1e3)
        distances = ((profiles - profiles[segment]) ** 2).sum(axis=1)
    else:
        distances = _distances(discovery.makeup, Makeup(*(of[segment] for of in discovery.makeup)))
    distances[segment] = -1
    return _apart(discovery, np.argsort(distances, kind="stable"), most)


def like_mask(discovery: Discovery, image: Image, mask: np.ndarray, most: int = MOST) -> np.ndarray:
    """The same for the part of an image where a full-size mask is true.

    With no maps, the segment that overlaps the mask best stands for it.
    """
    index = discovery.index_of(image)
    if mask.shape != tuple(discovery.shapes[index]):
        raise UnusableFile(image.name, "its size has changed since this discovery")
    if not mask.any():
        raise TopicsegError("There is nothing to compare with: the region is empty.")
    soup = discovery.soups[index]
    atoms = soup.atoms()
    cover = cv2.resize((mask > 0).astype("f4"), atoms.shape[::-1], interpolation=cv2.INTER_AREA)
    inside = cover >= cover.max() / 2
    if discovery.makeup is None:
        common = soup.sums(np.bincount(atoms[inside], minlength=soup.table.shape[1]) / atoms.size)
        segments = discovery.segments_of(image.name)
        overlaps = common / (discovery.area[segments] + inside.mean() - common)
        return like_segment(discovery, segments[overlaps.argmax()], most)
    vocabulary = discovery.vocabulary
    sampling = Sampling(vocabulary.channels, vocabulary.limits, 1, 1, "", longest=max(atoms.shape))
    both = makeup_of(
        Soup.of(inside.view(np.uint8), [np.arange(2)]),
        discovery.maps[index].topics(),
        discovery.topics,
        View(sampling, image).of_pixels(perceptual),
    )
    distances = _distances(discovery.makeup, Makeup(both.shares[1], both.looks[1]))
    return _apart(discovery, np.argsort(distances, kind="stable"), most)


def _distances(makeup: Makeup, wanted: Makeup) -> np.ndarray:
    """Hellinger's distance between the topics' shares, and that between the looks, squared."""
    spreads = makeup.looks.var(axis=0)
    spreads[: 2 * TONES] = spreads[: 2 * TONES].sum()
    spreads[2 * TONES :] *= 8
    weights, roots = 1 / (spreads + 1e-6), np.sqrt(np.arange(256, dtype=np.float32) / 255)
    parts = (slice(n, n + _ROWS_AT_ONCE) for n in range(0, len(makeup.looks), _ROWS_AT_ONCE))
    return np.concatenate(
        [
            ((roots[makeup.shares[rows]] - roots[wanted.shares]) ** 2).sum(axis=1)
            + (makeup.looks[rows] - wanted.looks) ** 2 @ weights
            for rows in parts
        ]
    )


def _apart(discovery: Discovery, order: np.ndarray, most: int) -> np.ndarray:
    """The first `most` segments that do not overlap an earlier one much."""
    kept: list[int] = []
    taken: dict[int, list[tuple[np.ndarray, float]]] = {}
    atom_areas: dict[int, np.ndarray] = {}
    for segment in order:
        if len(kept) >= most:
            break
        index, area = discovery.image[segment], discovery.area[segment]
        if index not in taken:
            taken[index], atom_areas[index] = [], discovery.soups[index].atom_areas()
        inside = discovery.atoms_of(segment)
        overlaps = (
            atom_areas[index][inside & other].sum() > _OVERLAP * min(area, size)
            for other, size in taken[index]
        )
        if area and not any(overlaps):
            kept.append(segment)
            taken[index].append((inside, area))
    return np.array(kept, np.intp)
