import csv
import pickle
import shutil
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from skimage.measure import label

from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.collection.images.brightness import Limits
from napari_topicseg.discovery.likeness import like_mask, like_segment
from napari_topicseg.discovery.maps import topic_map, topic_sureness
from napari_topicseg.discovery.result import load_discovery, save_discovery
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.errors import Cancelled, TopicsegError, UnusableFile
from napari_topicseg.pipeline import discover_stages
from napari_topicseg.pipeline.discover import discover
from napari_topicseg.pipeline.discover_export import (
    BACKDROP,
    contact_sheet,
    cut_out,
    write_discovery,
)
from napari_topicseg.runtime.job import Job

SETTINGS = DiscoverSettings(topics=3, vocabulary_size=200, detail=96)


def scene(seed):
    """A red disc somewhere on a ground of sky and grass, larger than it is cut at; and the disc."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:108, :144]
    disc = np.hypot(y - rng.uniform(35, 70), x - rng.uniform(35, 110)) < rng.uniform(22, 30)
    regions = np.where(disc, 2, y > rng.uniform(40, 70))
    pixels = np.array([(120, 170, 230), (60, 140, 60), (200, 50, 50)])[regions]
    return (pixels + rng.normal(0, 5, pixels.shape)).astype(np.uint8), disc


@pytest.fixture(scope="module")
def images():
    return [array_image(f"{seed}.png", scene(seed)[0]) for seed in range(8)]


@pytest.fixture(scope="module")
def found(images):
    return discover(images, SETTINGS, Job(workers=1))


def disc_overlaps(found, images, topic):
    for segment in found.ranking(topic):
        seed = int(found.names[found.image[segment]].removesuffix(".png"))
        mask, disc = found.segment_mask(images[seed], segment), scene(seed)[1]
        yield (mask & disc).sum() / (mask | disc).sum()


def assert_same(one, other):
    np.testing.assert_array_equal(one.divergence, other.divergence)
    for a, b in zip(one.soups, other.soups, strict=True):
        np.testing.assert_array_equal(a.table[:, a.atoms()], b.table[:, b.atoms()])


def test_a_topic_cuts_out_the_planted_object_in_every_image(found, images):
    assert max(min(disc_overlaps(found, images, topic)) for topic in range(3)) > 0.85


def test_the_table_of_segments_agrees_with_the_maps(found, images):
    atoms, table = found.regions(images[2])
    maps = table[:, atoms]
    segments = found.segments_of("2.png")
    assert maps.shape == (12, 108, 144)
    assert np.unique(maps).tolist() == segments.tolist()
    for segment in segments:
        own = maps[found.cut[segment]]
        assert found.area[segment] == pytest.approx((own == segment).mean(), abs=0.02)


def test_a_ranking_has_each_image_once_by_its_best_segment(found):
    ranking, divergence = found.ranking(1), found.divergence[:, 1]
    best = sorted(divergence[found.segments_of(name)].min() for name in found.names)
    assert divergence[ranking].tolist() == best
    assert sorted(found.image[ranking]) == list(range(8))
    assert found.folder_rank(1)[ranking[0]] == 1


def test_names_order_workers_and_the_cache_play_no_part(found, monkeypatch, tmp_path):
    monkeypatch.setenv("TOPICSEG_CACHE", str(tmp_path))
    renamed = [array_image(f"{9 - seed}", scene(seed)[0]) for seed in (5, 2, 7, 0, 1, 6, 3, 4)]
    cold = discover(renamed, SETTINGS, Job(workers=3))
    assert_same(found, cold)
    assert [9 - int(name) for name in cold.names] == [int(name[0]) for name in found.names]


def test_a_warm_run_decodes_nothing(found, images, monkeypatch):
    monkeypatch.setattr(type(images[0]), "read", None)
    assert_same(found, discover(images, SETTINGS, Job()))


def test_a_warm_run_equals_a_cold_one_after_an_image_is_added(found, images, monkeypatch, tmp_path):
    more = [*images, array_image("new", scene(9)[0])]
    warm = discover(more, SETTINGS, Job())
    monkeypatch.setenv("TOPICSEG_CACHE", str(tmp_path))
    assert_same(warm, discover(more, SETTINGS, Job()))


def test_the_stages_take_and_give_what_a_cluster_can_send(found, images):
    entry = pickle.loads(pickle.dumps(discover_stages.cut(SETTINGS, Limits(), images[0])))
    vocabulary = pickle.loads(pickle.dumps(found.vocabulary))
    corpus = pickle.loads(pickle.dumps(discover_stages.count(SETTINGS, vocabulary, entry)))
    assert corpus.documents == len(found.segments_of("0.png"))


def test_a_saved_result_is_whole_without_the_cache(found, images, monkeypatch, tmp_path):
    save_discovery(found, tmp_path / "result")
    monkeypatch.setenv("TOPICSEG_CACHE", str(tmp_path / "empty"))
    loaded = load_discovery(tmp_path / "result")
    assert_same(found, loaded)
    assert (loaded.settings, loaded.names) == (SETTINGS, found.names)
    assert loaded.covers(images[0])
    assert not loaded.covers(array_image("0.png", scene(1)[0]))
    with pytest.raises(UnusableFile, match="size has changed"):
        loaded.regions(array_image("0.png", np.zeros((9, 9))))


@pytest.mark.parametrize("segmentation", ["multiple", "single", "none"])
@pytest.mark.parametrize("preset", ["standard", "paper"])
def test_awkward_images_are_ranked_and_exported(images, preset, segmentation, tmp_path):
    rng = np.random.default_rng(0)
    awkward = {
        "blank": np.zeros((40, 50, 3), np.uint8),
        "dot": np.full((1, 1), 9, np.uint8),
        "strip": rng.integers(0, 255, (2, 900), np.uint8),
        "grey": scene(3)[0][..., 1],
    }
    mixed = [*images[:2], *(array_image(*item) for item in awkward.items())]
    job = Job()
    settings = DiscoverSettings.preset(preset, topics=2, segmentation=segmentation, sweeps=5)
    result = discover([*mixed, array_image("five", rng.random((30, 30, 5)))], settings, job)
    assert list(job.skipped) == ["five"]
    assert not np.isnan(result.divergence).any()
    if preset == "paper":
        assert np.isinf(result.divergence[result.segments_of("blank")]).all()
        assert np.isfinite(result.divergence[result.ranking(0)[0], 0])
    write_discovery(result, mixed, tmp_path, job)
    assert len(list(tmp_path.glob("segments/*"))) == 2 * len(mixed)
    assert all(contact_sheet(result, image, 1).shape[2] == 3 for image in mixed)


@pytest.mark.parametrize(("channels", "size"), [(1, 100), (2, 100), (64, 100), (2, 30), (64, 30)])
def test_any_number_of_channels_is_used(channels, size):
    def disc_in_the_last_channel(seed):
        pixels = np.random.default_rng(seed).normal(0.3, 0.01, (108, 144, channels))
        pixels[scene(seed)[1], -1] += 0.5
        return array_image(f"{seed}.png", (pixels * 255).astype(np.uint8))

    images = [disc_in_the_last_channel(seed) for seed in range(4)]
    result = discover(images, SETTINGS.model_copy(update={"topics": 2, "thing_size": size}), Job())
    assert max(min(disc_overlaps(result, images, topic)) for topic in range(2)) > 0.8


def test_deep_features_find_the_object_and_wholeness_prefers_all_of_it(images, monkeypatch):
    def tokens(_, shape, read, *rest):
        return (read()[2::4, 2::4] - 0.4).astype(np.float16)

    def worst_overlap(wholeness):
        settings = DiscoverSettings.preset("deep", topics=3, wholeness=wholeness)
        result = discover(images, settings, Job())
        return max(min(disc_overlaps(result, images, topic)) for topic in range(3))

    monkeypatch.setattr("napari_topicseg.features.view.tokens", tokens)
    monkeypatch.setattr("napari_topicseg.pipeline.discover.prepare_backbone", lambda *_: None)
    assert worst_overlap(1) > 0.85 > worst_overlap(0)


def test_nothing_to_work_on_gets_a_message():
    with pytest.raises(TopicsegError, match="no usable image"):
        discover([], SETTINGS, Job())
    with pytest.raises(TopicsegError, match="no corners or blobs"):
        discover(
            [array_image("blank", np.zeros((50, 50)))], DiscoverSettings.preset("paper"), Job()
        )


def test_cancelling_stops_the_topic_model(images):
    job = Job(on_progress=lambda step: step.stage == "Finding topics" and job.cancel())
    with pytest.raises(Cancelled):
        discover(images, SETTINGS, job)


def test_an_exported_vocabulary_is_used_on_other_images(found, images, tmp_path):
    write_discovery(found, images, tmp_path, Job(), top=1)
    settings = DiscoverSettings.preset(topics=2, vocabulary=tmp_path / "vocabulary.topicseg")
    other = discover([array_image("other", scene(20)[0])], settings, Job())
    assert other.vocabulary.digest == found.vocabulary.digest


def test_the_export_lists_every_image_and_replaces_an_earlier_one(found, images, tmp_path):
    write_discovery(found, images, tmp_path, Job(), top=5)
    write_discovery(found, images, tmp_path, Job(), top=2)
    with (tmp_path / "ranking.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["topic", "rank", "image", "divergence", "mask"]
    assert [int(row["rank"]) for row in rows] == list(range(1, 9)) * 3
    assert {tmp_path / r["mask"] for r in rows if r["mask"]} == set(tmp_path.glob("segments/*"))
    assert [bool(row["mask"]) for row in rows[:3]] == [True, True, False]
    expected = found.segment_mask(images[int(rows[8]["image"][0])], found.ranking(1)[0])
    np.testing.assert_array_equal(PIL.Image.open(tmp_path / rows[8]["mask"]), expected * 255)
    assert len(list(tmp_path.glob("montages/*.png"))) == 3


def test_a_damaged_file_is_skipped_and_images_are_never_written_among(tmp_path):
    PIL.Image.fromarray(scene(0)[0]).save(tmp_path / "a.png")
    shutil.copy(tmp_path / "a.png", tmp_path / "copy.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "a.png").read_bytes()[:200])
    job = Job()
    files = list_images(tmp_path, job)
    result = discover(files, SETTINGS, job)
    assert (sorted(result.names), list(job.skipped)) == (["a.png", "copy.png"], ["cut.png"])
    with pytest.raises(TopicsegError, match="in use"):
        write_discovery(result, files, tmp_path, job)


def test_a_cut_out_shows_the_segment_alone(found, images):
    disc = scene(0)[1]
    segment = max(
        found.segments_of("0.png"), key=lambda s: (found.segment_mask(images[0], s) == disc).sum()
    )
    tile = cut_out(found, images[0], segment, 64)
    assert tile.shape == (64, 64, 3)
    np.testing.assert_allclose(tile[8:56, 32].mean(axis=0), (200, 50, 50), atol=5)
    assert (tile[[0, 0, -1, -1], [0, -1, 0, -1]] == BACKDROP).all()


def test_the_map_gives_the_planted_object_one_topic_at_full_size(found, images, tmp_path):
    save_discovery(found, tmp_path / "result")
    loaded = load_discovery(tmp_path / "result")
    write_discovery(found, images, tmp_path / "out", Job(), top=1)
    topic = np.bincount(topic_map(found, images[0])[scene(0)[1]]).argmax()
    for seed, image in enumerate(images):
        mapped, disc = topic_map(loaded, image), scene(seed)[1]
        assert ((mapped == topic) & disc).sum() / ((mapped == topic) | disc).sum() > 0.9
        assert np.median(topic_sureness(loaded, image)[disc]) > 200
        np.testing.assert_array_equal(PIL.Image.open(tmp_path / f"out/maps/{seed}.png"), mapped)


def test_only_segments_of_the_object_fit_its_topic_or_are_like_it(found, images):
    def share_of_disc(segment):
        seed = int(found.names[found.image[segment]][0])
        return scene(seed)[1][found.segment_mask(images[seed], segment)].mean()

    topic = topic_map(found, images[0])[scene(0)[1]][500] - 1
    own = found.segments_of("0.png")
    shares = np.array([share_of_disc(segment) for segment in own])
    assert shares[found.fits(topic, own)].min() > 0.8
    assert found.fits(topic, found.ranking(topic)).all()
    old = replace(found, maps=(), makeup=None)
    with pytest.raises(TopicsegError, match="no maps"):
        topic_map(old, images[0])
    for discovery in (found, old):
        alike = like_mask(discovery, images[0], scene(0)[1], 8)
        assert min(map(share_of_disc, alike)) > 0.8
        assert like_segment(discovery, alike[3])[0] == alike[3]
    assert len(set(found.image[like_mask(found, images[0], scene(0)[1], 8)])) == 8


def grains(seed):
    """A 16-bit micrograph of many small bright grains, with its own exposure; and the grains."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:128, :160]
    inside = np.zeros(y.shape, bool)
    for row, column in np.ndindex(6, 8):
        centre = np.array([row, column]) * 20 + rng.uniform(7, 13, 2)
        inside |= np.hypot(y - centre[0], x - centre[1]) < rng.uniform(3, 6)
    pixels = (inside + rng.normal(0, 0.1, y.shape)) * (2000 + 1000 * seed) + 4000 * (seed + 1)
    return pixels.astype(np.uint16), inside


