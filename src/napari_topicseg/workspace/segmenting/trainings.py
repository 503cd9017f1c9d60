"""The list of trainings, which of them is in use, and the files of their models."""

from typing import NamedTuple

from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.model_file import load_model, save_model
from napari_topicseg.workspace.storage.manifest import Training
from napari_topicseg.workspace.storage.models import thinned
from napari_topicseg.workspace.storage.state import ProjectState


class Trained(NamedTuple):
    training: Training
    model: Model


class Trainings:
    """`save` and `load` are slow, and for jobs. The rest is for the main thread."""

    def __init__(self, state: ProjectState) -> None:
        self._state, self._project = state, state.project

    @property
    def all(self) -> tuple[Training, ...]:
        return self._state.manifest.trainings

    @property
    def current(self) -> Training | None:
        return self.kept(self._state.manifest.model)

    def kept(self, model: str | None) -> Training | None:
        return self._state.manifest.kept.get(model or "")

    def chosen_for(self, inputs: str) -> Training | None:
        """The training that was last in use with this paint and these settings."""
        return self.kept(self._state.manifest.chosen.get(inputs))

    def save(self, training: Training, model: Model) -> Trained:
        path = self._project.writable(self._project.model_of(training.model))
        save_model(model, path)
        changes = {"size": path.stat().st_size, "estimate": model.estimate}
        return Trained(training.model_copy(update=changes), model)

    def load(self, training: Training) -> Trained:
        return Trained(training, load_model(self._project.model_of(training.model)))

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
