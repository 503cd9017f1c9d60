"""Which classes are counted as objects, the user's edits, and what is learned from both."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from psygnal import Signal

from napari_topicseg.ldmrf.model import Model
from napari_topicseg.objects.edits import Edit, as_edited
from napari_topicseg.objects.object_class import ObjectClass
from napari_topicseg.pipeline.objects import learn_objects, limited, teach_objects
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.derived import Derived
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.segmenting.learning import Learning
from napari_topicseg.workspace.segmenting.results import Results
from napari_topicseg.workspace.storage.state import ProjectState

Kinds = tuple[ObjectClass, ...]

# Learning waits for this long a pause in editing.
PAUSE_SECONDS = 1.0
_LIMITS = ("min_size", "max_size", "border", "trim")


class _Learned(NamedTuple):
    """`usual` is what the images of `source` show, and `taught` adds what the edits do."""

    source: object
    usual: Kinds
    taught: Kinds


class Counting:
    """The project keeps the user's choices and edits, and the `kinds` for its own model file.

    Shapes are learned again for each model, except those that came with a loaded one.
    """

    changed = Signal()

    def __init__(
        self,
        state: ProjectState,
        catalogue: Catalogue,
        paint: Paint,
        learning: Learning,
        results: Results,
        jobs: Jobs,
    ) -> None:
        self.activity = jobs.activity()
        self._state, self._catalogue, self._paint = state, catalogue, paint
        self._learning, self._results, self._jobs = learning, results, jobs
        self._learned: Derived[_Learned] = Derived(self._inputs)
        self._undone: dict[str, list[Edit]] = defaultdict(list)
        learning.trained.connect(self._follow_model)
        results.finished.connect(self.learn)
        paint.legend_changed.connect(self._follow)

    @property
    def chosen(self) -> Kinds:
        """As the project stores them. A deleted class is counted again if that is undone."""
        return tuple(k for k in self._state.manifest.objects if k.value in self._paint.legend)

    @property
    def kinds(self) -> Kinds:
        """The chosen classes, with what was last learned about them."""
        learned, saved = self._learned.value, self._state.manifest.objects_in_use
        return _with_shapes(self.chosen, learned.taught if learned else saved)

    @property
    def settled(self) -> bool:
        """Whether `kinds` has learned from the present model and edits."""
        return self._learned.fresh

    @property
    def edits(self) -> Mapping[str, tuple[Edit, ...]]:
        return self._state.manifest.object_edits

    def count(self, value: int, counted: bool) -> None:
        if counted != any(kind.value == value for kind in self._state.manifest.objects):
            self._choose(value, ObjectClass(value=value) if counted else None)
            self.learn()

    def limit(self, value: int, **limits: Any) -> None:
        """Set `min_size`, `max_size`, `border` or `trim`. Raises `TopicsegError`."""
        self._choose(value, limited(next(k for k in self.chosen if k.value == value), **limits))

    def edit(self, name: str, edit: Edit) -> None:
        self._undone.pop(name, None)
        earlier = self.edits.get(name, ())
        weights = {kind.value: kind.weights for kind in as_edited(self.kinds, earlier)}
        self._set_edits(name, (*earlier, edit.model_copy(update={"weights": weights})))

    def can_redo(self, name: str) -> bool:
        return bool(self._undone.get(name))

    def undo(self, name: str) -> None:
        if edits := self.edits.get(name):
            self._undone[name].append(edits[-1])
            self._set_edits(name, edits[:-1])

    def redo(self, name: str) -> None:
        if self.can_redo(name):
            self._set_edits(name, (*self.edits.get(name, ()), self._undone[name].pop()))

    def finisher(self, model: Model) -> Callable[[Job], Model]:
        """What gives a job the present model with its counted classes, learning if need be."""
        chosen = tuple(kind for kind in self.chosen if kind.value in model.legend)
        known, learn = self._learned.value if self.settled else None, self._learner(model)

        def finish(job: Job) -> Model:
            shapes = (known or learn(job)).taught if chosen else ()
            return replace(model, objects=_with_shapes(chosen, shapes))

        return finish

    def _choose(self, value: int, kind: ObjectClass | None) -> None:
        kinds = [each for each in self._state.manifest.objects if each.value != value]
        self._store([*kinds, kind] if kind else kinds)

    def _store(self, kinds: Sequence[ObjectClass], **fields: Any) -> None:
        self._state.update(objects=tuple(sorted(kinds, key=lambda kind: kind.value)), **fields)
        self._follow()

    def _set_edits(self, name: str, edits: tuple[Edit, ...]) -> None:
        others = {other: own for other, own in self.edits.items() if other != name}
        self._state.update(object_edits=others | {name: edits} if edits else others)
        self._follow()

    def _follow_model(self) -> None:
        """A loaded model brings its counted classes along, once."""
        model, training = self._learning.model, self._learning.training
        manifest = self._state.manifest
        if model and model.objects and training and training.model != manifest.objects_from:
            kinds = {kind.value: kind for kind in (*manifest.objects, *model.objects)}
            self._store([*kinds.values()], objects_from=training.model)
        else:
            self._follow()

    def _follow(self) -> None:
        self._state.update(objects_in_use=self.kinds)
        if self.chosen and not self.settled:
            self._jobs.scheduler.after(PAUSE_SECONDS, self.learn)
        self.changed.emit()

    def _source(self) -> tuple[object, Kinds]:
        training = self._learning.training
        blank = [ObjectClass(value=kind.value) for kind in self.chosen]
        loaded = [kind for kind in self.chosen if kind.learned]
        return training and training.model, _with_shapes(blank, loaded)

    def _lessons(self) -> dict[str, tuple[Edit, ...]]:
        """The edits of the images in which objects were split or merged."""
        return {
            name: edits
            for name, edits in self.edits.items()
            if any(edit.action != "delete" for edit in edits)
        }

    def _inputs(self) -> object:
        return self._source(), self._lessons()

    def _learner(self, model: Model) -> Callable[[Job], _Learned]:
        """Takes what it needs now, on the main thread, and is called in a job."""
        images, labels = [*self._catalogue.volumes.values()], self._paint.snapshot
        source, edits, last = self._source(), self._lessons(), self._learned.value

        def learn(job: Job) -> _Learned:
            if last and last.source == source:
                usual = replace(model, objects=last.usual)
            else:
                kinds = tuple(kind for kind in source[1] if kind.value in model.legend)
                new = [model.legend[k.value].name for k in kinds if not k.learned]
                usual = learn_objects(replace(model, objects=kinds), images, new, job)
            taught = teach_objects(usual, images, edits, job, labels)
            return _Learned(source, usual.objects, taught.objects)

        return learn

    def learn(self) -> None:
        """The folder is segmented first, as learning then finds its results in the cache."""
        self._jobs.scheduler.forget(self.learn)
        model = self._learning.model
        if model and self.chosen and not (self.settled or self._results.activity.busy):
            learn = self._learner(model)

            def work(job: Job) -> _Learned:
                with self._jobs.turn(job):
                    return learn(job)

            done = partial(self._take, self._inputs())
            self.activity.start("Learning the objects' shapes", work, done)

    def _take(self, inputs: object, learned: _Learned) -> None:
        self._learned.set(inputs, learned)
        self._follow()


def _with_shapes(chosen: Sequence[ObjectClass], learned: Sequence[ObjectClass]) -> Kinds:
    """The limits of `chosen`, with the rest from `learned` where that has the class."""
    shapes = {kind.value: kind for kind in learned}
    return tuple(
        shapes.get(kind.value, kind).model_copy(update={n: getattr(kind, n) for n in _LIMITS})
        for kind in chosen
    )