def test_small_things_are_cut_out_and_mapped_whatever_the_exposure(tmp_path):
    images = [array_image(f"{seed}", grains(seed)[0]) for seed in range(3)]
    empty = array_image("empty", np.random.default_rng(0).normal(5000, 200, (64, 64)).astype("u2"))
    save_discovery(discover([*images, empty], DiscoverSettings(topics=8), Job()), tmp_path / "file")
    found = load_discovery(tmp_path / "file")
    assert 8 <= found.vocabulary.scale.size <= 16
    maps, truth = [topic_map(found, image) for image in images], [grains(n)[1] for n in range(3)]
    named = [t for t in range(1, 9) if truth[0][maps[0] == t].sum() > (maps[0] == t).sum() / 2]
    for mapped, inside in zip(np.isin(maps, named), truth, strict=True):
        assert (mapped & inside).sum() / (mapped | inside).sum() > 0.8
    assert np.isin(topic_map(found, empty), named).mean() < 0.02
    one = label(truth[0]) == 5
    for segment in like_mask(found, images[0], one, 10):
        seed = int(found.names[found.image[segment]])
        assert truth[seed][found.segment_mask(images[seed], segment)].mean() > 0.8
    write_discovery(found, images, tmp_path / "out", Job(), top=1)
    assert contact_sheet(found, images[0], 0).shape[2] == 3
    again = DiscoverSettings(topics=2, vocabulary=str(tmp_path / "out/vocabulary.topicseg"))
    assert discover(images[:1], again, Job()).vocabulary.digest == found.vocabulary.digest
    with pytest.raises(TopicsegError, match="of small things"):
        discover(images, again.model_copy(update={"segmentation": "none"}), Job())
