"""All that decides a result, apart from the input."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeAlias

from PIL import Image

from mlx_rep.inputs.prompts import Prompt
from mlx_rep.models.origin import Origin
from mlx_rep.settings import FIELDS, SPEED, Settings, group, were_set

Identity: TypeAlias = dict[str, Any]

_CHANGES_NO_TEXT = ("trace", "prefill_step_size", *group(SPEED))


def identify(
    origin: Origin, prompt: Prompt | None, dpi: int | None, settings: Settings, **more: Any
) -> Identity:
    """As much as is known before the model is loaded."""
    values = {name: getattr(settings, name) for name in FIELDS if name not in _CHANGES_NO_TEXT}
    values["logit_bias"] = {str(token): str(bias) for token, bias in settings.logit_bias}
    if more.get("task") == "read" and not were_set(settings, "max_tokens"):
        values["max_tokens"] = None
    model = asdict(origin) | {"adapter_path": _located(origin.adapter_path)}
    run = {"model": _located(model.pop("name")), **model, "prompt": prompt, "dpi": dpi, **more}
    return json.loads(json.dumps(run | {"settings": values}, default=_described))


def difference(theirs: Identity, ours: Identity) -> str | None:
    """What one of them doesn't name, such as a setting that was added later, is not compared."""
    theirs, ours = ({"task": "each"} | run["settings"] | run for run in (theirs, ours))
    for name, value in ours.items():
        if name != "settings" and theirs.get(name, value) != value:
            return f"{name} {theirs[name]!r}, not {value!r}"
    return None


def _located(name: str | None) -> str | None:
    path = Path(name or "").expanduser()
    return str(path.resolve()) if name and path.exists() else name


def _described(part: object) -> object:
    """A part of a prompt that JSON has no form for."""
    data = part.tobytes() if isinstance(part, Image.Image) else part
    if isinstance(data, bytes):
        return hashlib.sha256(data).hexdigest()
    return dict(part) if isinstance(part, Mapping) else str(part)
