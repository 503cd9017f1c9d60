import pytest

from napari_topicseg.gui.contributions import get_reader


@pytest.mark.parametrize("name", ["a.n5", "a.n5/s0", "a.ZARR", "a.ome.zarr/labels/cells", "bare"])
def test_array_stores_are_left_to_other_readers(tmp_path, name):
    (tmp_path / name).mkdir(parents=True)
    if name == "bare":
        (tmp_path / name / "zarr.json").write_text("{}")
    assert get_reader(str(tmp_path / name)) is None
    assert get_reader(str(tmp_path))
