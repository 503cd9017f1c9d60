"""A model's classes beside the project's. Both use the same mask values."""

from dataclasses import replace

from napari_topicseg.collection.masks.legend import Legend, name_key
from napari_topicseg.errors import TopicsegError
from napari_topicseg.ldmrf.model import Model


def with_our_names(model: Model, ours: Legend) -> Model:
    """Training matches classes by name, so a deleted one must not share a name with one of ours."""
    names = set(map(name_key, ours.names))
    deleted = (each for each in model.legend if each.value not in ours)
    marked = [
        replace(each, name=f"{each.name} (deleted {each.value})")
        for each in deleted
        if name_key(each.name) in names
    ]
    return model.with_legend(Legend([*ours, *marked]))


def check_classes(theirs: Legend, ours: Legend, painted: set[int]) -> None:
    """Refuse a model that gives a painted value, or one of our names, another meaning."""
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
