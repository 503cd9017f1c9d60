import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from napari_topicseg.discovery.corpus import Corpus


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    arrays(np.int64, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 3)),
    st.integers(1, 9),
)
def test_blocks_join_into_the_matrix_again(matrix, count):
    corpus = Corpus.of(matrix)
    joined = Corpus.join([corpus.rows(block.start, block.stop) for block in corpus.blocks(count)])
    np.testing.assert_array_equal(joined.dense(np.arange(joined.documents)), matrix)


def test_a_sample_has_whole_documents():
    sample = Corpus.of(np.diag(np.arange(1, 21))).some(0.3, np.random.default_rng(0))
    assert sample.documents == len(set(sample.words)) == 7
    np.testing.assert_array_equal(sample.counts, sample.words + 1)


def test_damping_keeps_single_words():
    assert Corpus.of(np.array([[1, 0, 9, 400]])).damped().counts.tolist() == [1, 3, 20]
