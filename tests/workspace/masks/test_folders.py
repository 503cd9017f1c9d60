import PIL.Image
import pytest

from napari_topicseg.collection.masks.writing import read_index_png

MEANINGS = {"0": "sky", "1": "grass", "255": None}


@pytest.fixture
def ambiguous(folder, tmp_path):
    masks = tmp_path / "far/away/from/lists"
    masks.mkdir(parents=True)
    for n in range(5):
        mask = read_index_png(folder.parent / f"masks/{n}.png") - 1
        mask[:, :9] = 255
        PIL.Image.fromarray(mask).save(masks / f"{n}.png")
    return masks


@pytest.fixture
def questions(user):
    asked = []
    user.mask_folders.asked.connect(asked.append)
    return asked


def test_ambiguous_truth_is_asked_about_once(user, folder, ambiguous, questions):
    user.truth.choose(ambiguous)
    assert user.wait().truth.masks is None
    questions[0].answer(MEANINGS)
    assert set(user.wait().truth.legend.names) == {"sky", "grass"}
    assert not user.open(folder).truth.here.mask[:, :9].any()


def test_a_wrong_answer_for_an_import_can_be_corrected(user, ambiguous, questions):
    wrong = MEANINGS | {"0": "cloud"}
    user.importer.import_masks(ambiguous)
    user.wait()
    questions[0].answer(wrong)
    user.wait().classes.undo()
    user.importer.import_masks(ambiguous)
    user.wait()
    assert questions[1].proposal == wrong
    questions[1].answer(MEANINGS)
    assert set(user.wait().paint.legend.names) == {"sky", "grass"}
