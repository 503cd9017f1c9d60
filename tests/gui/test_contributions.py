from importlib.resources import files

import numpy as np
import PIL.Image
import pytest
import yaml

from napari_topicseg.collection.images.formats import IMAGE_SUFFIXES
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.writing import write_mask
from napari_topicseg.gui.contributions import get_reader


@pytest.mark.parametrize("name", ["a.n5", "a.N5/s0", "a.zarr/0", "a.zarr/labels/cells"])
def test_n5_and_the_inside_of_a_zarr_are_left_to_other_readers(tmp_path, name):
    (tmp_path / name).mkdir(parents=True)
    assert get_reader(str(tmp_path / name)) is None
    assert get_reader(str(tmp_path))


def test_the_reader_is_offered_for_every_format():
    manifest = yaml.safe_load((files("napari_topicseg") / "napari.yaml").read_text())
    patterns = manifest["contributions"]["readers"][0]["filename_patterns"]
    assert {f"*{suffix}" for suffix in IMAGE_SUFFIXES} <= set(patterns)


def test_our_png_comes_back_as_labels_and_another_palette_png_as_a_picture(tmp_path, monkeypatch):
    from napari.layers import Layer

    mask, legend = np.arange(12).reshape(3, 4) % 3, Legend.of_names(["cell", "nucleus"])
    write_mask(ours := tmp_path / "mask.png", mask, legend)
    layer = Layer.create(*get_reader(str(ours))(str(ours))[0])
    np.testing.assert_array_equal(layer.data, mask)
    assert list(layer.features["class"]) == ["cell", "nucleus"]
    np.testing.assert_allclose(layer.get_color(2)[:3] * 255, legend[2].colour, atol=0.5)

    with PIL.Image.open(ours) as picture:
        picture.save(other := tmp_path / "picture.png")
    monkeypatch.setattr("napari.current_viewer", lambda: None)
    [(pixels, _, kind)] = get_reader(str(other))(str(other))
    assert (pixels.shape, kind) == ((3, 4, 3), "image")
