"""The Score widget: how good the segmentation is, and where it is worst."""

import math

from qtpy.QtCore import QModelIndex, Qt
from qtpy.QtWidgets import QTabWidget, QWidget

from napari_topicseg.collection.masks.legend import name_key
from napari_topicseg.gui import dialogs
from napari_topicseg.gui.controller import Stage
from napari_topicseg.gui.parts.charts import Matrix
from napari_topicseg.gui.parts.controls import Button, Text, boxed, column, row, show_if
from napari_topicseg.gui.parts.message_room import MessageRoom
from napari_topicseg.gui.parts.status import ActivityBar, Banner, Outcomes
from napari_topicseg.gui.parts.table import Row, Table
from napari_topicseg.gui.parts.trend import Point, Trend
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.gui.widgets.folder_controls import truth_button
from napari_topicseg.gui.widgets.panel import LayerTick, Panel
from napari_topicseg.scoring.confusion import Confusion
from napari_topicseg.workspace.manager import WorkspaceManager
from napari_topicseg.workspace.notices import counted

MOST_LISTED = 100
NONE = "–"
COLUMNS_TIP = (
    "IoU is the overlap of a class's true and predicted pixels.\n"
    "Accuracy is the share of its true pixels that were found."
)
OBJECTS_TIP = (
    "A true and a found object match if their IoU is over 0.5.\n"
    "Precision is the share of found objects that match, and recall the share of true ones."
)


class ScoreWidget(Panel):
    TITLE = "Score"
    PURPOSE = "See how good the segmentation is, and which images to look at next."

    def build(self, stage: Stage) -> QWidget:
        return ScoreView(self.manager, stage)


