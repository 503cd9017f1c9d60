"""Visual words: k-means centres of descriptors."""

from functools import partial

import numpy as np

from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.kernel import kernel

ROUNDS = 6
SAMPLES_PER_WORD = 40
"""How many descriptors are worth drawing for each word that is to be learned."""
_ROWS_AT_ONCE = 1024


def learn_vocabulary(
    samples: np.ndarray, size: int, fewest_per_word: int, rng: np.random.Generator, job: Job
) -> np.ndarray:
    """Return at most `size` centres, by Lloyd's algorithm from distinct random samples.

    Few samples give fewer words, since a rare word carries nothing from one image to the next.
    Words need not be converged to be good, and the result is the same for any number of workers.
    """
    samples = np.ascontiguousarray(samples, np.float32)
    if not len(samples):
        return samples
    size = min(size, max(2, len(samples) // fewest_per_word))
    _, distinct = np.unique(samples @ rng.normal(size=samples.shape[1]), return_index=True)
    centres = samples[rng.permutation(distinct)[:size]]
    parts = np.array_split(samples, 8)
    for _ in job.steps("Learning visual words", ROUNDS):
        found = job.map(None, partial(nearest_word, centres=centres), parts, local=True)
        centres = _recentre(samples, np.concatenate([words for _, words in found]), centres)
    return centres


def nearest_word(descriptors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The index of the nearest centre for each row."""
    half_norms = (centres**2).sum(axis=1) / 2
    words = np.empty(len(descriptors), np.int32)
    for start in range(0, len(descriptors), _ROWS_AT_ONCE):
        scores = descriptors[start : start + _ROWS_AT_ONCE] @ centres.T
        scores -= half_norms
        words[start : start + _ROWS_AT_ONCE] = scores.argmax(axis=1)
    return words


@kernel
def _recentre(samples: np.ndarray, words: np.ndarray, centres: np.ndarray) -> np.ndarray:
    sums, counts = np.zeros(centres.shape), np.zeros(len(centres))
    for i, word in enumerate(words):
        counts[word] += 1
        for d in range(samples.shape[1]):
            sums[word, d] += samples[i, d]
    moved = centres.copy()
    for word in np.flatnonzero(counts):
        for d in range(samples.shape[1]):
            moved[word, d] = sums[word, d] / counts[word]
    return moved
