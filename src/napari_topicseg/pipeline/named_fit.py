"""A first model from named topics, which paint then goes on from."""

from dataclasses import replace

from napari_topicseg.collection.masks.masks import Masks
from napari_topicseg.ldmrf.memory import Inheritance
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.rehearsal import rehearsal_of
from napari_topicseg.pipeline.continuation import Continuation
from napari_topicseg.pipeline.train import Trainer
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.threads import single_threaded


def fit_named(trainer: Trainer, named: Masks, paint: Masks, both: Masks, job: Job) -> Model:
    """Fit afresh to `both`, which is the `paint` on top of the examples of the `named` topics.

    The model remembers the paint as its own, and inherits the topics' examples as it would those
    of images that are gone. So training goes on from it with the paint alone, here or elsewhere.
    """
    model, described = trainer.fit(both, job), trainer.described
    extractor, values = model.extractor, model.legend.values
    with single_threaded():
        painted, topics = (
            Continuation.afresh(described.paints(each, extractor, job), model.legend)
            for each in (paint, named)
        )
        points = list(described.painted(topics, named, extractor, {}, job).values())
        rehearsal = rehearsal_of(model, points, [], None)
    histories = painted.for_new_experts().resumed(model).memory.histories
    examples = topics.examples()[list(values)]
    inheritance = Inheritance(values, examples, rehearsal, None)
    return replace(
        model, memory=replace(model.memory, histories=histories, inheritance=inheritance)
    )
