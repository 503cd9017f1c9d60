"""Write the tiny project in tests/workspace/format-1, which later releases must still open.

With release 0.1.0 installed: python scripts/make_project_fixture.py
"""

from pathlib import Path

import numpy as np
import PIL.Image
from fixtures import replacing

from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.workspace.manager import WorkspaceManager

ROOT = Path(__file__).resolve().parents[1] / "tests/workspace/format-1"


def draw() -> None:
    for name in ("images", "masks"):
        (ROOT / name).mkdir(parents=True)
    (ROOT / "classes.txt").write_text("sky\ngrass\n")
    colours = np.array([(0, 0, 0), (70, 110, 220), (50, 160, 40)])
    for n in range(3):
        mask = np.ones((48, 64), np.uint8)
        mask[16 + 4 * n :] = 2
        picture = colours[mask] + 8 * np.random.default_rng(n).integers(-1, 2, (48, 64, 1))
        PIL.Image.fromarray(picture.astype(np.uint8)).save(ROOT / f"images/{n}.png")
        PIL.Image.fromarray(mask).save(ROOT / f"masks/{n}.png")


def work() -> None:
    manager = WorkspaceManager()
    manager.open(ROOT / "images", ROOT / "masks")
    manager.wait()
    workspace = manager.workspace
    workspace.canvas.array[2:8, 4:60], workspace.canvas.array[40:46, 4:60] = 1, 2
    workspace.canvas.commit()
    workspace.topics.set_settings(DiscoverSettings(topics=2, vocabulary_size=20))
    workspace.topics.run()
    workspace.current.go("1.png")
    manager.wait()
    workspace.topics.name(0, "sky")
    manager.close()
    (workspace.project.folder / ".lock").unlink(missing_ok=True)


if __name__ == "__main__":
    with replacing(ROOT):
        draw()
        work()
