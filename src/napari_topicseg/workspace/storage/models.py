"""The model of each training, kept in the project so that the user can go back to it."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.atomic import atomic_write
from napari_topicseg.workspace.storage.manifest import Manifest, Training
from napari_topicseg.workspace.storage.project import Project

MOST_TRAININGS = 200
MOST_MODELS = 30
MOST_BYTES = 300 << 20


def thinned(trainings: Sequence[Training], needed: Collection[str | None]) -> tuple[Training, ...]:
    """The trainings within the limits. The oldest lose their models first, unless `needed`."""
    models = sum(each.kept for each in trainings)
    size, result = sum(each.size for each in trainings), []
    for age, each in zip(range(len(trainings), 0, -1), trainings, strict=True):
        if each.kept and each.model not in needed and (models > MOST_MODELS or size > MOST_BYTES):
            models, size = models - 1, size - each.size
            result.append(each.without_model())
        elif each.kept or age <= MOST_TRAININGS:
            result.append(each)
    return tuple(result)


def copy_model(project: Project, source: Path, target: Path) -> int:
    """Returns the size. The target is replaced only by a whole copy."""
    content = source.read_bytes()
    with atomic_write(project.writable(target)) as file:
        file.write(content)
    return len(content)


def write_model_in_use(project: Project, model: str, manifest: Manifest) -> None:
    """The project's own model file, which counts the classes that the project counts."""
    if not (manifest.objects_in_use or manifest.objects_from):
        copy_model(project, project.model_of(model), project.model)
        return
    from napari_topicseg.ldmrf.model_file import load_model, save_model  # It loads slowly.

    # The user is told of a damaged model when it is read for use.
    with suppress(TopicsegError):
        kept = load_model(project.model_of(model))
        objects = tuple(kind for kind in manifest.objects_in_use if kind.value in kept.legend)
        save_model(replace(kept, objects=objects), project.writable(project.model))


def remove_models(project: Project, models: Iterable[str]) -> None:
    for model in models:
        with suppress(OSError):
            project.writable(project.model_of(model)).unlink()


def match_files(project: Project, manifest: Manifest) -> Manifest:
    """Bring the manifest and the model files into line, as after a kill or a loss of either."""
    there = {path.stem for path in project.models.glob(f"{'[0-9a-f]' * 32}.topicseg")}
    trainings = [
        each if each.model in there else each.model_copy(update={"size": 0})
        for each in manifest.trainings
    ]
    manifest = manifest.model_copy(update={"trainings": tuple(trainings)})
    remove_models(project, there - manifest.kept.keys())
    if manifest.kept or not project.model.is_file():
        return manifest
    # Only the copy at the top is left, so the history starts from that.
    known = next((each for each in trainings if each.model == manifest.model), None)
    training = known or Training()
    size = copy_model(project, project.model, project.model_of(training.model))
    others = [each for each in trainings if each is not known]
    found = {"trainings": (*others, training.model_copy(update={"size": size}))}
    if not known:
        return manifest.model_copy(update=found | {"model": training.model, "inputs": ""})
    return manifest.model_copy(update=found)
