"""Write tests/workspace/format-1-stack with release 0.1.0. Later releases must open it whole.

It has a project on a 16-bit stack with paint on two planes, files of other number types, and the
pixels and masks that 0.1.0 gave for them all. With that release installed:

    python scripts/make_stack_fixture.py
"""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import tifffile
from fixtures import replacing

import napari_topicseg as topicseg
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.workspace.manager import WorkspaceManager

ROOT = Path(__file__).resolve().parents[1] / "tests/workspace/format-1-stack"
PAINTED = (2, 7)


def cell(n: int) -> np.ndarray:
    y, x = np.mgrid[:40, :48]
    return np.hypot(y - 20, x - 14 - 2 * n) < 9


def counts(n: int, gain: float = 1) -> np.ndarray:
    return np.random.default_rng(n).poisson(gain * (300 + 500 * cell(n))).astype(np.uint16)


def draw() -> None:
    for name in ("images", "others"):
        (ROOT / name).mkdir(parents=True)
    stack = np.stack([counts(n, 3 if n == 5 else 1) for n in range(11)])
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 2}
    options = {"imagej": True, "resolution": (4, 4), "metadata": metadata, "compression": "zlib"}
    tifffile.imwrite(ROOT / "images/cells.tif", stack, **options)
    eight, margin = (counts(4) // 4).astype(np.uint8), counts(3).astype(np.float32)
    margin[:, :4] = -9999
    ramp = np.outer([0, 256, 0], np.arange(256)).astype(np.uint16)
    others = {
        "dim": (counts(1, 0.3), {}),
        "bright": (counts(2, 9), {}),
        "empty": (counts(40), {}),
        "float": (counts(3).astype(np.float32), {}),
        "margin": (margin, {}),
        "signed": (counts(5).astype(np.int16) - 600, {}),
        "eight-bit": (eight, {}),
        "twin": (eight.astype(np.uint16) * 257, {}),
        "inverted": (eight, {"photometric": "miniswhite", "description": "ImageJ=1.54f"}),
        "table": (eight, {"imagej": True, "colormap": ramp}),
        "grey-as-rgb": (np.dstack([counts(6)] * 3), {"photometric": "rgb"}),
        "series": (np.stack([counts(n, n / 2) for n in (1, 2, 3, 4)]).reshape(2, 2, 40, 48), {}),
    }
    for name, (values, options) in others.items():
        tifffile.imwrite(ROOT / f"others/{name}.tif", values, compression="zlib", **options)


def work() -> None:
    manager = WorkspaceManager()
    manager.open(ROOT / "images")
    manager.wait()
    workspace = manager.workspace
    for name in ("ground", "cell"):
        workspace.classes.add(name)
    for n in PAINTED:
        workspace.current.go(f"cells.tif [{n + 1}]")
        manager.wait()
        workspace.canvas.array[2:5, 4:44] = 1
        workspace.canvas.array[17:23, 10 + 2 * n : 18 + 2 * n] = 2
        workspace.canvas.commit()
    workspace.topics.set_settings(DiscoverSettings(topics=2, vocabulary_size=20))
    workspace.topics.run()
    manager.wait()
    workspace.topics.name(0, "ground")
    manager.close()
    (workspace.project.folder / ".lock").unlink(missing_ok=True)


def record() -> None:
    model = topicseg.load_model(ROOT / "images/topicseg-project/model.topicseg")
    masks, pixels = {}, {}
    for folder in (ROOT / "images", ROOT / "others"):
        masks |= topicseg.apply(model, folder)
        for image in topicseg.open_images(folder):
            pixels[image.name] = hashlib.sha256(image.pixels(model.lens.exposure)).hexdigest()
    np.savez_compressed(ROOT / "masks.npz", **masks)
    (ROOT / "pixels.json").write_text(json.dumps(pixels, indent=1) + "\n")
    topicseg.discover(ROOT / "images", ROOT / "found", topics=2, vocabulary_size=20)
    shutil.move(ROOT / "found/vocabulary.topicseg", ROOT)
    shutil.rmtree(ROOT / "found")


if __name__ == "__main__":
    with replacing(ROOT):
        draw()
        work()
    record()
