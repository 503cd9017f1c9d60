"""What the scripts that write the fixtures of format 1 have in common."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from napari_topicseg.ldmrf.model_file import FORMAT


@contextmanager
def replacing(root: Path) -> Iterator[None]:
    """Delete a fixture for the block to write anew, and leave the user's recent folders alone."""
    if FORMAT != 1:
        raise SystemExit("Run this with release 0.1.0.")
    shutil.rmtree(root, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        state = Path(scratch) / "recent.json"
        with mock.patch("napari_topicseg.workspace.storage.recent.recent_file", lambda: state):
            yield
