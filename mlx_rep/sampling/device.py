"""The one place that asks which device runs the work."""

import mlx.core as mx


def is_cpu() -> bool:
    """On a CPU arithmetic is what costs. On a GPU it is each launch, and each wait for a result."""
    return mx.default_device().type == mx.cpu
