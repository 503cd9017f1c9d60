import numpy as np

from napari_topicseg.discovery.appearance import SiteFeatures, learn_appearance
from napari_topicseg.runtime.job import Job


def test_em_corrects_the_sites_that_the_segments_got_wrong():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=3000)
    detail = (np.eye(3)[truth] * 6 + rng.normal(50, 1, (3000, 3))).astype(np.float32) * [1, 9, 0.1]
    given = np.where(rng.random(3000) < 0.3, rng.integers(3, size=3000), truth)
    prior = np.log(np.eye(3, dtype=np.float32)[given] + 0.3)
    learned = learn_appearance(SiteFeatures(detail, np.zeros((3000, 0))), prior, True, Job())
    evidence = learned.appearance.evidence(SiteFeatures(detail, np.zeros((1, 1, 0))), (50, 60))
    assert (evidence.argmax(axis=2).ravel() == truth).mean() > 0.99
