from napari_topicseg.collection.masks.legend import Legend


def test_marks_are_kept_match_other_masks_by_name_and_go_with_their_class(user, folder):
    background, cells = (user.classes.add(name) for name in ("Background", "cells"))
    user.looks.hide(cells.value, True)
    looks = user.open(folder).looks
    assert (looks.background, looks.hidden) == (background, {cells.value})
    assert looks.clear_in(Legend.of_names(["dust", "cells", "grit", "background"])) == {2, 4}
    looks.mark_background(None)
    user.classes.delete(cells.value)
    assert (looks.background, looks.hidden) == (None, set())
