"""How well each topic explains each segment."""

import numpy as np

from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.discovery.soup import Soup
from napari_topicseg.runtime.kernel import kernel


def divergences(corpus: Corpus, word_topic: np.ndarray) -> np.ndarray:
    """KL(document's words ‖ topic's words), documents × topics. Infinite where there are none."""
    return _divergences(*corpus[:3], np.log(word_topic))


def completeness(soup: Soup, doc_topic: np.ndarray) -> np.ndarray:
    """The share of each topic's area in one image that each segment holds: segments × topics."""
    topic_areas = soup.atom_topics(doc_topic) * soup.atom_areas()[:, None]
    return soup.sums(topic_areas) / topic_areas.sum(axis=0)


@kernel
def _divergences(
    starts: np.ndarray, words: np.ndarray, counts: np.ndarray, log_phi: np.ndarray
) -> np.ndarray:
    found = np.full((len(starts) - 1, log_phi.shape[1]), np.inf, np.float32)
    for doc in range(len(found)):
        length = counts[starts[doc] : starts[doc + 1]].sum()
        if length:
            found[doc] = 0
        for entry in range(starts[doc], starts[doc + 1]):
            share = np.float32(counts[entry] / length)
            log_share = np.log(share)
            for k in range(log_phi.shape[1]):
                found[doc, k] += share * (log_share - log_phi[words[entry], k])
    return found
