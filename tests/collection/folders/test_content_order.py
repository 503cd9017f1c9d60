import numpy as np
import PIL.Image

import napari_topicseg as topicseg
from napari_topicseg.collection.folders.content_order import shuffled_by_content
from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.images.image import Image
from napari_topicseg.runtime.job import Job


def order_of(folder, seed=0):
    images = shuffled_by_content(list_images(folder, Job()), seed, Job())
    return [image.path.read_bytes() for image in images]


def test_files_that_differ_in_one_pixel_keep_their_order_under_other_names(tmp_path):
    for n in range(8):
        pixels = np.zeros((300, 300), np.uint8)
        pixels[40, n] = 255
        PIL.Image.fromarray(pixels).save(tmp_path / f"{n}.bmp")
    before = order_of(tmp_path)
    for n in range(8):
        (tmp_path / f"{n}.bmp").rename(tmp_path / f"x{7 - n}.bmp")
    assert order_of(tmp_path) == before


def test_files_that_differ_throughout_are_not_hashed_in_full(planted_folder, monkeypatch):
    monkeypatch.setattr(Image, "key", None)
    assert order_of(planted_folder / "images", 0) != order_of(planted_folder / "images", 1)


def test_renamed_and_moved_images_train_the_same_model(planted_folder):
    before = topicseg.train("images", "strokes").digest
    for path in [*planted_folder.glob("images/*"), *planted_folder.glob("strokes/*")]:
        (folder := path.parent / f"day{9 - int(path.stem) % 2}").mkdir(exist_ok=True)
        path.rename(folder / f"x{9 - int(path.stem)}.png")
    assert topicseg.train("images", "strokes").digest == before
