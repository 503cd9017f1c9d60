"""Microscopes' formats, in files that each format's own library writes, or that are built here."""

import pickle
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
import tifffile
import zarr

import napari_topicseg as topicseg
from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.folders.output_names import output_stems
from napari_topicseg.collection.masks.masks import open_masks
from napari_topicseg.errors import TopicsegError

# T, Z, Y, X and C.
DATA = np.random.default_rng(0).integers(0, 30000, (2, 5, 20, 30, 2), np.uint16)
MASK = (DATA[0, :, :, ::5, 0] > 15000).astype(np.uint8).repeat(5, axis=2) + 1


def ome_zarr(path, data=DATA, version="0.5", axes="tczyx", labels=(), omero=True):
    group = zarr.open_group(path, mode="w", zarr_format=3 if version == "0.5" else 2)
    data = np.moveaxis(data, -1, 1) if axes == "tczyx" else data
    kinds = {"t": {"type": "time"}, "c": {"type": "channel"}}
    named = [{"name": a} | kinds.get(a, {"type": "space", "unit": "micrometer"}) for a in axes]
    levels = []
    for n in (1, 2):
        group.create_array(
            f"s{n}", data=data[..., ::n, ::n], chunks=(1,) * (data.ndim - 2) + (8, 8)
        )
        scale = {"type": "scale", "scale": [1, 1, 2, 0.5 * n, 0.25 * n][-len(axes) :]}
        levels.append({"path": f"s{n}", "coordinateTransformations": [scale]})
    stated = {"multiscales": [{"axes": named, "datasets": levels}]}
    if omero and "c" in axes:
        shown = [{"label": "DAPI", "color": "0000FF"}, {"label": "GFP", "color": "00FF00"}]
        stated["omero"] = {"channels": shown}
    group.attrs.update({"ome": stated | {"version": version}} if version == "0.5" else stated)
    for name in labels:
        group.require_group("labels")
        ome_zarr(path / "labels" / name, MASK, version, "zyx")


def czi_of_tiles(path, tiles, xml="<ImageDocument/>", marked=True):
    """Each tile is its Y×X×samples pixels, where it starts, and how many times it was reduced.

    Its rows and columns at full size may follow. Reduced tiles are `marked` as a pyramid's.
    """
    pytest.importorskip("czifile")

    def segment(name, body):
        body = body.ljust(-(-len(body) // 32) * 32, b"\0")
        return struct.pack("<16sqq", name, len(body), len(body)) + body

    content, entries = bytearray(544), b""
    for pixels, starts, factor, *covered in tiles:
        stored = dict(zip("YX", pixels.shape, strict=False))
        full = dict(zip("YX", covered or np.multiply(pixels.shape[:2], factor), strict=True))
        reduced = marked and factor > 1
        kind = {(1, 2): 1, (3, 1): 3}[pixels.shape[2], pixels.itemsize]
        entry = struct.pack("<2siqiiB5xi", b"DV", kind, len(content), 0, 0, reduced, len(starts))
        for axis in sorted(starts, key="XYZCTS".index):
            sizes = (full[axis], 0, stored[axis]) if axis in stored else (1, 0, 1)
            entry += struct.pack("<4siifi", axis.encode(), starts[axis], *sizes)
        head = (struct.pack("<iiq", 0, 0, pixels.nbytes) + entry).ljust(256, b"\0")
        content += segment(b"ZISRAWSUBBLOCK", head + pixels[..., ::-1].tobytes())
        entries += entry
    metadata = segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml.encode())
    header = struct.pack("<i48xqq444x", 1, len(content) + len(metadata), len(content))
    content[:544] = segment(b"ZISRAWFILE", header)
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(tiles)) + entries)
    path.write_bytes(content + metadata + directory)


