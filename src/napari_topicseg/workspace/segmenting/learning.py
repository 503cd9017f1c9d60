"""The model, and keeping it in step with the paint."""

from functools import partial
from pathlib import Path

from psygnal import Signal

from napari_topicseg.errors import TopicsegError
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.model_file import load_model
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.pipeline.apply import for_images
from napari_topicseg.pipeline.train import Trainer
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.derived import Derived
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.notices import Notices
from napari_topicseg.workspace.painting.named import NamedExamples
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.segmenting.model_classes import check_classes, with_our_names
from napari_topicseg.workspace.segmenting.refit import Refit
from napari_topicseg.workspace.segmenting.trainings import Trained, Trainings
from napari_topicseg.workspace.storage.manifest import Training, training_inputs
from napari_topicseg.workspace.storage.state import ProjectState, as_saved

# In live mode, the full fit waits for this long a pause in painting.
PAUSE_SECONDS = 1.5
RETRY_SECONDS = 0.05


class Learning:
    """`changed` tells of any new state, and `trained` of another model, or of none.

    Each fit goes on from what the user was last shown: the `preview` if there is one, and
    otherwise the model. Paint, named topics and settings that have had a model before get that
    one back.
    """

    changed = Signal()
    trained = Signal()

    def __init__(
        self, state: ProjectState, catalogue: Catalogue, paint: Paint, jobs: Jobs, notices: Notices
    ) -> None:
        self.settings = state.settings(TrainSettings, state.manifest.train_settings)
        self.trainer = Trainer(list(catalogue.volumes.values()), self.settings)
        self.trainings = Trainings(state)
        self.preview: Derived[Trained] = Derived(self.inputs)
        self.activity, self.preparing, self.reading = (jobs.activity() for _ in range(3))
        self._state, self._paint, self._jobs, self._notices = state, paint, jobs, notices
        self._images, self._resuming = list(catalogue.volumes.values()), jobs.activity()
        self._planes = catalogue.images
        self._model: Derived[Model] = Derived(self.inputs)
        self._prepared = self._resumed = False
        self._named = NamedExamples()
        paint.changed.connect(self._follow_paint)
        paint.legend_changed.connect(self._rename)
        self.activity.changed.connect(self._keep_interim)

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
    def named(self) -> NamedExamples:
        """The named topics, once they and the paint make two classes."""
        return NamedExamples() if self.needs_afresh else self._named

    @property
    def needs(self) -> str:
        """What training still needs, if anything."""
        if not self.trainings.base:
            return self.needs_afresh
        return "" if self._paint.counts or self.named.key else "Paint where the model is wrong."

    @property
    def needs_afresh(self) -> str:
        values = self._named.values.union(self._paint.counts)
        painted = [each.name for each in self._paint.legend if each.value in values]
        if len(painted) == 1 and not self._paint.counts:
            return f"Only {painted[0]} is named. Name a topic of another class, or paint one."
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
        waiting = self.reading.busy or not self._resumed
        return self.live and not (self._model.fresh or self.needs or waiting)

    def inputs(self) -> str:
        """Stands for the paint and the settings as they are now and, after a colon, the names."""
        inputs = training_inputs(self._paint.snapshot.digests, as_saved(self.settings))
        return f"{inputs}:{self.named.key}" if self.named.key else inputs

    def refit(self, *, afresh: bool = False) -> Refit:
        """What a job needs in order to learn the present paint."""
        training, model = self.training, self.model
        last = Trained(training, model) if training and model else None
        shown = self.preview.value or last
        keys = [each.key for each in (self.preview, self._model) if each.value]
        shown, last = (None, None) if afresh else (shown, last)
        renamed = shown is not None and any(_names_in(key) != self.named.key for key in keys)
        labels = self._paint.snapshot
        return Refit(self.trainer, labels, shown, self.trainings, self.named, renamed, last)

    def set_named(self, named: NamedExamples) -> None:
        if named.key != self._named.key:
            self._named = named
            self._follow_paint()

    def outlive_names(self) -> None:
        """The named topics are gone. The model that they taught stays, as if it had been loaded."""
        training, model = self.training, self.model
        if training and model and _names_in(self._model.key):
            self._named = NamedExamples()
            self.activity.cancel()
            self.trainings.amend(training.model, base=training.model)
            self._adopt(self.inputs(), Trained(self.training or training, model))

    def resume(self) -> None:
        """Read the project's model and preview, and take up what was left to do."""
        training, manifest = self.trainings.current, self._state.manifest

        def work(job: Job) -> tuple[Trained | str | None, Trained | None]:
            found = self._try_loading(training, job) if training else None
            return found, self.trainings.load_preview()

        def done(found: tuple[Trained | str | None, Trained | None]) -> None:
            if self.model is None:
                if training and found[0]:
                    self._take(training, manifest.inputs, found[0])
                self.preview.set(manifest.preview_inputs, found[1])
            self._resumed = True
            self._follow()
            if self._model.fresh and training and training.interim:
                self.train()

        self._resuming.start("Reading the model", work, done)

    def close(self) -> None:
        if self._resumed:
            self.trainings.save_preview(self.preview.value, str(self.preview.key or ""))

    def set_live(self, live: bool) -> None:
        self._state.update(live=live)
        self._follow()

    def set_settings(self, settings: TrainSettings) -> None:
        if settings != self.settings:
            self._use_settings(settings)
            self.activity.cancel()
            if self._paint.masks or self.named.key:
                self._go_back()
            self._follow()

    def train(self, *, afresh: bool = False) -> None:
        """Fit to all the paint and all the images, and keep the model in the project."""
        self._paint.editing.emit()
        self._jobs.scheduler.forget(self.train)
        if needs := self.needs_afresh if afresh else self.needs:
            self.activity.fail(needs)
            return
        # Going on from a preview that is under way spares comparing the paint a second time.
        if self.behind and self._jobs.on_screen.locked() and not afresh:
            self._jobs.scheduler.after(PAUSE_SECONDS, self.train)
            return
        if (self.reading.busy or not self._resumed) and not afresh:
            self._jobs.scheduler.after(RETRY_SECONDS, self.train)
            return
        refit, adopt = self.refit(afresh=afresh), partial(self._adopt, self.inputs())

        def work(job: Job) -> Trained:
            with self._jobs.turn(job):
                return refit.full(job, lambda each: self.activity.relay(job, partial(adopt, each)))

        self.activity.start("Training", work, adopt)

    def restore(self, training: Training) -> None:
        """Use an earlier training's model and settings, until the paint next changes."""
        self._paint.editing.emit()
        self._read(training, None)

    def load(self, path: Path) -> None:
        """Use a saved model with its settings and classes. New paint then refines it."""

        def work(job: Job) -> Trained:
            return self.trainings.save(Training(), for_images(load_model(path), self._planes, job))

        def done(trained: Trained) -> None:
            training, model = trained
            check_classes(model.legend, self._paint.legend, self._paint.values_in_use())
            self._paint.fill("adding the model's classes", {}, model.legend)
            changes = {"base": training.model, "painted": frozenset(self._paint.snapshot.masks)}
            self._take(training, None, Trained(training.model_copy(update=changes), model))

        self._jobs.scheduler.forget(self.train)
        self.activity.start("Reading the model", work, done)

    def _use_settings(self, settings: TrainSettings) -> None:
        if settings != self.settings:
            self.settings, self._prepared = settings, False
            self.trainer = Trainer(self._images, settings)
            self._state.update(train_settings=as_saved(settings))
            self.preparing.cancel()

    def _read(self, training: Training, inputs: str | None) -> None:
        self._jobs.scheduler.forget(self.train)
        self.activity.cancel()
        take = partial(self._take, training, inputs)
        self.reading.start("Reading the model", partial(self._try_loading, training), take)

    def _try_loading(self, training: Training, job: Job) -> Trained | str:
        try:
            return self.trainings.load(training)
        except TopicsegError as error:
            return str(error)

    def _take(self, training: Training, inputs: str | None, found: Trained | str) -> None:
        """Use a model from a file. With no `inputs`, it and its settings go with the paint."""
        if isinstance(found, str):
            self.trainings.give_up(training)
            self._notices.add(f"{found} The file is kept.")
            self._follow()
            return
        if inputs is None or (inputs == self.inputs() and training.base == training.model):
            self._use_settings(found.model.settings)
            inputs = self.inputs()
        self._adopt(inputs, found)

    def _adopt(self, inputs: str, trained: Trained | None) -> None:
        self.reading.cancel()
        self.preview.clear()
        self.trainings.use(trained and trained.training, inputs)
        self._model.set(inputs, trained and trained.model)
        self._paint.reserved = self.trainings.values.union(
            trained.model.legend.values if trained else ()
        )
        self._rename()
        self.trained.emit()

    def _keep_interim(self) -> None:
        """A training that was cancelled, or failed, ends with the best model that it had."""
        if not self.activity.busy and self.training and self.training.interim:
            self.trainings.amend(self.training.model, interim=False)
            self._jobs.scheduler.post(self.changed.emit)

    def _follow_paint(self) -> None:
        self._go_back()
        self._follow()

    def _go_back(self) -> None:
        """To the model that these inputs have had before or, with no paint, to where it began."""
        if not self._resumed:
            return
        self.reading.cancel()
        earlier, base = self.trainings.chosen_for(self.inputs()), self.trainings.base
        blank = not (self._paint.masks or self.named.key)
        unnamed = self.needs_afresh and _names_in(self._model.key)
        if self._model.fresh:
            self.activity.cancel()
        elif earlier:
            self._read(earlier, self.inputs())
        elif (blank or unnamed) and not base:
            self.activity.cancel()
            self._adopt(self.inputs(), None)
        elif blank and base:
            self._read(base, None)

    def _follow(self) -> None:
        self._jobs.scheduler.forget(self.train)
        if self.live and self._resumed and not (self._model.fresh or self.reading.busy):
            self.activity.cancel()
            if self.behind:
                self._jobs.scheduler.after(PAUSE_SECONDS, self.train)
            if self._paint.counts or self._named.key:
                self._prepare()
        self.changed.emit()

    def _prepare(self) -> None:
        """Has an activity of its own, so that the next stroke does not cancel it."""
        refit = self.refit()

        def work(job: Job) -> None:
            with self._jobs.turn(job):
                refit.prepare(job)

        def done(_: None) -> None:
            self._prepared = True

        if not self._prepared and not self.preparing.busy:
            self.preparing.start("Studying the images", work, done)

    def _rename(self) -> None:
        if self.model:
            self._model.value = with_our_names(self.model, self._paint.legend)
        self.changed.emit()


def _names_in(inputs: object) -> str:
    """The part of some `Learning.inputs` that stands for the named topics."""
    return str(inputs).partition(":")[2]
