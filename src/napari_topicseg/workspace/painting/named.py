"""What named topics add to the paint in training. It is never shown or saved as paint."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot


class NamedExamples(NamedTuple):
    """`key` stands for the names, and `values` are their classes'. `masks` is by image name."""

    key: str = ""
    values: frozenset[int] = frozenset()
    masks: Callable[[Job], Mapping[str, LabelSnapshot]] = lambda job: {}
