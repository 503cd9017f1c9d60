"""TIFFs as instruments and other programs write them."""

import struct

import numpy as np
import PIL.Image
import pytest
import tifffile

import napari_topicseg as topicseg

GREY = np.random.default_rng(0).integers(3, 256, (5, 20, 30), np.uint8)
RAMP = np.arange(256, dtype=np.uint16) * 257
TABLES = {
    "blue": np.outer([0, 0, 1], RAMP),
    "inverted": np.outer([1, 1, 1], RAMP[::-1]),
    "steps": np.stack([RAMP // 4112 * 4112, RAMP[::-1] // 4112 * 4112, 0 * RAMP]),
}


def ome(channels=1, more=""):
    return (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">'
        '<Image><Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="30" SizeY="20" SizeZ="1" '
        f'SizeC="{channels}" SizeT="1" {more}><TiffData/></Pixels></Image></OME>'
    )


def bytes_of(path, **overrides):
    (image,) = topicseg.open_images(path, **overrides)
    return np.rint(image.pixels() * 255)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("writer", ["ome", "imagej"])
def test_a_look_up_table_is_only_a_way_of_showing(save, writer, channels, table):
    imagej = f"ImageJ=1.54f\nimages={channels}\nchannels={channels}\nhyperstack=true"
    options = {"description": ome(channels) if writer == "ome" else imagej, "metadata": None}
    colours = TABLES[table].astype(np.uint16)
    path = save("a.tif", GREY[:channels], photometric="palette", colormap=colours, **options)
    np.testing.assert_array_equal(bytes_of(path), np.moveaxis(GREY[:channels], 0, 2))


@pytest.mark.parametrize("depth", [np.uint8(1), np.uint16(257)])
def test_imagejs_inverted_table_leaves_the_numbers(save, depth):
    options = {"photometric": "miniswhite", "description": "ImageJ=1.54f", "metadata": None}
    np.testing.assert_array_equal(
        bytes_of(save("a.tif", GREY[0] * depth, **options))[..., 0], GREY[0]
    )


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.bmp"])
def test_a_grey_palette_with_overlay_colours_is_grey(save, name):
    palette, values = np.repeat(np.arange(256, dtype=np.uint8), 3), GREY[0].copy()
    palette[3:9], values[0, :2] = (0, 255, 0, 255, 0, 0), (1, 2)
    picture = PIL.Image.fromarray(values)
    picture.putpalette(palette.tobytes())
    np.testing.assert_array_equal(bytes_of(save(name, picture)), values[..., None])


@pytest.mark.parametrize("options", [{}, {"description": "ImageJ=1.54f"}])
def test_a_picture_with_indexed_colours_is_colour(save, photo, options):
    indexed = PIL.Image.fromarray(photo).quantize(16)
    np.testing.assert_array_equal(
        bytes_of(save("a.tif", indexed, **options)), indexed.convert("RGB")
    )


def test_feis_data_bar_is_no_data(save):
    text = "[Scan]\r\nPixelWidth=2e-08\r\nPixelHeight=4e-08\r\n[Image]\r\nResolutionY=16\r\n"
    (image,) = topicseg.open_images(save("a.tif", GREY[0], extratags=[(34682, "s", 0, text, True)]))
    assert image.spacing == pytest.approx((None, 0.04, 0.02, "µm"))
    assert image.missing()[0].mean(axis=1).tolist() == [0] * 16 + [1] * 4
    assert image.missing(np.s_[:, 14:18, :1]).ravel().tolist() == [False, False, True, True]
    np.testing.assert_allclose(image.pixels()[:16, :, 0], GREY[0, :16] / 255, atol=1e-6)


def test_zeiss_sems_pixel_size(save):
    text = "0\r\n0\r\nAP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 12.5 nm\r\n"
    path = save("a.tif", GREY[0], extratags=[(34118, "B", len(text), text.encode(), True)])
    assert topicseg.open_images(path)[0].spacing == (None, 12.5, 12.5, "nm")


@pytest.mark.parametrize("mark", [1, 2, 999])
def test_declared_opacity_is_dropped(save, mark):
    options = {"photometric": "minisblack", "extrasamples": [1], "metadata": None}
    path = save("a.tif", np.dstack(GREY[:2]), **options)
    with tifffile.TiffFile(path) as tiff, path.open("r+b") as file:
        file.seek(tiff.pages[0].tags[338].valueoffset)
        file.write(struct.pack("<H", mark))
    np.testing.assert_array_equal(bytes_of(path), GREY[0, ..., None])


def test_cmyk_with_opacity_is_colour(save, photo):
    inks = np.dstack([255 - photo, np.zeros_like(photo[..., 0]), photo[..., 0]])
    path = save("a.tif", inks, photometric="separated", extrasamples=[2], planarconfig="contig")
    np.testing.assert_array_equal(bytes_of(path), photo)


@pytest.mark.parametrize("mode", ["YCbCr", "LAB"])
def test_other_colour_spaces(save, photo, mode):
    picture = PIL.Image.fromarray(photo).convert(mode)
    np.testing.assert_array_equal(bytes_of(save("a.tif", picture)), picture.convert("RGB"))


@pytest.mark.parametrize(("more", "frames", "channels"), [("", 4, 1), ("channels=2\n", 2, 2)])
def test_part_of_a_recording_has_its_own_frames(save, more, frames, channels):
    header = f"ImageJ=1.50\nimages=12\n{more}frames={12 // channels}"
    path = save("a.tif", GREY[:4], description=header, metadata=None, photometric="minisblack")
    found = [image.read()[0] for image in topicseg.open_images(path)]
    np.testing.assert_array_equal(np.moveaxis(found, 3, 1), GREY[:4].reshape(frames, -1, 20, 30))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("depth", [3, 4, 5])
def test_unnamed_axes_can_be_overruled(save, depth):
    np.testing.assert_array_equal(
        bytes_of(save("a.tif", GREY[:depth]), axes="ZYX")[..., 0], GREY[:depth]
    )
    assert bytes_of(save("a.tif", GREY[:depth]), axes="CYX").shape == (20, 30, depth)


def test_an_aperio_slide(tmp_path):
    picture = np.full((256, 320, 3), (200, 90, 150), np.uint8)
    options = {"photometric": "rgb", "metadata": None, "compression": "jpeg"}
    header = "Aperio Image Library v12\n320x256 JPEG/RGB Q=70|AppMag = 20|MPP = 0.4970"
    with tifffile.TiffWriter(tmp_path / "a.svs") as tiff:
        tiff.write(picture, tile=(64, 64), description=header, **options)
        tiff.write(picture[::8, ::8], description=header, **options)
        tiff.write(picture[::4, ::4], tile=(64, 64), description=header, **options)
        tiff.write(picture[:30, :30], subfiletype=1, description="Aperio\nlabel 30x30", **options)
    (image,) = topicseg.open_images(tmp_path)
    assert (image.levels, image.rgb) == ([(1, 256, 320), (1, 64, 80)], True)
    assert image.spacing == (None, 0.497, 0.497, "µm")
    np.testing.assert_allclose(image.read(np.s_[:, 60:70, 60:70])[0], picture[:10, :10], atol=3)


def test_a_qptiff(tmp_path):
    text = "<PerkinElmer-QPI-ImageDescription><Name>{}</Name></PerkinElmer-QPI-ImageDescription>"
    options = {"software": "PerkinElmer-QPI", "metadata": None, "resolutionunit": "centimeter"}
    with tifffile.TiffWriter(tmp_path / "a.qptiff") as tiff:
        for name, page in zip(("DAPI", "Cy5"), GREY, strict=False):
            tiff.write(page, description=text.format(name), resolution=(2e4, 2e4), **options)
        tiff.write(np.dstack(GREY[:3, :5, :7]), description=text.format(""), **options)
    (image,) = topicseg.open_images(tmp_path)
    assert (image.channels, image.spacing) == (("DAPI", "Cy5"), (None, 0.5, 0.5, "µm"))
    np.testing.assert_array_equal(image.read()[0], np.dstack(GREY[:2]))


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        (ome(more='PhysicalSizeX="0" PhysicalSizeY="0"'), None),
        (ome(more='PhysicalSizeX="NaN"'), None),
        (ome(more='PhysicalSizeX="1" PhysicalSizeXUnit="pixel" PhysicalSizeY="1"'), None),
        (ome(more='PhysicalSizeX="500" PhysicalSizeXUnit="nm" PhysicalSizeY="2"'), (None, 2, 0.5)),
        (ome(more='PhysicalSizeX="2" PhysicalSizeZ="1" PhysicalSizeZUnit="mm"'), (1000, 2, 2)),
        ("ImageJ=1.54f\nunit=px", None),
        ("ImageJ=1.54f\nunit=Pixels", None),
        ("ImageJ=1.54f\nunit=inch", None),
        ("ImageJ=1.54f\nunit=\\u00B5m\nspacing=3", (3, 0.5, 0.25)),
        ("ImageJ=1.54f\nunit=microns\nyunit=mm\nzunit=nm\nspacing=300", (0.3, 500, 0.25)),
    ],
)
def test_calibrations_and_their_units(save, description, expected):
    path = save("a.tif", GREY[0], description=description, metadata=None, resolution=(4, 2))
    assert topicseg.open_images(path)[0].spacing == (expected and pytest.approx((*expected, "µm")))
    assert topicseg.open_images(path, spacing="9,8,7")[0].spacing == (9, 8, 7, "µm")
    assert topicseg.open_images(path, spacing="8,7")[0].spacing == (
        expected and expected[0],
        8,
        7,
        "µm",
    )


def test_channels_have_the_names_that_the_file_gives(save):
    named = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    labelled = {"axes": "CYX", "Labels": ["DAPI", "GFP"]}
    for options in ({"ome": True, "metadata": named}, {"imagej": True, "metadata": labelled}):
        assert topicseg.open_images(save("a.tif", GREY[:2], **options))[0].channels == (
            "DAPI",
            "GFP",
        )


@pytest.mark.parametrize("by_tifffile", [True, False])
def test_one_bit_with_zero_as_white(save, planes, by_tifffile):
    bits = GREY[0] > 99
    fax = {"software": "", "metadata": None, "photometric": "miniswhite", "compression": None}
    (image,) = planes(save("a.tif", bits) if by_tifffile else save("a.tif", ~bits, **fax))
    np.testing.assert_array_equal(image.raster().values[..., 0], bits)
    np.testing.assert_array_equal(image.pixels()[..., 0], bits)
