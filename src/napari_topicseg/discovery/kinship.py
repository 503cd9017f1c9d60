"""How far apart the topics are, and how clean each is: what their tree is grown from."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import entr, softmax

from napari_topicseg.discovery.appearance import Learned
from napari_topicseg.discovery.tree import TopicTree
from napari_topicseg.features.deep import unit_rows

# Topics whose means are this many standard deviations apart look as unlike as the average pair.
_UNLIKE = 5
_VARIETY_POWER, _SIZE_POWER = 1.5, 0.4
_MOST_SEGMENTS = 50_000


def group_topics(
    learned: Learned, prior: np.ndarray, word_topic: np.ndarray, count: int
) -> tuple[np.ndarray, TopicTree]:
    """Join the fitted topics into `count`, the best first, and give the tree above those.

    `prior` is the log-evidence that the segments gave the sample. The groups are returned as
    fitted topics × topics, with a 1 where one is part of the other.
    """
    given, sizes = softmax(prior, axis=1), learned.beliefs.sum(axis=0) + 10
    distances = _distances(learned.means, sizes, given, word_topic)
    fitted = TopicTree.of(distances, sizes, sizes)
    groups = np.array([np.isin(range(len(sizes)), group) for group in fitted.groups(count)], "f4")
    # A topic is clean if the segments around its sites are made of it alone.
    purity = ((learned.beliefs @ groups.T) * (given @ groups.T)).sum(axis=0) / (groups @ sizes)
    means = groups * sizes / (groups @ sizes)[:, None]
    order = _best_first(means @ distances @ means.T, purity)
    groups, means = groups[order], means[order]
    ranks = np.arange(count, 0, -1, dtype=np.float32)
    tree = TopicTree.of(means @ distances @ means.T, groups @ sizes, ranks)
    return np.ascontiguousarray(groups.T), tree


def _distances(
    means: np.ndarray, sizes: np.ndarray, given: np.ndarray, word_topic: np.ndarray
) -> np.ndarray:
    """Two topics are one thing if they look alike, and also occur in the same segments.

    The second counts for more where they are large or have varied words: busy things all look
    alike, and are still not one thing, while plain ones come in many shades.
    """
    unlike = cdist(means, means) / _UNLIKE
    usage, entropy = unit_rows(given.T), entr(word_topic).sum(axis=0)
    variety = np.exp(_VARIETY_POWER * (entropy - entropy.mean()))
    apart = -np.log(np.minimum(usage @ usage.T + 1e-3, 1)) * np.outer(variety, variety)
    apart /= np.add.outer(1 / sizes, 1 / sizes) ** _SIZE_POWER
    # This norm is nearly the greater of the two.
    return (unlike**6 + apart / (apart.mean() + 1e-12)) ** (1 / 6)


def _best_first(distances: np.ndarray, purity: np.ndarray) -> list[int]:
    """Take in turn the topic with the most purity times distance from those before it."""
    order: list[int] = []
    novelty = np.full(len(purity), np.median(distances))
    while len(order) < len(purity):
        merits = purity * novelty**2
        merits[order] = -1
        order.append(int(merits.argmax()))
        novelty = np.minimum(novelty, distances[order[-1]])
    return order


def tree_of_divergences(divergence: np.ndarray) -> TopicTree:
    """For a discovery with no appearance: topics are alike if they explain the same segments.

    A topic is better the more it leads the next one by, in the segments that it explains best.
    """
    worded = divergence[np.isfinite(divergence).all(axis=1)]
    sample = worded[:: 1 + len(worded) // _MOST_SEGMENTS]
    topics = divergence.shape[1]
    if not len(sample) or topics < 2:
        return TopicTree.of(
            np.ones((topics, topics)), np.ones(topics), np.zeros(topics, np.float32)
        )
    excess = sample - sample.min(axis=1, keepdims=True)
    usage = unit_rows(np.exp(-excess / (excess.mean() / 2 + 1e-6)).T)
    lead = np.partition(excess, 1, axis=1)[:, 1]
    best = excess.argmin(axis=1)
    sizes = np.bincount(best, minlength=topics) + 1
    quality = (np.bincount(best, lead, topics) / sizes).astype(np.float32)
    return TopicTree.of(np.maximum(1 - usage @ usage.T, 0), sizes, quality)
