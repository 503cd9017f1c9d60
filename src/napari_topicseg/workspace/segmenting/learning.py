"""The model, and keeping it in step with the paint."""

from functools import partial
from pathlib import Path

from psygnal import Signal

from napari_topicseg.collection.masks.legend import Legend, name_key
from napari_topicseg.errors import TopicsegError
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.model_file import load_model, save_model
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.pipeline.train import Trainer
from napari_topicseg.runtime.cache import digest
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.context import Context, as_saved
from napari_topicseg.workspace.storage.manifest import Training

# In live mode, the full fit waits for this long a pause in painting.
PAUSE_SECONDS = 1.5


class Learning:
    """`changed` tells of any new state, and `trained` of a new model."""

    changed = Signal()
    trained = Signal()

    def __init__(self, context: Context) -> None:
        self.settings = context.settings(TrainSettings, context.manifest.train_settings)
        self.trainer = Trainer(context.catalogue.images, self.settings)
        self.model: Model | None = None
        self.training: Training | None = None
        self.activity, self.preparing = context.activity(), context.activity()
        self._context, self._paint = context, context.paint
        self._restoring = context.activities.new()
        self._prepared = self._restore_begun = False
        self._paint.changed.connect(self._follow)
        self._paint.legend_changed.connect(self._rename)

    @property
    def live(self) -> bool:
        return self._context.manifest.live

    @property
    def needs(self) -> str:
        """What training still needs, if anything."""
        painted = [self._paint.legend[value].name for value in self._paint.counts]
        if len(painted) == 1:
            return f"Only {painted[0]} is painted. Paint some background, or another class."
        return "" if painted else "Paint at least two classes."

    @property
    def stale(self) -> bool:
        """Whether the paint or the settings have changed since the model was made."""
        return self.training is None or self.training.inputs != self._inputs()

    @property
    def behind(self) -> bool:
        """Whether live mode has work to do."""
        return self.live and self.stale and not self.needs and self._looked

    @property
    def _looked(self) -> bool:
        """Whether the project's model has been looked for. Until then, nothing is out of date."""
        return self._restore_begun and not self._restoring.busy

    def restore(self) -> None:
        """Read the project's model, and catch up if the paint is newer."""
        path = self._context.project.model

        def work(job: Job) -> Model | str:
            try:
                return load_model(path) if path.exists() else ""
            except TopicsegError as error:
                return str(error)

        self._restore_begun = True
        self._restoring.start("Reading the model", work, self._restored)

    def set_live(self, live: bool) -> None:
        self._context.saver.save(live=live)
        self._follow()

    def set_settings(self, settings: TrainSettings) -> None:
        if settings != self.settings:
            self.settings, self._prepared = settings, False
            self.trainer = Trainer(self._context.catalogue.images, settings)
            self._context.saver.save(train_settings=as_saved(settings))
            self.preparing.cancel()
            self.activity.cancel()
            self._follow()

    def train(self) -> None:
        """Fit to all the paint and all the images, and save the model in the project."""
        context, trainer = self._context, self.trainer
        self._paint.editing.emit()
        context.scheduler.forget(self.train)
        if self.needs:
            self.activity.fail(self.needs)
            return
        labels = self._paint.snapshot
        training = Training(inputs=self._inputs(), painted=frozenset(labels.sheets))

        def work(job: Job) -> Model:
            context.warm_up.wait("train", job)
            with context.turn(job):
                return self._store(trainer.fit(labels, job), job)

        self.activity.start(
            "Training", work, partial(self._adopt, training), workers=context.workers
        )

    def load(self, path: Path) -> None:
        """Use a saved model, until the paint next changes. Its classes join the project's."""
        legend, in_use = self._paint.legend, self._paint.values_in_use()

        def work(job: Job) -> Model:
            model = load_model(path)
            _check_classes(model.legend, legend, in_use)
            return self._store(model, job)

        def done(model: Model) -> None:
            _check_classes(model.legend, self._paint.legend, self._paint.values_in_use())
            self._paint.fill("adding the model's classes", {}, model.legend)
            painted = frozenset(self._paint.snapshot.sheets)
            self._adopt(Training(inputs=self._inputs(), painted=painted), model)

        self._context.scheduler.forget(self.train)
        self.activity.start("Reading the model", work, done)

    def _inputs(self) -> str:
        return digest(self._paint.digest, as_saved(self.settings))

    def _store(self, model: Model, job: Job) -> Model:
        """The manifest disowns the old model first, as this job may yet be cancelled or killed."""
        job.check()
        saver, project = self._context.saver, self._context.project
        saver.save(training=None)
        saver.flush()
        save_model(model, project.writable(project.model))
        return model

    def _adopt(self, training: Training, model: Model) -> None:
        self.model, self.training = model, training
        self._paint.reserved = model.legend.values
        self._context.saver.save(training=training)
        self._rename()
        self.trained.emit()

    def _restored(self, found: Model | str) -> None:
        if not isinstance(found, str):
            if self.model is None:
                self._adopt(self._context.manifest.training or Training(inputs=""), found)
        elif found:
            self._context.project.protect(self._context.project.model)
            self._context.notices.add(f"{found} The file is kept.")
        self._follow()

    def _follow(self) -> None:
        scheduler = self._context.scheduler
        scheduler.forget(self.train)
        if self.live and self._looked:
            self.activity.cancel()
            if self.behind:
                scheduler.after(PAUSE_SECONDS, self.train)
            if self._paint.counts and self.stale:
                self._prepare()
        self.changed.emit()

    def _prepare(self) -> None:
        """Has an activity of its own, so that the next stroke does not cancel it."""
        context, trainer = self._context, self.trainer

        def work(job: Job) -> None:
            context.warm_up.wait("train", job)
            with context.turn(job):
                trainer.prepare(job)

        def done(_: None) -> None:
            self._prepared = True

        if not self._prepared and not self.preparing.busy:
            self.preparing.start("Studying the images", work, done, workers=context.workers)

    def _rename(self) -> None:
        if self.model:
            self.model = self.model.with_legend(self._paint.legend)
        self.changed.emit()


def _check_classes(theirs: Legend, ours: Legend, painted: set[int]) -> None:
    for each in theirs:
        if each.value in painted and name_key(ours[each.value].name) != name_key(each.name):
            raise TopicsegError(
                f"Class {each.value} is {each.name} in that model, but is painted as "
                f"{ours[each.value].name} here. Rename it, or use the model in a new project."
            )
    values = {name_key(each.name): each.value for each in theirs}
    for each in ours:
        if each.value not in theirs and name_key(each.name) in values:
            raise TopicsegError(
                f"{each.name} is class {values[name_key(each.name)]} in that model, but class "
                f"{each.value} here. Rename it, or use the model in a new project."
            )
