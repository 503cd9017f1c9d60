import numpy as np
import pytest
import tifffile

from napari_topicseg.errors import UnusableFile


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "lzw"},
        {"compression": "zstd"},
        {"tile": (16, 16), "compression": "zlib"},
        {"bigtiff": True, "byteorder": ">"},
        {"ome": True},
    ],
)
def test_layouts_of_one_picture(save, planes, photo, options):
    (image,) = planes(save("a.tif", photo.astype(np.uint16) * 257, photometric="rgb", **options))
    np.testing.assert_array_equal(image.pixels(), photo / np.float32(255))


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True},
        {"imagej": True, "truncate": True, "byteorder": ">"},
        {"imagej": True, "compression": "zlib"},
        {"ome": True},
        {"ome": True, "compression": "lzw", "planarconfig": "separate"},
        {"compression": "zlib"},
    ],
)
def test_every_time_and_z_is_an_image_with_all_its_channels(save, planes, options):
    data = noise(2, 3, 5, 20, 30).astype(np.uint16)
    path = save("a.tif", data, photometric="minisblack", metadata={"axes": "TZCYX"}, **options)
    images = planes(path)
    assert [image.name for image in images] == [f"a.tif [{n}]" for n in range(1, 7)]
    assert len({image.key for image in images}) == 6
    for image, plane in zip(images, data.reshape(6, 5, 20, 30), strict=True):
        np.testing.assert_array_equal(image.pixels(), plane.transpose(1, 2, 0) / np.float32(255))


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_channels_may_come_before_planes(save, planes, compression):
    data = noise(2, 5, 20, 30)
    path = save("a.tif", data, ome=True, metadata={"axes": "CZYX"}, compression=compression)
    np.testing.assert_array_equal(planes(path)[3].raster().values, data[:, 3].transpose(1, 2, 0))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("channels", [2, 4, 5])
def test_unnamed_channels_are_all_kept(save, planes, channels):
    data = noise(20, 30, channels).astype(np.uint16)
    (image,) = planes(save("a.tif", data))
    np.testing.assert_array_equal(image.raster().values, data)
    assert not image.rgb


def test_pages_of_two_sizes_are_images_and_previews_are_not(tmp_path, planes):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(noise(20, 30))
        tiff.write(noise(7, 9), subfiletype=1)
        tiff.write(noise(25, 35))
    assert [image.pixels().shape[:2] for image in planes(tmp_path / "a.tif")] == [
        (20, 30),
        (25, 35),
    ]


def test_each_series_has_its_own_pixel_size(tmp_path, planes):
    with tifffile.TiffWriter(tmp_path / "a.tif", ome=True) as tiff:
        for size in (2, 0.5):
            tiff.write(noise(8, 8), metadata={"PhysicalSizeX": size, "PhysicalSizeY": size})
    assert [image.spacing.x for image in planes(tmp_path / "a.tif")] == [2, 0.5]


@pytest.mark.parametrize(
    ("fourth", "channels"),
    [(noise(20, 30), 4), (np.full((20, 30), 255), 3), (255 * (noise(20, 30) < 20), 3)],
)
def test_a_saved_array_of_bytes_keeps_a_fourth_channel_of_data(save, planes, fourth, channels):
    (image,) = planes(save("a.tif", np.dstack([noise(20, 30, 3), fourth]).astype(np.uint8)))
    assert image.pixels().shape == (20, 30, channels)


def test_zero_may_be_white(save, planes):
    (image,) = planes(save("a.tif", 255 - noise(8, 8), photometric="miniswhite"))
    np.testing.assert_array_equal(image.pixels()[..., 0], noise(8, 8) / np.float32(255))


def test_imagejs_display_table_is_not_colour(save, planes):
    red = np.outer([256, 0, 0], np.arange(256)).astype(np.uint16)
    (image,) = planes(save("a.tif", noise(8, 8), imagej=True, colormap=red))
    np.testing.assert_array_equal(image.pixels()[..., 0], noise(8, 8) / np.float32(255))


@pytest.mark.parametrize(
    "options", [{"imagej": True}, {"imagej": True, "truncate": True}, {"compression": "zlib"}]
)
def test_a_truncated_stack_is_not_taken_for_a_shorter_one(save, planes, options):
    path = save("a.tif", noise(6, 40, 40), **options)
    path.write_bytes(path.read_bytes()[:6000])
    (image,) = planes(path)
    with pytest.raises(UnusableFile, match="truncated"):
        image.pixels()


def test_too_many_channels(save, planes):
    (image,) = planes(save("a.tif", noise(65, 8, 8), imagej=True, metadata={"axes": "CYX"}))
    with pytest.raises(UnusableFile, match="65 channels, and the limit is 64"):
        image.pixels()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {"imagej": True, "resolution": (4, 2), "metadata": {"unit": "um"}},
            (None, 0.5, 0.25, "µm"),
        ),
        ({"ome": True, "metadata": {"PhysicalSizeX": 2, "PhysicalSizeY": 3}}, (None, 3, 2, "µm")),
        ({"resolution": (20000, 20000), "resolutionunit": "centimeter"}, (None, 0.5, 0.5, "µm")),
        ({"resolution": (118, 118), "resolutionunit": "centimeter"}, None),
        ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
        ({"imagej": True}, None),
    ],
)
def test_pixel_size(save, planes, options, expected):
    assert planes(save("a.tif", noise(8, 8), **options))[0].spacing == expected


@pytest.mark.filterwarnings("error")
def test_a_header_is_read_before_the_file_is_closed(save, planes):
    ramp = np.tile(np.arange(256, dtype=np.uint16) * 257, (3, 1))
    (image,) = planes(save("a.tif", noise(20, 30), imagej=True, colormap=ramp))
    assert not image.rgb
