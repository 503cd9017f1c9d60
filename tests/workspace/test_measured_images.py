import numpy as np
import pytest
import tifffile

from napari_topicseg.collection.images.dataset import Overrides
from napari_topicseg.collection.images.display import to_rgb


def test_wells_are_shown_on_the_plates_scale(tmp_path, new_user):
    (tmp_path / "plate").mkdir()
    for name, level in (("bright", 3000), ("dim", 1000), ("empty", 100)):
        counts = np.random.default_rng(0).poisson(level, (30, 40)).astype(np.uint16)
        tifffile.imwrite(tmp_path / f"plate/{name}.tif", counts)
    images = new_user().open(tmp_path / "plate").catalogue.images
    assert [to_rgb(i.pixels()).mean() for i in images] == pytest.approx([187, 62, 6], abs=4)


def test_a_project_keeps_the_axes_and_spacing_that_it_was_given(tmp_path, new_user):
    (tmp_path / "stacks").mkdir()
    stack = np.random.default_rng(0).integers(0, 256, (3, 30, 40), np.uint8)
    tifffile.imwrite(tmp_path / "stacks/s.tif", stack, photometric="rgb", planarconfig="separate")
    user = new_user().open(tmp_path / "stacks", None, None, Overrides.parse("ZYX", "3,2,1"))
    user.manager.close_folder()
    images = user.open(tmp_path / "stacks").catalogue.images
    assert [image.name for image in images] == ["s.tif [1]", "s.tif [2]", "s.tif [3]"]
    assert images[0].spacing == (3, 2, 1, "µm")
