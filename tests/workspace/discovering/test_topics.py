from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
from scipy import ndimage

from napari_topicseg.collection.images.display import to_rgb
from napari_topicseg.discovery.maps import topic_map
from napari_topicseg.discovery.result import Discovery
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.objects.numbered import Found
from napari_topicseg.workspace.browser import Order, Show
from napari_topicseg.workspace.discovering.segment_tiles import (
    DIMMED,
    OUTLINE,
    segment_tile,
    stretched,
)
from napari_topicseg.workspace.discovering.segments import Segments


@pytest.fixture
def found(user):
    user.topics.set_settings(DiscoverSettings(topics=2, vocabulary_size=40))
    user.topics.run()
    user.wait().topics.choose(0)
    return user.wait()


def test_candidates_hold_each_segments_rank_within_the_image(found):
    discovery = found.topics.discovery
    atoms, table = discovery.regions(found.current.image)
    maps, ours = table[:, atoms], discovery.segments_of("0.png")
    order = ours[np.argsort(discovery.divergence[ours, 0], kind="stable")].tolist()
    ranks = np.vectorize(order.index)(maps) + 1
    assert np.array_equal(found.candidates.picture, ranks.min(axis=0))
    found.candidates.show_cut(3)
    assert np.array_equal(found.wait().candidates.picture, ranks[3])
    hint = found.candidates.describe(5, 5)
    assert hint.startswith(f"Rank {ranks[3, 5, 5]} of {len(ours)} here")
    assert f"{discovery.folder_rank(0)[maps[3, 5, 5]]} of {len(discovery.area)} in the" in hint
    assert f"K = {discovery.cuts[3].k}" in hint


def test_visiting_a_segment_outlines_it_in_its_image(found):
    segment = int(found.topics.rankings[0][2])
    found.candidates.visit(segment)
    assert found.wait().current.image == found.topics.image_of(segment)
    outline = found.candidates.picture == found.candidates.count + 1
    assert outline.any()
    assert found.topics.discovery.segment_mask(found.current.image, segment)[outline].all()


def test_filling_steps_to_larger_segments_and_spares_strokes(found):
    found.stroke(5, 2)
    found.segment_fill.switch(True)
    areas = []
    for steps in (-20, 20):
        found.segment_fill.point_at(6, 30)
        found.segment_fill.step(steps)
        found.segment_fill.click(6, 30)
        assert found.canvas.labels[[5, 6], 30].tolist() == [2, 1]
        areas.append(found.paint.counts[1])
        found.canvas.undo()
    assert areas[0] < areas[1]
    assert found.paint.counts == {2: 56}


def core_of(user, segment):
    topics = topic_map(user.topics.discovery, user.current.image)
    return user.wait().candidates.segments.core(segment, topics)


def test_a_segments_core_lacks_its_rim_and_what_is_of_another_topic():
    atoms, topics = np.zeros((2, 60, 60), np.uint8)
    atoms[10:50, 10:58], topics[:, 50:] = 1, 1
    segments = Segments(Mock(cut=[0, 0]), atoms, np.array([[0, 1]]))
    # Five pixels off each side are 44% of the square, and six are 51%.
    assert ndimage.find_objects(segments.core(1, topics) * 1) == [(slice(15, 45), slice(15, 45))]
    assert segments.core(1, None)[30, 50]


def test_a_segment_that_fills_its_image_is_all_core():
    segments = Segments(Mock(cut=[0]), np.zeros((8, 8), np.uint8), np.array([[0]]))
    assert segments.core(0, None).all()


def test_proposals_spare_strokes_and_undo_in_one_step(found):
    first, second = map(int, found.topics.rankings[0][:2])
    found.go(found.topics.image_of(first).name)
    found.stroke(slice(None), found.classes.add("mine").value, slice(0, 64, 2))
    before = found.masks()
    found.proposals.tick(found.topics.rankings[0].tolist())
    found.proposals.toggle(second)
    found.proposals.accept("thing")
    assert found.topics.image_of(second).name not in found.wait().paint.masks
    assert len(found.paint.masks) == 4
    inside = core_of(found, first)
    assert (found.canvas.labels[:, ::2] == 1).all()
    assert np.array_equal(found.canvas.labels[:, 1::2], 2 * inside[:, 1::2])
    found.classes.undo()
    assert (found.masks(), found.paint.legend.names) == (before, ("mine",))


