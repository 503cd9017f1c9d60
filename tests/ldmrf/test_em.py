from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from napari_topicseg.ldmrf import em
from napari_topicseg.ldmrf.em import Document, Parameters, expect, run_em
from napari_topicseg.ldmrf.examples import Sites
from napari_topicseg.ldmrf.experts import MStep
from napari_topicseg.ldmrf.samples import Samples
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.runtime.job import Job

SHAPE = (12, 12)


def sites_of(words):
    return Sites(None, {"hue": np.int16(words)[..., None]}, np.zeros((*words.shape, 1), np.float32))


def first_parameters(**changes):
    """The paint shows words 0 to 4 for the first class, and 10 to 14 for the second."""
    words = np.tile(np.r_[:5, 10:15], 20)
    painted = Samples({"hue": np.int16(words)[:, None]}, np.eye(2, dtype=np.float32)[words // 10])
    evidence = MStep(painted, 0, 0).learn({"hue": 1.0}, Job())
    settings = TrainSettings.preset("paper", modalities="hue", rounds=6, **changes)
    return Parameters(evidence, np.full(2, settings.alpha), settings), painted


def preference(parameters):
    """The log-odds of the second class for each of 20 words."""
    return np.diff(parameters.evidence({"hue": np.arange(20)[:, None]}))[:, 0]


def test_words_that_were_never_painted_are_learned_from_their_images():
    rng, (start, painted) = np.random.default_rng(0), first_parameters(coupling=0, alpha=1)
    documents = [Document(sites_of(rng.integers(10, size=SHAPE) + n % 2 * 10)) for n in range(12)]
    learned = run_em(start, painted, documents, Job())
    assert abs(preference(start)[np.r_[5:10, 15:20]]).max() < 1e-4
    assert preference(learned)[:10].max() < -2 < 2 < preference(learned)[10:].min()
    assert (learned.alpha < 0.5).all()


@pytest.mark.parametrize("coupling", [0, 0.7])
def test_where_images_hold_both_classes_only_the_field_can_teach_them(coupling):
    rng, (start, painted) = np.random.default_rng(0), first_parameters(coupling=coupling)
    halves = 10 * (np.arange(12) >= 6)
    documents = [Document(sites_of(rng.integers(10, size=SHAPE) + halves)) for _ in range(12)]
    odds = preference(run_em(start, painted, documents, Job()))
    if coupling:
        assert odds[5:10].max() < -2 < 2 < odds[15:].min()
    else:
        assert abs(odds[np.r_[5:10, 15:20]]).max() < 1


def test_painted_sites_are_clamped_and_are_not_counted_again():
    (start, _), classes = first_parameters(), np.full(SHAPE, -1)
    classes[:3] = 1
    document = Document(sites_of(np.zeros(SHAPE)), classes)
    np.testing.assert_array_equal(start.infer(document).beliefs.argmax(axis=1)[[2, 6], 0], [1, 0])
    assert len(expect(start, [document], 0, Job())[0]) == 9 * 12


def test_every_round_holds_the_first_one_s_shares_less_the_discount(monkeypatch):
    rng, (start, painted) = np.random.default_rng(0), first_parameters(coupling=0, alpha=1)
    documents = [Document(sites_of(rng.integers(20, size=SHAPE))) for _ in range(4)]
    first = expect(start, documents, 0, Job())[0].targets.mean(axis=0)
    monkeypatch.setattr(em, "MStep", step := Mock(wraps=MStep))
    run_em(start, painted, documents, Job(), np.array([1, 0.6]))
    held = step.call_args.args[3].targets.mean(axis=0)
    assert held[1] / held[0] == pytest.approx(0.6 * first[1] / first[0], rel=0.05)


def test_earlier_parameters_teach_words_that_the_new_paint_does_not_show():
    rng, (start, painted) = np.random.default_rng(0), first_parameters(coupling=0, alpha=1)
    words = np.tile(np.r_[5:10, 15:20], 20)
    other = Samples({"hue": np.int16(words)[:, None]}, np.eye(2, dtype=np.float32)[words // 10])
    earlier = replace(start, evidence=MStep(other, 0, 0).learn({"hue": 1.0}, Job()))
    documents = [Document(sites_of(rng.integers(20, size=SHAPE))) for _ in range(12)]
    alone, helped = (
        preference(run_em(start, painted, documents, Job(), None, each)) for each in (None, earlier)
    )
    assert abs(alone[np.r_[5:10, 15:20]]).max() < 1
    assert helped[5:10].max() < -2 < 2 < helped[15:].min()
