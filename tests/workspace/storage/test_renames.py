import os
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.masks.masks import open_masks
from napari_topicseg.runtime.job import Job

FORMAT_1 = Path(__file__).parents[1] / "format-1"


@pytest.fixture
def painted(user):
    """Three images with paint of their own, in a project that has been closed."""
    user.paint_both()
    for n in (1, 2):
        user.go(f"{n}.png")
        user.stroke(10 + n, n)
    masks = user.masks()
    user.manager.close_folder()
    return masks


def rename(folder, names):
    """All at once, so that names can be swapped."""
    held = {
        new: (folder / old).rename(folder / f".{n}") for n, (old, new) in enumerate(names.items())
    }
    for new, path in held.items():
        (folder / new).parent.mkdir(exist_ok=True)
        path.rename(folder / new)


def shown(user):
    return {name: mask for name, mask in user.masks().items() if name in user.catalogue.by_name}


def as_train_reads_it(folder):
    images = list_images(folder, Job())
    labels = open_masks(folder / "topicseg-project/labels", images, Job(), purpose="labels")
    return {image.name: labels.read(image).tolist() for image in images if image in labels}


@pytest.mark.parametrize("seed", range(5))
def test_paint_follows_any_renaming(user, painted, folder, seed):
    rng, names = np.random.default_rng(seed), [f"{n}.png" for n in range(5)]
    choices = [*names, "day/0.png", "day/new.png"]
    for _ in range(3):
        new = dict(zip(names, rng.permutation(choices).tolist(), strict=False))
        rename(folder, new)
        painted, names = {new[name]: mask for name, mask in painted.items()}, list(new.values())
        assert user.open(folder).masks() == painted
        user.manager.close_folder()
        assert as_train_reads_it(folder) == painted


def test_files_of_one_size_and_date_that_swap_names(new_user, tmp_path):
    (folder := tmp_path / "raw").mkdir()
    for n, pixels in enumerate(np.random.default_rng(0).integers(0, 255, (2, 48, 64), np.uint8)):
        PIL.Image.fromarray(pixels).save(folder / f"{n}.bmp")
        os.utime(folder / f"{n}.bmp", (1, 1))
    user = new_user().open(folder)
    user.paint_both()
    user.manager.close_folder()
    rename(folder, {"0.bmp": "1.bmp", "1.bmp": "0.bmp"})
    assert list(user.open(folder).masks()) == ["1.bmp"]
    assert "2 images changed" in user.notices.texts[-1]


def test_another_picture_never_inherits_paint_and_the_first_gets_it_back(user, painted, folder):
    away = (folder / "0.png").rename(folder.parent / "away.png")
    PIL.Image.open(away).rotate(180).save(folder / "0.png")
    assert shown(user.open(folder)).keys() == as_train_reads_it(folder).keys() == {"1.png", "2.png"}
    assert "Another picture has taken the name of 0.png" in user.notices.texts[0]
    user.go("0.png")
    user.stroke(3, 2)
    own = user.masks()["0.png"]
    user.manager.close_folder()
    away.rename(folder / "back.png")
    assert user.open(folder).masks() == painted | {"0.png": own, "back.png": painted["0.png"]}


@pytest.mark.parametrize(("kind", "gamma"), [("TIFF", 1), ("JPEG", 1), ("PNG", 0.7)])
def test_a_picture_that_is_saved_again_keeps_its_paint(user, painted, folder, kind, gamma):
    pixels = 255 * (np.asarray(PIL.Image.open(folder / "0.png")) / 255) ** gamma
    PIL.Image.fromarray(np.uint8(pixels)).save(folder / "0.png", kind)
    assert user.open(folder).masks() == painted
    user.manager.close_folder()
    rename(folder, {"0.png": "new.png"})
    assert user.open(folder).masks()["new.png"] == painted["0.png"]


def test_paint_waits_while_two_copies_could_be_its_image(user, painted, folder):
    shutil.copy((folder / "0.png").rename(folder / "a.png"), folder / "b.png")
    assert shown(user.open(folder)).keys() == {"1.png", "2.png"}
    user.manager.close_folder()
    (folder / "a.png").unlink()
    assert user.open(folder).masks()["b.png"] == painted["0.png"]


def test_a_kill_at_any_move_of_the_paint_confuses_nothing(user, painted, folder, tmp_path):
    names = {"0.png": "1.png", "1.png": "2.png", "2.png": "0.png"}
    rename(folder, names)
    for last in range(6):
        copy, moves, move = shutil.copytree(folder, tmp_path / str(last)), count(), Path.rename

        def fatal(old, new, moves=moves, last=last, move=move):
            move(old, new)
            if next(moves) == last:
                raise MemoryError

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Path, "rename", fatal)
            assert user.open(copy).manager.activity.error
        assert user.open(copy).masks() == {names[name]: mask for name, mask in painted.items()}


def test_paint_of_format_1_follows_a_rename_made_before_the_upgrade(new_user, tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "old") / "images"
    rename(folder, {"0.png": "new.png", "1.png": "0.png"})
    assert list(new_user().open(folder).masks()) == ["new.png"]
