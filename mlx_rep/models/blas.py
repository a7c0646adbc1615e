"""Give MLX a fast BLAS on Linux, where its wheel bundles the slow reference one.

The dynamic linker binds MLX to the first `cblas_sgemm` in the global scope, so OpenBLAS has to be
there before `mlx.core` is imported.
"""

import ctypes
import os
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path

_missed: str | None = None


def preload() -> None:
    global _missed
    choice = os.environ.get("MLX_REP_BLAS", "")
    if sys.platform != "linux" or choice.lower() == "off":
        return
    if choice:
        warnings.warn(
            f"MLX_REP_BLAS={choice!r} has no effect: its one value is 'off'", stacklevel=2
        )
    if "mlx.core" in sys.modules:
        if not hasattr(ctypes.CDLL(None), "openblas_get_config"):
            _missed = "import mlx_rep before mlx, mlx_vlm and mlx_lm"
        return
    for library in _candidates():
        try:
            if _multiplies_correctly(ctypes.CDLL(library)):
                ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
                return
        except (OSError, AttributeError):
            continue
    _missed = "install OpenBLAS (Debian and Ubuntu: apt install libopenblas0-pthread)"


def warn_if_missed() -> None:
    """Say, once, that matrix products will be slow."""
    global _missed
    if _missed:
        remedy = _missed
        _missed = None
        warnings.warn(
            f"MLX is using its slow reference BLAS: {remedy}, or set MLX_REP_BLAS=off", stacklevel=3
        )


def _candidates() -> list[str]:
    """The system's library first; the one in OpenCV's wheel, which mlx-vlm installs, is old."""
    found = ["libopenblas.so.0"]
    if (opencv := find_spec("cv2")) and opencv.origin:
        found += map(str, Path(opencv.origin).parents[1].glob("opencv*.libs/libopenblas*"))
    return found


def _multiplies_correctly(blas: ctypes.CDLL, n: int = 48) -> bool:
    """Old builds can be wrong on new processors. Small integers make the product exact."""
    a = [(7 * i) % 11 - 5 for i in range(n * n)]
    matrix = ctypes.c_float * (n * n)
    left = matrix(*a)
    product = matrix()
    row_major = 101
    plain = 111
    one = ctypes.c_float(1)
    zero = ctypes.c_float(0)
    blas.cblas_sgemm(row_major, plain, plain, n, n, n, one, left, n, left, n, zero, product, n)
    return all(
        product[i * n + j] == sum(a[i * n + k] * a[k * n + j] for k in range(n))
        for i in range(n)
        for j in range(i % 5, n, 5)
    )
