"""The model file, as docs/formats.md describes it."""

from pathlib import Path

from napari_topicseg.collection.images.brightness_header import brightness_keys
from napari_topicseg.collection.masks.legend import LabelClass, Legend
from napari_topicseg.errors import TopicsegError
from napari_topicseg.features.coding import Codebook, Coder, Scaler
from napari_topicseg.features.descriptors import DESCRIPTORS, need_backbone
from napari_topicseg.ldmrf.em import Parameters
from napari_topicseg.ldmrf.evidence import Evidence, Likelihood
from napari_topicseg.ldmrf.memory_file import (
    WIDTHS,
    memory_parts,
    read_memory,
    read_network,
    read_residual,
)
from napari_topicseg.ldmrf.model import Model, make_extractor
from napari_topicseg.ldmrf.model_header import ModelHeader
from napari_topicseg.ldmrf.multinomial import Multinomial
from napari_topicseg.ldmrf.network import Perceptron
from napari_topicseg.runtime.archive import Members, holds_archive, read_archive, write_archive

FORMAT = 2
MOST_BYTES = 512 << 20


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
        "prior_weight": model.parameters.prior_weight,
        "modalities": list(model.extractor.coders),
        "estimate": model.estimate,
        "full_size_tokens": model.extractor.full_size_tokens,
        "block_proportions": model.block_proportions,
        "objects": [each.model_dump() for each in model.objects],
    }
    if need_backbone(model.settings.modalities):
        header["backbone"] = model.extractor.backbone
    header["memory"], remembered = memory_parts(model.memory)
    write_archive(path, "model", FORMAT, header, model.arrays() | remembered)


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
    coders: dict[str, Coder] = {
        name: _read_coder(members, name) for name in header.modalities or header.weights
    }
    widths = {name: len(c.mean) if isinstance(c, Scaler) else 1 for name, c in coders.items()}
    parts: dict[str, Likelihood] = {
        name: _read_expert(header, members, name, widths[name]) for name in header.weights
    }
    classes = (LabelClass(each.value, each.name, each.colour) for each in header.classes)
    weights = {str(name): weight for name, weight in header.weights.items()}
    evidence = Evidence(parts, weights, read_residual(members, "residual", widths, count))
    alpha = members.floats("alpha", count, above=0)
    # In format 1, the proportions count for more where classes are thin.
    prior_weight = header.prior_weight or 1.5 + header.smoothing * (0.8 - 1.5)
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
            header.full_size_tokens,
        ),
        Parameters(evidence, alpha, settings, header.smoothing, prior_weight),
        # The estimate of format 1 is from strokes, and does not track the true score.
        header.estimate if header.format > 1 else None,
        header.block_proportions,
        objects=header.objects,
        memory=read_memory(header.memory, members, widths, tuple(c.value for c in header.classes)),
    )


def _read_coder(members: Members, name: str) -> Coder:
    if words := DESCRIPTORS[name].words:
        return Codebook(members.floats(f"coder/{name}/centres", range(words + 1), WIDTHS))
    mean = members.floats(f"coder/{name}/mean", WIDTHS)
    spread = members.floats(f"coder/{name}/spread", len(mean), above=0)
    return Scaler(mean, spread, members.floats(f"coder/{name}/emphasis", len(mean)))


def _read_expert(header: ModelHeader, members: Members, name: str, width: int) -> Likelihood:
    folder, classes = f"evidence/{name}", len(header.classes)
    if words := DESCRIPTORS[name].words:
        return Multinomial(members.floats(f"{folder}/log_beta", words, classes))
    first, second = read_network(members, folder, width, classes, 2).layers
    if header.format == 1:
        second[-1] -= members.floats(f"{folder}/log_shares", classes)
    return Perceptron((first, second))
