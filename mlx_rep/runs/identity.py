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
from mlx_rep.runs.migration import assumed_in_older_runs
from mlx_rep.settings import FIELDS, SPEED, Settings, asks_for_a_penalty, group, were_set

Identity: TypeAlias = dict[str, Any]

_CHANGES_NO_TEXT = ("trace", "field_confidence", "prefill_step_size", *group(SPEED))


def identify(
    origin: Origin, prompt: Prompt | None, dpi: int | None, settings: Settings, **more: Any
) -> Identity:
    """Describe a run as far as is known before the model is loaded, as a line's `run` does."""
    values = _values(settings)
    if more.get("task") == "read" and not were_set(settings, "max_tokens"):
        values["max_tokens"] = None
    model = asdict(origin) | {"adapter_path": _located(origin.adapter_path)}
    more["penalizes_from_the_start"] = asks_for_a_penalty(settings)
    run = {"model": _located(model.pop("name")), **model, "prompt": prompt, "dpi": dpi, **more}
    return json.loads(json.dumps(run | {"settings": values}, default=_described))


def difference(theirs: Identity, ours: Identity) -> str | None:
    """The first thing in which a run differs from an earlier one, if there is any."""
    theirs, ours = ({"task": "each"} | run["settings"] | run for run in (theirs, ours))
    theirs = assumed_in_older_runs(ours, _values(Settings())) | theirs
    for name, value in ours.items():
        is_idle = name == "schema_in_prompt" and not ours["json_schema"]
        if name != "settings" and not is_idle and theirs.get(name, value) != value:
            return f"{name} {theirs[name]!r}, not {value!r}"
    return None


def _values(settings: Settings) -> Identity:
    """Return the settings that can change the text, as they come back from JSON."""
    values = {name: getattr(settings, name) for name in FIELDS if name not in _CHANGES_NO_TEXT}
    values["logit_bias"] = {str(token): str(bias) for token, bias in settings.logit_bias}
    return json.loads(json.dumps(values))


def _located(name: str | None) -> str | None:
    """Return a folder's absolute path, or a hub name as it is."""
    path = Path(name or "").expanduser()
    return str(path.resolve()) if name and path.exists() else name


def _described(part: object) -> object:
    """A part of a prompt that JSON has no form for."""
    data = part.tobytes() if isinstance(part, Image.Image) else part
    if isinstance(data, bytes):
        return hashlib.sha256(data).hexdigest()
    return dict(part) if isinstance(part, Mapping) else str(part)
