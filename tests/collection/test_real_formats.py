"""Files as real tools save them, each against a reader that ours doesn't use for it."""

import base64
import csv
import json
import zlib

import cv2
import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageSequence
import pytest

from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.collection.images.image import whole_volumes
from napari_topicseg.collection.masks.masks import open_masks
from napari_topicseg.collection.masks.reader import AmbiguousMasks
from napari_topicseg.errors import UnusableFile


@pytest.fixture(scope="module")
def formats(shared):
    return shared / "formats"


def opencv(path, flags=cv2.IMREAD_COLOR):
    values = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    return values[..., ::-1] if values.ndim == 3 else values


def names_of(masks, image):
    names = np.array([masks.legend[v].name if v in masks.legend else "" for v in range(256)])
    return names[masks.read(image)]


def open_pair(job, images, masks, **options):
    images = list_images(images, job)
    masks = open_masks(masks, images, job, purpose="truth", **options)
    assert all(image in masks for image in images)
    assert not job.skipped
    return images, masks


def test_jpeg_and_bmp(formats, planes):
    paths = [*formats.rglob("*.jpg"), *formats.rglob("*.bmp")]
    assert len(paths) > 20
    for path in paths:
        difference = planes(path)[0].pixels() * 255 - opencv(path)
        assert np.abs(difference).max() < (3 if "CMYK" in path.name else 1.1), path


def test_png(formats, planes):
    paths = list(formats.rglob("*.png"))
    assert len(paths) > 30
    for path in paths:
        expected = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
        expected = expected[..., : 3 if expected.shape[2] > 2 else 1]
        difference = planes(path)[0].pixels() - expected / np.iinfo(expected.dtype).max
        assert np.abs(difference).max() < 1e-6, path


def test_tiff_compressions(formats, planes):
    paths = list((formats / "tiff_compression").glob("*.tif"))
    assert len(paths) == 7
    for path in paths:
        with PIL.Image.open(path) as file:
            expected = np.asarray(file.convert("RGB"))
        (image,) = planes(path)
        assert np.abs(image.pixels() * 255 - expected).mean() < 0.5, path


def test_microscopy_tiffs(formats, planes):
    """Pillow sees only pages. In all these files, a plane's channels are neighbouring pages."""
    paths = [
        p for name in ("imagej_*", "ome_tiff", "ilastik/*") for p in formats.glob(f"{name}/*.tif")
    ]
    assert len(paths) == 18
    for path in paths:
        with PIL.Image.open(path) as file:
            pages = [np.atleast_3d(np.array(page)) for page in PIL.ImageSequence.Iterator(file)]
        images = planes(path)
        channels = 2 if "c_" in path.name[:6] else 3 if "multi-channel" in path.name else 1
        assert len(images) == len(pages) // channels, path
        stored = np.dstack([image.raster().values for image in images])
        np.testing.assert_array_equal(stored, np.dstack(pages).astype(stored.dtype), str(path))
        pixels = np.dstack([image.pixels() for image in images])
        if "label" not in path.name and "Segmentation" not in path.name:
            assert np.ptp(np.percentile(pixels, [0.1, 99.9])) > 0.2, path


def test_hot_pixels_leave_the_rest_much_as_in_the_eight_bit_twin(formats, planes):
    hot, plain = (
        planes(formats / f"imagej_hyperstack/xyc_{name}.tif")[0].pixels()
        for name in ("16bit__membranes_nuclei_hot_pixel", "8bit__membranes_nuclei")
    )
    assert np.corrcoef(hot[..., 0].ravel(), plain[..., 0].ravel())[0, 1] > 0.999
    assert hot.std() > 0.7 * plain.std()


