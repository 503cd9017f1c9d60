from unittest.mock import Mock

import numpy as np
import pytest

from napari_topicseg.errors import TopicsegError


def test_undo_never_crosses_images(user):
    user.paint_both()
    painted = user.masks()
    user.go("1.png")
    user.canvas.undo()
    assert user.masks() == painted
    user.go("0.png")
    user.canvas.undo()
    assert set(np.unique(user.canvas.labels)) == {0, 1}
    user.canvas.redo()
    assert user.masks() == painted


def test_a_switch_waits_for_the_stroke_and_keeps_what_nobody_announced(user):
    user.current.hold(True)
    user.go("1.png")
    user.canvas.labels[3, 3] = 1
    user.current.hold(False)
    assert user.current.name == "1.png"
    assert list(user.paint.masks) == ["0.png"]
    assert not user.canvas.labels[...].any()


def test_a_new_value_becomes_a_class_and_one_class_asks_for_background(user):
    user.stroke(3, 7)
    assert user.paint.legend.names == ("class 7",)
    assert user.paint.counts == {7: 56}
    assert "background" in user.learning.needs


def test_undoing_a_merge_spares_later_strokes(user):
    user.paint_both()
    expected = user.canvas.labels[...]
    user.classes.merge(2, 1)
    assert user.paint.counts == {1: 2 * 6 * 56}
    user.stroke(20, 1)
    expected[20, 4:60] = 1
    user.classes.undo()
    assert user.paint.legend.names == ("sky", "grass")
    assert np.array_equal(user.canvas.labels, expected)


def test_two_classes_cannot_share_a_name(user):
    user.paint_both()
    with pytest.raises(TopicsegError, match="already a class called sky"):
        user.classes.rename(2, "Sky")


def test_imported_masks_match_by_name_spare_strokes_and_undo_in_one_step(user, folder):
    user.stroke(2, user.classes.add("grass").value)
    before = user.masks()
    user.importer.import_masks(folder.parent / "masks")
    user.wait()
    assert user.paint.legend.names == ("grass", "sky")
    sky = user.classes.named("sky").value
    assert user.canvas.labels[[1, 2, 47], 10].tolist() == [sky, 1, 1]
    assert len(user.paint.masks) == 5
    user.classes.undo()
    assert (user.masks(), user.paint.legend.names) == (before, ("grass",))


@pytest.mark.parametrize("seed", range(12))
def test_random_edits_match_a_plain_model_in_memory_and_on_disk(user, folder, seed):
    rng = np.random.default_rng(seed)
    names = list(user.catalogue.by_name)[:3]
    states = {name: [np.zeros_like(user.canvas.labels)] for name in names}
    at = dict.fromkeys(names, 0)

    def expected():
        masks = {name: states[name][at[name]] for name in names}
        return {name: mask.tolist() for name, mask in masks.items() if mask.any()}

    def start_histories_again():
        user.open(folder)
        for name in names:
            states[name], at[name] = [states[name][at[name]]], 0

    for action in rng.choice(["stroke"] * 5 + ["go", "go", "undo", "undo", "redo", "class"], 60):
        name, values = user.current.name, user.paint.legend.values
        if action == "stroke":
            mask, (y, x) = states[name][at[name]].copy(), rng.integers(0, 40, 2)
            mask[y : y + 15, x : x + 20] = rng.integers(0, 4)
            if (mask != user.canvas.labels).any():
                states[name][at[name] + 1 :], at[name] = [mask], at[name] + 1
            user.canvas.labels[:] = mask
            user.canvas.commit()
        elif action == "go":
            user.go(str(rng.choice(names)))
        elif action == "undo":
            user.canvas.undo()
            at[name] = max(at[name] - 1, 0)
        elif action == "redo":
            user.canvas.redo()
            at[name] = min(at[name] + 1, len(states[name]) - 1)
        elif values:
            value, into = int(rng.choice(values)), int(rng.choice([0, *values]))
            user.classes.merge(value, into) if into else user.classes.delete(value)
            if value != into and rng.random() < 0.5:
                user.classes.undo()
            else:
                for each in names:
                    states[each][at[each]][states[each][at[each]] == value] = into
            start_histories_again()
        assert user.masks() == expected()
        assert set(user.paint.counts) <= set(user.paint.legend.values)
    legend = user.paint.legend
    user.open(folder)
    assert (user.masks(), user.paint.legend) == (expected(), legend)


def test_an_image_too_big_for_memory_takes_the_canvas_like_any_unreadable_one(user, monkeypatch):
    monkeypatch.setattr(type(user.current.image), "read", Mock(side_effect=MemoryError))
    user.go("1.png")
    assert (user.current.name, user.canvas.labels) == ("1.png", None)
    assert "memory" in user.current.problem
