"""A start for the topics that spreads them over the different kinds of document."""

import numpy as np

from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.features.deep import unit_rows

SAMPLE = 2000
ROUNDS = 6
_CANDIDATES = 5


def seed_topics(corpus: Corpus, topics: int, rng: np.random.Generator) -> np.ndarray:
    """Words × topics counts, by k-means on a sample of the documents in Hellinger distance."""
    # Drawing by the number of different words gives busy objects more seeds than shades of sky.
    variety = np.diff(corpus.starts)
    worded = np.flatnonzero(variety)
    waits = rng.exponential(1 / variety[worded])
    counts = corpus.dense(worded[np.argsort(waits)[:SAMPLE]])
    # The noise tells apart the topics that are left with no document.
    noise = rng.uniform(0.5, 1.5, (corpus.vocabulary_size, topics))
    if not len(counts):
        return noise
    points = unit_rows(np.sqrt(counts))
    centres = points[_far_apart(points, topics, rng)]
    for _ in range(ROUNDS):
        members = np.eye(topics, dtype=np.float32)[(points @ centres.T).argmax(axis=1)]
        centres = unit_rows(members.T @ points)
    return counts.T @ members + noise


def _far_apart(points: np.ndarray, count: int, rng: np.random.Generator) -> list[int]:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007) on unit vectors."""
    chosen = [int(rng.integers(len(points)))]
    distance = 1 - points @ points[chosen[0]]
    while len(chosen) < count:
        odds = distance.astype(np.float64) ** 2 + 1e-12
        candidates = rng.choice(len(points), _CANDIDATES, p=odds / odds.sum())
        after = np.minimum(distance, 1 - points[candidates] @ points.T)
        best = after.sum(axis=1).argmin()
        chosen.append(candidates[best])
        distance = after[best]
    return chosen