def czi(path):
    tiles = [
        (DATA[t, z, :, x : x + 15, c, None], {"X": x + 7, "Y": 3, "Z": z, "C": c, "T": t}, 1)
        for t, z, c in np.ndindex(2, 5, 2)
        for x in (0, 15)
    ]
    distances = "".join(
        f'<Distance Id="{axis}"><Value>{size}</Value></Distance>'
        for axis, size in zip("ZYX", (2e-6, 0.5e-6, 0.25e-6), strict=True)
    )
    xml = (
        f"<ImageDocument><Metadata><Scaling><Items>{distances}</Items></Scaling><Information>"
        '<Image><Dimensions><Channels><Channel Name="DAPI"/><Channel Name="GFP"/></Channels>'
        "</Dimensions></Image></Information></Metadata></ImageDocument>"
    )
    czi_of_tiles(path, tiles, xml)


def nifti(path, data=DATA[..., 0]):
    nibabel = pytest.importorskip("nibabel")
    image = nibabel.Nifti1Image(data.T, np.diag([0.25, 0.5, 2, 1]))
    image.header.set_xyzt_units("micron")
    nibabel.save(image, path)


def mrc(path):
    with pytest.importorskip("mrcfile").new(path, DATA[..., 0].astype(">u2")) as file:
        file.voxel_size = 2500, 5000, 20000


def hdf5(path):
    with pytest.importorskip("h5py").File(path, "w") as file:
        file["volumes/raw"], file["notes"] = np.moveaxis(DATA, -1, 0), "text"
        file["volumes/raw"].attrs["element_size_um"] = 2, 0.5, 0.25
        for dim, label in zip(file["volumes/raw"].dims, "ctzyx", strict=True):
            dim.label = label


def lif(path):
    pytest.importorskip("liffile")
    data = np.moveaxis(DATA, -1, 2).copy()
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" LUTName="{table}" '
        'NameOfMeasuredQuantity="" Unit="" IsLUTInverted="0" '
        f'Min="0" Max="65535" BytesInc="{n * data.strides[2]}" BitInc="0"><ChannelProperty>'
        f"<Key>DyeName</Key><Value>Leica/{dye}</Value></ChannelProperty></ChannelDescription>"
        for n, (table, dye) in enumerate([("Blue", "DAPI"), ("Green", "GFP")])
    )
    dimensions = "".join(
        f'<DimensionDescription DimID="{number}" NumberOfElements="{data.shape[axis]}" Origin="0" '
        f'Length="{(data.shape[axis] - 1) * size}" Unit="m" BitInc="0" '
        f'BytesInc="{data.strides[axis]}"/>'
        for number, axis, size in [(1, 4, 0.25e-6), (2, 3, 0.5e-6), (3, 1, 2e-6), (4, 0, 1)]
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="a"><Children><Element Name="b"><Data>'
        f"<Image><ImageDescription><Channels>{channels}</Channels><Dimensions>{dimensions}"
        f'</Dimensions></ImageDescription></Image></Data><Memory Size="{data.nbytes}" '
        'MemoryBlockID="M"/></Element></Children></Element></LMSDataContainerHeader>'
    )
    header = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 16, 0x2A, data.nbytes, 0x2A, 1) + "M".encode("utf-16-le")
    path.write_bytes(header + block + data.tobytes())


WRITERS = {
    "a.ome.zarr": ome_zarr,
    "a.zarr": lambda path: ome_zarr(path, version="0.4"),
    "a.czi": czi,
    "a.lif": lif,
    "a.nii": nifti,
    "a.nii.gz": nifti,
    "a.mrc": mrc,
    "a.h5": hdf5,
}
each_format = pytest.mark.parametrize("name", WRITERS)


