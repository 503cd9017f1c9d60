"""Open a folder in a real window, import paint, and quit once it is trained on and applied.

    python benchmarks/workbench_training.py IMAGES LABELS

scale.py measures this process.
"""

import sys
import tempfile
from pathlib import Path

from workbench_latency import open_window, timed


def main(images, labels):
    with tempfile.TemporaryDirectory() as scratch:
        viewer, manager = open_window(Path(scratch))
        timed(lambda: manager.open(images, None, Path(scratch, "project")), lambda: manager.idle)
        timed(lambda: manager.workspace.importer.import_masks(labels), lambda: manager.idle)
        assert manager.workspace.learning.model and not manager.workspace.results.waiting()
        viewer.close()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
