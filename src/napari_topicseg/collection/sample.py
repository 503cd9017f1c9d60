"""The sample collection, which ships read-only and is worked on as a copy."""

from pathlib import Path

import platformdirs

from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.atomic import atomic_write

SAMPLE = Path(__file__).resolve().parents[1] / "sample_data"
NUCLEI = "nuclei"
"""The subfolder of the second sample, a volume, which has the same layout."""


def copy_sample(destination: Path | None = None) -> Path:
    """A writable folder with the sample's `images/`, `masks/`, `strokes/` and `classes.txt`.

    It is in the user's data folder unless `destination` says otherwise. Only missing files are
    written, so an earlier copy keeps its paint, and one that was cut short is completed.
    """
    root = destination or platformdirs.user_data_path("napari-topicseg") / "sample"
    try:
        for source in sorted(SAMPLE.rglob("*")):
            copy = root / source.relative_to(SAMPLE)
            if source.is_file() and not copy.exists():
                with atomic_write(copy, durable=False) as file:
                    file.write(source.read_bytes())
    except OSError as error:
        raise TopicsegError(f"The sample can't be copied to {root} ({error.strerror}).") from error
    return root
