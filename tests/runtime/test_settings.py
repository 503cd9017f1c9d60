import pytest

from napari_topicseg.errors import TopicsegError
from napari_topicseg.ldmrf.settings import TrainSettings


def test_the_paper_preset_is_as_published():
    paper = TrainSettings.preset("paper")
    assert paper.modalities == ("hue", "location", "opponent", "sift")
    assert (paper.step, paper.neighbours, paper.location_cells) == (10, 8, 10)
    assert (paper.coupling, paper.edge_appearance, paper.learn_alpha) == (0.7, 1, True)


def test_text_is_read_as_values():
    typed = {"neighbours": 4, "coupling": -0.5, "tune": True, "modalities": ["hue", "sift"]}
    text = {"neighbours": "4", "coupling": "-0.5", "tune": "true", "modalities": "sift, hue,sift"}
    assert TrainSettings.preset("paper", **text) == TrainSettings.preset("paper", **typed)


@pytest.mark.parametrize(
    ("preset", "changes", "message"),
    [
        ("best", {}, "no preset 'best'"),
        ("paper", {"sigma": 1}, "no setting 'sigma'.*coupling"),
        ("paper", {"neighbours": 6}, "neighbours: .*4 or 8"),
        ("paper", {"coupling": "nan"}, "coupling"),
        ("paper", {"modalities": ""}, "modalities"),
        ("paper", {"seed": -1}, "seed"),
    ],
)
def test_a_wrong_setting_is_named(preset, changes, message):
    with pytest.raises(TopicsegError, match=message):
        TrainSettings.preset(preset, **changes)
