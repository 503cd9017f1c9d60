import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

import napari_topicseg as topicseg
from napari_topicseg.cli.main import app
from napari_topicseg.errors import TopicsegError

_z, _y, _x = np.mgrid[:6, :40, :48]
TRUTH = (1 + (np.hypot(_y - 20, _x - 14 - 3 * _z) < 9)).astype(np.uint8)
DATA = np.random.default_rng(0).poisson(TRUTH * 70).astype(np.uint8)


@pytest.fixture(scope="module")
def model():
    paint = TRUTH * np.isin(_z, (1, 4))
    return topicseg.train([topicseg.as_image(DATA, axes="ZYX")], [paint])


@pytest.fixture(scope="module")
def flat_model():
    return topicseg.train([DATA[1], DATA[4]], [TRUTH[1], TRUTH[4]])


def test_masks_have_the_axes_of_their_arrays(model):
    series = topicseg.as_image(np.stack([DATA] * 2), axes="TZYX")
    found = topicseg.apply(model, {"volume": topicseg.as_image(DATA), "series": series})
    assert topicseg.score([found["volume"]], [TRUTH]).total.mean_iou > 0.9
    np.testing.assert_array_equal(found["series"], [found["volume"]] * 2)
    np.testing.assert_array_equal(topicseg.apply(model, [DATA], axes="ZYX"), [found["volume"]])


def test_a_mask_of_other_planes_is_refused(model):
    with pytest.raises(TopicsegError, match=r"\(5, 40, 48\), and its image needs \(6, 40, 48\)"):
        topicseg.apply(model, [DATA], labels=[TRUTH[:5]], axes="ZYX")


@pytest.mark.parametrize(
    ("axes", "shape"), [("ZYX", (6,)), ("TYX", (6,)), ("TZYX", (2, 3)), ("ZTYX", (3, 2))]
)
def test_an_exported_stack_keeps_its_axes_and_spacing(flat_model, tmp_path, axes, shape):
    sizes = {"PhysicalSizeZ": 30, "PhysicalSizeY": 20, "PhysicalSizeX": 0.25}
    path, stored = tmp_path / "images/a.ome.tif", DATA.reshape(*shape, 40, 48)
    path.parent.mkdir()
    tifffile.imwrite(path, stored, photometric="minisblack", metadata={"axes": axes} | sizes)
    topicseg.apply(flat_model, path, tmp_path / "out")
    with tifffile.TiffFile(tmp_path / "out/a.ome.tif") as tiff:
        assert tiff.series[0].axes == axes
        assert np.mean(tiff.asarray() == TRUTH.reshape(stored.shape)) > 0.98
        if axes != "ZTYX":
            assert (tiff.imagej_metadata["spacing"], tiff.imagej_metadata["unit"]) == (30, "um")
            assert tiff.pages[0].resolution == (4, 0.05)
    assert topicseg.open_images(tmp_path / "out/a.ome.tif")[0].spacing == (30, 20, 0.25, "µm")


def test_the_scenes_of_a_file_are_exported_as_scenes(model, tmp_path):
    (tmp_path / "images").mkdir()
    with tifffile.TiffWriter(tmp_path / "images/a.tif", ome=True) as tiff:
        tiff.write(DATA[:2], metadata={"axes": "ZYX"})
        tiff.write(DATA[2, :30])
    topicseg.apply(model, tmp_path / "images", tmp_path / "out")
    with tifffile.TiffFile(tmp_path / "out/a.tif") as tiff:
        assert [(s.axes, s.shape) for s in tiff.series] == [("ZYX", (2, 40, 48)), ("YX", (30, 48))]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("depth", [3, 4, 5])
def test_the_commands_take_axes_and_spacing(tmp_path, monkeypatch, depth):
    monkeypatch.chdir(tmp_path)
    for name, stack in (("images", DATA), ("labels", TRUTH)):
        (tmp_path / name).mkdir()
        tifffile.imwrite(f"{name}/s.tif", stack[:depth])
    for line in (
        "train images --labels labels --out model --axes ZYX",
        "apply model images --out out --axes ZYX --spacing 3,2,1",
    ):
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert topicseg.score("out", "labels").total.mean_iou > 0.9
    (found,) = topicseg.open_images("out/s.tif")
    assert (found.levels, found.spacing) == ([(depth, 40, 48)], (3, 2, 1, "µm"))
