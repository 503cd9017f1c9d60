"""The model file, as docs/formats.md describes it."""

from pathlib import Path
from typing import Any

from napari_topicseg.collection.images.levels import Exposure
from napari_topicseg.collection.masks.legend import LabelClass, Legend
from napari_topicseg.errors import TopicsegError
from napari_topicseg.features.coding import Codebook, Coder, Scaler
from napari_topicseg.features.modalities import MODALITIES
from napari_topicseg.ldmrf.em import Parameters
from napari_topicseg.ldmrf.evidence import Evidence, Likelihood
from napari_topicseg.ldmrf.model import Model, make_lens
from napari_topicseg.ldmrf.multinomial import Multinomial
from napari_topicseg.ldmrf.network import Network
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.runtime.archive import Arrays, holds_archive, read_archive, write_archive

FORMAT = 1


def save_model(model: Model, path: Path) -> None:
    """Write the model as one file, which takes the place of an older one only when it is whole."""
    header = {
        "classes": [vars(each) for each in model.legend],
        "renumbered": sorted(model.legend.renumbered),
        "settings": model.settings.model_dump(mode="json"),
        "channels": model.lens.channels,
        "exposure": model.lens.exposure and model.lens.exposure._asdict(),
        "reduction": model.lens.reduction,
        "weights": dict(model.parameters.evidence.weights),
        "smoothing": model.parameters.smoothing,
        "trust": model.trust,
        "estimate": model.estimate,
    }
    write_archive(path, "model", FORMAT, header, model.arrays())


def check_model_path(path: Path) -> None:
    """Refuse a path where a model would replace anything but another model."""
    if path.exists() and not (path.is_file() and holds_archive(path, "model")):
        raise TopicsegError(
            f"{path} exists, and is not a model. Choose another name for the model."
        )


def load_model(path: Path) -> Model:
    """Raises `TopicsegError` for a damaged file, or one of a newer format."""
    return read_archive(path, "model", FORMAT, _build)


def _build(header: dict[str, Any], arrays: Arrays) -> Model:
    def under(folder: str) -> Arrays:
        return {k.removeprefix(folder): a for k, a in arrays.items() if k.startswith(folder)}

    coders: dict[str, Coder] = {}
    parts: dict[str, Likelihood] = {}
    for name in header["weights"]:
        coder, part = (Codebook, Multinomial) if MODALITIES[name].words else (Scaler, Network)
        coders[name] = coder(**under(f"coder/{name}/"))
        parts[name] = part(**under(f"evidence/{name}/"))
    if len(header["classes"]) != len(arrays["alpha"]):
        raise ValueError("The classes are not those that were learned.")
    settings = TrainSettings(**header["settings"])
    classes = (LabelClass(c["value"], c["name"], tuple(c["colour"])) for c in header["classes"])
    if exposure := header["exposure"]:
        exposure = Exposure(exposure["dtype"], tuple(map(tuple, exposure["levels"])))
    return Model(
        Legend(classes, header["renumbered"]),
        make_lens(settings, header["channels"], exposure, header["reduction"], coders),
        Parameters(
            Evidence(parts, header["weights"]), arrays["alpha"], settings, header["smoothing"]
        ),
        header["trust"],
        header["estimate"],
    )
