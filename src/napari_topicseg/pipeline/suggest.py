"""Which image is most worth painting next."""

from collections.abc import Collection, Mapping, Sequence

import cv2
import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.images.thumbnails import thumbnail
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.cache import cached
from napari_topicseg.runtime.job import Job

MOST_COMPARED = 1000
SIDE = 128


def doubt_of(uncertainty: np.ndarray) -> float:
    """How unsure the model is of a whole image, from 0 to 1."""
    return cv2.mean(uncertainty)[0] / 255


def suggest(
    images: Sequence[Image],
    painted: Collection[str],
    doubts: Mapping[str, float],
    job: Job,
    *,
    passed: Collection[str] = (),
) -> str:
    """The name of an image that is neither painted nor `passed` over.

    It is the one that best stands for the images which are unlike any painted one, with those
    that the model doubts counting most. That needs no model, and is not drawn to oddities.
    """
    # A large folder is sampled at random, as every nth image may be of one kind. The order is
    # fixed, so that the next suggestion finds the same looks in the cache.
    shuffled = [images[n] for n in np.random.default_rng(0).permutation(len(images))]
    done = [image for image in shuffled if image.name in painted]
    rest = [image for image in shuffled if image.name not in painted and image.name not in passed]
    compared = rest[:MOST_COMPARED] + done[:MOST_COMPARED]
    looks = {image.name: look for image, look in job.map("Comparing images", look_of, compared)}
    # Ties go by content, so that the choice does not follow from the files' names.
    ordered = sorted(looks, key=lambda name: (name in painted, looks[name].tobytes()))
    names = [name for name in ordered if name not in painted]
    if not names:
        raise TopicsegError("There is no unpainted image left to suggest.")
    weights = np.array([doubts.get(name, np.nan) for name in names])
    known = weights[~np.isnan(weights)]
    weights = np.nan_to_num(weights, nan=known.mean() if known.size else 1)
    return names[most_telling(np.array([looks[name] for name in ordered]), weights)]


def most_telling(looks: np.ndarray, weights: np.ndarray) -> int:
    """One greedy step of facility location. The first rows are candidates, and the rest painted."""
    count = len(weights)
    centred = looks - looks.mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
    likeness = centred[:count] @ centred.T
    covered = likeness[:, count:].max(axis=1, initial=0)
    gains = np.maximum(likeness[:, :count] - covered[:, None], 0)
    return int(((weights + 1e-6) @ gains).argmax())


def look_of(image: Image) -> np.ndarray:
    """Square roots of histograms of colour and of texture, so that dot products compare them."""
    return cached("looks-2", (image.key, image.limits), lambda: {"look": _look(image)})["look"]


def _look(image: Image) -> np.ndarray:
    lab = cv2.cvtColor(thumbnail(image, SIDE), cv2.COLOR_RGB2Lab)
    chroma = np.clip(lab, (0, 96, 96), (255, 159, 175)).astype(np.uint8)
    histograms = [cv2.calcHist([chroma], [0, 1, 2], None, [4, 8, 10], [0, 256, 96, 160, 96, 176])]
    grey: np.ndarray = lab[..., 0].astype(np.float32)
    for _ in range(2):
        histograms.append(_textures(grey))
        grey = cv2.pyrDown(grey)
    return np.concatenate([np.sqrt(h.ravel() / h.sum()) for h in histograms]).astype(np.float32)


def _textures(grey: np.ndarray) -> np.ndarray:
    """Pixels by the strength, coherence and direction of the gradients around them."""
    dx, dy = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    xx, yy, xy = (cv2.blur(product, (5, 5)) for product in (dx * dx, dy * dy, dx * dy))
    energy = xx + yy + 1
    strength = np.clip(np.log2(energy) / 2 - 2, 0, 5).astype(int)
    coherence = np.clip(np.hypot(xx - yy, 2 * xy) / energy * 4, 0, 3).astype(int)
    direction = np.rint(np.arctan2(2 * xy, xx - yy) / (np.pi / 2)).astype(int) % 4
    return np.bincount(((strength * 4 + coherence) * 4 + direction).ravel(), minlength=96)
