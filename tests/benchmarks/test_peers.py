import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

PEERS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "peers.py"))


@pytest.mark.parametrize("peer", ["forest", "dinov2"])
def test_a_peer_learns_two_textures_and_labels_an_unpainted_image(peer, tmp_path):
    if peer == "dinov2":
        pytest.importorskip("transformers", reason="needs the test-deep extra")
    images, labels, out = (tmp_path / name for name in ("images", "labels", "out"))
    images.mkdir()
    labels.mkdir()
    grass, brick = data.grass()[:160, :80], data.brick()[:160, :80]
    Image.fromarray(np.hstack([grass, brick])[:80]).save(images / "painted.png")
    Image.fromarray(np.hstack([brick, grass])[80:]).save(images / "other.tif")
    strokes = np.zeros((80, 160), np.uint8)
    strokes[10:70:10, 5:75], strokes[10:70:10, 85:155] = 2, 5
    Image.fromarray(strokes).save(labels / "painted.png")
    PEERS["run"](peer, images, labels, out)
    with Image.open(out / "other.png") as mask:
        assert np.mean(np.array(mask) == np.repeat([5, 2], 80)) > 0.85
