"""What named topics add to the paint in training. It is never shown or saved as paint."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot


class TopicPoints(NamedTuple):
    """Sparse masks of one image. `examples` has the number of each example's topic, from 1.

    `unnamed` is 1 at the points that lie in no named topic.
    """

    examples: LabelSnapshot
    unnamed: LabelSnapshot


class NamedExamples(NamedTuple):
    """`key` stands for the names, and `classes` has the value of each topic's class, by its number.

    `points` is by image name.
    """

    key: str = ""
    classes: Mapping[int, int] = {}
    points: Callable[[Job], Mapping[str, TopicPoints]] = lambda job: {}

    @property
    def values(self) -> frozenset[int]:
        return frozenset(self.classes.values())

    def masks(self, job: Job) -> dict[str, LabelSnapshot]:
        """The examples in their classes' values."""
        found = ((name, each.examples) for name, each in self.points(job).items())
        return {name: mask.renumbered(self.classes) for name, mask in found if mask.chunks}
