"""Naming topics as classes, which is enough to train on."""

from collections.abc import Collection
from functools import partial
from typing import Any

from psygnal import Signal

from napari_topicseg.collection.masks.legend import LabelClass
from napari_topicseg.runtime.cache import digest
from napari_topicseg.workspace.discovering.examples import TopicExamples
from napari_topicseg.workspace.discovering.topics import Topics
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.jobs.scheduler import Call
from napari_topicseg.workspace.painting.classes import Classes
from napari_topicseg.workspace.painting.history import Edit
from napari_topicseg.workspace.painting.named import NamedExamples
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.storage.state import ProjectState


class Naming:
    """`changed` gives the `examples` that the names stand for. Each naming is a step of undo."""

    changed = Signal(NamedExamples)

    def __init__(
        self,
        state: ProjectState,
        catalogue: Catalogue,
        topics: Topics,
        paint: Paint,
        classes: Classes,
    ) -> None:
        self.examples = NamedExamples()
        self._state, self._catalogue, self._topics = state, catalogue, topics
        self._paint, self._classes = paint, classes
        topics.changed.connect(self._follow)
        classes.on_removal = self._pass_on
        self._follow()

    def name(self, topics: Collection[int], name: str) -> None:
        """Make these topics examples of a class, which is added if none has that name."""
        if name.strip():
            chosen = self._classes.named(name) or self._classes.draft(name)
            self._change(f"naming {chosen.name}", topics, chosen)
            self._classes.activate(chosen.value)

    def unname(self, topics: Collection[int]) -> None:
        self._change("removing a topic's name", topics, None)

    def _change(self, title: str, topics: Collection[int], chosen: LabelClass | None) -> None:
        """A class that naming added goes with its last topic, unless it has paint."""
        self._paint.editing.emit()
        manifest, legend = self._state.manifest, self._paint.legend
        names = {n: name for n, name in manifest.topic_names.items() if n not in topics}
        names |= dict.fromkeys(topics, chosen.name) if chosen else {}
        if names == manifest.topic_names and not (chosen and chosen.value not in legend):
            return
        new = [chosen] if chosen and chosen.value not in legend else []
        added = {*manifest.topic_classes, *(each.value for each in new)}
        unused = added - self._paint.values_in_use()
        gone = [c for c in legend if c.value in unused and c.name not in names.values()]
        classes: dict = {c.value: (None, c) for c in new} | {c.value: (c, None) for c in gone}
        kept = tuple(sorted(added.difference(each.value for each in gone)))
        steps = self._steps(topic_names=names, topic_classes=kept)
        self._classes.do(Edit(title, classes=classes, besides=steps))

    def _pass_on(self, old: LabelClass, successor: LabelClass | None) -> tuple[Call, Call]:
        """The topics of a class that is merged take the other's name."""
        manifest, heir = self._state.manifest, successor.name if successor else ""
        names = {n: heir if name == old.name else name for n, name in manifest.topic_names.items()}
        return self._steps(
            topic_names={n: name for n, name in names.items() if name},
            topic_classes=tuple(value for value in manifest.topic_classes if value != old.value),
        )

    def _steps(self, **after: Any) -> tuple[Call, Call]:
        before = {field: getattr(self._state.manifest, field) for field in after}
        update = partial(self._topics.update, self._topics.generation)
        return partial(update, **before), partial(update, **after)

    def _follow(self) -> None:
        manifest = self._state.manifest
        classes = {n: self._topics.class_of(n) for n in sorted(manifest.topic_names)}
        values = {n: each.value for n, each in classes.items() if each and manifest.maps}
        key = digest(manifest.maps, list(values.items())) if values else ""
        if key != self.examples.key:
            points = TopicExamples(self._topics.read, self._catalogue.by_name, values)
            self.examples = NamedExamples(key, {n + 1: v for n, v in values.items()}, points)
            self.changed.emit(self.examples)
