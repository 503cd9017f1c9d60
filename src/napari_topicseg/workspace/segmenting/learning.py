"""The model, and keeping it in step with the paint."""

from functools import partial
from pathlib import Path

from psygnal import Signal

from napari_topicseg.collection.masks.legend import Legend, name_key
from napari_topicseg.errors import TopicsegError
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.model_file import load_model
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.pipeline.train import Trainer
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.derived import Derived
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.notices import Notices
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.segmenting.trainings import Trained, Trainings
from napari_topicseg.workspace.storage.manifest import Training, training_inputs
from napari_topicseg.workspace.storage.state import ProjectState, as_saved

# In live mode, the full fit waits for this long a pause in painting.
PAUSE_SECONDS = 1.5


class Learning:
    """`changed` tells of any new state, and `trained` of another model, or of none."""

    changed = Signal()
    trained = Signal()

    def __init__(
        self, state: ProjectState, catalogue: Catalogue, paint: Paint, jobs: Jobs, notices: Notices
    ) -> None:
        self.settings = state.settings(TrainSettings, state.manifest.train_settings)
        self.trainer = Trainer(catalogue.images, self.settings)
        self.trainings = Trainings(state)
        self.activity, self.preparing = jobs.activity(), jobs.activity()
        self._state, self._paint, self._jobs, self._notices = state, paint, jobs, notices
        self._model: Derived[Model] = Derived(self.inputs)
        self._reading = jobs.activity()
        self._prepared = self._begun = False
        paint.changed.connect(self._follow)
        paint.legend_changed.connect(self._rename)

    @property
    def model(self) -> Model | None:
        return self._model.value

    @property
    def training(self) -> Training | None:
        return self.trainings.current if self.model else None

    @property
    def live(self) -> bool:
        return self._state.manifest.live

    @property
    def needs(self) -> str:
        """What training still needs, if anything."""
        painted = [self._paint.legend[value].name for value in self._paint.counts]
        if len(painted) == 1:
            return f"Only {painted[0]} is painted. Paint some background, or another class."
        return "" if painted else "Paint at least two classes."

    @property
    def stale(self) -> bool:
        """Whether the paint or the settings have changed since the model came into use."""
        return self._model.stale

    @property
    def behind(self) -> bool:
        """Whether live mode has work to do. It has none while a kept model is being read."""
        reading = self._reading.busy or not self._begun
        return self.live and not (self._model.fresh or self.needs or reading)

    def inputs(self) -> str:
        """Stands for the paint and the settings as they are now."""
        return training_inputs(self._paint.snapshot.digests, as_saved(self.settings))

    def resume(self) -> None:
        """Read the project's model, and catch up if the paint is newer."""
        self._begun = True
        if training := self.trainings.current:
            self._read(training, self._state.manifest.inputs)
        else:
            self._follow()

    def set_live(self, live: bool) -> None:
        self._state.update(live=live)
        self._follow()

    def set_settings(self, settings: TrainSettings) -> None:
        if settings != self.settings:
            self._use_settings(settings)
            self.activity.cancel()
            self._follow()

    def train(self) -> None:
        """Fit to all the paint and all the images, and keep the model in the project."""
        self._paint.editing.emit()
        self._jobs.scheduler.forget(self.train)
        if self.needs:
            self.activity.fail(self.needs)
            return
        trainer, labels = self.trainer, self._paint.snapshot
        training = Training(painted=frozenset(labels.masks))

        def work(job: Job) -> Trained:
            with self._jobs.turn(job):
                model = trainer.fit(labels, job)
            job.check()
            return self.trainings.save(training, model)

        self.activity.start("Training", work, partial(self._adopt, self.inputs()))

    def load(self, path: Path) -> None:
        """Use a saved model, until the paint next changes. Its classes join the project's."""

        def work(job: Job) -> Trained:
            return self.trainings.save(Training(), load_model(path))

        def done(trained: Trained) -> None:
            training, model = trained
            _check_classes(model.legend, self._paint.legend, self._paint.values_in_use())
            self._paint.fill("adding the model's classes", {}, model.legend)
            changes = {"base": training.model, "painted": frozenset(self._paint.snapshot.masks)}
            self._adopt(self.inputs(), Trained(training.model_copy(update=changes), model))

        self._jobs.scheduler.forget(self.train)
        self.activity.start("Reading the model", work, done)

    def _use_settings(self, settings: TrainSettings) -> None:
        if settings != self.settings:
            self.settings, self._prepared = settings, False
            self.trainer = Trainer(self.trainer.described.images, settings)
            self._state.update(train_settings=as_saved(settings))
            self.preparing.cancel()

    def _read(self, training: Training, inputs: str) -> None:
        def work(job: Job) -> Trained | str:
            try:
                return self.trainings.load(training)
            except TopicsegError as error:
                return str(error)

        def done(found: Trained | str) -> None:
            if isinstance(found, str):
                self.trainings.give_up(training)
                self._notices.add(f"{found} The file is kept.")
            else:
                self._adopt(inputs, found)
            self._follow()

        self._reading.start("Reading the model", work, done)

    def _adopt(self, inputs: str, trained: Trained) -> None:
        self._reading.cancel()
        self.trainings.use(trained.training, inputs)
        self._model.set(inputs, trained.model)
        self._paint.reserved = trained.model.legend.values
        self._rename()
        self.trained.emit()

    def _follow(self) -> None:
        self._jobs.scheduler.forget(self.train)
        if self.live and self._begun and not self._reading.busy:
            self.activity.cancel()
            if self.behind:
                self._jobs.scheduler.after(PAUSE_SECONDS, self.train)
            if self._paint.counts and not self._model.fresh:
                self._prepare()
        self.changed.emit()

    def _prepare(self) -> None:
        """Has an activity of its own, so that the next stroke does not cancel it."""
        trainer = self.trainer

        def work(job: Job) -> None:
            with self._jobs.turn(job):
                trainer.prepare(job)

        def done(_: None) -> None:
            self._prepared = True

        if not self._prepared and not self.preparing.busy:
            self.preparing.start("Studying the images", work, done)

    def _rename(self) -> None:
        if self.model:
            self._model.value = self.model.with_legend(self._paint.legend)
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
