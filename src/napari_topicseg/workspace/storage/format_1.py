"""Bringing a project of format 1 up to date. Each step can be cut short, and done again."""

from collections.abc import Collection, Mapping
from contextlib import suppress

import numpy as np

from napari_topicseg.errors import TopicsegError
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.runtime.cache import digest
from napari_topicseg.workspace.labels.chunks import Chunk
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.storage.manifest import FORMAT, Manifest, training_inputs
from napari_topicseg.workspace.storage.project import Project
from napari_topicseg.workspace.storage.records import RESULTS
from napari_topicseg.workspace.storage.state import as_saved

# What stood for the default settings in the digest of a training's inputs.
_DEFAULTS = {"modalities": ["context", "contrast", "detail"]}


def upgrade(
    project: Project,
    manifest: Manifest,
    masks: Mapping[str, LabelSnapshot],
    present: Collection[str],
) -> Manifest:
    """Translate the digests of paint, so that what was up to date still is.

    The project stays of format 1 until the manifest that this returns is written.
    """
    old = {name: _digest(masks[name][...]) for name in sorted(masks) if name in present}
    new = {name: masks[name].digest for name in old}
    results = RESULTS.read(project)
    for name, result in results.items():
        if result.paint == old.get(name):
            results[name] = result.model_copy(update={"paint": new[name]})
    RESULTS.write(project, results)
    fresh = manifest.inputs == training_inputs(old, manifest.train_settings or _DEFAULTS)
    inputs = ""
    if fresh:
        with suppress(TopicsegError):
            inputs = training_inputs(new, as_saved(TrainSettings.preset(**manifest.train_settings)))
    # A model was loaded if there is no paint, or if there was none when it came into use.
    trainings = tuple(
        each.model_copy(update={"base": each.model})
        if each.kept and (not new or (manifest.inputs and not each.painted))
        else each
        for each in manifest.trainings
    )
    chosen = {inputs: manifest.model} if inputs and manifest.model else {}
    changes = {"format": FORMAT, "inputs": inputs, "chosen": chosen, "trainings": trainings}
    return manifest.model_copy(update=changes)


def _digest(mask: np.ndarray) -> str:
    runs = Chunk.of(mask)
    assert runs
    return digest(mask.shape, runs.values, runs.lengths)