def test_msrc_in_both_layouts(formats, job, tmp_path):
    root = formats / "msrc_v2"
    with (root / "colours.csv").open() as file:
        table = {tuple(int(row[c]) for c in "rgb"): row for row in csv.DictReader(file)}
    for path in root.rglob("*.bmp"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    for folders in [(root / "Images", root / "GroundTruth"), (root, root), (tmp_path, tmp_path)]:
        images, masks = open_pair(job, *folders)
        assert len(images) == 4
        assert {c.colour: (str(c.value), c.name) for c in masks.legend} == {
            colour: (row["value"], row["name"]) for colour, row in table.items() if any(colour)
        }
        for image in images:
            expected = opencv(root / "GroundTruth" / f"{image.path.stem}_GT.bmp")
            np.testing.assert_array_equal(masks.legend.palette()[masks.read(image)], expected)


@pytest.mark.parametrize(
    ("images", "masks", "agreement"),
    [
        ("pascal_voc/labelme2voc", "pascal_voc/labelme2voc", 1),
        ("labelme_json/semantic_segmentation", "labelme_json/semantic_segmentation", 0.999),
        ("coco_json/JPEGImages", "coco_json/annotations.json", 0.97),
    ],
)
def test_annotations_agree_with_labelmes_own_conversion(formats, job, images, masks, agreement):
    root = formats / "pascal_voc/labelme2voc"
    listed = ["background", *(root / "class_names.txt").read_text().split("\n")[1:]]
    names = np.array(listed + [""] * (256 - len(listed)))
    images, masks = open_pair(job, formats / images, formats / masks)
    assert len(images) == 3
    for image in images:
        with PIL.Image.open(root / f"SegmentationClass/{image.path.stem}.png") as file:
            expected = names[np.asarray(file)]
        same = names_of(masks, image) == expected
        assert same[(expected != "") | (agreement > 0.99)].mean() >= agreement


def test_voc_with_no_palette_and_no_list(formats, job):
    root = formats / "pascal_voc/voc2012"
    (image,), masks = open_pair(job, root, root)
    stored, names = opencv(root / "2007_000129.png", cv2.IMREAD_UNCHANGED), names_of(masks, image)
    found = {value: set(names[stored == value]) for value in np.unique(stored)}
    assert found == {0: {"background"}, 2: {"bicycle"}, 15: {"person"}, 255: {""}}


def test_every_kind_of_labelme_shape(formats, job):
    root = formats / "labelme_json/primitives"
    (image,), masks = open_pair(job, root, root, meanings={"0": None})
    names = names_of(masks, image)
    shapes = json.loads((root / "primitives.json").read_text())["shapes"]
    points = {shape["label"]: np.array(shape["points"], np.float32) for shape in shapes}
    areas = {
        "rectangle": 101 * 101 + 152 * 103,
        "circle": np.pi * (30**2 + 41**2),
        "polygon": cv2.contourArea(points["polygon"]),
        "line": 10 * cv2.arcLength(points["line"], closed=False),
        "line_strip": 10 * cv2.arcLength(points["line_strip"], closed=False),
        "point": np.pi * 5.5**2,
    }
    for label, area in areas.items():
        assert np.count_nonzero(names == label) == pytest.approx(area, rel=0.12), label
    embedded = imagecodecs.png_decode(base64.b64decode(shapes[-1]["mask"]))
    np.testing.assert_array_equal(names[305:405, 417:517] == "octagon", embedded > 0)


def test_ilastik_exports(formats, job):
    root = formats / "ilastik/easilastik"
    images, masks = open_pair(job, root / "images", root / "model_results")
    assert masks.legend.values == (63, 127, 191, 255)
    for image in images:
        path = root / f"model_results/{image.path.stem}_Simple_Segmentation.png"
        np.testing.assert_array_equal(masks.read(image), opencv(path, cv2.IMREAD_UNCHANGED))


@pytest.mark.parametrize(
    ("name", "ambiguous", "expected"),
    [
        ("ilastik/bobiac/ilastik_Simple Segmentation.tif", False, {1: "class 1", 2: "class 2"}),
        ("imagej_masks/xy_8bit_binary__h2b.tif", False, {0: "background", 255: "foreground"}),
        ("imagej_masks/xy_8bit_binary__em_mitochondria_er.tif", False, {255: "foreground"}),
        ("imagej_masks/xy_8bit_labels__h2b.tif", True, {0: "", 2: "class 2"}),
        ("imagej_masks/xy_16bit_labels__nuclei.tif", True, {0: "", 10: "class 10"}),
    ],
)
def test_tiff_masks(formats, job, name, ambiguous, expected):
    path = formats / name
    with PIL.Image.open(path) as file:
        stored = np.asarray(file)
    image = array_image(path.name, stored)
    if ambiguous:
        with pytest.raises(AmbiguousMasks, match=r"0 could be|number the objects"):
            open_masks(path.parent, [image], job, purpose="truth")
    meanings = {"0": None} if ambiguous else None
    masks = open_masks(path.parent, [image], job, purpose="truth", meanings=meanings)
    names = names_of(masks, image)
    assert all(set(names[stored == value]) == {name} for value, name in expected.items())


@pytest.mark.parametrize(
    ("name", "library", "shapes", "checksum"),
    [
        # ZEISS's own pylibCZIrw 6.1
        ("czi/multiple_images.czi", "czifile", {(2, 251, 251)}, 0xC0FAEA33),
        (
            "czi/mosaic_scenes.czi",
            "czifile",
            {(1, 122, 295), (1, 64, 64), (1, 237, 352)},
            0x15F5CC59,
        ),
        # nd2reader, readlif and pyfive
        ("nd2/cluster.nd2", "nd2", {(10, 31, 38)}, 0xBD0242E7),
        (
            "lif/two_channel_xz.lif",
            "liffile",
            {(1, 128, 128), (23, 128, 128), (1, 512, 512)},
            0x78904E7A,
        ),
        ("hdf5/ovule_nuclei.h5", "h5py", {(100, 100, 100)}, 0x116E26E7),
        # SimpleITK
        ("nifti/hippocampus_001.nii.gz", "nibabel", {(35, 51, 35)}, 0x7C63FC76),
        ("mrc/EMD-3197.map", "mrcfile", {(20, 20, 20)}, 0xB9BC6FBC),
        # TensorStore
        ("ome_zarr/fixture_v04.ome.zarr", "zarr", {(8, 16, 16)}, 0xB5DFAA92),
        ("ome_zarr/fixture_v05.ome.zarr", "zarr", {(8, 16, 16)}, 0x79169515),
        ("ome_zarr/ovule_v04.ome.zarr", "zarr", {(100, 100, 100)}, 0x116E26E7),
    ],
)
def test_microscopes_files_have_the_checksums_that_other_readers_give(
    formats, job, name, library, shapes, checksum
):
    pytest.importorskip(library)
    volumes = whole_volumes(list_images(formats / name, job))
    assert {volume.levels[0] for volume in volumes} == shapes
    assert zlib.crc32(b"".join(volume.read().tobytes() for volume in volumes)) == checksum


def test_an_nd2s_channels_and_spacing_and_one_that_is_cut_short(formats, job, tmp_path):
    pytest.importorskip("nd2")
    image = list_images(formats / "nd2", job)[0]
    assert image.channels == ("5-FAM/pH 9.0", "FM 4-64/2% CHAPS")
    assert image.spacing[:3] == pytest.approx((0.5, 0.168, 0.168), abs=1e-3)
    (tmp_path / "a.nd2").write_bytes(image.path.read_bytes()[:300_000])
    with pytest.raises(UnusableFile, match="damaged"):
        list_images(tmp_path, job)[-1].read()
