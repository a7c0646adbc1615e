"""Encoding a picture's tiles a few at a time, and like tiles only once."""

from __future__ import annotations

import copy
import hashlib
from typing import Any

import mlx.core as mx
import numpy as np
from mlx.utils import tree_map

from mlx_rep.models import families, pauses
from mlx_rep.sampling import device

# The families whose vision tower treats each row of its input alone, and the tower's name there.
_TOWERS = {
    "idefics3": "vision_model",
    "smolvlm": "vision_model",
    "granite_docling": "vision_model",
    "granite4_vision": "vision_tower",
    "gemma3": "vision_tower",
}
_TILES_AT_ONCE_ON_A_GPU = 4  # A CPU is as fast with one.


def with_tiled_tower(model: Any) -> Any:
    """A shallow copy of the model that encodes in small steps, or else the model itself."""
    name = _TOWERS.get(families.family_of(model))
    if name is None or getattr(model, name, None) is None:
        return model
    tiled = copy.copy(model)
    setattr(tiled, name, _TiledTower(getattr(model, name)))
    return tiled


class _TiledTower:
    """Stands in for a vision tower, and gives the same outputs with less work and memory."""

    def __init__(self, tower: Any) -> None:
        self._tower = tower

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tower, name)

    def __call__(self, tiles: mx.array, *args: Any, **options: Any) -> Any:
        if len(tiles) < 2:
            return self._tower(tiles, *args, **options)

        def is_by_tile(value: Any) -> bool:
            return isinstance(value, mx.array) and value.shape[:1] == tiles.shape[:1]

        by_tile = [value for value in (tiles, *args, *options.values()) if is_by_tile(value)]
        digests = [_digest(by_tile, index) for index in range(len(tiles))]
        distinct = list(dict.fromkeys(digests))
        step = 1 if device.is_cpu() else _TILES_AT_ONCE_ON_A_GPU
        outputs = []
        for start in range(0, len(distinct), step):
            chosen = mx.array([digests.index(digest) for digest in distinct[start : start + step]])
            some_args = [a[chosen] if is_by_tile(a) else a for a in args]
            some_options = {k: v[chosen] if is_by_tile(v) else v for k, v in options.items()}
            outputs.append(self._tower(tiles[chosen], *some_args, **some_options))
            mx.eval(outputs[-1])
            pauses.pause()

        places = mx.array([distinct.index(digest) for digest in digests])

        def joined(*parts: Any) -> Any:
            if parts[0] is None:
                return None
            # Some towers give a row for each tile, and some a row for each of its tokens.
            whole = mx.concatenate(list(parts))
            return mx.flatten(mx.unflatten(whole, 0, (len(distinct), -1))[places], 0, 1)

        return tree_map(joined, *outputs)


def _digest(arrays: list[mx.array], index: int) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array[index].astype(mx.float32)).data)
    return digest.digest()