def test_proposals_from_images_that_have_all_changed_make_no_class(found):
    for image in map(found.topics.image_of, found.topics.rankings[0]):
        image.path.write_bytes(image.path.read_bytes() + b"edited")
    found.proposals.tick(found.topics.rankings[0].tolist())
    found.proposals.accept("thing")
    assert "have changed" in found.wait().proposals.activity.error
    assert (found.paint.legend.names, found.topics.title(0)) == ((), "Topic 1")


def test_the_list_sorts_and_filters_and_all_comes_back_on_reopening(found, folder):
    ranked = [found.topics.image_of(segment).name for segment in found.topics.rankings[0]]
    found.open(folder).browser.arrange(Order.TOPIC)
    assert found.browser.names == ranked
    assert found.candidates.picture is not None
    found.browser.arrange(Order.NAME, Show.UNPAINTED)
    found.stroke(3, 1)
    found.browser.step(1)
    assert found.wait().current.name == "1.png"
    found.browser.arrange(show=Show.PAINTED)
    assert found.browser.names == ["0.png"]


def test_a_topics_name_follows_undo_and_its_class(found):
    titles = []
    found.classes.add("sky")
    for name in ("sky", "thing"):
        found.naming.name([0], name)
    classes = found.classes
    rename, delete = partial(classes.rename, 1, "air"), partial(classes.delete, 1)
    for act in (classes.undo, classes.undo, classes.redo, rename, delete, classes.undo):
        act()
        titles.append(found.topics.title(0).removeprefix("Topic 1"))
    assert titles == [": sky", "", ": sky", ": air", "", ": air"]


def test_cancel_stops_proposals_that_are_being_painted(found):
    found.proposals.tick(found.topics.rankings[0].tolist())
    found.proposals.accept("thing")
    found.proposals.cancel()
    assert not found.wait().paint.masks


def test_only_segments_that_fit_are_proposed(found, monkeypatch):
    monkeypatch.setattr(Discovery, "fits", lambda self, group, segments: segments % 2 == 0)
    found.proposals.propose()
    assert found.proposals.ticked == {n for n in found.topics.rankings[0].tolist() if n % 2 == 0}


def test_a_picked_segment_brings_its_like_and_two_of_one_image_are_both_painted(found):
    found.segment_fill.switch(True, found.alike.of_segment)
    found.segment_fill.click(3, 30)
    alike, discovery = found.wait().alike.segments.tolist(), found.topics.discovery
    assert (found.proposals.ticked, found.paint.masks) == ({found.candidates.outlined}, {})
    assert discovery.segment_mask(found.current.image, alike[0])[3, 30]
    here = [n for n in alike if found.topics.image_of(n) == found.current.image][:2]
    found.proposals.tick(here)
    found.proposals.accept("sky")
    one, other = (core_of(found, n) for n in here)
    assert np.array_equal(found.wait().canvas.labels[...], one | other)
    assert (found.proposals.open, found.proposals.ticked) == (True, set())


def test_an_object_brings_segments_of_its_kind(found):
    found.alike.of_object(Found(1, 1, (slice(36, 46), slice(10, 40)), np.ones((10, 30), bool)))
    for segment in found.wait().alike.segments[:3].tolist():
        image = found.topics.image_of(segment)
        green, blue = image.pixels()[found.topics.discovery.segment_mask(image, segment)].mean(0)[
            1:
        ]
        assert green > 2 * blue


def test_a_tile_dims_the_surroundings_and_outlines_the_segment(found):
    discovery, image = found.topics.discovery, found.current.image
    segments = discovery.segments_of(image.name)
    segment = int(segments[discovery.area[segments].argmax()])
    inside, pixels = discovery.segment_mask(image, segment), image.pixels()
    picture = to_rgb(stretched(pixels, pixels))
    assert (picture.min(), picture.max()) == (0, 255)
    tile = segment_tile(discovery, image, segment, 64)
    outline = ndimage.binary_dilation(inside, np.ones((3, 3)))
    inside &= np.pad(np.ones((46, 62), bool), 1)
    outline &= ~inside
    assert np.array_equal(tile[inside], picture[inside])
    assert outline.any() and (tile[outline] == OUTLINE).all()
    assert np.array_equal(tile[~inside & ~outline], (DIMMED[1] * picture[~inside & ~outline]) // 1)
