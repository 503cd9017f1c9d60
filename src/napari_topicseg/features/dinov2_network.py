"""DINOv2's forward pass (Oquab et al., 2023), straight from weights in the hub's layout.

This is the only module that imports torch. Going without `transformers` saves seconds at each
start, and lets attention run in the order that suits a CPU.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from math import isqrt
from pathlib import Path
from threading import Lock
from typing import Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from napari_topicseg.errors import TopicsegError
from napari_topicseg.features.dinov2_weights import CONFIG, WEIGHTS

Affine = tuple[Tensor, Tensor]

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_SPREAD = np.array([0.229, 0.224, 0.225], np.float32)
# So many attention scores stay in a core's cache between the two products.
_SCORES_AT_ONCE = 1 << 19


def listed_gpus() -> list[str]:
    """The kinds of GPU that torch reports. One may still fail when it is used."""
    backends = {"cuda": torch.cuda, "mps": torch.backends.mps}
    return [name for name, backend in backends.items() if backend.is_available()]


def fastest_dtype(device: str) -> torch.dtype:
    """bfloat16 only on a CPU where it is native: emulating it is slow."""
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if device == "cpu" and native else torch.float32


@dataclass(frozen=True)
class Block:
    """One transformer layer. Its layer scales and the queries' scale are folded into weights."""

    attention_norm: Affine
    query_key_value: Affine
    attention_out: Affine
    perceptron_norm: Affine
    perceptron_in: Affine
    perceptron_out: Affine

    @classmethod
    def read(cls, weights: dict[str, Tensor], layer: int, heads: int, dtype: torch.dtype) -> Self:
        prefix = f"encoder.layer.{layer}"

        def affine(name: str, gain: Tensor | float = 1.0) -> Affine:
            weight, bias = weights[f"{prefix}.{name}.weight"], weights[f"{prefix}.{name}.bias"]
            return (weight.t() * gain).t().to(dtype), (bias * gain).to(dtype)

        def norm(name: str) -> Affine:
            return weights[f"{prefix}.{name}.weight"], weights[f"{prefix}.{name}.bias"]

        head_width = len(norm("norm1")[0]) / heads
        matrices, biases = zip(
            affine("attention.attention.query", head_width**-0.5),
            affine("attention.attention.key"),
            affine("attention.attention.value"),
            strict=True,
        )
        return cls(
            norm("norm1"),
            (torch.cat(matrices), torch.cat(biases)),
            affine("attention.output.dense", weights[f"{prefix}.layer_scale1.lambda1"]),
            norm("norm2"),
            affine("mlp.fc1"),
            affine("mlp.fc2", weights[f"{prefix}.layer_scale2.lambda1"]),
        )


