"""Turn a folder of images into segmentations: `discover`, `train`, `apply` and `score`.

The names are imported on first use, so that napari can list the plugin without loading it.
"""

from importlib import import_module

# Importing typing takes longer than all else that a command does before it can handle Ctrl+C.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from napari_topicseg.api.verbs import (
        apply,
        as_image,
        discover,
        experiment,
        load_model,
        open_images,
        save_model,
        score,
        train,
    )
    from napari_topicseg.errors import Cancelled, TopicsegError
    from napari_topicseg.gui.layer_actions import use_layers
    from napari_topicseg.runtime.job import Job

__all__ = [
    "Cancelled",
    "Job",
    "TopicsegError",
    "apply",
    "as_image",
    "discover",
    "experiment",
    "load_model",
    "open_images",
    "save_model",
    "score",
    "train",
    "use_layers",
]

_HOMES = {
    "Cancelled": "errors",
    "Job": "runtime.job",
    "TopicsegError": "errors",
    "use_layers": "gui.layer_actions",
}


def __getattr__(name: str) -> "Any":
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api.verbs')}"), name)


def __dir__() -> list[str]:
    return __all__