@each_format
def test_time_points_regions_spacing_and_channels(tmp_path, name):
    WRITERS[name](tmp_path / name)
    images = pickle.loads(pickle.dumps(topicseg.open_images(tmp_path)))
    assert [i.name for i in images] == [i.name for i in topicseg.open_images(tmp_path / name)]
    data = DATA[..., :1] if name in ("a.nii", "a.nii.gz", "a.mrc") else DATA
    parts = [(t, np.s_[z:, 3 * z : 19, z : 9 + 4 * z]) for t in (0, 1) for z in range(5)]
    with ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda part: images[part[0]].read(part[1]), parts)
    for (t, region), values in zip(parts, found, strict=True):
        np.testing.assert_array_equal(values, data[t][region], strict=True)
    assert images[0].spacing in ((2, 0.5, 0.25, "µm"), (20000, 5000, 2500, "Å"))
    assert len({image.key for image in images}) == 2
    assert str(*output_stems(images).values()) in ("a", "a.ome")
    if "zarr" in name or name in ("a.czi", "a.lif"):
        assert images[0].channels == ("DAPI", "GFP")
    if "zarr" in name or name == "a.lif":
        assert images[0].colours.tolist() == [[0, 0, 1], [0, 1, 0]]
    if "zarr" in name:
        np.testing.assert_array_equal(images[1].read(level=1), DATA[1, :, ::2, ::2])


@each_format
@pytest.mark.parametrize("kept", [0, 0.02, 0.6])
def test_a_damaged_file_is_named(tmp_path, job, name, kept):
    WRITERS[name](path := tmp_path / name)
    for file in [path] if path.is_file() else filter(type(path).is_file, path.rglob("*")):
        if kept < 0.5 or not ("zarr.json" in file.name or file.name.startswith(".z")):
            file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    with pytest.raises(TopicsegError, match=rf"{name}.*damaged"):
        for image in list_images(tmp_path, job):
            image.read()


def test_a_missing_library_is_named_with_its_install_line(tmp_path, job, monkeypatch):
    monkeypatch.setitem(sys.modules, "nd2", None)
    monkeypatch.delitem(sys.modules, "napari_topicseg.collection.images.readers.nikon", False)
    (tmp_path / "a.nd2").touch()
    with pytest.raises(TopicsegError, match=r'a.nd2.*pip install "napari-topicseg\[formats\]"'):
        list_images(tmp_path, job)[0].read()


def test_only_the_chunks_of_a_region_are_read(tmp_path):
    ome_zarr(tmp_path / "a.zarr", DATA[0, ..., 0].astype(np.uint8), axes="zyx")
    for chunk in (tmp_path / "a.zarr").glob("s1/c/*/*/*"):
        if chunk.parts[-3:] != ("2", "1", "0"):
            chunk.write_bytes(b"spoilt")
    (image,), region = topicseg.open_images(tmp_path), np.s_[2:3, 9:15, :8]
    np.testing.assert_array_equal(image.read(region), DATA[0, ..., :1][region].astype(np.uint8))


def test_a_czi_has_scenes_and_colour(tmp_path, photo):
    starts = {"X": 0, "Y": 0, "S": 0}, {"X": 100, "Y": 50, "S": 1}
    czi_of_tiles(tmp_path / "a.czi", [(photo, starts[0], 1), (photo[:9], starts[1], 1)])
    first, second = topicseg.open_images(tmp_path)
    assert first.rgb
    np.testing.assert_array_equal(first.read()[0], photo)
    np.testing.assert_array_equal(second.read()[0], photo[:9])


def test_a_metamorph_stack(tmp_path):
    planes, path = DATA[0, ..., 0], tmp_path / "a.stk"
    distances = np.tile(np.array([2, 1, 2451545, 0, 2451545, 0], "<u4"), 5).tobytes()
    tags = [(33628, 4, 8, (0,) * 8, True), (33629, 5, 15, distances, True)]
    tifffile.imwrite(path, planes[0], extratags=tags, metadata=None)
    with tifffile.TiffFile(path) as tiff:
        settings, stack = (tiff.pages[0].tags[code] for code in (33628, 33629))
    content = bytearray(path.read_bytes() + planes[1:].tobytes())
    end = len(content)
    content += struct.pack("<5I", 1, 4, 1, 2, 3) + b"um\0"
    struct.pack_into("<8I", content, settings.valueoffset, 3, 1, 4, end, 5, end + 8, 6, end + 16)
    struct.pack_into("<I", content, settings.offset + 4, 4)
    struct.pack_into("<I", content, stack.offset + 4, 5)
    path.write_bytes(content)
    (image,) = topicseg.open_images(tmp_path)
    np.testing.assert_array_equal(image.read()[..., 0], planes)
    assert image.spacing == (2, 0.5, 0.25, "µm")


