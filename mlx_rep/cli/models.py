"""A command's other model, which is loaded as its first is."""

from __future__ import annotations

from argparse import Namespace
from functools import partial

from mlx_rep.models.lazy import LazyModel, load_model
from mlx_rep.models.origin import Origin


def other_model(name: str, first: LazyModel, args: Namespace) -> LazyModel:
    """The first itself, if it has that name."""
    origin = Origin(name, dtype=args.dtype)
    if origin == first.origin:
        return first
    return LazyModel(origin, partial(load_model, origin, args.trust_remote_code, 0))
