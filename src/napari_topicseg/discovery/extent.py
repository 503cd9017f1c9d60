"""The baseline with no segmentation: a topic's extent is where its words are."""

import cv2
import numpy as np

from napari_topicseg.discovery.soup import Soup
from napari_topicseg.discovery.vocabulary import Words

# A word covers the pixels nearest to it, out to this share of the image's longer side.
REACH = 0.04


def word_extents(words: Words, theta: np.ndarray, phi: np.ndarray, shape: tuple[int, ...]) -> Soup:
    """One cut, whose segment t is covered by words with P(t | word, image) > ½.

    It may be empty. One more segment, the last, holds the rest of the image.
    """
    topics = len(theta)
    atoms = np.full(shape, topics, np.uint8)
    if len(words.ids):
        joint = phi[words.ids] * theta
        sure = joint.max(axis=1) > joint.sum(axis=1) / 2
        places = words.pixels(shape)
        empty = np.ones(shape, np.uint8)
        empty[places] = 0
        distance, nearest = cv2.distanceTransformWithLabels(
            empty, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        nearest = nearest.astype(np.intp)
        # Words of several kinds may share a place, and then they vote.
        votes = np.zeros((nearest.max() + 1, topics + 1), np.float32)
        votes[:, topics] = 0.5
        np.add.at(votes, (nearest[places][sure], joint.argmax(axis=1)[sure]), 1)
        covered = distance <= REACH * max(shape)
        atoms[covered] = votes.argmax(axis=1)[nearest[covered]]
    return Soup.of(atoms, [np.arange(topics + 1)])