def labels_of(images, labels, job):
    planes = list_images(images, job, exclude=[labels])
    masks = open_masks(labels, planes, job, purpose="labels")
    assert not job.skipped
    return np.array([masks.read(plane) for plane in planes])


@pytest.mark.parametrize("version", ["0.4", "0.5"])
@pytest.mark.parametrize("images", ["", "a.zarr"])
@pytest.mark.parametrize("labels", ["", "a.zarr", "a.zarr/labels", "a.zarr/labels/cells"])
def test_a_stores_labels_are_masks(tmp_path, job, version, images, labels):
    ome_zarr(tmp_path / "a.zarr", DATA[:1], version, labels=["cells"])
    np.testing.assert_array_equal(labels_of(tmp_path / images, tmp_path / labels, job), MASK)


def test_one_of_several_labels_must_be_chosen(tmp_path, job):
    ome_zarr(tmp_path / "a.zarr", DATA[:1], labels=["cells", "nuclei"])
    with pytest.raises(TopicsegError, match="labels cells, nuclei"):
        labels_of(tmp_path, tmp_path / "a.zarr", job)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_each_field_of_a_plate_is_an_image_named_for_its_well(tmp_path, job, version):
    plate = zarr.open_group(tmp_path / "p.zarr", mode="w", zarr_format=2 + (version == "0.5"))
    names = ["A/2/0", "A/10/0", "B/1/0", "B/1/1"]
    for n, name in enumerate(names):
        plate.require_group(name[:-2])
        ome_zarr(tmp_path / "p.zarr" / name, DATA[:1] + n, version, labels=["cells"])
    for given in (tmp_path, tmp_path / "p.zarr"):
        images = topicseg.open_images(given)
        assert [image.name for image in images] == [f"p.zarr/{name}" for name in names]
        np.testing.assert_array_equal(images[3].read(), DATA[0] + 3)
        assert len({image.key for image in images}) == 4
    found = labels_of(tmp_path, tmp_path / "p.zarr", job)
    np.testing.assert_array_equal(found, np.tile(MASK, (4, 1, 1)))


def test_a_nifti_mask_beside_its_image(tmp_path, job):
    nifti(tmp_path / "a.nii.gz", DATA[0, ..., 0])
    nifti(tmp_path / "a_labels.nii.gz", MASK)
    np.testing.assert_array_equal(labels_of(tmp_path, tmp_path, job), MASK)


