"""Which of many boxes overlap, without holding each against every other."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, count

import numpy as np

from mlx_rep.result.elements import Box


def as_array(boxes: Iterable[Box]) -> np.ndarray:
    """A row of left, top, right and bottom for each box."""
    return np.fromiter(chain.from_iterable(boxes), float).reshape(-1, 4)


def overlapping(boxes: np.ndarray) -> np.ndarray:
    """Two rows of indices, with a column for each pair of boxes that overlap.

    In the order of their left sides, each is held against those that begin before it ends.
    """
    order = np.argsort(boxes[:, 0], kind="stable")
    left, top, right, bottom = boxes[order].T
    reach = np.asarray(np.searchsorted(left, right))
    first: np.ndarray = np.arange(len(boxes))
    pairs: list[np.ndarray] = []
    for step in count(1):
        first = first[first + step < reach.take(first)]
        second = first + step
        meet = (top[first] < bottom[second]) & (top[second] < bottom[first])
        pairs.append(np.stack([first[meet], second[meet]]))
        if not len(first):
            break
    return order[np.concatenate(pairs, axis=1)]
