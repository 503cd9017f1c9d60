"""Take the screenshots in docs/images, from a fresh copy of the sample.

xvfb-run -s "-screen 0 1366x768x24" python scripts/screenshots.py
"""

import os
import tempfile
import time
from pathlib import Path

IMAGES = Path(__file__).resolve().parents[1] / "docs/images"


def main(scratch: Path) -> None:
    # napari would otherwise restore the user's own theme and layout.
    os.environ["NAPARI_CONFIG"] = str(scratch / "napari.yaml")
    import napari
    import numpy as np
    import PIL.Image
    from qtpy.QtWidgets import QApplication

    from napari_topicseg.collection.sample import NUCLEI, copy_sample
    from napari_topicseg.gui.launch import lay_out
    from napari_topicseg.workspace.storage import recent

    recent.recent_file = lambda: scratch / "recent.json"
    root, viewer = copy_sample(scratch / "sample"), napari.Viewer()
    viewer.window.resize(1366, 768)
    manager = lay_out(viewer).manager
    widgets = {widget.TITLE: widget for widget in viewer.window.dock_widgets.values()}

    def settle() -> None:
        quiet_since = time.monotonic()
        while time.monotonic() < quiet_since + 0.5:
            QApplication.processEvents()
            time.sleep(0.005)
            quiet_since = quiet_since if manager.idle else time.monotonic()

    def shoot(tab: str, name: str) -> None:
        widgets[tab].parentWidget().raise_()
        settle()
        picture = PIL.Image.fromarray(viewer.window.screenshot(flash=False)).convert("RGB")
        picture.save(IMAGES / f"{name}.png", optimize=True)

    IMAGES.mkdir(exist_ok=True)
    manager.open(root / "images", root / "masks")
    settle()
    workspace = manager.workspace
    workspace.importer.import_masks(root / "strokes")
    shoot("Label", "label")

    workspace.topics.run()
    settle()
    discovery, house = workspace.topics.discovery, workspace.classes.named("house").value

    def share_of_house(segment: int) -> float:
        image = workspace.topics.image_of(segment)
        inside = discovery.segment_mask(image, segment)
        return (workspace.truth.masks.read(image)[inside] == house).mean()

    rankings = workspace.topics.rankings
    topic = int(np.argmax([sum(map(share_of_house, ranking[:5])) for ranking in rankings]))
    widgets["Discover"].parentWidget().raise_()
    workspace.topics.choose(topic)
    workspace.naming.name(workspace.topics.group, "house")
    workspace.candidates.visit(int(rankings[topic][1]))
    shoot("Discover", "discover")

    workspace.proposals.propose()
    workspace.proposals.accept("house")
    settle()
    viewer.layers["errors"].visible = True
    workspace.current.go(next(iter(workspace.scores.report.unpainted.per_image)))
    shoot("Score", "score")

    viewer.layers["errors"].visible = False
    manager.open(root / NUCLEI / "images", root / NUCLEI / "masks")
    settle()
    workspace = manager.workspace
    workspace.importer.import_masks(root / NUCLEI / "strokes")
    settle()
    workspace.counting.count(workspace.classes.named("nucleus").value, True)
    shoot("Objects", "objects")
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
