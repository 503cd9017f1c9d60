import numpy as np
import pytest

from napari_topicseg.ldmrf.thinness import safe_smoothing

Y, X = np.indices((40, 40))


def beliefs_of(second_class, sureness=0.95):
    share = np.where(second_class, sureness, 0.05)
    return np.stack([1 - share, share], axis=1)


@pytest.mark.parametrize(
    ("second_class", "expected"), [(X < 20, 1), (X % 8 == 0, 0), ((X % 5 == 0) & (Y % 5 == 0), 0)]
)
def test_regions_are_smoothed_and_lines_and_dots_are_not(second_class, expected):
    assert safe_smoothing([beliefs_of(second_class)]) == expected


def test_doubtful_speckle_is_not_taken_for_a_thin_class():
    assert safe_smoothing([beliefs_of((X % 5 == 0) & (Y % 5 == 0), sureness=0.6)]) == 1


def test_a_few_dots_are_enough():
    assert safe_smoothing([beliefs_of((X % 20 == 5) & (Y == 9))]) == 0
