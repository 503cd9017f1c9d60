"""Results as plain text."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from napari_topicseg.runtime.settings import Settings

_OBJECT_FIGURES = (
    ("true", "true", "d"),
    ("found", "found", "d"),
    ("precision", "precision", ".3f"),
    ("recall", "recall", ".3f"),
    ("f1", "F1", ".3f"),
    ("count_error", "error of the count", ".1%"),
)


def score_table(scores: dict[str, Any]) -> str:
    """From `Scores.as_dict`."""
    rows = [(name, each["iou"], each["accuracy"]) for name, each in scores["classes"].items()]
    rows.append((f"mean, over {scores['images']} images", scores["miou"], scores["class_accuracy"]))
    width = max(len(row[0]) for row in rows)
    lines = [f"{name:<{width}}  {iou:5.3f}  {accuracy:8.3f}" for name, iou, accuracy in rows]
    if objects := scores.get("objects"):
        figures = (
            f"{title} {'undefined' if objects[key] is None else format(objects[key], form)}"
            for key, title, form in _OBJECT_FIGURES
        )
        lines.append(f"Objects: {', '.join(figures)}")
    return "\n".join([f"{'class':<{width}}    IoU  accuracy", *lines, *scores["notes"]])


def settings_table(verb: str, settings: "Settings") -> str:
    lines = [f"Settings of {verb}:"]
    for name, value in settings:
        text = ",".join(map(str, value)) if isinstance(value, tuple) else value
        lines += [f"  {name}={text}", f"      {type(settings).model_fields[name].description}"]
    return "\n".join(lines)
