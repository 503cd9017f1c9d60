import pickle
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import PIL.ImageCms
import PIL.ImageOps
import pytest

from napari_topicseg.collection.images.display import overlay, to_rgb
from napari_topicseg.collection.images.thumbnails import thumbnail
from napari_topicseg.errors import UnusableFile


def as_bytes(image):
    return np.rint(image.pixels() * 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.png", "RGB", {}),
        ("a.png", "RGBA", {}),
        ("a.bmp", "RGB", {}),
        ("a.webp", "RGB", {"lossless": True}),
        ("a.tif", "RGBA", {}),
        ("a.tif", "CMYK", {"compression": "tiff_lzw"}),
        ("a.tif", "RGB", {"format": "PNG"}),
        ("a.jpg", "RGB", {"format": "TIFF"}),
    ],
)
def test_one_picture_saved_in_many_ways(save, planes, photo, name, mode, options):
    (image,) = planes(save(name, PIL.Image.fromarray(photo).convert(mode), **options))
    np.testing.assert_array_equal(as_bytes(image), photo)
    assert image.shape() == (24, 40)
    assert image.rgb


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_grey_has_one_channel_however_it_was_saved(save, planes, photo, name, mode):
    (image,) = planes(save(name, PIL.Image.fromarray(photo[..., 0]).convert(mode)))
    np.testing.assert_array_equal(as_bytes(image), photo[..., :1])


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp"])
def test_one_bit(save, planes, photo, name):
    bits = photo[..., 0] > 127
    (image,) = planes(save(name, PIL.Image.fromarray(bits)))
    np.testing.assert_array_equal(image.pixels()[..., 0], bits)


def test_twelve_bit_colour_in_a_png_keeps_its_low_bits(tmp_path, planes):
    deep = np.random.default_rng(0).integers(0, 4096, (30, 30, 3), np.uint16)
    cv2.imwrite(str(tmp_path / "a.png"), deep[..., ::-1])
    np.testing.assert_allclose(planes(tmp_path / "a.png")[0].pixels(), deep / 4095, atol=1e-6)


def test_a_cmyk_jpeg_is_not_inverted(save, planes):
    orange = PIL.Image.new("RGB", (16, 16), (230, 120, 20))
    (image,) = planes(save("a.jpg", orange.convert("CMYK"), quality=95))
    np.testing.assert_allclose(as_bytes(image), np.asarray(orange), atol=3)


def grey_press():
    """An ICC profile of a press on which only black ink shows, and takes L* from 100 to 0."""
    ramp = bytes(range(256))
    corners = b"".join(bytes([255 - 255 * k, 128, 128]) for *_, k in np.ndindex(2, 2, 2, 2))
    matrix = (np.eye(3) * 65536).astype(">i4").tobytes()
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + matrix + ramp * 4 + corners + ramp * 3
    header = struct.pack(">I4xB3x12s12x4s", 144 + len(table), 2, b"prtrCMYKLab ", b"acsp")
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_cmyk_goes_through_its_own_profile_but_not_an_rgb_one(save, planes, name):
    inks = PIL.Image.new("CMYK", (16, 16), (255, 0, 0, 128))
    (image,) = planes(save(name, inks, icc_profile=grey_press()))
    # L* 50 is 119 in sRGB.
    np.testing.assert_allclose(as_bytes(image), 119, atol=3)
    srgb = PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()
    (image,) = planes(save(f"b{name}", inks, icc_profile=srgb))
    np.testing.assert_allclose(as_bytes(image)[0, 0], (0, 127, 127), atol=3)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_agrees_with_pillow(save, planes, photo, name, orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    path = save(name, PIL.Image.fromarray(photo), exif=exif)
    with PIL.Image.open(path) as file:
        expected = np.asarray(PIL.ImageOps.exif_transpose(file))
    (image,) = planes(path)
    np.testing.assert_array_equal(as_bytes(image), expected)
    assert image.shape() == expected.shape[:2] == ((40, 24) if orientation > 4 else (24, 40))


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.bmp", "a.webp", "a.tif"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.7])
def test_a_truncated_file_is_named(save, planes, photo, name, kept):
    path = save(name, photo)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(UnusableFile, match=rf"{name}: it is damaged"):
        planes(path)[0].pixels()


@pytest.mark.parametrize("side", [15_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(save, planes, side):
    path = save("a.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(UnusableFile, match="200 megapixels"):
        planes(path)[0].pixels()


def test_pillows_own_size_limit_is_neither_changed_nor_applied(save, planes, photo, monkeypatch):
    path = save("a.png", photo)
    planes(path)[0].pixels()
    assert PIL.Image.MAX_IMAGE_PIXELS < 100e6
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 10)
    np.testing.assert_array_equal(as_bytes(planes(path)[0]), photo)


def test_the_key_follows_the_content_and_not_the_name(save, planes, photo):
    (first,), (second,) = planes(save("a.bmp", photo)), planes(save("b.bmp", photo))
    assert first.key == second.key == pickle.loads(pickle.dumps(first)).key
    save("a.bmp", photo[::-1])
    assert first.key != second.key
    first.path.unlink()
    with pytest.raises(UnusableFile, match="can't be read"):
        _ = first.key


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_a_thumbnail_keeps_the_proportions_and_the_picture(save, planes, name):
    picture = np.zeros((400, 800, 3), np.uint8)
    picture[:, 400:] = 200, 40, 40
    small = thumbnail(planes(save(name, picture))[0], 20)
    np.testing.assert_allclose(small, picture[::40, ::40], atol=6)


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 9])
def test_every_channel_shows_in_a_colour_of_its_own(channels):
    shown = to_rgb(np.eye(channels, dtype=np.float32)[None])
    assert shown.shape == (1, channels, 3)
    assert shown.max(axis=2).min() > 200
    assert len(np.unique(shown[0], axis=0)) == channels


def test_an_overlay_leaves_unlabelled_pixels_clear():
    palette = np.array([(0, 0, 0), (200, 0, 0)], np.uint8)
    shown = overlay(np.full((1, 2, 3), 100, np.uint8), np.array([[0, 1]]), palette)
    assert shown.tolist() == [[[100, 100, 100], [150, 50, 50]]]
