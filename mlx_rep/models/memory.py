"""Whether a batch has room for another row, and which errors come from the device."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import mlx.core as mx

from mlx_rep.sampling import device

_FOR_A_PROMPT = 10**9  # Bytes that encoding and prefilling need for a moment.
_COPIES = 2  # A row that joins or leaves makes a copy of the batch's cache.
_SHARE_OF_A_CPU = 0.8  # The rest is for the system, and for all of ours that isn't in MLX.
# MLX has no classes of its own for these.
_FROM_THE_DEVICE = re.compile(
    r"metal|command buffer|cuda|malloc|(out of|insufficient) memory|bad_alloc|resource limit", re.I
)


class CacheSize(NamedTuple):
    """One answer's cache in bytes: as it is, and as it is expected to end."""

    now: int
    expected: int


def is_device_error(error: BaseException | None) -> bool:
    """Whether memory ran out or the device failed, which may be any row's doing."""
    if isinstance(error, RuntimeError):
        return bool(_FROM_THE_DEVICE.search(str(error)))
    return isinstance(error, MemoryError)


def needed_for_a_row(rows: Sequence[CacheSize]) -> int:
    """The bytes that must be free for one more row as large as these, while they all grow."""
    expected = [row.expected for row in rows]
    whole = sum(expected) + max(expected)
    return _COPIES * whole - sum(row.now for row in rows) + _FOR_A_PROMPT


def free_bytes() -> int:
    """What the device may use, less the weights, the caches and all else that MLX holds."""
    return _limit() - mx.get_active_memory()


def _limit() -> int:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if device.is_cpu():
        return int(_SHARE_OF_A_CPU * physical)
    info: dict[str, Any] = mx.device_info()
    return info.get("max_recommended_working_set_size") or info.get("total_memory") or physical