class ScoreView(QWidget):
    def __init__(self, manager: WorkspaceManager, stage: Stage) -> None:
        super().__init__()
        self._workspace = workspace = stage.workspace
        scores, truth = workspace.scores, workspace.truth
        self.figure, self.caption = Text(role="figure", wrap=False), Text(role="muted")
        self.trend = Trend(self._restore)
        self.mismatch = Banner(
            "warning", Button("Match…", "Rename the true classes.", truth.review)
        )
        self.stale = Banner("warning")
        self.objects = Text()
        self.objects.setToolTip(OBJECTS_TIP)
        self.choose = truth_button(self, manager, "Choose ground truth…", "main")
        self.classes = Table("Class", "Folder\nIoU", "Folder\nacc.", "Image\nIoU", "Image\nacc.")
        self.classes.header().setToolTip(COLUMNS_TIP)
        self.matrix = Matrix()
        self.worst = Table("Image", "", "Mean IoU")
        self.worst.clicked.connect(self._visit)
        self.tabs = QTabWidget()
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.tabs.setDocumentMode(True)
        self.tabs.tabBar().setDrawBase(False)
        for page, title in (
            (self.classes, "Classes"),
            (self.matrix, "Confusion"),
            (self.worst, "Worst images"),
        ):
            self.tabs.addTab(page, title)
        self.errors = LayerTick("Errors", "Mark the wrong pixels in red.", stage.stack["errors"])
        self.truth = LayerTick("Truth", "Show this image's true mask.", stage.stack["truth"])
        self.export = Button(
            "Export CSV…", "Write every class's score in every image.", self._export, "main"
        )
        self._details = boxed(row(self.errors, self.truth, None, self.export, spacing=8))
        self._invitation = boxed(column(self.choose, None))
        activities = (
            truth.activity,
            workspace.exporter.of_scores,
            scores.activity,
            workspace.learning.reading,
        )
        self.bar = ActivityBar(*activities, resting=self.caption, lines=3)
        body = boxed(column(self.tabs, self.objects, self._invitation))
        room = MessageRoom(body, Outcomes(*activities), self.mismatch, self.stale)
        room.setMinimumHeight(self.tabs.minimumSizeHint().height())
        headline = row(self.figure, self.trend, spacing=12)
        headline.setStretch(1, 1)
        layout = column(headline, self.bar, room, self._details)
        layout.setStretch(2, 1)
        self.setLayout(layout)
        Watcher(self, self._refresh, scores.changed, truth.changed, workspace.learning.changed)
        Watcher(self, self._enable_export, workspace.exporter.changed)
        Watcher(self, self._show_classes, workspace.image_score.changed)
        Watcher(self, self._show_objects, workspace.folder_objects.changed)
        self._refresh()
        self._show_objects()

    def _folder(self) -> Confusion:
        report = self._workspace.scores.report
        return report.unpainted.total if report else Confusion()

    def _refresh(self) -> None:
        scores, has_truth = self._workspace.scores, self._workspace.truth.masks is not None
        figure, caption = self._against_truth() if has_truth else self._estimated()
        self.figure.setText(figure)
        self.caption.setText(caption)
        self._plot()
        self.mismatch.say(scores.mismatch if has_truth else "")
        learning = self._workspace.learning
        old = scores.stale if has_truth else learning.stale
        self.stale.say("Out of date, until the next training has ended." if old else "")
        self.tabs.setHidden(not has_truth)
        self._details.setHidden(not has_truth)
        self._invitation.setHidden(has_truth)
        self._enable_export()
        self.matrix.plot(self._folder().names, self._folder().counts)
        self._show_classes()
        self._show_worst()

    def _plot(self) -> None:
        trainings = self._workspace.learning.trainings
        self._plotted = trainings.all
        pairs = zip(self._workspace.scores.trend, self._plotted, strict=True)
        current = trainings.current
        self.trend.plot([Point(score, each.kept, each is current) for score, each in pairs])

    def _restore(self, index: int) -> None:
        learning = self._workspace.learning
        if training := learning.trainings.kept(self._plotted[index].model):
            learning.restore(training)

    def _enable_export(self) -> None:
        untrained = "" if self._workspace.scores.report else "Train first, in the Label widget."
        self.export.needs(untrained or self._workspace.exporter.needs)

    def _against_truth(self) -> tuple[str, str]:
        report = self._workspace.scores.report
        if report is None:
            return NONE, "Paint and train in the Label widget, and the score appears here."
        unpainted, painted = report.unpainted, report.painted
        catalogue = self._workspace.catalogue
        kind = "plane" if len(catalogue.volumes) < len(catalogue.by_name) else "image"
        text = f"Mean IoU of {counted(len(unpainted.per_image), f'unpainted {kind}')}."
        if not unpainted.per_image:
            text = f"Every {kind} with ground truth is painted, so there is no fair score."
        if painted.per_image:
            count, mean = len(painted.per_image), _figure(painted.total.mean_iou)
            text += f"\nNot counted: {count:,} painted, at {mean}."
        return _figure(unpainted.total.mean_iou), text

    def _estimated(self) -> tuple[str, str]:
        model = self._workspace.learning.model
        if model is None:
            return (
                NONE,
                "Each training appears here. For a true score, you need true masks.",
            )
        if model.estimate is None:
            return NONE, model.advice
        return (
            f"≈ {model.estimate:.2f}",
            "An estimate of mean IoU, from paint that was held out of training.",
        )

    def _show_classes(self) -> None:
        parts = (self._folder(), self._workspace.image_score.confusion or Confusion())
        figures = [
            dict(zip(p.names, zip(p.iou, p.accuracy, strict=True), strict=True)) for p in parts
        ]
        colours = {name_key(each.name): each.colour for each in self._workspace.prediction.legend}
        rows = [
            Row(
                (name, *(_figure(x) for each in figures for x in each.get(name, (math.nan,) * 2))),
                colours.get(name_key(name)),
            )
            for name in dict.fromkeys(parts[0].names + parts[1].names)
        ]
        means = (_figure(mean) for part in parts for mean in (part.mean_iou, part.class_accuracy))
        self.classes.show_rows([Row(("Mean", *means)), *rows] if rows else [])

    def _show_objects(self) -> None:
        folder, text = self._workspace.folder_objects, ""
        census, true_class = folder.census, folder.true_class
        if true_class and all(k.value != true_class for k in self._workspace.counting.chosen):
            text = "The truth has objects. To score them, tick Count as objects in Objects."
        elif census and (scores := census.scores):
            error = NONE if math.isnan(scores.count_error) else f"{scores.count_error:.0%}"
            text = (
                f"Objects{' (out of date)' if folder.stale else ''}: F1 {_figure(scores.f1)}, "
                f"precision {_figure(scores.precision)}, recall {_figure(scores.recall)}.\n"
                f"The count is off by {error} on average: {scores.found:,} found and "
                f"{scores.true:,} true, in {counted(census.scored, 'image')} with no paint or edit."
            )
        elif census and true_class:
            text = "Every image with true objects is painted or edited, so none is scored."
        self.objects.setText(text)
        show_if(self.objects, text)

    def _show_worst(self) -> None:
        report = self._workspace.scores.report
        self.worst.show_rows(
            [
                Row(
                    (
                        name,
                        "painted" if name in report.painted.per_image else "",
                        _figure(report.mean_iou[name]),
                    )
                )
                for name in report.worst_first[:MOST_LISTED]
            ]
            if report
            else []
        )

    def _visit(self, index: QModelIndex) -> None:
        self._workspace.current.go(self.worst.rows[index.row()].cells[0])

    def _export(self) -> None:
        start = self._workspace.catalogue.folder.parent / "scores.csv"
        if path := dialogs.choose_new_file(self, "Export the scores", start):
            self._workspace.exporter.export_scores(path)


def _figure(value: float) -> str:
    return NONE if math.isnan(value) else f"{value:.2f}"
