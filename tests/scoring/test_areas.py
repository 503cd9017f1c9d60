import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.measure import label

from napari_topicseg.collection.images.spacing import Spacing
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.scoring.areas import area_rows


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from([(23, 17), (12, 9, 8)]), st.integers(1, 9), st.integers(0, 999))
def test_slabs_give_the_objects_and_sizes_of_the_whole(shape, thickness, seed):
    rng = np.random.default_rng(seed)
    mask = rng.choice(np.uint8([0, 1, 2]), shape, p=rng.dirichlet([4, 2, 0.5]))
    slabs = (mask[n : n + thickness] for n in range(0, len(mask), thickness))
    rows = area_rows("a", slabs, Legend.of_values([1, 2]), Spacing(4, 0.5, 0.25))
    for _, value, _, pixels, _, objects, *sizes in rows:
        assert (pixels, objects) == ((mask == value).sum(), label(mask == value).max())
        flat, deep = [pixels / 8, "µm²", None, None], [None, None, pixels / 2, "µm³"]
        assert sizes == (flat if mask.ndim == 2 else deep)
