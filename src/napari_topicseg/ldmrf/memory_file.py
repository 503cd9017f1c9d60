"""A model's memory as members of its file, as docs/formats.md describes them."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.ldmrf.evidence import Residual
from napari_topicseg.ldmrf.history import VALUE, History, Review
from napari_topicseg.ldmrf.memory import CODE_STEP, Inheritance, Memory, Rehearsal
from napari_topicseg.ldmrf.model_header import StoredHistory, StoredMemory
from napari_topicseg.ldmrf.network import LAYER_NAMES, Perceptron
from napari_topicseg.ldmrf.runs import Runs
from napari_topicseg.runtime.archive import Arrays, Members

# How many features or hidden units a layer may have.
WIDTHS = range(1, 1 << 15)
_ANY = range(1 << 31)


def memory_parts(memory: Memory) -> tuple[dict[str, Any], Arrays]:
    """The header's `memory`, and the arrays."""
    arrays: Arrays = {}
    histories = []
    for n, (key, history) in enumerate(memory.histories.items()):
        starts, stops, codes = history.codes.table
        # Gaps and lengths are small numbers, and so they compress well.
        gaps = starts - np.append(0, stops[:-1])
        arrays[f"history/{n}/runs"] = np.array([gaps, stops - starts, codes])
        reviews = []
        for m, each in enumerate(history.reviews):
            reviews.append(
                {"turn": each.turn, "classes": each.classes, "shares": list(each.shares)}
            )
            for name in ("indices", "counts", "beliefs"):
                arrays[f"history/{n}/{m}/{name}"] = getattr(each, name)
        histories.append({"key": key, "shape": history.codes.shape, "reviews": reviews})
    examples = None if memory.examples is None else memory.examples.tolist()
    header: dict[str, Any] = {"histories": histories, "examples": examples, "stale": memory.stale}
    if memory.rehearsal:
        arrays |= _rehearsal_arrays("rehearsal", memory.rehearsal)
    if old := memory.inheritance:
        header["inheritance"] = {"classes": old.classes, "examples": old.examples.tolist()}
        arrays |= _rehearsal_arrays("inheritance", old.rehearsal)
        layers = old.residual.network.arrays() if old.residual else {}
        arrays |= {f"inheritance/residual/{name}": layer for name, layer in layers.items()}
    return header, arrays


def read_memory(
    stored: StoredMemory, members: Members, widths: Mapping[str, int], values: tuple[int, ...]
) -> Memory:
    """`widths` has each modality's number of codes, and `values` are the model's classes."""
    histories = {
        each.key: _read_history(each, members, f"history/{n}", values)
        for n, each in enumerate(stored.histories)
    }
    rehearsal = inheritance = None
    if "rehearsal/values" in members:
        rehearsal = _read_rehearsal(members, "rehearsal", widths, values)
    if old := stored.inheritance:
        inheritance = Inheritance(
            old.classes,
            np.array(old.examples),
            _read_rehearsal(members, "inheritance", widths, old.classes),
            read_residual(members, "inheritance/residual", widths, len(values)),
        )
    examples = None if stored.examples is None else np.array(stored.examples)
    return Memory(histories, examples, rehearsal, inheritance, stored.stale)


def read_network(members: Members, folder: str, width: int, outputs: int, depth: int) -> Perceptron:
    layers: list[np.ndarray] = []
    for n, name in enumerate(LAYER_NAMES[:depth], 1):
        inputs = layers[-1].shape[1] if layers else width
        layer = members.floats(f"{folder}/{name}", inputs + 1, outputs if n == depth else WIDTHS)
        layers.append(layer.astype(np.float32))
    return Perceptron(tuple(layers))


def read_residual(
    members: Members, folder: str, widths: Mapping[str, int], classes: int
) -> Residual | None:
    if f"{folder}/first" not in members:
        return None
    return Residual(read_network(members, folder, sum(widths.values()), classes + 1, 3), widths)


def _read_history(
    stored: StoredHistory, members: Members, folder: str, values: tuple[int, ...]
) -> History:
    size = prod(stored.shape)
    gaps, lengths, codes = table = members.array(f"{folder}/runs", ("int64",), 3, _ANY)
    stops = np.cumsum(gaps + lengths)
    in_range = table.min(initial=0) >= 0 and table[:2].sum(dtype=float) <= size
    in_rows = (stops - lengths) % stored.shape[-1] + lengths <= stored.shape[-1]
    if not (in_range and in_rows.all() and lengths.all() and np.isin(codes & VALUE, values).all()):
        raise ValueError("the paint that it remembers does not fit its image or its classes")
    reviews = []
    for m, each in enumerate(stored.reviews):
        indices = members.array(f"{folder}/{m}/indices", ("int64",), _ANY)
        if ((indices < 0) | (indices >= size)).any():
            raise ValueError("a point that it remembers is outside its image")
        counts = members.floats(f"{folder}/{m}/counts", len(indices), above=0)
        beliefs = members.array(
            f"{folder}/{m}/beliefs", ("uint8",), len(indices), len(each.classes)
        )
        shares = np.array(each.shares, float)
        reviews.append(Review(each.turn, each.classes, indices, counts, beliefs, shares))
    return History(Runs(stored.shape, np.array([stops - lengths, stops, codes])), tuple(reviews))


def _rehearsal_arrays(folder: str, rehearsal: Rehearsal) -> Arrays:
    codes = {
        f"{folder}/codes/{name}": each
        if DESCRIPTORS[name].words
        else (each // CODE_STEP).astype(np.int8)
        for name, each in rehearsal.codes.items()
    }
    return codes | {f"{folder}/values": rehearsal.values, f"{folder}/beliefs": rehearsal.beliefs}


def _read_rehearsal(
    members: Members, folder: str, widths: Mapping[str, int], classes: tuple[int, ...]
) -> Rehearsal:
    values, codes = members.array(f"{folder}/values", ("uint8",), range(1, 1 << 20)), {}
    if not np.isin(values, (0, *classes)).all():
        raise ValueError("a point that it remembers has no class of its own")
    for name, width in widths.items():
        words = DESCRIPTORS[name].words
        kind = "int16" if words else "int8"
        found = members.array(f"{folder}/codes/{name}", (kind,), len(values), width)
        if words and not 0 <= found.min() <= found.max() < words:
            raise ValueError("a word that it remembers is not in its vocabulary")
        codes[name] = found if words else found.astype(np.int16) * np.int16(CODE_STEP)
    beliefs = members.array(f"{folder}/beliefs", ("uint8",), len(values), len(classes))
    return Rehearsal(codes, beliefs, values)
