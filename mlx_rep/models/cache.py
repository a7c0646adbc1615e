"""What a language model remembers of one answer, and the ways back to an earlier token."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import mlx.core as mx
from mlx.utils import tree_flatten

from mlx_rep.models import backend, families
from mlx_rep.models.windows import Window
from mlx_rep.settings import Settings


class _Checkpoint(NamedTuple):
    length: int
    layers: dict[int, Any]  # By their places, copies of those that can't be trimmed.


class Footprint(NamedTuple):
    """The bytes of a cache: those that are `fixed`, and each growing layer's for a token.

    A growing layer also has the most tokens that it keeps.
    """

    fixed: int = 0
    growing: tuple[tuple[int, float], ...] = ()

    def at(self, length: int) -> int:
        return self.fixed + int(sum(each * min(length, most) for each, most in self.growing))


class Cache:
    """Holds the layers, and checkpoints of those that can't be trimmed, such as a recurrent state.

    A checkpoint replaces the last of its name, so there are never more than there are names.
    `layers` is empty while a batch has them.
    """

    def __init__(self, make_layers: Callable[[], list[Any]]) -> None:
        self.layers = make_layers()
        self.length = 0
        self.is_recurrent = any(isinstance(layer, backend.ArraysCache) for layer in self.layers)
        self._make_layers = make_layers
        self._checkpoints: dict[str, _Checkpoint] = {}

    @property
    def state(self) -> list[Any]:
        return [layer.state for layer in self.layers]

    @property
    def nbytes(self) -> int:
        saved = [list(point.layers.values()) for point in self._checkpoints.values()]
        return backend.cache_nbytes([self.layers, saved])

    def footprint(self) -> Footprint:
        """How its bytes depend on its length. It must hold a token at least."""
        saved = [list(point.layers.values()) for point in self._checkpoints.values()]
        fixed = backend.cache_nbytes(saved)
        growing = []
        for layer in (part for own in self.layers for part in getattr(own, "caches", [own])):
            arrays = [
                a for a in dict(tree_flatten([layer.state])).values() if isinstance(a, mx.array)
            ]
            size = sum(array.nbytes for array in arrays)
            if isinstance(layer, backend.ArraysCache) or not size or arrays[0].ndim < 3:
                fixed += size
            else:
                most = families.window_of(layer) or math.inf
                growing.append((size // arrays[0].shape[-2], getattr(layer, "most_held", most)))
        return Footprint(fixed, tuple(growing))

    def copy(self) -> Cache:
        """A twin, which shares its arrays until either is written to."""
        twin = copy.copy(self)
        vars(twin).update(layers=copy.deepcopy(self.layers), _checkpoints=dict(self._checkpoints))
        return twin

    def checkpoint(self, name: str, after: int = 0) -> None:
        """Save whatever a trim couldn't bring back here, `after` more tokens."""
        lost = {n: layer for n, layer in enumerate(self.layers) if not _can_trim(layer, 0, after)}
        if lost:
            self._checkpoints[name] = _Checkpoint(self.length, copy.deepcopy(lost))

    def go_back(self, length: int) -> None:
        """Hold at most `length` positions: just so many, or those of a checkpoint, or none."""
        if length >= self.length:
            return
        self._checkpoints = {n: p for n, p in self._checkpoints.items() if p.length <= length}
        latest_first = sorted(self._checkpoints.values(), key=lambda point: -point.length)
        for point in (_Checkpoint(length, {}), *latest_first):
            surplus = self.length - point.length
            others = [layer for n, layer in enumerate(self.layers) if n not in point.layers]
            if all(_can_trim(layer, surplus) for layer in others):
                for layer in others:
                    layer.trim(surplus)
                for place, saved in point.layers.items():
                    self.layers[place] = copy.deepcopy(saved)
                self.length = point.length
                return
        self.layers = self._make_layers()
        self.length = 0
        self._checkpoints = {}


def new_layers(model: Any, settings: Settings) -> list[Any]:
    """The model's own layers, with our windows in place of its rings where it takes them."""
    layers = backend.make_prompt_cache(model.language_model, max_kv_size=settings.max_kv_size)
    if settings.kv_bits or settings.max_kv_size or not families.can_batch(model):
        return layers
    is_a_ring = backend.RotatingKVCache
    return [Window(layer.max_size) if type(layer) is is_a_ring else layer for layer in layers]


def _can_trim(layer: Any, count: int, after: int = 0) -> bool:
    """Whether a layer can give up its last `count` tokens, and any `after` that come first."""
    if isinstance(layer, Window):
        return layer.can_trim(count)
    return families.holds_every_token(layer, after)
