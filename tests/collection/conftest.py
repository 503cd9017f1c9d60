from pathlib import PurePosixPath

import numpy as np
import PIL.Image
import pytest
import tifffile

from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.collection.images.files import planes_of
from napari_topicseg.collection.masks.masks import open_masks
from napari_topicseg.runtime.job import Job


@pytest.fixture
def job():
    return Job(workers=1)


@pytest.fixture
def photo():
    return np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)


@pytest.fixture
def save(tmp_path):
    """Write text, an array or a Pillow image under `tmp_path`, and return its path."""

    def save(name, content=None, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = np.zeros((4, 6), np.uint8) if content is None else content
        if isinstance(content, str):
            path.write_bytes(content.encode())
        elif isinstance(content, PIL.Image.Image):
            content.save(path, **options)
        elif path.suffix == ".tif":
            tifffile.imwrite(path, content, **options)
        else:
            PIL.Image.fromarray(content).save(path, **options)
        return path

    return save


@pytest.fixture(scope="session")
def planes():
    return lambda path: planes_of(path, PurePosixPath(path.name))


@pytest.fixture
def classes_in(tmp_path, job):
    """The class name of each pixel in the first row of the mask of a picture called `stem`."""

    def classes_in(purpose, width, stem="a", folder="masks", others=(), height=1, **options):
        images = [array_image(f"{s}.jpg", np.zeros((height, width))) for s in (stem, *others)]
        masks = open_masks(tmp_path / folder, images, job, purpose=purpose, **options)
        return [masks.legend[v].name if v else None for v in masks.read(images[0])[0]]

    return classes_in
