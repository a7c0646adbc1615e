"""Measurements. Run each module with `python -m benchmarks.NAME`."""

import mlx_rep  # noqa: F401  (first, so that MLX gets the fast BLAS on Linux)
