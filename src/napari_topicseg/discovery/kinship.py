"""How alike the topics are, and how clean each is, from the segments that they explain."""

import numpy as np

from napari_topicseg.discovery.tree import TopicTree
from napari_topicseg.features.deep import unit_rows

_MOST_SEGMENTS = 50_000


def grow_tree(divergence: np.ndarray) -> TopicTree:
    """From segments × topics. Topics are alike if they explain the same segments well."""
    worded = divergence[np.isfinite(divergence).all(axis=1)]
    sample = worded[:: 1 + len(worded) // _MOST_SEGMENTS]
    topics = divergence.shape[1]
    if not len(sample) or topics < 2:
        return TopicTree.of(np.eye(topics), np.zeros(topics, np.float32))
    excess = sample - sample.min(axis=1, keepdims=True)
    usage = unit_rows(np.exp(-excess / (excess.mean() / 2 + 1e-6)).T)
    lead = np.partition(excess, 1, axis=1)[:, 1]
    best = excess.argmin(axis=1)
    quality = np.bincount(best, lead, topics) / (np.bincount(best, minlength=topics) + 1)
    return TopicTree.of(usage @ usage.T, quality.astype(np.float32))
