"""From a name or a folder to an mlx-vlm model and processor."""

from __future__ import annotations

import re
import sys
from contextlib import nullcontext
from dataclasses import astuple
from pathlib import Path
from typing import Any

import mlx.core as mx
from huggingface_hub import errors
from mlx.utils import tree_map_with_path

from mlx_rep.models import backend
from mlx_rep.models.origin import Origin
from mlx_rep.settings import DTYPES

_ONLY_THE_HEAD_IS_MISSING = re.compile(r"Missing 1 parameters:\s+language_model\.lm_head\.weight\b")


def load_pair(origin: Origin, trust_remote_code: bool) -> tuple[Any, Any]:
    name, revision, adapter_path, dtype = astuple(origin)
    DTYPES.check("dtype", dtype)
    if adapter_path is not None and not Path(adapter_path).exists():
        raise FileNotFoundError(f"cannot load the adapter {adapter_path}: there is no such folder")

    try:
        folder = _locate(name, revision)
        options = {
            "adapter_path": adapter_path,
            "trust_remote_code": trust_remote_code,
        }
        with nullcontext() if trust_remote_code else backend.no_remote_code():
            model, processor = _load(folder, dtype, options)
        evaluate(model)
    except Exception as error:
        cause = str(error).strip().partition("\n\n")[0] or type(error).__name__
        raise ValueError(
            f"cannot load the model {name}: {' '.join(cause.split())[:400]}"
        ) from error
    origin.mark(model)
    return model, processor


def load_as_mlx_vlm(
    name: str, lazy: bool, dtype: str = "checkpoint", **options: Any
) -> tuple[Any, Any]:
    """With mlx-vlm's own options and errors."""
    finding = {"force_download": options.get("force_download", False)}
    folder = backend.get_model_path(str(name), revision=options["revision"], **finding)
    model, processor = _load(folder, DTYPES.check("dtype", dtype), options)
    if not lazy:
        evaluate(model)
    return model, processor


def evaluate(model: Any) -> None:
    """Compute every array that a model holds, since a lazy one works only in its own thread.

    `parameters()` leaves out private arrays, and those of helpers that aren't modules.
    """
    arrays = []
    seen = set()
    holders = [model]
    while holders:
        holder = holders.pop()
        if id(holder) in seen:
            continue
        seen.add(id(holder))
        if isinstance(holder, mx.array):
            arrays.append(holder)
        elif isinstance(holder, (dict, list, tuple)):
            holders += holder.values() if isinstance(holder, dict) else holder
        if type(holder).__module__.startswith(("mlx.nn", "mlx_vlm.models")):
            holders += getattr(holder, "__dict__", {}).values()
    mx.eval(arrays)


def _cast(model: Any, name: str) -> None:
    """A model names the weights that must keep their precision. Widening harms none."""
    if name == "auto":  # Only float32 reaches BLAS on the CPU backend.
        on_linux_cpu = sys.platform == "linux" and mx.default_device().type == mx.cpu
        name = "float32" if on_linux_cpu else "checkpoint"
    if name == "checkpoint":
        return
    dtype = getattr(mx, name)
    may_cast = getattr(model, "cast_predicate", None) if dtype != mx.float32 else None

    def cast(path: str, weight: mx.array) -> mx.array:
        is_float = mx.issubdtype(weight.dtype, mx.floating)
        return weight.astype(dtype) if is_float and (not may_cast or may_cast(path)) else weight

    model.update(tree_map_with_path(cast, model.parameters()))


def _locate(name: str, revision: str | None) -> Path:
    if (folder := Path(name).expanduser()).exists():
        if revision is not None:
            raise ValueError("revision applies to a hub name, and this is a folder")
        if not any(folder.glob("*.safetensors")):
            raise ValueError("it is not a folder with .safetensors weights")
        return folder
    try:
        return backend.get_model_path(name, revision=revision)
    except errors.HFValidationError as error:
        raise ValueError("it is neither a folder nor a hub name") from error
    except errors.GatedRepoError as error:
        raise ValueError(
            "it is gated: accept its terms on the hub, and run `hf auth login`"
        ) from error
    except errors.RevisionNotFoundError as error:
        raise ValueError(f"it has no revision {revision!r}") from error
    except errors.RepositoryNotFoundError as error:
        raise ValueError("no folder and no model on the hub has that name") from error
    except errors.LocalEntryNotFoundError as error:
        raise ValueError(
            "it is not a folder or in the cache, and the hub didn't supply it"
        ) from error


def _load(folder: Path, dtype: str, options: dict[str, Any]) -> tuple[Any, Any]:
    (model, processor), is_headless = _load_weights(folder, options | {"lazy": True})
    _cast(model, dtype)
    if is_headless:
        _tie_head(model.language_model)
    return model, processor


def _load_weights(folder: Path, options: dict[str, Any]) -> tuple[Any, bool]:
    """Some mlx-vlm classes want an output layer that a checkpoint with tied weights leaves out."""
    try:
        return backend.load(str(folder), **options), False
    except ValueError as error:
        if not _ONLY_THE_HEAD_IS_MISSING.search(str(error)):
            raise
        config = backend.load_config(folder)
        if not any(c.get("tie_word_embeddings") for c in (config, config.get("text_config", {}))):
            raise
    return backend.load(str(folder), **options | {"strict": False}), True


def _tie_head(language: Any) -> None:
    embedding = next(m for name, m in language.named_modules() if name.endswith("embed_tokens"))
    owner, name = (
        (language.lm_head, "linear") if "linear" in language.lm_head else (language, "lm_head")
    )
    if "scales" in embedding:  # Quantised.
        setattr(owner, name, embedding.as_linear)
    else:
        owner[name].weight = embedding.weight
