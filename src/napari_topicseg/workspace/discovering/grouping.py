"""Topics that are one thing: the slider through their tree, and the user's merges and splits."""

from collections.abc import Iterable
from functools import partial
from itertools import chain

from napari_topicseg.discovery.tree import Group
from napari_topicseg.workspace.discovering.topics import Topics
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.storage.state import ProjectState


class Grouping:
    """Groups that the user has made stay as they are while the slider moves."""

    def __init__(self, state: ProjectState, topics: Topics, paint: Paint) -> None:
        self._state, self._topics, self._paint = state, topics, paint

    @property
    def own(self) -> tuple[Group, ...]:
        return self._state.manifest.own_groups

    def set_count(self, count: int) -> None:
        """Cut the tree into this many groups."""
        self._state.update(groups=count)
        self._topics.regroup()

    def merge(self, groups: Iterable[Group]) -> None:
        self._make("merging topics", [tuple(sorted(chain(*groups)))])

    def split(self, groups: Iterable[Group]) -> None:
        """Halve each group that has several topics, where the tree parts them."""
        assert self._topics.discovery
        halves = (self._topics.discovery.tree.split(group) for group in groups if len(group) > 1)
        self._make("splitting topics", list(chain(*halves)))

    def reset(self) -> None:
        """Leave all the groups to the tree again."""
        self._change("regrouping the topics", ())

    def _make(self, title: str, groups: list[Group]) -> None:
        taken = set(chain(*groups))
        self._change(title, (*(each for each in self.own if taken.isdisjoint(each)), *groups))

    def _change(self, title: str, own: tuple[Group, ...]) -> None:
        if own != self.own:
            update = partial(self._topics.update, self._topics.generation)
            steps = partial(update, own_groups=self.own), partial(update, own_groups=own)
            self._paint.fill(title, {}, [], steps)
