"""The Label widget: name classes, paint them, train, and take the results away."""

from functools import partial

from qtpy.QtWidgets import QWidget

from napari_topicseg.gui import dialogs
from napari_topicseg.gui.controller import Controller, Stage
from napari_topicseg.gui.layer_actions import (
    copy_segmentation,
    needs_copy,
    needs_labels,
    take_selected,
)
from napari_topicseg.gui.parts.controls import Button, Fold, MenuButton, Text, Tick, column, row
from napari_topicseg.gui.parts.settings_form import SettingsForm
from napari_topicseg.gui.parts.status import ActivityBar, Outcomes
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.gui.widgets.channels import ChannelTicks
from napari_topicseg.gui.widgets.class_list import ClassEditor
from napari_topicseg.gui.widgets.folder_controls import Unsaved
from napari_topicseg.gui.widgets.panel import LayerTick, Panel
from napari_topicseg.gui.widgets.stepper import Stepper
from napari_topicseg.gui.widgets.tools import Tools
from napari_topicseg.workspace.exporter import Choices
from napari_topicseg.workspace.images.picture import is_streamed
from napari_topicseg.workspace.notices import counted

LIVE_TIP = "Update this image after every stroke, and the whole folder whenever you pause."
RESULTS_FOLDER = "Where to make a new folder for the results"
UNCERTAINTY_TIP = "Show where the model is unsure. Paint there to teach it most."


class LabelWidget(Panel):
    TITLE = "Label"
    PURPOSE = "Paint a few strokes of each class, and the whole folder is segmented as you go."

    def build(self, stage: Stage) -> QWidget:
        return LabelView(self.controller, stage)


