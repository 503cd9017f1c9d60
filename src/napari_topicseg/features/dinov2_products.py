"""The matrix products of DINOv2, in the precision and order that each processor is fastest at."""

import os
import platform
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

Linear = Callable[[Tensor], Tensor]

# So many attention scores stay in a core's cache between the two products.
_SCORES_AT_ONCE = 1 << 19
_ZERO = 128


def fastest_dtype(device: str) -> torch.dtype:
    """float16 with CUDA, and bfloat16 only on a CPU where it is native: emulating it is slow."""
    if device == "cuda":
        return torch.float16
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    wanted = os.environ.get("TOPICSEG_BFLOAT16") != "0"
    return torch.bfloat16 if device == "cpu" and native and wanted else torch.float32


def has_onednn(device: str) -> bool:
    """Whether it is an x86 CPU for which torch has oneDNN's kernels, with their 8-bit products."""
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    return device == "cpu" and x86 and torch.backends.mkldnn.is_available()


def float_linear(dtype: torch.dtype, weight: Tensor, bias: Tensor) -> Linear:
    """x Wᵀ + b in `dtype`."""
    weight, bias = weight.to(dtype), bias.to(dtype)
    return lambda inputs: functional.linear(inputs.to(dtype), weight, bias)


def int8_linear(weight: Tensor, bias: Tensor) -> Linear:
    """x Wᵀ + b in float32, from 8-bit products. Each row of x and of W has a scale of its own."""
    steps = _steps(weight)
    packed = torch.ops.onednn.qlinear_prepack((weight / steps).round().to(torch.int8), None)
    factor = packed, steps.flatten(), torch.zeros(len(weight), dtype=torch.long)
    rounding = torch.tensor(_ZERO + 0.5)

    def linear(inputs: Tensor) -> Tensor:
        scales = _steps(inputs := inputs.float())
        levels = torch.addcdiv(rounding, inputs, scales).to(torch.uint8)
        sums = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, _ZERO, *factor, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(bias, sums, scales, out=sums)

    return linear


def _steps(rows: Tensor) -> Tensor:
    return rows.abs().amax(dim=-1, keepdim=True).clamp_min(1e-20) / 127


def attend(queries: Tensor, keys: Tensor, values: Tensor, *, onednn: bool) -> Tensor:
    """softmax(Q Kᵀ) V for each head: pictures × heads × tokens × head width.

    torch's fused kernel leaves a CPU's bfloat16 units idle, and on AMD's, `onednn` is faster.
    """
    if queries.dtype != torch.bfloat16 and not onednn:
        return functional.scaled_dot_product_attention(queries, keys, values, scale=1.0)
    # Centring the keys changes no softmax, and keeps the scores small enough for bfloat16.
    keys = keys - keys.mean(dim=2, keepdim=True)
    times = _times if queries.dtype == torch.bfloat16 else _times_by_onednn
    step = max(1, _SCORES_AT_ONCE // keys.shape[2])
    mixed = torch.empty_like(queries, memory_format=torch.contiguous_format)
    heads = (each.flatten(0, 1) for each in (queries, keys, values, mixed))
    for query, key, value, out in zip(*heads, strict=True):
        score, mix = times(key.t()), times(value)
        for part, out_part in zip(query.contiguous().split(step), out.split(step), strict=True):
            out_part.copy_(mix(torch.softmax(score(part), dim=1)))
    return mixed


def _times(right: Tensor) -> Linear:
    return partial(torch.mm, mat2=right.contiguous())


def _times_by_onednn(right: Tensor) -> Linear:
    weight = right.t().contiguous()
    return lambda left: torch.ops.mkldnn._linear_pointwise(left, weight, None, "none", [], "")
