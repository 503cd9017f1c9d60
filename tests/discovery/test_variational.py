import numpy as np
import pytest

from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.discovery.variational import update_topics
from napari_topicseg.runtime.job import Job


@pytest.mark.parametrize("blocks", [1, 7])
def test_a_sweep_matches_the_dense_formula(planted_topics, monkeypatch, blocks):
    split = Corpus.blocks
    monkeypatch.setattr(Corpus, "blocks", lambda corpus, _: split(corpus, blocks))
    corpus = planted_topics[0]
    rng = np.random.default_rng(0)
    by_doc, by_word = rng.random((400, 5), np.float32), rng.random((120, 5), np.float32)
    shares = (by_doc[:, None] + 0.4) * (by_word + 0.1) / (by_word.sum(axis=0) + 12)
    shares *= (corpus.dense(np.arange(400)) / shares.sum(axis=2))[..., None]
    found = update_topics(corpus, by_doc, by_word, (0.4, 0.1), Job(workers=2))
    np.testing.assert_allclose(found[0], shares.sum(axis=1), rtol=1e-4)
    np.testing.assert_allclose(found[1], shares.sum(axis=0), rtol=1e-4)
