"""Which model it is: where it came from, and a fingerprint of its weights."""

from __future__ import annotations

import hashlib
from collections import Counter
from dataclasses import dataclass
from typing import Any

import mlx.core as mx
from mlx.utils import tree_flatten

_UNSIGNED = {1: mx.uint8, 2: mx.uint16, 4: mx.uint32, 8: mx.uint64}
_SLAB = 2**26  # Values.


@dataclass(frozen=True)
class Origin:
    """As it was asked for."""

    name: str
    revision: str | None = None
    adapter_path: str | None = None
    dtype: str = "auto"

    def mark(self, network: Any) -> None:
        network.mlx_rep_origin = self

    @classmethod
    def of(cls, network: Any) -> Origin:
        name = getattr(network, "model_path", None) or network.config.model_type
        return getattr(network, "mlx_rep_origin", None) or cls(str(name))


def fingerprint(network: Any) -> dict[str, str]:
    """The main dtype, and a digest that reads every weight without copying any from the device."""
    digest = hashlib.sha256()
    sizes = Counter[str]()
    for name, weight in sorted(dict(tree_flatten(network.parameters())).items()):
        total, start = summary(weight)
        digest.update(f"{name}{weight.shape}{total.item()}{start.tolist()}".encode())
        if mx.issubdtype(weight.dtype, mx.floating):
            sizes[str(weight.dtype).rpartition(".")[2]] += weight.size
    return {"weights_dtype": max(sizes, key=sizes.__getitem__), "weights": digest.hexdigest()[:32]}


def summary(weight: mx.array) -> tuple[mx.array, mx.array]:
    """The sum of a weight's bits, and its first few values, lazily.

    It goes a slab at a time, since one axis can't hold the values of the largest embeddings.
    """
    bits = weight.reshape(weight.shape or (1,)).view(_UNSIGNED[weight.itemsize])
    rows = max(_SLAB * len(bits) // max(bits.size, 1), 1)
    slabs = [bits[at : at + rows] for at in range(0, max(len(bits), 1), rows)]
    sums = mx.stack([slab.sum().astype(mx.uint32) for slab in slabs])
    return sums.sum(), slabs[0][:8].flatten()[:8]  # It wraps round, so it is exact in any order.
