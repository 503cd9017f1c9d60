import errno

import numpy as np
import pytest

from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.errors import Cancelled
from napari_topicseg.ldmrf.history import CORRECTION
from napari_topicseg.ldmrf.model_file import load_model, save_model
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.discovering import topics as topics_module
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.painting.named import NamedExamples, TopicPoints
from napari_topicseg.workspace.segmenting.named_review import NamedReview


def discover(user, topics):
    user.topics.set_settings(DiscoverSettings(topics=topics, vocabulary_size=40))
    user.topics.run()
    return user.wait()


@pytest.fixture
def named(new_user, folder):
    user = discover(new_user().open(folder, folder.parent / "masks", live=True), 2)
    user.sky, user.grass = (user.topic_map.topic_at(row, 30) for row in (3, 45))
    user.naming.name([user.sky], "sky")
    assert "Only sky is named" in user.wait().learning.needs
    user.naming.name([user.grass], "grass")
    return user.wait()


def corrections(user):
    return sum(h.pixels(CORRECTION).sum() for h in user.learning.model.memory.histories.values())


def test_names_segment_and_score_every_image_until_they_are_taken_back(named, folder):
    report, digest = named.scores.report, named.learning.model.digest
    assert (len(report.unpainted.per_image), named.paint.masks) == (5, {})
    assert report.unpainted.total.mean_iou > 0.9
    named.naming.unname([named.grass])
    assert (named.wait().learning.model, named.prediction.labels) == (None, None)
    named.classes.undo()
    assert named.wait().learning.model.digest == digest
    named.open(folder, live=None)
    assert (named.learning.model.digest, named.learning.stale) == (digest, False)
    assert len(named.learning.trainings.all) == 1


def test_a_stroke_corrects_the_named_result_and_stays_a_correction(named):
    first = named.learning.model
    named.stroke(slice(2, 5), named.classes.named("grass").value, slice(4, 10))
    assert corrections(named.wait()) == 18
    assert named.learning.model.with_residual(None).digest == first.digest
    assert np.array_equal(load_model(named.project.model).legend.values, first.legend.values)
    named.naming.name([named.sky], "air")
    assert named.wait().learning.model.legend.names == ("grass", "air")
    assert corrections(named) == 18


@pytest.mark.parametrize("loaded", [False, True])
def test_a_name_that_the_result_bears_out_leaves_the_model_as_it_is(user, tmp_path, loaded):
    digest = user.train().learning.model.digest
    if loaded:
        save_model(user.learning.model, tmp_path / "kept.model")
        user.canvas.undo()
        user.canvas.undo()
        user.wait().learning.load(tmp_path / "kept.model")
    discover(user.wait(), 2).learning.set_live(True)
    user.naming.name([user.topic_map.topic_at(3, 30)], "sky")
    assert (user.wait().learning.model.digest, user.learning.stale) == (digest, False)
    user.naming.name([user.topic_map.topic_at(45, 30)], "lawn")
    assert user.wait().prediction.labels[45, 1] == user.classes.named("lawn").value


def test_a_review_keeps_missed_topics_whole_and_gives_unnamed_classes_examples(user):
    model, image = user.train().learning.model, user.current.image
    examples, unnamed = np.zeros((2, *image.shape()), np.uint8)
    # The horizon is at row 16. Both topics are named sky, and the second lies mostly on grass.
    examples[[2, 6, 30], :8], examples[[6, 30, 34], 8:16], unnamed[2::4, 32:] = 1, 2, 1
    points = {image.name: TopicPoints(*map(LabelSnapshot.of, (examples, unnamed)))}
    named = NamedExamples("key", {1: 1, 2: 1}, lambda job: points)
    review = NamedReview.of(model, named, [image], Job())
    mask = review.masks({1, 2}, Job())[image.name][...]
    examples[30, :8] = 0
    assert review.missed == [2]
    assert np.array_equal(mask == 1, examples > 0)
    assert (mask == 2).any() and unnamed[mask == 2].all() and not (mask[:16] == 2).any()


def test_the_model_outlives_the_names_when_topics_are_found_again(named):
    digest = named.learning.model.digest
    discover(named, 3)
    assert not named.naming.examples.key
    assert (named.learning.model.digest, named.learning.stale) == (digest, False)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "The disk is full"), Cancelled()])
def test_names_stay_with_their_topics_if_a_discovery_stops_as_it_is_saved(
    named, folder, monkeypatch, error
):
    save = topics_module.save_discovery

    def save_and_stop(discovery, path):
        save(discovery, path)
        raise error

    monkeypatch.setattr(topics_module, "save_discovery", save_and_stop)
    key = named.naming.examples.key
    discover(named, 3).topics.activity.cancel()
    named.open(folder, live=None)
    assert (named.topics.discovery.topics, named.topics.name_of(named.sky)) == (2, "sky")
    assert named.naming.examples.key == key


def test_a_class_comes_and_goes_with_its_name_and_a_merge_passes_the_name_on(user):
    discover(user, 2).naming.name([0], "skye")
    user.naming.name([0], "sky")
    user.naming.name([1], "grass")
    assert sorted(user.paint.legend.names) == ["grass", "sky"]
    user.classes.merge(user.classes.named("grass").value, user.classes.named("sky").value)
    assert user.topics.title(1) == "Topic 2: sky"
    user.classes.undo()
    assert user.topics.title(1) == "Topic 2: grass"
    user.stroke(3, user.classes.named("sky").value)
    user.naming.unname([0, 1])
    assert user.paint.legend.names == ("sky",)


def test_merges_and_splits_outlast_the_slider_and_the_window(user, folder):
    discover(user, 6).grouping.set_count(6)
    user.grouping.merge([(0,), (5,), (3,)])
    user.naming.name([5], "sky")
    assert user.topics.title(3) == "Topics 1, 4, 6: partly sky"
    user.grouping.set_count(1)
    assert sorted(user.open(folder).topics.groups) == [(0, 3, 5), (1, 2, 4)]
    images = [user.topics.image_of(segment).name for segment in user.topics.rankings[3]]
    assert sorted(images) == user.browser.names
    user.grouping.split([(0, 3, 5)])
    assert sorted(map(len, user.topics.groups)) == [1, 2, 3]
    user.grouping.reset()
    assert user.topics.groups == [tuple(range(6))]
    user.classes.undo()
    assert len(user.topics.groups) == 3
