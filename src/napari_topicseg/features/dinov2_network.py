"""DINOv2's forward pass (Oquab et al., 2023), straight from weights in the hub's layout.

Only this module and its products import torch. Going without `transformers` saves seconds at each
start, and lets the products run in the way that suits a CPU.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from math import isqrt
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from napari_topicseg.errors import TopicsegError
from napari_topicseg.features.batching import Batcher
from napari_topicseg.features.dinov2_products import Linear, attend, float_linear, int8_linear
from napari_topicseg.features.dinov2_weights import CONFIG, WEIGHTS

Affine = tuple[Tensor, Tensor]

_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# So many tokens stay in a core's cache through the steps of an 8-bit product.
_TOKENS_AT_ONCE = 256


def listed_gpus() -> list[str]:
    """The kinds of GPU that torch reports. One may still fail when it is used."""
    backends = {"cuda": torch.cuda, "mps": torch.backends.mps}
    return [name for name, backend in backends.items() if backend.is_available()]


@dataclass(frozen=True)
class Block:
    """One transformer layer. Its layer scales and the queries' scale are folded into weights."""

    attention_norm: Affine
    query_key_value: Linear
    attention_out: Linear
    perceptron_norm: Affine
    perceptron_in: Linear
    perceptron_out: Linear

    @classmethod
    def read(
        cls, weights: dict[str, Tensor], layer: int, heads: int, linear: Callable[..., Linear]
    ) -> Self:
        prefix = f"encoder.layer.{layer}"

        def affine(name: str, gain: Tensor | float = 1.0) -> Affine:
            weight, bias = weights[f"{prefix}.{name}.weight"], weights[f"{prefix}.{name}.bias"]
            return (weight.t() * gain).t(), bias * gain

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
            linear(torch.cat(matrices), torch.cat(biases)),
            linear(*affine("attention.output.dense", weights[f"{prefix}.layer_scale1.lambda1"])),
            norm("norm2"),
            linear(*affine("mlp.fc1")),
            linear(*affine("mlp.fc2", weights[f"{prefix}.layer_scale2.lambda1"])),
        )


class Network:
    """A loaded model. It never changes, so any number of threads may call it at once.

    Products are taken in `dtype`, but with `int8` those with the layers' weights are in 8 bits. The
    running sum between layers stays in float32.

    Each token ends with the first `middle` features that it had two thirds of the way through.
    """

    def __init__(
        self, folder: Path, device: str, dtype: torch.dtype, *, int8: bool = False, middle: int = 0
    ) -> None:
        self.device, self.dtype, self.int8, self.middle = device, dtype, int8, middle
        # Threads take turns on a GPU, which bounds its memory. Apple's can't be shared at all.
        self._batcher = None if device == "cpu" else Batcher(self._forward)
        self._positions_for = lru_cache(maxsize=8)(self._resized_positions)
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
        floats, embedding = (
            partial(float_linear, self.dtype),
            "embeddings.patch_embeddings.projection",
        )
        self._embedding = floats(
            weights[f"{embedding}.weight"].flatten(1), weights[f"{embedding}.bias"]
        )
        positions = weights["embeddings.position_embeddings"][0]
        side = isqrt(len(positions) - 1)
        self._class_token = weights["embeddings.cls_token"][0] + positions[:1]
        self._positions = positions[1:].reshape(1, side, side, -1).permute(0, 3, 1, 2).cpu()
        self._blocks = [
            Block.read(weights, layer, self._heads, int8_linear if self.int8 else floats)
            for layer in range(config["num_hidden_layers"])
        ]
        self._last_norm = weights["layernorm.weight"], weights["layernorm.bias"]

    def __call__(self, pictures: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Rows × columns × width float32 tokens of each RGB picture in 0 to 1, of whole patches."""
        if self._batcher:
            return self._batcher(pictures)
        return [self._forward(picture[None])[0] for picture in pictures]

    def _forward(self, pictures: np.ndarray) -> np.ndarray:
        rows, columns = pictures.shape[1] // self.patch, pictures.shape[2] // self.patch
        with self._one_thread(), torch.inference_mode():
            state = self._embed(torch.from_numpy(pictures).to(self.device), rows, columns)
            tokens, turn = [], 2 * len(self._blocks) // 3
            for blocks in (self._blocks[:turn], self._blocks[turn:]):
                for block in blocks:
                    self._add_layer(state, block)
                tokens.append(self._normalise(state[:, 1:], self._last_norm))
            # A backbone with fewer features repeats them.
            kept = torch.arange(self.middle, device=self.device) % state.shape[2]
            state = torch.cat([tokens[1], tokens[0][..., kept]], dim=2)
            return state.unflatten(1, (rows, columns)).cpu().numpy()

    def _embed(self, rgb: Tensor, rows: int, columns: int) -> Tensor:
        pictures = (rgb - rgb.new_tensor(_IMAGENET_MEAN)) / rgb.new_tensor(_IMAGENET_SPREAD)
        patches = pictures.reshape(-1, rows, self.patch, columns, self.patch, 3)
        patches = patches.permute(0, 1, 3, 5, 2, 4).reshape(len(rgb), rows * columns, -1)
        embedded = self._embedding(patches) + self._positions_for(rows, columns)
        return torch.cat([self._class_token.expand(len(rgb), 1, -1), embedded], dim=1)

    def _resized_positions(self, rows: int, columns: int) -> Tensor:
        positions = functional.interpolate(self._positions, (rows, columns), mode="bicubic")
        return positions[0].flatten(1).t().to(self.device)

    def _normalise(self, state: Tensor, norm: Affine) -> Tensor:
        return functional.layer_norm(state, state.shape[-1:], *norm, self._epsilon)

    def _add_layer(self, state: Tensor, block: Block) -> None:
        step = _TOKENS_AT_ONCE if self.int8 else state.shape[1]
        parts = state.split(step, dim=1)
        normalised = (self._normalise(part, block.attention_norm) for part in parts)
        projected = torch.cat(
            [block.query_key_value(each).to(self.dtype) for each in normalised], 1
        )
        heads = projected.unflatten(2, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = attend(*heads, onednn=self.int8).transpose(1, 2).flatten(2)
        for part, own in zip(parts, mixed.split(step, dim=1), strict=True):
            part += block.attention_out(own)
            hidden = block.perceptron_in(self._normalise(part, block.perceptron_norm))
            part += block.perceptron_out(functional.gelu(hidden))

    @contextmanager
    def _one_thread(self) -> Iterator[None]:
        """The pool spreads images over the cores, and sums keep one order for any pool size."""
        torch.get_num_threads()  # A thread's first question resets its count, so ask it now.
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(self._usual_threads)
