"""Turn a folder of images into segmentations: `discover`, `train`, `apply` and `score`.

The names are imported on first use, so that napari can list the plugin without loading it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from napari_topicseg.api.verbs import apply, discover, experiment, score, train
    from napari_topicseg.errors import TopicsegError
    from napari_topicseg.ldmrf.model_file import load_model, save_model
    from napari_topicseg.runtime.job import Job

__all__ = [
    "Job",
    "TopicsegError",
    "apply",
    "discover",
    "experiment",
    "load_model",
    "save_model",
    "score",
    "train",
]

_HOMES = {
    "Job": "runtime.job",
    "TopicsegError": "errors",
    "load_model": "ldmrf.model_file",
    "save_model": "ldmrf.model_file",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api.verbs')}"), name)


def __dir__() -> list[str]:
    return __all__
