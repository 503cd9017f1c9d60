"""The list of what was written in an output folder, as docs/formats.md describes it."""

import json
from contextlib import suppress
from pathlib import Path

from napari_topicseg.collection.folders.listing import OUTPUT_MARKER
from napari_topicseg.collection.images.fingerprints import file_digest
from napari_topicseg.runtime.atomic import atomic_write, stays_inside

_UNLISTED_END = b"Masks that are newer than this file are the user's, and are never replaced.\n"


class Ledger:
    """One JSON object a line. A file is listed before it is put in place, so a kill loses nothing.

    `source` names the model that made the files. `digests` has the contents that each file may
    have: two, from when its new version is listed until the list is next rewritten. `masks` has
    the digest of the mask that each image's files were made from.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / OUTPUT_MARKER
        self.source = ""
        self.digests: dict[str, set[str]] = {}
        self.masks: dict[str, str] = {}
        with suppress(FileNotFoundError), self._path.open("rb") as lines:
            for line in lines:
                # A line that is cut short or damaged lists nothing, which only protects more.
                with suppress(ValueError, RecursionError):
                    self._note(json.loads(line))

    def vouches_for(self, name: str) -> bool:
        """Whether the file is listed and unchanged."""
        return name in self.digests and file_digest(self.folder / name) in self.digests[name]

    def append(self, **entry: str) -> None:
        with self._path.open("ab") as file:
            file.write(_line(entry))
        self._note(entry)

    def rewrite(self) -> None:
        with atomic_write(self._path) as file:
            file.write(_line({"model": self.source}))
            for name, digests in self.digests.items():
                file.writelines(_line({"file": name, "sha256": each}) for each in sorted(digests))
            file.writelines(_line({"image": k, "mask": v}) for k, v in self.masks.items())

    def unlisted_end(self) -> int | None:
        """When an export of release 0.1.0, which listed no files, came to its end here, in ns."""
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            if file.read(1024).endswith(_UNLISTED_END):
                return self._path.stat().st_mtime_ns
        return None

    def _note(self, entry: object) -> None:
        match entry:
            case {"model": str(source)}:
                self.source = source
            case {"file": str(name), "sha256": str(digest)}:
                self.digests.setdefault(stays_inside(name), set()).add(digest)
            case {"image": str(name), "mask": str(digest)}:
                self.masks[name] = digest


def _line(entry: dict[str, str]) -> bytes:
    return f"{json.dumps(entry)}\n".encode()
