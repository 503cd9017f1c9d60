import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

import napari_topicseg as topicseg
from napari_topicseg.cli.main import app
from napari_topicseg.collection.images.brightness import measure_limits
from napari_topicseg.collection.images.channel_choice import ChannelChoice
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.features.view import Sampling, View

RNG = np.random.default_rng(0)
TRUTH = 1 + np.kron(RNG.random((4, 4)) < 0.5, np.ones((24, 24), np.uint8))
PLANES = {
    "DAPI": RNG.poisson(900, TRUTH.shape),
    "Alexa 488": RNG.poisson(200 * TRUTH),
    "561": RNG.poisson(50, TRUTH.shape),
}


def stack(*names):
    return np.dstack([PLANES.get(name, PLANES["DAPI"]) for name in names]).astype(np.uint16)


def named(*names):
    return topicseg.as_image(stack(*names), axes="YXC", channels=names)


def write(path, *names):
    path.parent.mkdir(exist_ok=True)
    said = {"axes": "CYX", "Channel": {"Name": list(names)}}
    data = np.moveaxis(stack(*names), -1, 0)
    tifffile.imwrite(path, data, ome=True, metadata=said, photometric="minisblack")


@pytest.mark.parametrize("given", ["561,alexa 488", "3, 2", "channel 3,2,2"])
def test_channels_are_found_by_name_or_else_by_number(given):
    choice = ChannelChoice.of(given, [named(*PLANES)])
    for image in (named("Alexa 488", "561"), topicseg.as_image(stack(*PLANES))):
        np.testing.assert_array_equal(choice.pick(image).read()[0], stack("561", "Alexa 488"))
    with pytest.raises(UnusableFile, match=r"no channel 561, only 1 \(a\), 2 \(b\), 3 \(c\)"):
        choice.pick(named(*"abc"))


def test_a_number_stays_a_number_where_names_differ_from_file_to_file():
    choice = ChannelChoice.of("2", [named("a1", "a2"), named("b1", "b2")])
    assert choice.pick(named("c1", "c2")).channels == ("c2",)


def test_a_name_has_no_number_where_the_order_differs_from_file_to_file():
    choice = ChannelChoice.of("a", [named("a", "b"), named("b", "a")])
    with pytest.raises(UnusableFile, match="no channel a"):
        choice.pick(topicseg.as_image(stack("a", "b")))


@pytest.mark.parametrize("given", ["GFP", "0", "4", "-1"])
def test_a_channel_that_no_image_has_is_refused(given):
    with pytest.raises(TopicsegError, match=rf"no channel {given}, only 1 \(DAPI\)"):
        topicseg.train([named(*PLANES)], [TRUTH], channels=given)


def test_a_pictures_channels_are_red_green_and_blue(photo):
    picked = ChannelChoice.of("green", [image := topicseg.as_image(photo)]).pick(image)
    assert not picked.rgb
    np.testing.assert_array_equal(picked.read()[0], photo[..., 1:2])


def test_a_model_learns_from_its_channels_alone_and_picks_them_again(tmp_path):
    write(tmp_path / "images/a.ome.tif", *PLANES)
    tifffile.imwrite(tmp_path / "a.tif", TRUTH)
    arguments = ["train", tmp_path / "images", "--labels", tmp_path / "a.tif"]
    arguments += ["--out", tmp_path / "m.topicseg", "--channels", "Alexa 488", "--set", "tune=0"]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    write(tmp_path / "later/b.ome.tif", "Alexa 488", "other")
    (found,) = topicseg.apply(tmp_path / "m.topicseg", tmp_path / "later").values()
    alone = topicseg.train([stack("Alexa 488")], [TRUTH], tune=False)
    np.testing.assert_array_equal(found, topicseg.apply(alone, [stack("Alexa 488")])[0])
    assert (found == TRUTH).mean() > 0.95


def test_discovery_sees_its_channels_alone():
    small = {"topics": 2, "segments": 3, "scales": 50, "restarts": 1}
    picked = topicseg.discover([named(*PLANES)], channels=[2], **small)
    alone = topicseg.discover([stack("Alexa 488")], **small)
    np.testing.assert_array_equal(picked.divergence, alone.divergence)


def test_three_measured_channels_count_alike_and_those_of_a_picture_do_not(job, photo):
    def distances(values, axes):
        image = topicseg.as_image(values, axes=axes)
        sampling = Sampling(3, measure_limits([image], job), 1, 8, "")
        colours = View(sampling, image).colours(4)
        return np.linalg.norm(colours - colours[0, 0], axis=-1)

    turned = np.roll(photo, 1, axis=2)
    np.testing.assert_allclose(distances(photo, "YXC"), distances(turned, "YXC"), atol=1e-5)
    assert np.abs(distances(photo, "YXS") - distances(turned, "YXS")).max() > 0.05
