"""What the `candidates` layer shows: this image's segments, by their rank for the chosen topic."""

from functools import partial

import numpy as np
from psygnal import Signal

from napari_topicseg.discovery.result import Discovery
from napari_topicseg.discovery.tree import Group
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.discovering.segments import Segments
from napari_topicseg.workspace.discovering.topics import Topics
from napari_topicseg.workspace.images.current import Current
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.labels.store import LabelStore


class Candidates:
    """`picture` holds ranks from 1 to `count`, and `count + 1` along the outlined segment.

    `cut` is the segmentation on show. With None, each pixel has its best rank in any of them.
    """

    changed = Signal()
    redrawn = Signal()

    def __init__(self, current: Current, topics: Topics, jobs: Jobs) -> None:
        self.segments: Segments | None = None
        self.cut: int | None = None
        self.picture: np.ndarray | LabelStore | None = None
        self.count = 0
        self.activity = jobs.activity(quiet=True)
        self._current, self._topics, self._jobs = current, topics, jobs
        self._drawing, self._ranking = jobs.activity(quiet=True), jobs.activity(quiet=True)
        self._outlined: int | None = None
        self._objections: set[str] = set()
        self._group: Group = ()
        self._ranks: np.ndarray | None = None
        self._folder_ranks: np.ndarray | None = None
        self._ranked: tuple[Discovery | None, Group] = (None, ())
        current.changed.connect(self._load)
        current.looked.connect(self._load)
        topics.found.connect(self._start_again)
        topics.changed.connect(self._rank)

    def show_cut(self, cut: int | None) -> None:
        self.cut = cut
        self._draw()

    @property
    def shaded(self) -> bool:
        return self._topics.topic is not None and not self._objections

    def suspend_shading(self, reason: str, suspended: bool) -> None:
        """The shading stays off while any reason holds."""
        if suspended != (reason in self._objections):
            self._objections ^= {reason}
            self._outlined = None
            self._draw()

    @property
    def outlined(self) -> int | None:
        """The segment of this image that has an outline."""
        here = self.segments and self._outlined in self.segments.ids
        return self._outlined if here else None

    def outline(self, segment: int | None) -> None:
        if segment != self._outlined:
            self._outlined = segment
            self._draw()

    def visit(self, segment: int) -> None:
        """Go to a segment's image and segmentation, and outline it."""
        assert self._topics.discovery
        self.cut, self._outlined = int(self._topics.discovery.cut[segment]), segment
        self._current.go(self._topics.image_of(segment).name)
        self._draw()

    def contact_sheet(self) -> np.ndarray | None:
        """All of this image's segmentations in one picture, once the topics' `pictures` has it."""
        image, group = self._current.plane, self._group
        return (
            self._topics.contact_sheet(image, group) if image and group and self.segments else None
        )

    def describe(self, y: float, x: float) -> str:
        """The facts about the segment that is shown at a position."""
        segments, ranks, group = self.segments, self._ranks, self._group
        if not (segments and self.shaded) or ranks is None:
            return ""
        if (atom := segments.column(y, x)) is None:
            return ""
        cut = int(ranks[:, atom].argmin()) if self.cut is None else self.cut
        discovery, segment = segments.discovery, segments.table[cut, atom]
        folder, divergence = self._folder_ranks, discovery.divergence[segment, group].min()
        in_folder = (
            "" if folder is None else f", {folder[segment]:,} of {len(folder):,} in the folder"
        )
        k, scale = discovery.cuts[cut]
        return (
            f"Rank {ranks[cut, atom]} of {len(segments.ids)} here{in_folder}. "
            f"Divergence {f'{divergence:.2f}' if np.isfinite(divergence) else 'unknown'}, "
            f"K = {k} at {scale} px."
        )

    def _start_again(self) -> None:
        self.cut = self._outlined = None
        self._load()

    def _load(self) -> None:
        discovery, image = self._topics.discovery, self._current.plane
        self.activity.cancel()
        self._take(None)
        if discovery and image:

            def work(job: Job) -> Segments | None:
                if not discovery.covers(image):
                    return None
                self._jobs.warm_up.wait("discover", job)
                return Segments(discovery, *discovery.regions(image))

            self.activity.start("Finding this image's segments", work, self._take)

    def _take(self, segments: Segments | None) -> None:
        self.segments = segments
        self._rank()

    def _rank(self) -> None:
        group = self._topics.group
        if group != self._group:
            self._group, self._outlined = group, None
        self._ranks = self.segments.ranks(group) if self.segments and group else None
        self._draw()

    def _rank_folder(self) -> None:
        discovery, group = self._topics.discovery, self._group
        if (discovery, group) != self._ranked:
            self._ranking.cancel()
            self._ranked, self._folder_ranks = (discovery, group), None
            if discovery and group:
                keep = partial(setattr, self, "_folder_ranks")
                self._ranking.start("Ranking", lambda job: discovery.folder_rank(group), keep)

    def _draw(self) -> None:
        if self.shaded:
            self._rank_folder()
        segments, ranks = self.segments, self._ranks if self.shaded else None
        outlined = self.outlined
        if segments and (ranks is not None or outlined is not None):
            work = partial(_picture, segments, ranks, self.cut, outlined)
            self._drawing.start("Shading", work, partial(self._show, len(segments.ids)))
        else:
            self._drawing.cancel()
            self._show(self.count, None)
        self.changed.emit()

    def _show(self, count: int, picture: np.ndarray | None) -> None:
        if picture is not None or self.picture is not None:
            self.count = count
            self.picture = None if picture is None else self._current.placed(picture)
            self.redrawn.emit()


def _picture(
    segments: Segments, ranks: np.ndarray | None, cut: int | None, outlined: int | None, job: Job
) -> np.ndarray:
    border = len(segments.ids) + 1
    ranks = np.zeros_like(segments.table) if ranks is None else ranks
    shown = ranks.min(axis=0) if cut is None else ranks[cut]
    picture = segments.spread(shown.astype(np.min_scalar_type(border)))
    if outlined is not None:
        segments.outline(picture, outlined, border)
    return picture
