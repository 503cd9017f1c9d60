"""Everything about one open folder. Each part has one job, and this only joins them up."""

from functools import partial

from napari_topicseg.collection.limits import MOST_CLASSES
from napari_topicseg.workspace.browser import Browser
from napari_topicseg.workspace.discovering.alike import Alike
from napari_topicseg.workspace.discovering.candidates import Candidates
from napari_topicseg.workspace.discovering.grouping import Grouping
from napari_topicseg.workspace.discovering.naming import Naming
from napari_topicseg.workspace.discovering.proposals import Proposals
from napari_topicseg.workspace.discovering.segment_fill import SegmentFill
from napari_topicseg.workspace.discovering.topic_map import ShownMap
from napari_topicseg.workspace.discovering.topics import Topics
from napari_topicseg.workspace.exporter import Exporter
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.images.current import Current
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.jobs.scheduler import Scheduler
from napari_topicseg.workspace.jobs.warm_up import WarmUp
from napari_topicseg.workspace.masks.folders import MaskFolders
from napari_topicseg.workspace.masks.importer import Importer
from napari_topicseg.workspace.masks.truth import Truth
from napari_topicseg.workspace.notices import Notices
from napari_topicseg.workspace.objects.counting import Counting
from napari_topicseg.workspace.objects.folder import FolderObjects
from napari_topicseg.workspace.objects.shown import ShownObjects
from napari_topicseg.workspace.painting.canvas import Canvas
from napari_topicseg.workspace.painting.classes import Classes
from napari_topicseg.workspace.painting.contents import ContentRecorder
from napari_topicseg.workspace.painting.looks import Looks
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.segmenting.learning import Learning
from napari_topicseg.workspace.segmenting.prediction import Prediction
from napari_topicseg.workspace.segmenting.results import Results
from napari_topicseg.workspace.segmenting.scores import FolderScores, ImageScore
from napari_topicseg.workspace.segmenting.suggestions import Suggestions
from napari_topicseg.workspace.storage.file_changes import Changes, find_changes
from napari_topicseg.workspace.storage.opening import Opened
from napari_topicseg.workspace.storage.saver import Saver
from napari_topicseg.workspace.storage.state import ProjectState

MOST_WARNINGS = 20
# The first image is drawn before other threads compete for the interpreter.
HEAD_START_SECONDS = 0.05


class Workspace:
    def __init__(self, opened: Opened, scheduler: Scheduler, warm_up: WarmUp) -> None:
        self.request, self.project, self.scheduler = opened.request, opened.project, scheduler
        self.left_out = opened.left_out
        self.notices = notices = Notices()
        self.state = state = ProjectState(opened.project, opened.manifest, opened.masks)
        self.saver = Saver(state, scheduler)
        self.catalogue = catalogue = Catalogue(opened.request.origin, opened.images, notices)
        self.jobs = jobs = Jobs(scheduler, warm_up, catalogue.note_skipped)
        self.current = current = Current(catalogue, state, jobs)

        self.paint = paint = Paint(state, opened.files, catalogue.by_name)
        self.canvas = Canvas(paint, current, notices)
        self.classes = classes = Classes(paint)
        self.looks = Looks(state, paint)
        self._contents = ContentRecorder(paint, catalogue, state)
        self.mask_folders = MaskFolders(state, catalogue)
        self.truth = truth = Truth(state, current, self.mask_folders, classes, jobs)
        self.importer = Importer(catalogue, self.mask_folders, paint, classes, jobs)

        self.learning = learning = Learning(state, catalogue, paint, jobs, notices)
        self.results = Results(self.project, current, paint, learning, jobs, opened.results)
        self.prediction = Prediction(current, paint, learning, self.results, jobs)
        self.scores = scores = FolderScores(catalogue, paint, learning, self.results, truth, jobs)
        self.image_score = ImageScore(current, paint, self.prediction, truth, jobs)
        self.suggestions = Suggestions(current, paint, self.results, jobs)

        self.counting = counting = Counting(state, catalogue, paint, learning, self.results, jobs)
        self.objects = ShownObjects(current, paint, learning, self.prediction, counting, jobs)
        self.folder_objects = FolderObjects(catalogue, paint, learning, counting, truth, jobs)

        self.topics = topics = Topics(state, catalogue, paint, jobs)
        self.candidates = Candidates(current, topics, jobs)
        self.segment_fill = SegmentFill(self.candidates, self.canvas, classes)
        self.topic_map = ShownMap(current, topics, jobs)
        self.grouping = Grouping(state, topics, paint)
        self.alike = Alike(current, topics, jobs)
        self.proposals = Proposals(topics, self.alike, paint, classes, jobs)
        self.naming = Naming(state, catalogue, topics, paint, classes)
        learning.set_named(self.naming.examples)
        self.naming.changed.connect(learning.set_named)
        topics.replaced.connect(learning.outlive_names)

        self.browser = Browser(current, paint, self.results, scores, truth, topics, jobs)
        self.exporter = Exporter(
            state, catalogue, paint, learning, counting, topics, scores, truth, jobs, notices
        )
        self._checking = jobs.activity(quiet=True)

    @property
    def idle(self) -> bool:
        return self.jobs.idle

    def resume(self) -> None:
        """Show the image that was on show last time, and only then read all the rest."""
        for warning in self.project.warnings[:MOST_WARNINGS]:
            self.notices.add(warning)
        last, names = self.state.manifest.current or "", self.catalogue.volumes
        self.current.changed.connect(self._first_shown)
        self.current.go(
            last if last in names or last in self.catalogue.by_name else next(iter(names))
        )

    def accept_prediction(self) -> None:
        """Make this image's segmentation its paint, where it has none, less deleted classes."""
        if (labels := self.prediction.labels) is not None and not self.prediction.needs_to_accept:
            gone = [value for value in range(1, MOST_CLASSES + 1) if value not in self.paint.legend]
            self.canvas.fill(labels.snapshot().renumbered(dict.fromkeys(gone, 0)))

    def flush(self) -> bool:
        """Put all the paint on disk now, and tell whether that worked."""
        self.canvas.commit()
        return self.saver.flush()

    def close(self) -> None:
        self.canvas.commit()
        self.jobs.close()
        self.learning.close()
        self._contents.close()
        self.saver.close()
        self.project.close()

    def _first_shown(self) -> None:
        self.current.changed.disconnect(self._first_shown)
        self.scheduler.after(HEAD_START_SECONDS, self._read_the_rest)

    def _read_the_rest(self) -> None:
        if self.request.starter and not self.paint.legend:
            self.importer.import_masks(self.request.starter, starter=True)
        if self.request.truth and not (self.truth.masks or self.truth.activity.busy):
            self.truth.choose(self.request.truth)
        self._contents.record(self.paint.masks)
        self.learning.resume()
        self.topics.restore()
        work = partial(find_changes, self.project, self.catalogue.images)
        self._checking.start("Checking the files", work, self._note_changes)

    def _note_changes(self, changes: Changes) -> None:
        if text := changes.describe(self.paint.masks):
            self.notices.add(text)
        self.results.keep_only(changes.digests)
        self.topics.check(changes.digests)
