"""The model file, as docs/formats.md describes it."""

from pathlib import Path

from napari_topicseg.collection.images.brightness_header import brightness_keys
from napari_topicseg.collection.masks.legend import LabelClass, Legend
from napari_topicseg.errors import TopicsegError
from napari_topicseg.features.coding import Codebook, Coder, Scaler
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.ldmrf.em import Parameters
from napari_topicseg.ldmrf.evidence import Evidence, Likelihood
from napari_topicseg.ldmrf.model import Model, make_extractor
from napari_topicseg.ldmrf.model_header import ModelHeader
from napari_topicseg.ldmrf.multinomial import Multinomial
from napari_topicseg.ldmrf.network import Network
from napari_topicseg.runtime.archive import Members, holds_archive, read_archive, write_archive

FORMAT = 2
MOST_BYTES = 128 << 20
# How many features or hidden units a modality may have.
_WIDTHS = range(1, 1 << 15)


def save_model(model: Model, path: Path) -> None:
    """Write the model as one file, which takes the place of an older one only when it is whole."""
    header = {
        "classes": [vars(each) for each in model.legend],
        "renumbered": sorted(model.legend.renumbered),
        "settings": model.settings.model_dump(mode="json"),
        "channels": model.extractor.channels,
        **brightness_keys(model.extractor.limits),
        "reduction": model.extractor.reduction,
        "depth": model.extractor.depth,
        "weights": dict(model.parameters.evidence.weights),
        "smoothing": model.parameters.smoothing,
        "trust": model.trust,
        "estimate": model.estimate,
        "block_proportions": model.block_proportions,
        "objects": [each.model_dump() for each in model.objects],
    }
    if "dinov2" in model.settings.modalities:
        header["backbone"] = model.extractor.backbone
    write_archive(path, "model", FORMAT, header, model.arrays())


def check_model_path(path: Path) -> None:
    """Refuse a path where a model would replace anything but another model."""
    if path.exists() and not (path.is_file() and holds_archive(path, "model")):
        raise TopicsegError(
            f"{path} exists, and is not a model. Choose another name for the model."
        )


def load_model(path: Path) -> Model:
    """Raises `TopicsegError` for a damaged file, or one of a newer format."""
    return read_archive(path, "model", FORMAT, ModelHeader, _build, MOST_BYTES)


def _build(header: ModelHeader, members: Members) -> Model:
    count, settings = len(header.classes), header.settings
    coders: dict[str, Coder] = {}
    parts: dict[str, Likelihood] = {}
    for name in header.weights:
        read = _read_words if DESCRIPTORS[name].words else _read_network
        coders[name], parts[name] = read(members, name, count)
    classes = (LabelClass(each.value, each.name, each.colour) for each in header.classes)
    evidence = Evidence(parts, {str(name): weight for name, weight in header.weights.items()})
    backbone = header.backbone or settings.backbone
    return Model(
        Legend(classes, header.renumbered),
        make_extractor(
            settings,
            header.channels,
            header.brightness,
            header.reduction,
            coders,
            backbone,
            header.depth,
        ),
        Parameters(evidence, members.floats("alpha", count, above=0), settings, header.smoothing),
        header.trust,
        header.estimate,
        header.block_proportions,
        objects=header.objects,
    )


def _read_words(members: Members, name: str, classes: int) -> tuple[Coder, Likelihood]:
    words = DESCRIPTORS[name].words
    centres = members.floats(f"coder/{name}/centres", range(words + 1), _WIDTHS)
    log_beta = members.floats(f"evidence/{name}/log_beta", words, classes)
    return Codebook(centres), Multinomial(log_beta)


def _read_network(members: Members, name: str, classes: int) -> tuple[Coder, Likelihood]:
    mean = members.floats(f"coder/{name}/mean", _WIDTHS)
    spread = members.floats(f"coder/{name}/spread", len(mean), above=0)
    emphasis = members.floats(f"coder/{name}/emphasis", len(mean))
    first = members.floats(f"evidence/{name}/first", len(mean) + 1, _WIDTHS)
    second = members.floats(f"evidence/{name}/second", first.shape[1] + 1, classes)
    log_shares = members.floats(f"evidence/{name}/log_shares", classes)
    return Scaler(mean, spread, emphasis), Network(first, second, log_shares)
