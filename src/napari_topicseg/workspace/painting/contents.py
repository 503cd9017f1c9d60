"""Noting which picture each image's paint was drawn on."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from math import inf

from napari_topicseg.errors import Cancelled, TopicsegError, UnusableFile
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.storage.appearance import appearance_of, file_version
from napari_topicseg.workspace.storage.records import APPEARANCES, Appearance
from napari_topicseg.workspace.storage.state import ProjectState

# After a large import, closing does not wait for every image. The next opening does the rest.
SECONDS_TO_FINISH = 2


class ContentRecorder:
    """Has a thread of its own, so that hashing a large file never delays the saving of paint."""

    def __init__(self, paint: Paint, catalogue: Catalogue, state: ProjectState) -> None:
        self._images = {name: image for name, image in catalogue.by_name.items() if image.is_file}
        self._state = state
        self._appearances: dict[str, Appearance] | None = None
        self._deadline = inf
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="topicseg")
        paint.changed.connect(self.record)

    def record(self, names: Iterable[str]) -> None:
        if self._deadline == inf:
            self._thread.submit(self._record, [name for name in names if name in self._images])

    def close(self) -> None:
        self._deadline = time.monotonic() + SECONDS_TO_FINISH
        self._thread.shutdown()

    def _record(self, names: list[str]) -> None:
        project, contents, new = self._state.project, self._state.manifest.contents, {}
        if self._appearances is None:
            self._appearances = APPEARANCES.read(project)
        for name in names:
            if time.monotonic() > self._deadline:
                break
            image, known = self._images[name], self._appearances.get(contents.get(name, ""))
            with suppress(OSError, UnusableFile):
                if known is None or known.version != file_version(image):
                    self._appearances[digest := image.key] = appearance_of(image)
                    new[name] = digest
        if new:
            self._state.update(contents=(contents := contents | new))
            in_use = set(contents.values()) & self._appearances.keys()
            with suppress(OSError, TopicsegError, Cancelled):
                APPEARANCES.write(project, {key: self._appearances[key] for key in sorted(in_use)})