def test_a_scaled_nifti_gives_real_values(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    image = nibabel.Nifti1Image(DATA[0, ..., 0].T, np.eye(4))
    image.header.set_slope_inter(0.5, -1024)
    nibabel.save(image, tmp_path / "a.nii")
    np.testing.assert_array_equal(
        topicseg.open_images(tmp_path)[0].read(), DATA[0, ..., :1] / 2 - 1024
    )


def test_an_hdf5_file_holds_an_image_and_its_labels(tmp_path, job):
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        file["raw"], file["label"] = DATA[0, ..., 0], MASK
    (image,) = topicseg.open_images(tmp_path)
    np.testing.assert_array_equal(image.read(), DATA[0, ..., :1])
    np.testing.assert_array_equal(labels_of(tmp_path, tmp_path / "a.h5", job), MASK)


def test_a_region_of_each_level_of_a_czi_mosaic_with_a_gap(tmp_path):
    coarse = DATA[0, 0, ..., :1].copy()
    coarse[10:, 10:20] = 0
    levels = {n: coarse.repeat(4 // n, axis=0).repeat(4 // n, axis=1) for n in (1, 2, 4)}
    tiles = [
        (level[y // n : (y + 40) // n, x // n : (x + 40) // n], {"X": x - 37, "Y": y + 11}, n)
        for n, level in levels.items()
        for y, x in [(0, 0), (0, 40), (0, 80), (40, 0), (40, 80)]
    ]
    czi_of_tiles(tmp_path / "a.czi", tiles)
    (image,) = topicseg.open_images(tmp_path)
    assert image.levels == [(1, 80, 120), (1, 40, 60), (1, 20, 30)]
    for number, level in enumerate(levels.values()):
        np.testing.assert_array_equal(image.read(level=number)[0], level)
        np.testing.assert_array_equal(image.read(np.s_[:, 3:, 7:22], number)[0], level[3:, 7:22])
    assert not image.read(np.s_[:, 50:60, 50:60]).any()


@pytest.mark.parametrize("shape", [(187, 225), (128, 131), (65, 67), (129, 129)])
@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("lost", [False, True])
def test_a_czi_pyramid_with_rounded_or_lost_tiles_has_no_holes(tmp_path, shape, marked, lost):
    """Each level's tiles hold its factor."""
    tiles = []
    for factor in (1, 2, 4):
        for y, x in product(*(range(0, side, 32 * factor) for side in shape)):
            covered = np.minimum(32 * factor, np.subtract(shape, (y, x)))
            pixels = np.full((*-(-covered // factor), 1), factor, np.uint16)
            if not (lost and (factor, y, x) == (2, 0, 0)):
                tiles.append((pixels, {"X": x, "Y": y}, factor, *covered))
    czi_of_tiles(tmp_path / "a.czi", tiles, marked=marked)
    (image,) = topicseg.open_images(tmp_path)
    assert image.levels == [(1, shape[0] // n, shape[1] // n) for n in (1, 2, 4)]
    assert all(image.read(level=level).all() for level in range(3))
    found = [np.unique(image.read(np.s_[:, :16, :16], level)).tolist() for level in range(3)]
    assert found == [[1], [1 if lost else 2], [4]]


def test_a_czi_scene_that_lacks_a_channel_keeps_the_others_places(tmp_path):
    starts = [{"X": 50 * s, "Y": 0, "C": c, "S": s} for s, c in [(0, 0), (0, 1), (1, 1)]]
    czi_of_tiles(tmp_path / "a.czi", [(DATA[0, 0, ..., :1], at, 1) for at in starts], xml="")
    _, second = topicseg.open_images(tmp_path)
    np.testing.assert_array_equal(second.read()[0], DATA[0, 0, ..., :1] * [0, 1])


def test_a_qptiff_names_and_colours_its_channels(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.qptiff") as tiff:
        for n, (name, colour) in enumerate([("DAPI", "0,0,255"), ("Opal 570", "255,255,0")]):
            said = f"<QPI><Name>{name}</Name><Color>{colour}</Color></QPI>"
            options = {"software": "PerkinElmer-QPI", "description": said, "metadata": None}
            tiff.write(DATA[0, 0, ..., n], **options)
    (image,) = topicseg.open_images(tmp_path)
    assert image.channels == ("DAPI", "Opal 570")
    assert image.colours.tolist() == [[0, 0, 1], [1, 1, 0]]


@pytest.mark.parametrize("kind", ["ome", "imagej"])
def test_a_tiff_states_its_channels_colours(tmp_path, kind):
    tables = [np.outer(rgb, np.arange(256)).astype(np.uint8) for rgb in ([1, 0, 0], [0, 1, 1])]
    said = {"Channel": {"Color": [-16776961, 16777215]}} if kind == "ome" else {"LUTs": tables}
    data = np.moveaxis(DATA[0, 0], -1, 0)
    tifffile.imwrite(tmp_path / "a.tif", data, metadata={"axes": "CYX", **said}, **{kind: True})
    assert topicseg.open_images(tmp_path)[0].colours.tolist() == [[1, 0, 0], [0, 1, 1]]
