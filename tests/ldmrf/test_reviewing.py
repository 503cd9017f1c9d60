import numpy as np

from napari_topicseg.ldmrf.history import CORRECTION, EXAMPLE
from napari_topicseg.ldmrf.reviewing import doubted, judge


def result():
    """Class 1, with a large region of class 2 on the left and two small ones on the right."""
    shown = np.ones((60, 120), np.uint8)
    shown[:, :40] = shown[10:20, 60:70] = shown[10:20, 73:83] = 2
    return shown


def test_a_stroke_doubts_the_wrong_region_that_it_lies_in_and_not_the_next():
    shown, paint = result(), np.zeros((60, 120), np.int32)
    paint[15, 61:69] = 1
    expected = np.zeros_like(shown)
    expected[10:20, 60:70] = 1
    np.testing.assert_array_equal(doubted(shown, paint), expected)


def test_doubt_reaches_as_far_as_the_stroke_is_long():
    shown, paint = result(), np.zeros((60, 120), np.int32)
    paint[40, 95:105] = 2
    rows, columns = np.nonzero(doubted(shown, paint))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (31, 49, 86, 113)


def test_strokes_are_examples_if_they_agree_or_show_a_class_that_was_missed():
    shown, paint = result(), np.zeros((60, 120), np.int32)
    paint[50, 5:30], paint[15, 61:69], paint[50, 100:110] = 2, 1, 3
    codes = judge(shown, paint, doubted(shown, paint))
    assert codes[50, 10] == 2 | EXAMPLE
    assert codes[15, 65] == 1 | CORRECTION
    assert codes[50, 105] == 3 | CORRECTION | EXAMPLE
    np.testing.assert_array_equal(codes > 0, paint > 0)
