"""The list of trainings, which of them is in use, and the files of their models."""

from contextlib import suppress
from typing import NamedTuple

from napari_topicseg.errors import TopicsegError
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.model_file import load_model, save_model
from napari_topicseg.workspace.storage.manifest import Training
from napari_topicseg.workspace.storage.models import thinned
from napari_topicseg.workspace.storage.state import ProjectState


class Trained(NamedTuple):
    training: Training
    model: Model


class Trainings:
    """Saving and loading are slow. Only the main thread may change the list."""

    def __init__(self, state: ProjectState) -> None:
        self._state, self._project = state, state.project

    @property
    def all(self) -> tuple[Training, ...]:
        return self._state.manifest.trainings

    @property
    def current(self) -> Training | None:
        return self.kept(self._state.manifest.model)

    @property
    def base(self) -> Training | None:
        """The loaded model that the one in use goes on from."""
        return self.kept(self.current.base) if self.current else None

    @property
    def values(self) -> set[int]:
        """The mask values that any kept model has, which a new class should not take."""
        return {value for each in self.all if each.kept for value in each.values}

    def kept(self, model: str | None) -> Training | None:
        return self._state.manifest.kept.get(model or "")

    def chosen_for(self, inputs: str) -> Training | None:
        """The training that was last in use with this paint and these settings."""
        return self.kept(self._state.manifest.chosen.get(inputs))

    def save(self, training: Training, model: Model) -> Trained:
        path = self._project.writable(self._project.model_of(training.model))
        save_model(model, path)
        changes = {
            "size": path.stat().st_size,
            "estimate": model.estimate,
            "values": model.legend.values,
        }
        return Trained(training.model_copy(update=changes), model)

    def load(self, training: Training) -> Trained:
        return Trained(training, load_model(self._project.model_of(training.model)))

    def save_preview(self, preview: Trained | None, inputs: str) -> None:
        """On closing, so that the next fit goes on from what was last on show."""
        self._state.update(preview=None)
        with suppress(OSError, TopicsegError):
            path = self._project.writable(self._project.preview)
            if preview:
                save_model(preview.model, path)
                self._state.update(preview=preview.training, preview_inputs=inputs)
            else:
                path.unlink(missing_ok=True)

    def load_preview(self) -> Trained | None:
        with suppress(TopicsegError):
            if training := self._state.manifest.preview:
                return Trained(training, load_model(self._project.preview))
        return None

    def use(self, training: Training | None, inputs: str) -> None:
        """Choose a training for these inputs. A new one takes the place of an interim one."""
        trainings, model = self.all, training and training.model
        if training and not self.kept(training.model):
            others = [each for each in trainings if not each.interim]
            trainings = thinned([*others, training], {training.model, training.base})
        kept = {each.model for each in trainings if each.kept}
        chosen = self._state.manifest.chosen | {inputs: model}
        self._state.update(
            trainings=trainings,
            model=model,
            inputs=inputs,
            preview=None,
            chosen={key: each for key, each in chosen.items() if each in kept},
        )

    def amend(self, model: str, **fields: object) -> None:
        self._state.update(
            trainings=tuple(
                each.model_copy(update=fields) if each.model == model else each for each in self.all
            )
        )

    def give_up(self, training: Training) -> None:
        """Stop offering a model that can't be read. Its file moves to the `kept` folder."""
        self._project.protect(self._project.model_of(training.model))
        if training.model == self._state.manifest.model:
            self._project.protect(self._project.model)
        self.amend(training.model, size=0)
