import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_topicseg.collection.masks.sheets import read_sheets, write_parts
from napari_topicseg.features.blocks import tiles

sides = st.integers(1, 12)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(sides, sides, sides, st.integers(0, 30), st.integers(1, 30))
def test_any_band_of_any_level_is_put_together(tmp_path_factory, high, wide, step, top, rows):
    layers = np.random.default_rng(0).integers(0, 256, (2, 3, 29, 23), np.uint8)
    pieces = [(t.origin, layers[:, *t.core]) for t in tiles((3, 29, 23), (2, high, wide))]
    paths = [tmp_path_factory.mktemp("parts") / name for name in "ab"]
    for n, path in enumerate(paths):
        write_parts(path, pieces[n::2])
    for z, sheet in enumerate(read_sheets(paths, (3, 29, 23))):
        for layer in range(2):
            expected = layers[layer, z, ::step, ::step][top : top + rows]
            np.testing.assert_array_equal(sheet.read(slice(top, top + rows), step, layer), expected)
