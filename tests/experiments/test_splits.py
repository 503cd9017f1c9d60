from unittest.mock import patch

import numpy as np
import pytest

from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.masks import ArrayMasks
from napari_topicseg.errors import TopicsegError
from napari_topicseg.experiments.splits import Condition, Splits
from napari_topicseg.ldmrf import em
from napari_topicseg.ldmrf.fitting import TrainingSet
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.runtime.job import Job

PAPER = TrainSettings.preset("paper", modalities="hue,location")


def splits_of(arrays, masks, settings=PAPER, count=3):
    images = [array_image(str(n), array) for n, array in enumerate(arrays)]
    truth = ArrayMasks(Legend.of_values(np.unique(masks)), {str(n): m for n, m in enumerate(masks)})
    return Splits(images, truth, settings, count, Job())


def test_the_shares_are_the_papers(planted):
    splits, order = splits_of(*planted(3)[:2]), list(range(240))
    labelled, unlabelled, test = splits.divide(order, Condition(PAPER, 0.3, 0.5))
    assert (len(labelled), len(unlabelled), len(test)) == (65, 76, 24)
    assert len({*labelled, *unlabelled, *test}) == 65 + 76 + 24
    more, rest, same = splits.divide(order, Condition(PAPER, 0.99))
    assert (len(more), len(rest), same) == (214, 2, test) and set(labelled) < set(more)


@pytest.mark.parametrize(("labelled", "unlabelled"), [(0.3, 1), (0.3, 0), (0.99, 1)])
def test_em_sees_no_test_image_and_no_withheld_label(planted, labelled, unlabelled):
    splits, condition = splits_of(*planted(12)[:2]), Condition(PAPER, labelled, unlabelled)
    with (
        patch.object(TrainingSet, "fit", autospec=True, side_effect=TrainingSet.fit) as fit,
        patch.object(splits, "divide", wraps=splits.divide) as divide,
    ):
        splits.accuracy(condition, "stage", Job(workers=1))
    assert fit.call_count == 3
    for fitted, divided in zip(fit.call_args_list, divide.call_args_list, strict=True):
        parts = splits.divide(*divided.args)
        painted, bare, test = ({image.name for image in part} for part in parts)
        paint, _, pool = fitted.args[:3]
        assert (
            set(paint.patches) == painted
            and len(paint.images) == len(painted)
            and set(pool) == painted | bare
        )
        assert test and not test & set(pool)


@pytest.mark.parametrize("settings", [PAPER, TrainSettings(rounds=1)], ids=["paper", "standard"])
def test_what_only_a_test_image_shows_is_never_learned(planted, settings):
    arrays, masks, _ = planted(6)
    for n in range(6):
        arrays[n][:, :20], masks[n][:, :20] = np.roll([255, 40 * n, 0], n), 4 + n
    found = splits_of(arrays, masks, settings).accuracy(Condition(settings, 0.99), "stage", Job())
    assert found[:, :3].mean() > 0.7
    for own_classes in found[:, 3:]:
        assert own_classes[~np.isnan(own_classes)].tolist() == [0]


def test_void_teaches_nothing(planted):
    arrays, masks, _ = planted(6)
    for mask in masks:
        mask[30:] = 0
    splits = splits_of(arrays, masks, count=1)
    with patch.object(em, "MStep", wraps=em.MStep) as step:
        splits.accuracy(Condition(PAPER, 1), "stage", Job())
    assert step.call_count and not any(call.args[3] for call in step.call_args_list)


def test_two_images_are_too_few(planted):
    with pytest.raises(TopicsegError, match="at least three"):
        splits_of(*planted(2)[:2])
