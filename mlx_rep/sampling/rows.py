"""Exact operations on the rows of a (B, n) array that stay cheap when n is a whole vocabulary."""

import math
from functools import cache

import mlx.core as mx

from mlx_rep.sampling import device

BLOCK = 128
_GROUP = 64
NARROW = 2048  # Up to this width, sorting a row costs less than being clever.
_UNDERFLOW = -64.0


def exp(x: mx.array) -> mx.array:
    """For x <= 0. The CPU backend's `exp` and `power` take an element at a time."""
    if not device.is_cpu():
        return mx.exp(x)
    return mx.power(math.e, x) if x.shape[-1] <= NARROW else _exp_by_squaring(x)


@mx.compile
def _exp_by_squaring(x: mx.array) -> mx.array:
    """e^x = (e^(x/16))^16, by a rational function: one kernel, within 1e-5 of it down to e^-20."""
    z = x * (1 / 16)
    square = z * z
    even = 1 + square * (3 / 28 + square * (1 / 1680))
    odd = z * (0.5 + square * (1 / 84))
    power = ((even + odd) / (even - odd)).square().square().square().square()
    return mx.where(x > _UNDERFLOW, power, 0)


def rough_logsumexp(x: mx.array) -> mx.array:
    """Of one row, from the largest of each group. Those hold nearly all of a model's mass."""
    whole = x.size - x.size % _GROUP if x.size > NARROW else 0
    maxima = [x[0, :whole].reshape(_GROUP, -1).max(0)] if whole else []
    return mx.logsumexp(mx.concatenate([*maxima, x[0, whole:]]))


def _blocks(x: mx.array) -> mx.array:
    """(B, n) to (B, ceil(n / BLOCK), BLOCK), padded with zeros."""
    if short := -x.shape[-1] % BLOCK:
        x = mx.pad(x, [(0, 0), (0, short)])
    return x.reshape(x.shape[0], -1, BLOCK)


def total(x: mx.array) -> mx.array:
    """Row sums, (B, 1). One running sum over a wide row would lose its small terms."""
    return (x if x.shape[-1] <= NARROW else _blocks(x).sum(-1)).sum(-1, keepdims=True)


@mx.compile
def largest(x: mx.array, k: int) -> mx.array:
    """The columns of each row's k largest values, in no order.

    Deal the row into groups. A group that holds one of the k has a maximum at least as large, and
    at most k groups hold one. So the k groups with the largest maxima are enough, and the rest of
    the row is read only once.
    """
    count, width = x.shape
    if width <= max(NARROW, 2 * k * _GROUP):
        return mx.argpartition(x, width - k, -1)[:, -k:]
    groups, left_over = divmod(width, _GROUP)
    dealt = x[:, :-left_over] if left_over else x
    maxima = dealt.reshape(count, _GROUP, groups).max(1, keepdims=True)
    best = mx.argpartition(maxima, groups - k, -1)[..., -k:]
    columns = (best + _members(groups)).reshape(count, -1)
    if left_over:
        last = mx.arange(width - left_over, width, dtype=mx.uint32)
        columns = mx.concatenate([columns, mx.broadcast_to(last, (count, left_over))], -1)
    inner = mx.argpartition(mx.take_along_axis(x, columns, -1), columns.shape[-1] - k, -1)
    return mx.take_along_axis(columns, inner[:, -k:], -1)


@cache
def _members(groups: int) -> mx.array:
    """The columns in the first group."""
    return mx.array([[[groups * member] for member in range(_GROUP)]], mx.uint32)


def crossing(keys: mx.array, mass: mx.array, weights: mx.array | None = None) -> mx.array:
    """The key at which the weights, added up by rising key, first exceed `mass`. (B, 1).

    Keys are finite, at least 0, and by default their own weights. This is quickselect with fixed
    shapes: split at the median, keep the half where the sum crosses, and sort only the last few.
    On a GPU `partition` is itself a full sort, so there it sorts once.
    """
    while keys.shape[-1] > NARROW and device.is_cpu():
        if keys.shape[-1] % 2:  # A weightless lowest key changes nothing.
            keys = mx.pad(keys, [(0, 0), (1, 0)])
            weights = None if weights is None else mx.pad(weights, [(0, 0), (1, 0)])
        half = keys.shape[-1] // 2
        if weights is None:
            keys = mx.partition(keys, half, -1)
        else:
            keys, weights = _reorder(mx.argpartition(keys, half, -1), keys, weights)
        lower = total((keys if weights is None else weights)[:, :half])
        beyond = lower <= mass
        mass = mass - lower * beyond
        keys = _take_block(keys.reshape(-1, 2, half), beyond)
        weights = None if weights is None else _take_block(weights.reshape(-1, 2, half), beyond)

    if weights is None:
        keys = weights = mx.sort(keys, -1)
    else:
        keys, weights = _reorder(mx.argsort(keys, -1), keys, weights)
    # Take the last key whose weight starts within `mass`. The first always does.
    return (keys * (weights.cumsum(-1, inclusive=False) <= mass)).max(-1, keepdims=True)


def _reorder(order: mx.array, keys: mx.array, weights: mx.array) -> tuple[mx.array, mx.array]:
    return mx.take_along_axis(keys, order, -1), mx.take_along_axis(weights, order, -1)


def _take_block(grid: mx.array, which: mx.array) -> mx.array:
    """From (B, blocks, n), the block that `which`, (B, 1), names in each row."""
    return grid[mx.arange(grid.shape[0]), which[:, 0].astype(mx.int32)]


def _uniform(bits: mx.array) -> mx.array:
    """Random uint32s to float32s strictly between 0 and 1."""
    return ((bits >> 9).astype(mx.float32) + 0.5) / 2**23


@mx.compile
def race(logits: mx.array, temperature: mx.array, bits: mx.array) -> mx.array:
    """One column for each row, (B, 1), by the Gumbel-max trick: the fewest operations.

    `bits` is random, and of the logits' shape.
    """
    return (logits / temperature - mx.log(-mx.log(_uniform(bits)))).argmax(-1, keepdims=True)


def draw(weights: mx.array, bits: mx.array) -> mx.array:
    """One column for each row, (B, 1), with chances proportional to `weights`.

    `bits` is random, and (2, B, 1). A wide row draws a block and then a column within it, so
    there is no noise to generate for each token, and no long sum to lose precision in.
    """
    if weights.shape[-1] <= NARROW:
        return _invert(weights, bits[0])
    grid = _blocks(weights)
    block = _invert(grid.sum(-1), bits[0])
    return block * BLOCK + _invert(_take_block(grid, block), bits[1])


@mx.compile
def _invert(weights: mx.array, bits: mx.array) -> mx.array:
    # Zeroing the weightless columns keeps them out even where a parallel scan rounds unevenly.
    cdf = weights.cumsum(-1) * (weights > 0)
    return mx.argmax(cdf >= _uniform(bits) * cdf.max(-1, keepdims=True), -1, keepdims=True)
