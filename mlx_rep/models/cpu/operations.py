"""MLX's slow operations on a CPU, in NumPy and OpenCV.

Each takes and gives `mx.array`s, and gives None for a case that is better left to MLX. On a CPU,
NumPy reads an array's memory without a copy.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import cv2
import mlx.core as mx
import numpy as np

# With fewer multiplications or values than these, leaving MLX's graph costs more than it saves.
SMALLEST_PRODUCT = 50_000
SMALLEST_ACTIVATION = 1024
SMALLEST_ROW = 128

_FEW_ROWS = 96  # Up to this many, OpenBLAS is faster with the weights as the left operand.
_VALUES_IN_CACHE = 2**16  # An activation makes several passes over a block of this size.
_SCORES_AT_ONCE = 2**20  # Bounds attention's memory, however long the sequence is.
_QUERIES_AT_ONCE = 256  # Under a causal mask, a block of queries skips the keys after it.
_LOWEST_SCORE = -60  # Below the best. Smaller weights change nothing, and denormals are slow.
_MASKED = np.finfo(np.float32).min


def linear(x: mx.array, weight: mx.array, bias: mx.array | None) -> mx.array | None:
    """`x @ weight.T + bias`"""
    if x.size * weight.shape[0] < SMALLEST_PRODUCT or not (arrays := _views(x, weight)):
        return None
    rows = np.ascontiguousarray(arrays[0].reshape(-1, x.shape[-1]))
    matrix = arrays[1]
    if len(rows) <= _FEW_ROWS:
        product = np.ascontiguousarray((matrix @ rows.T).T)
    else:
        product = rows @ matrix.T
    result = mx.array(product.reshape(*x.shape[:-1], -1))
    return result if bias is None else result + bias


def attention(
    q: mx.array, k: mx.array, v: mx.array, *, scale: float, mask: Any = None, **more: Any
) -> mx.array | None:
    """As `mx.fast.scaled_dot_product_attention`."""
    is_plain = q.ndim == 4 and all(value is None for value in more.values())
    if not is_plain or q.size * k.shape[-2] < SMALLEST_PRODUCT or q.shape[0] != k.shape[0]:
        return None
    if not (arrays := _views(q, k, v)):
        return None
    queries, keys, values = arrays
    batch, heads, length, _ = queries.shape
    groups, span = keys.shape[1:3]

    # The query heads that share a key head become the rows of one product.
    queries = (queries * np.float32(scale)).reshape(batch, groups, heads // groups, length, -1)
    output = np.empty((*queries.shape[:-1], values.shape[-1]), np.float32)
    is_causal = isinstance(mask, str)
    bias = _as_bias(mask, length, span)
    if bias is not None:
        bias = np.broadcast_to(bias, (batch, heads, length, span))
        bias = bias.reshape(*queries.shape[:-1], span)

    block = max(_SCORES_AT_ONCE // (span * heads // groups), 1)
    block = min(block, _QUERIES_AT_ONCE) if is_causal else block
    fits_at_once = batch * heads * length * span <= _SCORES_AT_ONCE
    for group in [(slice(None), slice(None))] if fits_at_once else np.ndindex(batch, groups):
        for start in range(0, length, block):
            rows = (*group, slice(None), slice(start, start + block))
            seen = slice(max(span - length + start + block, 1) if is_causal else None)
            output[rows] = _attend(
                queries[rows],
                keys[(*group, seen)],
                values[(*group, seen)],
                None if bias is None else bias[(*rows, seen)],
            )
    return mx.array(output.reshape(batch, heads, length, -1))


def _attend(
    queries: np.ndarray, keys: np.ndarray, values: np.ndarray, bias: np.ndarray | None
) -> np.ndarray:
    """Queries of shape (..., heads, length, width) against keys of (..., span, width)."""
    stacked = queries.reshape(*queries.shape[:-3], -1, queries.shape[-1])
    scores = np.ascontiguousarray(stacked @ keys.swapaxes(-1, -2))
    if bias is not None:
        by_head = scores.reshape(bias.shape)
        by_head += bias
    flat = scores.reshape(-1, scores.shape[-1])
    # Scores that are all moderate need no shift before `exp`, which saves two passes over them.
    if bias is not None or not cv2.norm(flat, cv2.NORM_INF) < -_LOWEST_SCORE / 2:
        flat -= flat.max(-1, keepdims=True)
        np.maximum(flat, _LOWEST_SCORE, out=flat)
    cv2.exp(flat, flat)
    totals = flat @ np.ones(flat.shape[-1], np.float32)
    mixed = scores @ values
    mixed /= totals.reshape(*mixed.shape[:-1], 1)
    return mixed.reshape(*queries.shape[:-1], -1)


def _as_bias(mask: Any, length: int, span: int) -> np.ndarray | None:
    """Any of MLX's kinds of mask, as numbers to add to the scores."""
    if mask is None:
        return None
    if isinstance(mask, str):
        allowed = np.tri(length, span, span - length, bool)
    elif mask.dtype == mx.bool_:
        allowed = np.asarray(mask)
    else:
        return np.maximum(np.asarray(mask.astype(mx.float32)), _MASKED)
    return np.where(allowed, np.float32(0), _MASKED)


