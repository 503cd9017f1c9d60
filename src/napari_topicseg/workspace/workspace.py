"""Everything about one open folder. Each part has one job, and this only joins them up."""

from functools import partial

from napari_topicseg.collection.limits import MOST_CLASSES
from napari_topicseg.workspace.browser import Browser
from napari_topicseg.workspace.context import Context
from napari_topicseg.workspace.discovering.candidates import Candidates
from napari_topicseg.workspace.discovering.proposals import Proposals
from napari_topicseg.workspace.discovering.segment_fill import SegmentFill
from napari_topicseg.workspace.discovering.topics import Topics
from napari_topicseg.workspace.exporter import Exporter
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.images.current import Current
from napari_topicseg.workspace.jobs.activity import Activities
from napari_topicseg.workspace.jobs.scheduler import Scheduler
from napari_topicseg.workspace.jobs.warm_up import WarmUp
from napari_topicseg.workspace.masks.folders import MaskFolders
from napari_topicseg.workspace.masks.importer import Importer
from napari_topicseg.workspace.masks.truth import Truth
from napari_topicseg.workspace.notices import Notices
from napari_topicseg.workspace.painting.canvas import Canvas
from napari_topicseg.workspace.painting.classes import Classes
from napari_topicseg.workspace.painting.contents import ContentRecorder
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.segmenting.learning import Learning
from napari_topicseg.workspace.segmenting.prediction import Prediction
from napari_topicseg.workspace.segmenting.results import Results
from napari_topicseg.workspace.segmenting.scores import FolderScores, ImageScore
from napari_topicseg.workspace.segmenting.suggestions import Suggestions
from napari_topicseg.workspace.storage.file_changes import Changes, find_changes
from napari_topicseg.workspace.storage.opening import Opened
from napari_topicseg.workspace.storage.saver import Saver

MOST_WARNINGS = 20
# The first image is drawn before other threads compete for the interpreter.
HEAD_START_SECONDS = 0.05


class Workspace:
    def __init__(self, opened: Opened, scheduler: Scheduler, warm_up: WarmUp) -> None:
        self.request, self.project, self.scheduler = opened.request, opened.project, scheduler
        self.activities = Activities(scheduler)
        self.notices = Notices()
        self.left_out = opened.left_out
        self.saver = Saver(opened.project, opened.manifest, scheduler)
        self.catalogue = Catalogue(opened.request.folder, opened.images, self.notices)
        self.current = Current(self.catalogue, self.saver, self.activities)
        self.paint = Paint(self.saver, opened.files, opened.sheets, self.catalogue.by_name)
        self.canvas = Canvas(self.paint, self.current, self.notices)
        self._contents = ContentRecorder(self.paint, self.catalogue, self.saver)
        self.classes = Classes(self.paint)
        context = Context(
            self.catalogue,
            self.current,
            self.paint,
            self.saver,
            self.notices,
            self.activities,
            warm_up,
        )
        self.mask_folders = MaskFolders(context)
        self.truth = Truth(context, self.mask_folders, self.classes)
        self.importer = Importer(context, self.mask_folders, self.classes)

        self.learning = Learning(context)
        self.results = Results(context, self.learning, opened.results)
        self.prediction = Prediction(context, self.learning, self.results)
        self.scores = FolderScores(context, self.learning, self.results, self.truth)
        self.image_score = ImageScore(context, self.prediction, self.truth)
        self.suggestions = Suggestions(context, self.results)

        self.topics = Topics(context)
        self.candidates = Candidates(context, self.topics)
        self.segment_fill = SegmentFill(self.candidates, self.canvas, self.classes)
        self.proposals = Proposals(context, self.topics, self.classes)

        self.browser = Browser(context, self.results, self.scores, self.truth, self.topics)
        self.exporter = Exporter(context, self.learning, self.topics, self.scores, self.truth)
        self._checking = self.activities.new()

    @property
    def idle(self) -> bool:
        return self.scheduler.idle and not any(each.busy for each in self.activities)

    def resume(self) -> None:
        """Show the image that was on show last time, and only then read all the rest."""
        for warning in self.project.warnings[:MOST_WARNINGS]:
            self.notices.add(warning)
        last, names = self.saver.manifest.current, self.catalogue.by_name
        self.current.changed.connect(self._first_shown)
        self.current.go(last if last in names else next(iter(names)))

    def accept_prediction(self) -> None:
        """Make this image's segmentation its paint, where it has none, less deleted classes."""
        if self.prediction.labels is not None:
            gone = [value for value in range(1, MOST_CLASSES + 1) if value not in self.paint.legend]
            self.canvas.fill(self.prediction.labels, without=gone)

    def flush(self) -> bool:
        """Put all the paint on disk now, and tell whether that worked."""
        self.canvas.commit()
        return self.saver.flush()

    def close(self) -> None:
        self.canvas.commit()
        self.scheduler.close()
        for activity in self.activities:
            activity.close()
        self._contents.close()
        self.saver.close()
        self.project.close()

    def _first_shown(self) -> None:
        self.current.changed.disconnect(self._first_shown)
        self.scheduler.after(HEAD_START_SECONDS, self._read_the_rest)

    def _read_the_rest(self) -> None:
        if self.request.starter and not self.paint.legend:
            self.importer.import_masks(self.request.starter)
        if self.request.truth:
            self.truth.choose(self.request.truth)
        self._contents.record(self.paint.sheets)
        self.learning.restore()
        self.topics.restore()
        work = partial(find_changes, self.project, self.catalogue.images)
        self._checking.start("Checking the files", work, self._note_changes)

    def _note_changes(self, changes: Changes) -> None:
        if text := changes.describe(self.paint.sheets):
            self.notices.add(text)
        self.results.keep_only(changes.digests)
        self.topics.check(changes.digests)
