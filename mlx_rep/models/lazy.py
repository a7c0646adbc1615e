"""A model that is loaded when it is first needed. This module imports no model library."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from mlx_rep.models.origin import Origin
from mlx_rep.settings import DEFAULT_CACHE_SIZE

if TYPE_CHECKING:
    from mlx_rep.models.model import Model


class LazyModel:
    """Holds where a model comes from, and the model itself once `get` has been called."""

    def __init__(self, origin: Origin, load: Callable[[], Model]) -> None:
        self.origin = origin
        self._load = load
        self._model: Model | None = None
        self._lock = threading.Lock()

    @classmethod
    def of(cls, given: Any) -> LazyModel:
        """From a `VLM`, a hub name or a folder. The last two that were named stay in memory."""
        if isinstance(given, LazyModel):
            return given
        if isinstance(given, (str, os.PathLike)):
            origin = Origin(os.fspath(given))
            return cls(origin, partial(_load_once, origin))
        if not hasattr(given, "_as_model"):
            raise TypeError(f"a model must be a name, a folder or a VLM, not {given!r}")
        return cls.loaded(given._as_model())  # noqa: SLF001

    @classmethod
    def loaded(cls, model: Model) -> LazyModel:
        lazy = cls(Origin.of(model.network), lambda: model)
        lazy.get()
        return lazy

    @property
    def is_loaded(self) -> bool:
        return self._model is not None

    def get(self) -> Model:
        with self._lock:
            self._model = self._model or self._load()
            return self._model


def load_model(
    origin: Origin, trust_remote_code: bool = False, cache_size: int = DEFAULT_CACHE_SIZE
) -> Model:
    """Load a model, and with it mlx-vlm, which takes seconds to import."""
    from mlx_rep.models.loading import load_pair
    from mlx_rep.models.model import Model
    from mlx_rep.models.prefixes import PrefixCache

    prefixes = PrefixCache(cache_size)
    return Model(*load_pair(origin, trust_remote_code), prefixes)


_load_once = lru_cache(maxsize=2)(load_model)
