import numpy as np
import pytest

import napari_topicseg as topicseg
from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.masks import ArrayMasks
from napari_topicseg.ldmrf import fitting
from napari_topicseg.ldmrf.samples import softmax
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.pipeline.continuation import Continuation
from napari_topicseg.pipeline.described import DescribedCollection


@pytest.mark.parametrize("alike", [True, False])
def test_a_rare_class_is_discounted_only_if_the_images_are_alike(alike):
    rng, mask = np.random.default_rng(0), np.ones((96, 96), np.uint8)
    mask[:, 48:], mask[:24, :16] = 2, 3
    truths = [
        mask if alike else np.uint8([[0, 2, 2, 3], [0, 1, 1, 3], [0, 1, 2, 1]])[n % 3][mask]
        for n in range(6)
    ]
    greys = np.array([0, 70, 140, 148])
    pixels = [np.uint8(greys[t] + rng.normal(0, 25, mask.shape).clip(-60, 60)) for t in truths]
    images = [array_image(str(n), each) for n, each in enumerate(pixels)]
    masks = {str(n): truths[n] for n in range(3)}
    described, job = DescribedCollection(images, TrainSettings()), topicseg.Job(workers=1)
    extractor, labels = (
        described.usual_extractor(job),
        ArrayMasks(Legend.of_values([1, 2, 3]), masks),
    )
    now = Continuation.afresh(described.paints(labels, extractor, job), labels.legend)
    painted = described.painted(now, labels, extractor, {}, job)
    examples = {image.name: each.examples for image, each in painted.items()}
    paint = fitting.TrainingSet(examples, {}, labels.legend, extractor, described.settings)
    tuning, pool = paint.tune(job), described.pool(extractor, job)

    def rare_share(confusion):
        model = paint.fit(tuning._replace(confusion=np.array(confusion)), pool, job)
        found = (model.parameters.evidence(sites.codes) for sites in pool.values())
        return np.mean([softmax(each)[..., 2] for each in found])

    # Equal rates of mistakes, of which only the first would account for the rare class.
    to_rare = rare_share([[0.8, 0, 0.2], [0, 0.8, 0.2], [0, 0, 1]])
    to_common = rare_share([[0.8, 0.2, 0], [0.2, 0.8, 0], [0, 0, 1]])
    assert (to_rare < 0.98 * to_common) == alike


@pytest.mark.parametrize("points", [1, 300])
@pytest.mark.parametrize("mixed", [0, 2])
def test_lone_and_scant_paint_gives_one_finite_model_for_any_workers(planted, mixed, points):
    images, masks, _ = planted(9)
    paint = [np.zeros_like(mask) for mask in masks]
    for n, lone in enumerate([1, 1, 1, 1, 1, 2, 3]):
        for value in (1, 2, 3) if n < mixed else (lone,):
            paint[n].flat[np.flatnonzero(masks[n] == value)[:points]] = value
    one, two = (topicseg.train(images, paint, job=topicseg.Job(workers=n)) for n in (1, 2))
    assert all(np.isfinite(array).all() for array in one.arrays().values())
    assert one.digest == two.digest
