import pickle
import tracemalloc

import dask.array as da
import numpy as np
import PIL.Image
import pytest
import tifffile

import napari_topicseg as topicseg
from napari_topicseg import as_image
from napari_topicseg.api.inputs import images_from, masks_from
from napari_topicseg.collection.images.dataset import Dataset, Overrides
from napari_topicseg.errors import TopicsegError

DATA = np.random.default_rng(0).integers(0, 60000, (5, 50, 70, 3), np.uint16)


def regions(shape, count=12):
    rng = np.random.default_rng(1)
    for _ in range(count):
        yield tuple(slice(*sorted(rng.choice(n + 1, 2, replace=False))) for n in shape[:3])


@pytest.mark.parametrize("axes", ["ZYXS", "ZSYX", "ZCYX", "CZYX"])
@pytest.mark.parametrize(
    "options",
    [
        {"byteorder": ">"},
        {"compression": "zlib", "rowsperstrip": 7, "predictor": True},
        {"rowsperstrip": 7, "ome": True},
        {"tile": (16, 32)},
        {"tile": (16, 32), "compression": "lzw", "byteorder": ">"},
    ],
)
def test_any_region_of_a_tiff_is_that_of_its_array(save, axes, options):
    stored = DATA.transpose(["ZYXC".index(axis) for axis in axes.replace("S", "C")])
    kind = {"photometric": "rgb" if "S" in axes else "minisblack"}
    kind |= {"planarconfig": "separate"} if axes == "ZSYX" else {}
    path = save("a.tif", stored, metadata={"axes": axes}, **kind, **options)
    (image,) = topicseg.open_images(path)
    assert (image.name, image.levels, image.rgb) == ("a.tif", [(5, 50, 70)], "S" in axes)
    for region in regions(DATA.shape):
        np.testing.assert_array_equal(image.read(region), DATA[region])


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_region_of_a_turned_picture_is_upright(save, planes, photo, name, orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    (image,) = planes(save(name, PIL.Image.fromarray(photo), exif=exif))
    whole = image.read()
    for region in regions(whole.shape):
        np.testing.assert_array_equal(image.read(region), whole[region])


def test_only_the_tiles_of_a_region_are_decoded(save, planes):
    path = save("a.tif", DATA[0, ..., 0], tile=(16, 16), compression="zlib")
    with tifffile.TiffFile(path) as tiff, path.open("r+b") as file:
        for index in set(range(20)) - {6, 7}:
            file.seek(tiff.pages[0].dataoffsets[index])
            file.write(b"spoilt")
    (image,), region = planes(path), np.s_[:, 16:32, 20:40]
    np.testing.assert_array_equal(image.read(region), DATA[:1, ..., :1][region])
    with pytest.raises(TopicsegError, match="damaged"):
        image.read()


def test_a_corner_of_a_slide_takes_little_memory(tmp_path, planes):
    tile = np.full((1024, 1024), 7, np.uint8)
    tiles = (tile if n == 0 else None for n in range(49 * 49))
    options = {"tile": tile.shape, "compression": "zlib"}
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(50000, 50000), dtype="u1", **options)
    tracemalloc.start()
    corner = planes(tmp_path / "a.tif")[0].read(np.s_[:, 1000:1100, :10])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert corner.sum() == 24 * 10 * 7
    assert peak < 20e6


def test_a_pyramid_has_levels(tmp_path, planes):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(DATA[0], subifds=1, tile=(16, 16), photometric="rgb")
        tiff.write(DATA[0, ::2, ::2], subfiletype=1, tile=(16, 16), photometric="rgb")
    for image in (*planes(tmp_path / "a.tif"), as_image([DATA[0], DATA[0, ::2, ::2]])):
        assert image.levels == [(1, 50, 70), (1, 25, 35)]
        np.testing.assert_array_equal(image.read(np.s_[:, 5:9, 20:], 1)[0], DATA[0, 10:18:2, 40::2])


def test_only_the_chunks_of_a_region_are_computed():
    computed = []

    def note(chunk, block_id):
        computed.append(block_id)
        return chunk

    lazy = da.from_array(DATA, chunks=(1, 10, 10, 3)).map_blocks(note, meta=DATA[:0, :0, :0, :0])
    image = as_image(lazy, axes="ZYXC")
    plane = image.z_planes()[3]
    np.testing.assert_array_equal(plane.read(np.s_[:, 12:18, 25:35]), DATA[3:4, 12:18, 25:35])
    assert sorted(computed) == [(3, 1, 2, 0), (3, 1, 3, 0)]
    assert image.key == as_image(DATA).key != plane.key


@pytest.mark.parametrize(
    ("axes", "names"), [("TZYX", ["[1-3]", "[4-6]"]), ("ZTYX", ["[1-5]", "[2-6]"])]
)
def test_each_time_point_is_a_volume_whose_planes_count_in_the_files_order(save, axes, names):
    data = np.random.default_rng(0).integers(0, 256, (2, 3, 9, 11), np.uint8)
    stored = data if axes == "TZYX" else data.swapaxes(0, 1)
    path = save("a.tif", stored, ome=True, metadata={"axes": axes}, photometric="minisblack")
    images = topicseg.open_images(path)
    assert [image.name for image in images] == [f"a.tif {name}" for name in names]
    np.testing.assert_array_equal([i.pixels()[..., 0] for i in images], data / np.float32(255))
    for plane in (p for image in pickle.loads(pickle.dumps(images)) for p in image.z_planes()):
        assert plane.name == f"a.tif [{plane.plane + 1}]"
        np.testing.assert_array_equal(
            plane.read()[0, ..., 0], stored.reshape(6, 9, 11)[plane.plane]
        )