class LabelView(QWidget):
    def __init__(self, controller: Controller, stage: Stage) -> None:
        super().__init__()
        manager = controller.manager
        self._workspace = workspace = stage.workspace
        learning, results = workspace.learning, workspace.results
        activities = (
            workspace.exporter.of_masks,
            workspace.importer.activity,
            workspace.suggestions.activity,
            learning.preparing,
            learning.activity,
            learning.reading,
            results.activity,
            workspace.prediction.activity,
        )
        self.tools, self.outcomes = Tools(stage), Outcomes(*activities)
        self.classes = ClassEditor(stage, Unsaved(manager, stage), self.outcomes, self.tools.hint)
        self.train = Button(
            "Train", "Learn from all the paint, and segment every image.", learning.train, "main"
        )
        self.apply = Button("Apply", "Segment the images that are still waiting.", results.apply)
        self.live = Tick("Live", LIVE_TIP, learning.set_live)
        self.status, self.explanation = Text(role="muted"), Text(role="muted")
        self.suggest = Button(
            "Suggest next",
            "Go to the image that is most worth painting.",
            workspace.suggestions.suggest,
        )
        self.accept = Button(
            "Accept as paint",
            "Turn this image's segmentation into paint.",
            workspace.accept_prediction,
        )
        self.export = Button(
            "Export…", "Write masks, overlays, probabilities or areas.", self._export
        )
        self.uncertainty = LayerTick("Uncertainty", UNCERTAINTY_TIP, stage.stack["uncertainty"])
        self.bar = ActivityBar(*activities, resting=self.status)
        self.choices = Fold("What the model chose", lambda: self.explanation)
        self.advanced = Fold("Advanced settings", self._settings_form)
        self.channels = ChannelTicks(workspace)
        self.stepper = Stepper(workspace, named=True)
        training = row(self.train, self.apply, self.live, spacing=6)
        training.setStretch(0, 1)
        layout = column(
            self.classes,
            self.tools,
            self.stepper,
            row(self.suggest, self.accept, spacing=2),
            training,
            self.bar,
            row(self.uncertainty, None, self.export, self._more(controller, stage)),
            column(self.channels, self.choices, self.advanced, spacing=0),
            spacing=6,
        )
        layout.setStretch(0, 1)
        self.setLayout(layout)
        parts = (
            learning,
            learning.activity,
            results,
            results.activity,
            workspace.prediction,
            workspace.paint,
            workspace.exporter,
        )
        Watcher(self, self._refresh, *(part.changed for part in parts))
        self._refresh()

    def _settings_form(self) -> SettingsForm:
        learning = self._workspace.learning
        form = SettingsForm(lambda: learning.settings, learning.set_settings, ["channels"])
        Watcher(form, form.follow, learning.trained)
        return form

    def _more(self, controller: Controller, stage: Stage) -> MenuButton:
        menu = MenuButton("More", "Import masks, and save or reuse the model.")
        menu.add("Import masks as paint…", self._import)
        as_paint = partial(take_selected, controller, as_truth=False)
        menu.add(
            "Take the selected Labels layer as paint", as_paint, partial(needs_labels, controller)
        )
        copy = partial(copy_segmentation, controller.viewer, stage)
        menu.add("Copy the segmentation to a new layer", copy, partial(needs_copy, stage))
        menu.add("Clear this image's paint", self._workspace.canvas.clear)
        learning = self._workspace.learning
        afresh = partial(learning.train, afresh=True)
        menu.add(
            "Train afresh, from the paint and named topics alone",
            afresh,
            lambda: learning.needs_afresh,
        )
        menu.add("Save the model…", self._save_model, self._needs_current_model)
        menu.add("Load a model…", self._load_model)
        menu.add("Apply to another folder…", self._apply_elsewhere, self._needs_current_model)
        return menu

    def _needs_model(self) -> str:
        return "" if self._workspace.learning.model else "Train first."

    def _needs_current_model(self) -> str:
        """In live mode the screen is ahead of the model, which would write something else."""
        behind = "The newest paint is not learned yet. Wait, or press Train."
        waiting = behind if self._workspace.learning.behind else ""
        return self._workspace.exporter.needs or self._needs_model() or waiting

    def _refresh(self) -> None:
        workspace, learning = self._workspace, self._workspace.learning
        waiting = len(workspace.results.waiting()) if learning.model else 0
        training = "Training is under way." if learning.activity.busy else ""
        applying = "The images are being segmented." if workspace.results.activity.busy else ""
        self.train.needs(learning.needs or training)
        finished = "" if waiting else "Every image is segmented."
        self.apply.needs(self._needs_model() or training or applying or finished)
        self.export.needs(training or self._needs_current_model())
        self.suggest.needs(workspace.suggestions.needs)
        self.accept.needs(workspace.prediction.needs_to_accept)
        self.live.setChecked(learning.live)
        self.status.setText(self._status(waiting))
        self.explanation.setText(
            "\n".join(learning.model.explain()) if learning.model else "Train first."
        )

    def _status(self, waiting: int) -> str:
        workspace, learning = self._workspace, self._workspace.learning
        if learning.model and not learning.stale:
            if waiting:
                return f"{counted(waiting, 'image')} left to segment. Press Apply."
            if (image := workspace.current.readable) and is_streamed(image):
                return "Up to date on screen. Export segments the whole image."
            images = len(workspace.catalogue.volumes) - len(workspace.catalogue.problems)
            return f"Up to date: {counted(images, 'image')} segmented."
        if not workspace.paint.legend:
            return "Name your classes above, then paint a stroke or two of each."
        if learning.needs:
            return learning.needs
        if (
            learning.behind
            and not workspace.prediction.stale
            and workspace.prediction.labels is not None
        ):
            return "This image is up to date. The others are out of date until the next training."
        return (
            "The segmentation is out of date. Press Train." if learning.model else "Ready to train."
        )

    def _import(self) -> None:
        start = self._workspace.catalogue.folder.parent
        if folder := dialogs.choose_folder(self, "Folder of masks to use as paint", start):
            self._workspace.importer.import_masks(folder)

    def _export(self) -> None:
        start, choices = self._workspace.catalogue.folder.parent, self._ask_products()
        if choices and (out := dialogs.choose_folder(self, RESULTS_FOLDER, start)):
            self._workspace.exporter.export(out, *choices)

    def _ask_products(self) -> Choices | None:
        marked = self._workspace.looks.background
        last, counting = self._workspace.exporter.choices, bool(self._workspace.counting.chosen)
        return dialogs.ask_products(self, last, marked.name if marked else "", counting)

    def _apply_elsewhere(self) -> None:
        start = self._workspace.catalogue.folder.parent
        folder = dialogs.choose_folder(self, "Folder of images to segment", start)
        choices = self._ask_products() if folder else None
        if (
            folder
            and choices
            and (out := dialogs.choose_folder(self, RESULTS_FOLDER, folder.parent))
        ):
            self._workspace.exporter.apply_elsewhere(folder, out, *choices)

    def _save_model(self) -> None:
        start = self._workspace.catalogue.folder.parent / "model.topicseg"
        if path := dialogs.choose_new_file(self, "Save the model", start):
            self._workspace.exporter.save_model(path)

    def _load_model(self) -> None:
        if path := dialogs.choose_file(
            self, "Load a model", self._workspace.catalogue.folder.parent
        ):
            self._workspace.learning.load(path)
