"""Exact operations on the rows of a (B, n) array that stay cheap when n is a whole vocabulary."""

import math

import mlx.core as mx

BLOCK = 128
NARROW = 2048  # Up to this width, sorting a row costs less than being clever.


def exp(x: mx.array) -> mx.array:
    """On the CPU backend `power` takes under half the time of `exp`."""
    return mx.power(math.e, x)


def blocks(x: mx.array, fill: float) -> mx.array:
    """(B, n) to (B, ceil(n / BLOCK), BLOCK)."""
    if short := -x.shape[-1] % BLOCK:
        x = mx.concatenate([x, mx.full((x.shape[0], short), fill)], -1)
    return x.reshape(x.shape[0], -1, BLOCK)


def total(x: mx.array) -> mx.array:
    """Row sums, (B, 1). One running sum over a wide row would lose its small terms."""
    return (x if x.shape[-1] <= NARROW else blocks(x, 0.0).sum(-1)).sum(-1, keepdims=True)


def largest(x: mx.array, k: int) -> mx.array:
    """The columns of each row's k largest values, in no order.

    A block that holds one of them has a maximum at least as large, and at most k blocks hold one.
    So the k blocks with the largest maxima are enough, and the rest of the row is read only once.
    """
    width = x.shape[-1]
    if width <= max(NARROW, 2 * k * BLOCK):
        return mx.argpartition(x, width - k, -1)[:, -k:]
    grid = blocks(x, -mx.inf)
    best = largest(grid.max(-1), k)
    inner = mx.argpartition(_take_blocks(grid, best), k * BLOCK - k, -1)[:, -k:]
    return mx.take_along_axis(best, inner // BLOCK, -1) * BLOCK + inner % BLOCK


def _take_blocks(grid: mx.array, which: mx.array) -> mx.array:
    """The chosen blocks of each row, side by side."""
    rows, count, _ = grid.shape
    if rows > 1:
        which = which + mx.arange(0, rows * count, count, dtype=mx.uint32)[:, None]
    return mx.take(grid.reshape(-1, BLOCK), which, 0).reshape(rows, -1)


def crossing(keys: mx.array, mass: mx.array, weights: mx.array | None = None) -> mx.array:
    """The key at which the weights, added up by rising key, first exceed `mass`. (B, 1).

    Keys are their own weights by default. This is quickselect with fixed shapes: split at the
    median, keep the half where the sum crosses, and sort only the last few.
    """
    while keys.shape[-1] > NARROW:
        if keys.shape[-1] % 2:  # A weightless lowest key changes nothing.
            lowest = 0.0 if weights is None else -mx.inf
            keys = mx.pad(keys, [(0, 0), (1, 0)], constant_values=lowest)
            weights = None if weights is None else mx.pad(weights, [(0, 0), (1, 0)])
        half = keys.shape[-1] // 2
        if weights is None:
            keys = mx.partition(keys, half, -1)
        else:
            keys, weights = _reorder(mx.argpartition(keys, half, -1), keys, weights)
        lower = total((keys if weights is None else weights)[:, :half])
        beyond = lower <= mass
        mass = mass - lower * beyond
        keys = _take_half(keys, beyond)
        weights = None if weights is None else _take_half(weights, beyond)

    if weights is None:
        keys = weights = mx.sort(keys, -1)
    else:
        keys, weights = _reorder(mx.argsort(keys, -1), keys, weights)
    # Leaving out the last sum keeps the index in range where rounding puts `mass` past the total.
    return mx.take_along_axis(keys, (weights.cumsum(-1)[:, :-1] <= mass).sum(-1, keepdims=True), -1)


def _reorder(order: mx.array, keys: mx.array, weights: mx.array) -> tuple[mx.array, mx.array]:
    return mx.take_along_axis(keys, order, -1), mx.take_along_axis(weights, order, -1)


def _take_half(x: mx.array, upper: mx.array) -> mx.array:
    rows = x.shape[0]
    return mx.take(x.reshape(2 * rows, -1), mx.arange(0, 2 * rows, 2) + upper[:, 0], 0)


def draw(weights: mx.array, uniforms: mx.array) -> mx.array:
    """One column for each row, (B, 1), with chances proportional to `weights`.

    `uniforms` is (2, B, 1), in (0, 1]. A wide row draws a block and then a column within it, so
    there is no noise to generate for each token, and no long sum to lose precision in.
    """
    if weights.shape[-1] <= NARROW:
        return _invert(weights, uniforms[0])
    grid = blocks(weights, 0.0)
    block = _invert(grid.sum(-1), uniforms[0])
    return block * BLOCK + _invert(_take_blocks(grid, block), uniforms[1])


def _invert(weights: mx.array, uniform: mx.array) -> mx.array:
    # Zeroing the weightless columns keeps them out even where a parallel scan rounds unevenly.
    cdf = weights.cumsum(-1) * (weights > 0)
    return mx.argmax(cdf >= uniform * cdf.max(-1, keepdims=True), -1, keepdims=True)
