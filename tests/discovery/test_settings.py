import pytest

from napari_topicseg.discovery.settings import Cut, DiscoverSettings
from napari_topicseg.errors import TopicsegError


def test_any_lists_of_k_and_scales_may_be_given_as_text():
    settings = DiscoverSettings.preset("paper", segments="13,3", scales="100 50")
    assert settings.cuts == (Cut(3, 50), Cut(13, 50), Cut(3, 100), Cut(13, 100))


def test_the_single_segmentation_is_the_middle_one():
    assert DiscoverSettings.preset("paper", segmentation="single").cuts == (Cut(5, 100),)


@pytest.mark.parametrize("change", [{"segments": ""}, {"segments": "1"}, {"words": "smell"}])
def test_bad_values_are_named(change):
    with pytest.raises(TopicsegError, match=next(iter(change))):
        DiscoverSettings.preset(**change)
