import numpy as np
import pytest
import tifffile

import napari_topicseg as topicseg
from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.errors import TopicsegError

DATA = np.random.default_rng(0).integers(0, 256, (2, 3, 5, 6), np.uint8)
PLANES = DATA.transpose(0, 2, 3, 1)
OME = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'


@pytest.fixture
def spread(save):
    """Save two z of three channels, with each page in the file that `name` gives it."""

    def spread(name, metadata=None, order="XYCZT"):
        files, blocks = {}, ""
        for z, c in np.ndindex(2, 3):
            file = name.format(z=z, c=c)
            pages = files.setdefault(file, [])
            blocks += f'<TiffData FirstZ="{z}" FirstC="{c}" IFD="{len(pages)}">'
            blocks += f'<UUID FileName="{file}">urn:uuid:{file}</UUID></TiffData>'
            pages.append(DATA[z, c])
        whole = (
            f'<Image><Pixels DimensionOrder="{order}" Type="uint8" SizeX="6" SizeY="5" SizeZ="2" '
            f'SizeC="3" SizeT="1" PhysicalSizeX="0.5">{blocks}</Pixels></Image>'
        )
        if metadata and metadata not in files:
            save(metadata, f"{OME}>{whole}</OME>")
        for file, pages in files.items():
            own = whole if metadata in (None, file) else f'<BinaryOnly MetadataFile="{metadata}"/>'
            xml = f'{OME} UUID="urn:uuid:{file}">{own}</OME>'
            save(file, np.array(pages), description=xml, metadata=None, photometric="minisblack")

    return spread


@pytest.mark.parametrize("order", ["XYCZT", "XYZTC"])
@pytest.mark.parametrize(
    ("name", "metadata", "names"),
    [
        ("c{c}.tif", None, ["c0.tif [1]", "c0.tif [2]"]),
        ("z{z}.tif", None, ["z0.tif", "z1.tif"]),
        ("z{z}c{c}.tif", None, ["z0c0.tif", "z1c0.tif"]),
        ("z{z}.tif", "z0.tif", ["z0.tif", "z1.tif"]),
        ("c{c}.tif", "set.companion.ome", ["c0.tif [1]", "c0.tif [2]"]),
    ],
)
def test_a_set_gives_each_plane_once_with_all_its_channels(
    tmp_path, job, spread, name, metadata, names, order
):
    spread(name, metadata, order)
    images = list_images(tmp_path, job)
    assert [image.name for image in images] == names
    np.testing.assert_array_equal([image.raster().values for image in images], PLANES)
    assert {(i.shape(), i.rgb, i.spacing) for i in images} == {
        ((5, 6), False, (None, 0.5, 0.5, "µm"))
    }
    if not metadata:
        with tifffile.TiffFile(images[0].path) as tiff:
            series = tiff.series[0]
            whole = series.asarray().transpose([series.axes.index(axis) for axis in "ZYXC"])
        np.testing.assert_array_equal(whole, PLANES)


def test_the_digest_follows_every_channels_file(tmp_path, job, spread):
    spread("z{z}c{c}.tif")
    before = [image.key for image in list_images(tmp_path, job)]
    with (tmp_path / "z1c2.tif").open("ab") as file:
        file.write(b"\0")
    after = [image.key for image in list_images(tmp_path, job)]
    assert (after[0] == before[0], after[1] == before[1]) == (True, False)


def test_channels_that_were_not_copied_are_left_out(tmp_path, job, spread):
    spread("c{c}.tif")
    (tmp_path / "c0.tif").unlink()
    (tmp_path / "c1.tif").rename(tmp_path / "a.tif")
    image = list_images(tmp_path, job)[1]
    assert image.name == "a.tif [2]"
    np.testing.assert_array_equal(image.raster().values, PLANES[1, ..., 1:])


def test_a_file_without_its_metadata_is_read_page_by_page(tmp_path, job, spread):
    spread("z{z}.tif", "z0.tif")
    (tmp_path / "z0.tif").unlink()
    pages = [image.raster().values[..., 0] for image in list_images(tmp_path, job)]
    np.testing.assert_array_equal(pages, DATA[1])


def test_a_further_channel_is_not_an_image(tmp_path, spread):
    spread("c{c}.tif")
    with pytest.raises(TopicsegError, match="only further channels"):
        topicseg.open_images(tmp_path / "c1.tif")