def rms_norm(x: mx.array, weight: mx.array | None, eps: float, **more: Any) -> mx.array | None:
    """As `mx.fast.rms_norm`, which on a CPU is a chain of small operations."""
    if weight is None or more or x.size < SMALLEST_ROW or not (arrays := _views(x, weight)):
        return None
    values, scale = arrays
    mean_square = np.vecdot(values, values)[..., None] / np.float32(x.shape[-1])
    return mx.array(values / np.sqrt(mean_square + np.float32(eps)) * scale)


def rope(
    x: mx.array,
    dims: int,
    *,
    traditional: bool,
    base: float | None,
    scale: float,
    offset: int | mx.array,
    **more: Any,
) -> mx.array | None:
    """As `mx.fast.rope`, for the usual layout, where a vector's halves are rotated together."""
    is_usual = x.ndim == 4 and dims == x.shape[-1] and not traditional and base is not None
    if not is_usual or any(value is not None for value in more.values()):
        return None
    if x.size < SMALLEST_ROW or not (arrays := _views(x)):
        return None
    starts = tuple(np.asarray(offset).ravel().tolist())
    cos, signed_sin = _rotations(starts, x.shape[2], dims, base, scale)
    halves = arrays[0].reshape(*x.shape[:-1], 2, -1)
    return mx.array((halves * cos + halves[..., ::-1, :] * signed_sin).reshape(x.shape))


@lru_cache(2)
def _rotations(
    starts: tuple[int, ...], length: int, dims: int, base: float, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """Every layer of a pass has the same. The angles are MLX's own, so they round as its do."""
    half = dims // 2
    frequencies = mx.exp(mx.arange(0, -half, -1, mx.float32) * (math.log(base) / half))
    positions = (mx.array(starts)[:, None] + mx.arange(length)).astype(mx.float32) * scale
    angles = np.asarray(positions[:, None, :, None, None] * frequencies)
    return np.cos(angles), np.sin(angles) * np.array([[-1], [1]], np.float32)


def activation(function: Callable[..., np.ndarray], *inputs: mx.array) -> mx.array | None:
    """An elementwise function of arrays of one shape, a block at a time."""
    if not inputs or inputs[0].size < SMALLEST_ACTIVATION:
        return None
    if len({x.shape for x in inputs}) > 1 or not (arrays := _views(*inputs)):
        return None
    flat = [array.ravel() for array in arrays]
    output = np.empty_like(flat[0])
    with np.errstate(over="ignore"):
        for start in range(0, output.size, _VALUES_IN_CACHE):
            block = slice(start, start + _VALUES_IN_CACHE)
            output[block] = function(*(values[block] for values in flat))
    return mx.array(output.reshape(inputs[0].shape))


def silu(x: np.ndarray) -> np.ndarray:
    return x / (1 + _exp(-x))


def swiglu(gate: np.ndarray, x: np.ndarray) -> np.ndarray:
    return silu(gate) * x


def gelu_by_sigmoid(x: np.ndarray) -> np.ndarray:
    return x / (1 + _exp(-1.702 * x))


def gelu_by_tanh(x: np.ndarray) -> np.ndarray:
    """Through the identity (1 + tanh u) / 2 = 1 / (1 + exp(-2u))."""
    slope = -2 * math.sqrt(2 / math.pi)
    return x / (1 + _exp(x * (slope + slope * 0.044715 * (x * x))))


def gelu(x: np.ndarray) -> np.ndarray:
    """With formula 7.1.26 of Abramowitz and Stegun for erf, which is exact to float32's digits."""
    size = np.abs(x)
    t = 1 / (1 + 0.3275911 / math.sqrt(2) * size)
    series = t * 1.061405429
    for coefficient in (-1.453152027, 1.421413741, -0.284496736, 0.254829592):
        series = (series + coefficient) * t
    return np.maximum(x, 0) - 0.5 * size * series * _exp(-0.5 * x * x)


def _exp(x: np.ndarray) -> np.ndarray:
    """OpenCV's is vectorised on every processor, and is over twice as fast as NumPy's."""
    return cv2.exp(x[None])[0]


def _views(*arrays: mx.array) -> list[np.ndarray] | None:
    """The values of float32 arrays. None for other types, and inside `mx.compile`."""
    if any(array.dtype != mx.float32 for array in arrays):
        return None
    try:
        mx.eval(arrays)
    except ValueError:  # An array that is being traced has no values.
        return None
    return [np.asarray(array) for array in arrays]
