import threading
from dataclasses import replace

import numpy as np
import pytest

from napari_topicseg.ldmrf.model_file import load_model
from napari_topicseg.pipeline.train import Trainer
from napari_topicseg.workspace.segmenting import learning
from napari_topicseg.workspace.storage import models
from napari_topicseg.workspace.storage.manifest import Training


@pytest.fixture
def fits(monkeypatch):
    """The digests of the start and of the result of every preview and full fit."""
    calls, fit, preview = [], Trainer.fit, Trainer.preview

    def spy_on_fit(trainer, labels, job, start, interim, **options):
        model = fit(trainer, labels, job, start, interim, **options)
        calls.append((start and start.digest, model.digest))
        return model

    def spy_on_preview(trainer, labels, image, job, start, **options):
        found = preview(trainer, labels, image, job, start, **options)
        calls.append((start and start.digest, found.model.digest))
        return found

    monkeypatch.setattr(Trainer, "fit", spy_on_fit)
    monkeypatch.setattr(Trainer, "preview", spy_on_preview)
    return calls


def retrain(user, row, value=2):
    user.stroke(slice(row, row + 2), value)
    user.learning.train()
    assert not user.wait().learning.activity.error
    return in_use(user)


def in_use(user):
    assert not user.wait().learning.stale and not user.results.waiting() and user.flush()
    assert load_model(user.project.model).digest == user.learning.model.digest
    return user.learning.training.model, user.learning.model.digest


def preview(user, row):
    user.stroke(row, 2)
    user.manager.wait(lambda: user.learning.preview.fresh, 120)


def test_each_fit_goes_on_from_what_was_last_shown_even_after_closing(
    trained, folder, fits, monkeypatch
):
    first = trained.learning.model.digest
    monkeypatch.setattr(learning, "PAUSE_SECONDS", 1000)
    trained.learning.set_live(True)
    preview(trained, 10)
    preview(trained, 12)
    trained.current.go("1.png")
    trained.manager.wait(lambda: trained.current.name == "1.png" and not trained.prediction.stale)
    assert trained.manager.close_folder()
    monkeypatch.setattr(learning, "PAUSE_SECONDS", 0.05)
    trained.open(folder, live=None)
    starts, results = zip(*fits, strict=True)
    assert starts == (first, *results[:2]) and len({first, *results[:2]}) == 3
    assert in_use(trained)[1] == results[2]


@pytest.mark.parametrize("live", [False, True])
def test_earlier_paint_brings_its_own_model_back(trained, folder, fits, live):
    first, labels = in_use(trained), trained.prediction.labels[...]
    second = retrain(trained, 10)
    trained.learning.set_live(live)
    trained.canvas.undo()
    assert in_use(trained) == first != second
    assert np.array_equal(trained.prediction.labels, labels)
    trained.canvas.redo()
    assert in_use(trained) == second
    trained.open(folder, live=live).stroke(slice(10, 12), 0)
    assert in_use(trained) == first
    assert len(fits) == 1


def test_with_no_paint_left_the_history_ends(trained, folder, fits):
    first = in_use(trained)
    trained.canvas.clear()
    assert (trained.wait().learning.model, trained.prediction.labels) == (None, None)
    assert not (trained.results.of or trained.scores.report)
    trained.canvas.undo()
    assert in_use(trained) == first
    trained.canvas.clear()
    assert trained.open(folder).prediction.labels is None
    trained.stroke(3, 2)
    retrain(trained, 44, 1)
    assert fits[0][0] is None and trained.prediction.labels[12, 30] == 2


def test_paint_that_moved_to_another_image_is_not_taken_for_another_folders(trained, fits):
    trained.go("1.png")
    trained.paint_both()
    trained.go("0.png")
    trained.canvas.clear()
    trained.learning.train()
    memory = trained.wait().learning.model.memory
    assert fits and not memory.inheritance and len(memory.histories) == 1


def test_a_restored_training_stays_until_the_paint_changes_and_is_the_next_start(
    trained, folder, fits
):
    first = in_use(trained)
    retrain(trained, 10)
    trained.learning.set_live(True)
    trained.learning.restore(trained.learning.trainings.all[0])
    assert in_use(trained) == first == in_use(trained.open(folder, live=None))
    assert len(fits) == 1
    trained.stroke(20, 2)
    assert in_use(trained) != first and fits[1][0] == first[1]
    trained.canvas.undo()
    assert in_use(trained) == first
    assert len(trained.scores.trend) == 3


def test_a_loaded_model_brings_its_settings_and_one_stroke_refines_it(
    user, new_user, make_scenes, tmp_path, fits
):
    settings = user.learning.settings.model_copy(update={"seed": 7})
    user.learning.set_settings(settings)
    _, digest = in_use(user.train())
    other = make_scenes(tmp_path / "next week", 3)
    (other / "0.png").unlink()
    second = new_user().open(other)
    second.learning.load(user.project.model)
    loaded = in_use(second)
    assert second.learning.settings == settings
    retrain(second.open(other), 44)
    assert fits[-1][0] == digest
    assert second.prediction.labels[[3, 30], 30].tolist() == [1, 2]
    second.canvas.clear()
    assert in_use(second) == loaded
    second.paint_both()
    second.learning.train(afresh=True)
    assert second.wait().learning.training.base is None and fits[-1][0] is None


def test_a_new_class_with_a_deleted_ones_name_keeps_its_own_value(trained):
    trained.classes.delete(2)
    retrain(trained, 44, trained.classes.add("grass").value)
    assert trained.learning.model.legend.values == trained.paint.legend.values == (1, 3)


@pytest.mark.parametrize("ending", ["finished", "cancelled", "closed"])
def test_interim_models_are_shown_and_saved_and_count_as_one_training(
    trained, folder, monkeypatch, ending
):
    model, go_on = trained.learning.model, threading.Event()

    def fit(trainer, labels, job, start, interim, **options):
        for estimate in (0.1, 0.2):
            interim(replace(model, estimate=estimate))
        assert go_on.wait(60)
        return replace(model, estimate=0.3)

    monkeypatch.setattr(Trainer, "fit", fit)
    trained.stroke(10, 2)
    trained.learning.train()
    trained.manager.wait(lambda: trained.learning.model.estimate == 0.2, 60)
    trained.manager.wait(lambda: not trained.prediction.stale, 60)
    assert trained.learning.activity.busy and trained.prediction.labels[10, 30] == 2
    assert trained.flush() and load_model(trained.project.model).estimate == 0.2
    if ending == "cancelled":
        trained.learning.activity.cancel()
    if ending != "finished":
        trained.manager.close_folder()
    go_on.set()
    trained.wait().open(folder)
    estimates = [each.estimate for each in trained.learning.trainings.all]
    assert estimates[1:] == [0.2 if ending == "cancelled" else 0.3]
    assert trained.flush() and len(list(trained.project.models.iterdir())) == 2


def test_the_oldest_models_go_first_and_their_points_stay(trained, monkeypatch):
    monkeypatch.setattr(models, "MOST_MODELS", 2)
    names = [retrain(trained, row)[0] for row in (30, 32, 34)]
    assert [each.kept for each in trained.learning.trainings.all] == [False, False, True, True]
    assert {path.stem for path in trained.project.models.iterdir()} == set(names[1:])


def test_the_bytes_are_bounded_too_but_a_needed_model_stays():
    trainings = [Training(size=models.MOST_BYTES // 3) for _ in range(5)]
    kept = [each.kept for each in models.thinned(trainings, {trainings[0].model})]
    assert kept == [True, False, False, True, True]
