import pickle

import dask
import dask.array as da
import numpy as np
import tifffile

from napari_topicseg import as_image
from napari_topicseg.collection.images import files

PLANES = np.random.default_rng(0).integers(0, 4000, (100, 64, 64), np.uint16)


def delayed_stack(planes, read):
    """As readers build them. Its token is new each time."""
    load = dask.delayed(lambda n: read.append(n) or planes[n])
    return da.stack([da.from_delayed(load(n), (64, 64), planes.dtype) for n in range(100)])


def test_a_lazy_arrays_key_follows_its_values_and_reads_few_of_them():
    first, second = delayed_stack(PLANES, read := []), delayed_stack(PLANES, [])
    assert first.name != second.name
    assert as_image(first).key == as_image(second).key != as_image(first + 1).key
    assert len(set(read)) == 8


def test_mostly_empty_lazy_arrays_are_told_apart():
    keys = set()
    for n in range(0, 100, 9):
        planes = np.zeros_like(PLANES)
        planes[n, 5, 5] = 1
        keys.add(as_image(da.from_array(planes)).key)
    assert len(keys) == 12


def test_any_pixel_of_an_array_in_memory_counts():
    changed = PLANES.copy()
    changed[77, 3, 3] += 1
    assert as_image(changed).key != as_image(PLANES).key == as_image(PLANES.copy()).key


def test_a_slide_is_not_hashed_whole(tmp_path, planes, monkeypatch):
    monkeypatch.setattr(files, "hash_file", None)
    for n, name in enumerate("aab"):
        with tifffile.TiffWriter(tmp_path / f"{n}.tif") as tiff:
            tile = np.tile(PLANES[ord(name)].astype(np.uint8), (16, 16))
            options = {"tile": tile.shape, "compression": "zlib"}
            tiles = (tile if at % 17 == 0 else None for at in range(16 * 16))
            tiff.write(tiles, shape=(16384, 16384), dtype="u1", **options)
    first, copy, other = (planes(tmp_path / f"{n}.tif")[0].key for n in range(3))
    assert first == copy != other


def test_a_pickled_plane_holds_only_its_own_pixels():
    for whole in (as_image(PLANES), as_image(PLANES.reshape(4, 25, 64, 64), axes="ZTYX")[9]):
        plane = whole.z_planes()[2]
        sent = pickle.dumps(plane)
        assert len(sent) < 2 * PLANES[0].nbytes
        for copy in (pickle.loads(sent), pickle.loads(pickle.dumps(pickle.loads(sent)))):
            assert (copy.name, copy.key) == (plane.name, plane.key)
            np.testing.assert_array_equal(copy.pixels(), plane.pixels())