def test_an_array_takes_axes_spacing_and_channel_names():
    image = as_image(np.moveaxis(DATA, 3, 0), axes="czyx", spacing=(2, 1, 0.5), channels=[*"abc"])
    assert (image.axes, image.channels, image.rgb) == ("CZYX", ("a", "b", "c"), False)
    assert image.spacing == (2, 1, 0.5, "µm")
    np.testing.assert_array_equal(image.read(), DATA)
    assert [each.pixels().shape for each in as_image(DATA, axes="TYXC")] == [(50, 70, 3)] * 5


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((5,), {}, "2 to 5 axes"),
        ((0, 4), {}, "2 to 5 axes"),
        ((4, 5, 6), {"axes": "YX"}, "don't fit"),
        ((4, 5, 6), {"axes": "YYX"}, "one letter for each axis"),
        ((4, 5, 6), {"axes": "YXS"}, "RGB or RGBA"),
        ((4, 5), {"spacing": (1, 0)}, "above 0"),
        ((4, 5), {"spacing": "1,nan"}, "above 0"),
        ((2, 40, 50), {"channels": ["a", "b"]}, "Say which axis"),
    ],
)
def test_what_does_not_fit_an_array_is_named(shape, options, message):
    with pytest.raises(TopicsegError, match=message):
        as_image(np.zeros(shape), **options)


@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (3, 100, 100)])
def test_the_axes_of_a_bare_stack_are_not_guessed(shape):
    with pytest.raises(TopicsegError, match="Name its axes"):
        topicseg.open_images([np.zeros(shape)])


@pytest.mark.parametrize("axes", ["YXZ", "XYZ", "YZX"])
def test_masks_have_the_axes_that_their_images_are_given(tmp_path, save, job, axes):
    mask = (DATA[:, :5, :5, 0] > 30000).astype(np.uint8) + 1
    order = ["ZYX".index(axis) for axis in axes]
    volume, stored = DATA[:, :5, :5, 0].transpose(order), mask.transpose(order)
    save("images/a.tif", volume), save("labels/a.tif", stored)
    for images, labels in ((tmp_path / "images", tmp_path / "labels"), ([volume], [stored])):
        planes = images_from(images, job, overrides=Overrides(axes))
        masks = masks_from(labels, planes, job, "labels")
        np.testing.assert_array_equal([masks.read(plane) for plane in planes], mask)
    (joined,) = planes.join({plane.name: masks.read(plane) for plane in planes}).values()
    np.testing.assert_array_equal(joined, stored)


def test_no_segment_covers_pixels_without_data(tmp_path):
    data = np.pad(DATA[0, ..., 0].astype(np.float32), 9, constant_values=np.nan)
    (image,) = topicseg.open_images([data])
    found = topicseg.discover([data], tmp_path, topics=2, segments=3, scales=50, restarts=1)
    covered = sum(found.segment_mask(image, segment) for segment in found.segments_of(image.name))
    np.testing.assert_array_equal(covered, ~np.isnan(data))
    for path in (tmp_path / "segments").iterdir():
        assert not np.asarray(PIL.Image.open(path))[np.isnan(data)].any()


@pytest.mark.parametrize(
    ("axes", "shape", "rgb"),
    [
        ("ZCYXS", (2, 3, 8, 9, 1), False),
        ("CYXS", (1, 8, 9, 3), True),
        ("CYXS", (2, 8, 9, 3), False),
        ("PZYX", (2, 3, 8, 9), False),
        ("TTZYX", (2, 2, 3, 8, 9), False),
    ],
)
def test_the_axes_that_are_shown_can_be_typed_back(axes, shape, rgb):
    stated = Dataset([np.zeros(shape, np.uint8)], axes, rgb=rgb)
    same = stated.overruled(Overrides.parse(axes.lower(), None))
    assert (same.axes, same.rgb, same.alpha, same.planes) == (axes, rgb, False, stated.planes)
    with pytest.raises(TopicsegError, match="don't fit"):
        stated.overruled(Overrides.parse(f"Q{axes[1:]}", None))


def test_an_image_in_memory_reads_as_its_file_does(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", DATA, photometric="rgb", metadata={"axes": "ZYXS"})
    (image,) = topicseg.open_images(tmp_path / "a.tif")
    held, plane = image.in_memory(DATA.nbytes), image.z_planes()[3]
    assert held == image and np.shares_memory(held.read(), held.read())
    assert image.in_memory(DATA.nbytes - 1) is image and plane.in_memory(DATA.nbytes) is plane
    assert np.array_equal(held.z_planes()[3].read(), DATA[3:4])
    assert all(np.array_equal(held.read(region), DATA[region]) for region in regions(DATA.shape))
