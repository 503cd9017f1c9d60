"""All that the user has made or chosen in a project."""

import threading
from collections.abc import Mapping
from typing import Any

from psygnal import Signal

from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.settings import Settings
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.storage.manifest import Manifest
from napari_topicseg.workspace.storage.project import Project


class ProjectState:
    """`manifest` and `masks`, the paint by image, are replaced and never changed in place.

    Any thread may read or update them. `changed` gives the new manifest and the masks that
    changed, in the order of the updates and on the thread that made each.
    """

    changed = Signal(Manifest, dict)
    mask_set_aside = Signal(str)

    def __init__(
        self, project: Project, manifest: Manifest, masks: Mapping[str, LabelSnapshot]
    ) -> None:
        self.project, self.manifest, self.masks = project, manifest, masks
        self._lock = threading.RLock()

    def update(self, masks: Mapping[str, LabelSnapshot] | None = None, /, **fields: Any) -> None:
        """Change some images' paint and some of the manifest's fields, as one."""
        with self._lock:
            if masks:
                merged = {**self.masks, **masks}
                self.masks = {name: mask for name, mask in merged.items() if mask.chunks}
            elif all(getattr(self.manifest, name) == value for name, value in fields.items()):
                return
            self.manifest = self.manifest.model_copy(update=fields)
            self.changed.emit(self.manifest, dict(masks or {}))

    def set_aside(self, name: str) -> None:
        """Forget an image's paint, and leave its file as it is."""
        with self._lock:
            self.masks = {other: mask for other, mask in self.masks.items() if other != name}
            self.mask_set_aside.emit(name)

    def settings[Kind: Settings](self, kind: type[Kind], saved: dict[str, Any]) -> Kind:
        """The saved settings or, with a warning in the project, the defaults."""
        try:
            return kind.preset(**saved)
        except TopicsegError as error:
            self.project.warnings.append(
                f"The saved settings can't be used, so the defaults apply. {error}"
            )
            return kind.preset()


def as_saved(settings: Settings) -> dict[str, Any]:
    """What the manifest keeps of some settings: those that differ from the defaults."""
    return settings.model_dump(mode="json", exclude_defaults=True)
