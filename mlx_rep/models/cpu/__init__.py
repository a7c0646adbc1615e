"""A tuned path for Linux's CPU backend, where MLX's `exp` and narrow matrix products are slow.

Inside `tuned()`, a few of MLX's operations run in NumPy and OpenCV. Every model is built from
those operations, so no model is written again. The replacements are in place only while one of
our passes runs, and they hand calls from any other thread straight to MLX.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial, wraps
from typing import Any, NamedTuple

import mlx.core as mx
import mlx.nn as nn

from mlx_rep.models import backend
from mlx_rep.models.cpu import operations
from mlx_rep.sampling import device


class _Pass(NamedTuple):
    """What the replacements need to know of the pass that is running."""

    unread_width: int | None


class _Site(NamedTuple):
    """A name under which models find an operation."""

    holder: Any
    name: str
    plain: Callable[..., mx.array]
    replacement: Callable[..., mx.array]


_current_pass: ContextVar[_Pass | None] = ContextVar("current_pass", default=None)
_lock = threading.Lock()
_installed: list[_Site] = []
_passes_running = 0


def is_tuned() -> bool:
    """Whether this device gets the tuned path. A Mac keeps MLX's own kernels."""
    return sys.platform == "linux" and device.is_cpu()


@contextmanager
def tuned(unread_width: int | None = None) -> Iterator[None]:
    """Run this thread's model calls on the tuned path, if the device has one.

    NumPy isn't lazy, so a pass whose logits nobody reads gives their width as `unread_width`.
    A layer of that width is left to MLX, which never computes it.
    """
    if not is_tuned():
        yield
        return
    _install()
    token = _current_pass.set(_Pass(unread_width))
    try:
        yield
    finally:
        _current_pass.reset(token)
        _uninstall()


def _install() -> None:
    global _passes_running
    with _lock:
        if not _passes_running:
            # A name that the caller has replaced is theirs.
            sites = _find_sites(len(sys.modules))
            _installed[:] = [s for s in sites if getattr(s.holder, s.name) is s.plain]
            for site in _installed:
                setattr(site.holder, site.name, site.replacement)
        _passes_running += 1


def _uninstall() -> None:
    global _passes_running
    with _lock:
        _passes_running -= 1
        if not _passes_running:
            for site in _installed:
                setattr(site.holder, site.name, site.plain)


def _linear(layer: nn.Module, x: mx.array) -> mx.array | None:
    running = _current_pass.get()
    if running and layer["weight"].shape[0] == running.unread_width:
        return None
    return operations.linear(x, layer["weight"], layer.get("bias"))


def _replacing(plain: Callable[..., mx.array], fast: Callable[..., Any]) -> Callable[..., Any]:
    """`fast` inside a pass of ours, unless it declines by giving None; otherwise `plain`."""

    @wraps(plain)
    def replacement(*args: Any, **kwargs: Any) -> mx.array:
        result = fast(*args, **kwargs) if _current_pass.get() else None
        return plain(*args, **kwargs) if result is None else result

    return replacement


_PLAIN_AND_FAST: list[tuple[Any, Any]] = [
    (nn.Linear.__call__, _linear),
    (nn.Embedding.as_linear, _linear),
    (mx.fast.scaled_dot_product_attention, operations.attention),
    (mx.fast.rms_norm, operations.rms_norm),
    (mx.fast.rope, operations.rope),
    (nn.gelu, partial(operations.activation, operations.gelu)),
    (nn.gelu_approx, partial(operations.activation, operations.gelu_by_tanh)),
    (nn.gelu_fast_approx, partial(operations.activation, operations.gelu_by_sigmoid)),
    (nn.silu, partial(operations.activation, operations.silu)),
    (backend.swiglu, partial(operations.activation, operations.swiglu)),
]
_REPLACEMENTS = {id(plain): _replacing(plain, fast) for plain, fast in _PLAIN_AND_FAST}


@lru_cache(1)
def _find_sites(modules_loaded: int) -> list[_Site]:
    """Every name for a replaced operation. The search is made again after any import."""
    holders = [nn, nn.Linear, nn.Embedding, nn.layers.activations, mx.fast]
    holders += [m for name, m in list(sys.modules.items()) if name.startswith("mlx_vlm.models.")]
    return [
        _Site(holder, name, value, _REPLACEMENTS[id(value)])
        for holder in holders
        for name, value in vars(holder).items()
        if id(value) in _REPLACEMENTS
    ]
