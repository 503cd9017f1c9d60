"""The overview that a view keeps, so that a run of refits reads the whole image only once."""

from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.prediction import Overview


def overview_for(model: Model, view: View) -> Overview:
    """With the class proportions that the view has kept for these classes, if it has any."""
    kept = view.whole.derived(_kept)
    if model.legend.values not in kept:
        renew_overview(model, view)
    coders = {name: model.extractor.coder(view, name) for name in model.parameters.evidence.names}
    return Overview(coders, kept[model.legend.values][1].gamma)


def renew_overview(model: Model, view: View, made: Overview | None = None) -> bool:
    """Keep this model's own overview, which may be `made` already. False if it was kept before."""
    kept, classes = view.whole.derived(_kept), model.legend.values
    if new := classes not in kept or kept[classes][0] is not model.parameters:
        kept[classes] = model.parameters, made or Overview.of(model, view, None)
    return new


def _kept(view: View) -> dict[tuple[int, ...], tuple[object, Overview]]:
    return {}