class Network:
    """A loaded model. It never changes, so any number of threads may call it at once.

    Products are taken in `dtype`. The running sum between layers stays in float32.
    """

    def __init__(self, folder: Path, device: str, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        # Threads take turns on a GPU, which bounds its memory. Apple's can't be shared at all.
        self._turn = nullcontext() if device == "cpu" else Lock()
        self._usual_threads = torch.get_num_threads()
        try:
            with self._one_thread():
                config = json.loads((folder / CONFIG).read_text("utf-8-sig"))
                self._read(config, load_file(folder / WEIGHTS))
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise TopicsegError(
                f"The model in {folder} is damaged, or is not a plain DINOv2 of the small, base or "
                f"large size ({error}). Name another folder, or delete it and download it again."
            ) from error

    def _read(self, config: dict, stored: dict[str, Tensor]) -> None:
        if config["model_type"] != "dinov2":
            raise ValueError(f"its type is {config['model_type']}")
        weights = {
            name.removeprefix("dinov2."): value.to(self.device, torch.float32)
            for name, value in stored.items()
        }
        self.patch = int(config["patch_size"])
        self._heads, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self._embedding = (
            weights["embeddings.patch_embeddings.projection.weight"].flatten(1).to(self.dtype),
            weights["embeddings.patch_embeddings.projection.bias"].to(self.dtype),
        )
        positions = weights["embeddings.position_embeddings"][0]
        side = isqrt(len(positions) - 1)
        self._class_token = weights["embeddings.cls_token"][0] + positions[:1]
        self._positions = positions[1:].reshape(1, side, side, -1).permute(0, 3, 1, 2).cpu()
        self._blocks = [
            Block.read(weights, layer, self._heads, self.dtype)
            for layer in range(config["num_hidden_layers"])
        ]
        self._last_norm = weights["layernorm.weight"], weights["layernorm.bias"]

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        """Rows × columns × width float32 tokens of a picture in 0 to 1, made of whole patches."""
        rows, columns = rgb.shape[0] // self.patch, rgb.shape[1] // self.patch
        with self._turn, self._one_thread(), torch.inference_mode():
            state = self._embed(rgb, rows, columns)
            for block in self._blocks:
                state += self._attention(self._normalise(state, block.attention_norm), block)
                state += self._perceptron(self._normalise(state, block.perceptron_norm), block)
            state = self._normalise(state[1:], self._last_norm)
            return state.reshape(rows, columns, -1).cpu().numpy()

    def _embed(self, rgb: np.ndarray, rows: int, columns: int) -> Tensor:
        picture = torch.from_numpy((rgb - _IMAGENET_MEAN) / _IMAGENET_SPREAD)
        patches = picture.reshape(rows, self.patch, columns, self.patch, 3).permute(0, 2, 4, 1, 3)
        patches = patches.reshape(rows * columns, -1).to(self.device, self.dtype)
        positions = functional.interpolate(self._positions, (rows, columns), mode="bicubic")
        positions = positions[0].flatten(1).t().to(self.device)
        embedded = functional.linear(patches, *self._embedding) + positions
        return torch.cat([self._class_token, embedded])

    def _normalise(self, state: Tensor, norm: Affine) -> Tensor:
        return functional.layer_norm(state, state.shape[1:], *norm, self._epsilon)

    def _attention(self, state: Tensor, block: Block) -> Tensor:
        projected = functional.linear(state.to(self.dtype), *block.query_key_value)
        queries, keys, values = projected.reshape(len(state), 3, self._heads, -1).permute(
            1, 2, 0, 3
        )
        mixed = _attend(queries, keys, values).transpose(0, 1).flatten(1)
        return functional.linear(mixed, *block.attention_out)

    def _perceptron(self, state: Tensor, block: Block) -> Tensor:
        hidden = functional.linear(state.to(self.dtype), *block.perceptron_in)
        return functional.linear(functional.gelu(hidden), *block.perceptron_out)

    @contextmanager
    def _one_thread(self) -> Iterator[None]:
        """The pool spreads images over the cores, and sums keep one order for any pool size."""
        torch.get_num_threads()  # A thread's first question resets its count, so ask it now.
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(self._usual_threads)


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """softmax(Q Kᵀ) V for each head: heads × tokens × head width."""
    if queries.dtype != torch.bfloat16:
        batch = queries[None], keys[None], values[None]
        return functional.scaled_dot_product_attention(*batch, scale=1.0)[0]
    # torch's fused kernel leaves a CPU's bfloat16 units idle, and takes three times as long.
    # Centring the keys changes no softmax, and keeps the scores small enough for 8 bits.
    keys = keys - keys.mean(dim=1, keepdim=True)
    step = max(1, _SCORES_AT_ONCE // keys.shape[1])
    mixed = torch.empty_like(queries, memory_format=torch.contiguous_format)
    for query, key, value, out in zip(queries, keys, values, mixed, strict=True):
        query, key, value = query.contiguous(), key.t().contiguous(), value.contiguous()
        for part, out_part in zip(query.split(step), out.split(step), strict=True):
            torch.mm(torch.softmax(part @ key, dim=1), value, out=out_part)
    return mixed
