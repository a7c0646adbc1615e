"""`mlx-rep check`"""

from __future__ import annotations

import os
import platform
import warnings
from argparse import Namespace
from importlib.metadata import version
from importlib.resources import files

import mlx.core as mx
from PIL import ImageOps

from mlx_rep.cli.terminal import Output
from mlx_rep.engine.comparisons import DIFFERENT, Comparisons, Outcome
from mlx_rep.inputs.images import load_image, shrink
from mlx_rep.models import backend
from mlx_rep.models.lazy import LazyModel
from mlx_rep.settings import Settings

_SIDE = 512  # Pixels.
_TINTS = ("black", "red", "green", "blue")


def run(args: Namespace, settings: Settings, model: LazyModel, output: Output) -> int:
    sign = load_image((files("mlx_rep.cli") / "samples" / "sign.png").read_bytes())
    pictures = [ImageOps.colorize(shrink(sign, _SIDE).convert("L"), t, "white") for t in _TINTS]
    loaded = model.get()
    output.write(f"{args.model}, {settings.max_tokens} tokens an answer, on {machine()}\n\n")
    output.write("| Way | Tokens | Seconds | mlx-vlm's | Times as fast |\n|---|---|---|---|---|\n")
    verdicts = []
    with backend.wired_limit(loaded.network), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "max_image_size")
        for outcome in Comparisons(loaded, pictures, settings.max_tokens, _SIDE).outcomes():
            output.write(_row(outcome))
            verdicts.append(outcome.verdict)
    return int(DIFFERENT in verdicts)


def machine() -> str:
    """The device and the versions, for a bug report."""
    versions = ", ".join(f"{name} {version(name)}" for name in ("mlx-rep", "mlx", "mlx-vlm"))
    name = mx.device_info().get("device_name") or platform.machine()
    return f"{name}, {os.cpu_count()} cores, {platform.system()}, {mx.default_device()}, {versions}"


def _row(outcome: Outcome) -> str:
    way, verdict, ours, theirs = outcome
    figures = (f"{x:.2f}" if x else "" for x in (ours, theirs, theirs / ours if ours else 0))
    return "| " + " | ".join([way, verdict, *figures]) + " |\n"
