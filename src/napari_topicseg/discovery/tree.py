"""The tree of topics, which joins those that are one thing, and puts the clean ones first."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

Group = tuple[int, ...]
"""Topics, in rising order."""
_SIZE_POWER = 0.07


@dataclass(frozen=True, eq=False)
class TopicTree:
    """Each row of `merges` joins two nodes, in SciPy's numbering: the topics, and then the rows.

    `quality` is higher for a cleaner and more distinct topic.
    """

    merges: np.ndarray
    quality: np.ndarray

    @classmethod
    def of(cls, distances: np.ndarray, sizes: np.ndarray, quality: np.ndarray) -> Self:
        """By average linkage, weighted by the topics' positive `sizes`.

        Small groups are joined a little sooner, so that slivers don't outlast the main things.
        """
        distances, sizes = distances.astype(np.float64), sizes.astype(np.float64)
        nodes, merges = np.arange(len(sizes)), np.empty((len(sizes) - 1, 2), np.int32)
        shut = np.eye(len(sizes), dtype=bool)
        for step in range(len(merges)):
            costs = distances / np.add.outer(1 / sizes, 1 / sizes) ** _SIZE_POWER
            kept, gone = pair = list(divmod(np.where(shut, np.inf, costs).argmin(), len(sizes)))
            merges[step] = nodes[pair]
            distances[kept] = distances[:, kept] = np.average(distances[pair], 0, sizes[pair])
            sizes[kept], nodes[kept] = sizes[pair].sum(), len(sizes) + step
            shut[gone] = shut[:, gone] = True
        return cls(merges, quality)

    @property
    def topics(self) -> int:
        return len(self.quality)

    def groups(self, count: int) -> list[Group]:
        """All the topics in `count` groups, or as near to that as they can be, the best first."""
        nodes: dict[int, Group] = {topic: (topic,) for topic in range(self.topics)}
        joined = self.merges[: max(0, self.topics - count)].tolist()
        for node, (one, other) in enumerate(joined, self.topics):
            nodes[node] = tuple(sorted(nodes.pop(one) + nodes.pop(other)))
        return self.ordered(nodes.values())

    def split(self, group: Group) -> tuple[Group, Group]:
        """Any two or more topics in two groups, where the tree first parts them. Better first."""
        for count in range(2, self.topics + 1):
            parts = [tuple(t for t in each if t in group) for each in self.groups(count)]
            if len(parts := [part for part in parts if part]) == 2:
                first, second = self.ordered(parts)
                return first, second
        raise ValueError("A single topic can't be split.")

    def ordered(self, groups: Iterable[Group]) -> list[Group]:
        """The groups by the quality of their best topics."""
        return sorted(groups, key=lambda group: (-self.quality[list(group)].max(), group))
