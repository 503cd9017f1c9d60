"""Which predicted class stands for which true one."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from napari_topicseg.collection.masks.legend import LabelClass, Legend, name_key, unnamed_value


@dataclass(frozen=True)
class Matching:
    """One list of classes for two legends: the true ones, then those that are only predicted."""

    names: tuple[str, ...]
    true: dict[int, int]
    """The position in `names` of each true value."""
    predicted: dict[int, int]
    problem: str | None
    """Why the score may mislead: both sides have classes that the other lacks."""

    @property
    def shared(self) -> set[int]:
        """The positions of the classes that both sides have."""
        return set(self.true.values()) & set(self.predicted.values())


def match_classes(truth: Legend, predicted: Legend) -> Matching:
    """Match by name. A class with no name is matched by its value, if both files state theirs."""
    names: list[str] = []
    positions: dict[str, int] = {}

    def place(name: str) -> int:
        if name_key(name) not in positions:
            positions[name_key(name)] = len(names)
            names.append(name)
        return positions[name_key(name)]

    true = {each.value: place(each.name) for each in truth}
    named = {positions.get(name_key(each.name)) for each in predicted}
    guessed = {}
    for each in predicted:
        new = name_key(each.name) not in positions
        if new and _same_value(each, truth, predicted) and true[each.value] not in named:
            position = positions[name_key(each.name)] = true[each.value]
            names[position] = each.name if unnamed_value(names[position]) else names[position]
        guessed[each.value] = place(each.name)
    only_true = [names[n] for n in sorted(set(true.values()) - set(guessed.values()))]
    only_predicted = names[len(set(true.values())) :]
    shared = len(only_true) < len(set(true.values()))
    return Matching(tuple(names), true, guessed, _problem(only_true, only_predicted, shared))


def merge_legends(first: Legend, second: Legend) -> tuple[Legend, np.ndarray]:
    """`first` with the classes that only `second` has, and a table of `second`'s values in it."""
    matching = match_classes(first, second)
    classes = {each.value: each for each in first}
    values = {position: value for value, position in matching.true.items()}
    table = np.arange(256, dtype=np.uint8)
    for each in second:
        position, value = matching.predicted[each.value], each.value
        if matching.true.get(value) != position:
            if position not in values:
                free = (n for n in count(1) if n not in classes and n not in second)
                values[position] = new = next(free) if value in classes else value
                classes[new] = replace(each, value=new)
            value = values[position]
        table[each.value] = min(value, 255)
    return Legend(classes.values(), first.renumbered), table


def _same_value(each: LabelClass, truth: Legend, predicted: Legend) -> bool:
    if each.value not in truth or each.value in truth.renumbered | predicted.renumbered:
        return False
    return bool(unnamed_value(each.name) or unnamed_value(truth[each.value].name))


def _problem(only_true: list[str], only_predicted: list[str], shared: bool) -> str | None:
    if not only_true or not only_predicted:
        return None
    if shared and all(map(unnamed_value, only_true + only_predicted)):
        return None
    return (
        f"Only the ground truth has {_some(only_true)}, and only the prediction has "
        f"{_some(only_predicted)}."
    )


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(f'"{name}"' for name in names[:5]) + more
