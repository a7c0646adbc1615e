"""The lines of a results file, format 1. See docs/many-files.md."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

from mlx_rep.inputs.documents import natural
from mlx_rep.result import Result
from mlx_rep.settings import FIELDS, Settings

FORMAT = 1
Record: TypeAlias = dict[str, Any]

_FROM_RESULT = (
    "text", "finish_reason", "rewinds", "prompt_tokens", "generation_tokens", "discarded_tokens",
    "error",
)  # fmt: skip
_REQUIRED = {
    "source": (str,),
    "page": (int, type(None)),
    "sha256": (str, type(None)),
    "run": (dict,),
}


def identify_run(args: Namespace, settings: Settings, dpi: int) -> Record:
    """All that decides a result, apart from the input."""

    def located(name: str | None) -> str | None:
        path = Path(name or "").expanduser()
        return str(path.resolve()) if name and path.exists() else name

    return {
        "model": located(args.model),
        "revision": args.revision,
        "adapter_path": located(args.adapter_path),
        "dtype": args.dtype,
        "prompt": args.prompt,
        "dpi": dpi,
        "settings": _stored(settings),
    }


def _stored(settings: Settings) -> Record:
    values = {
        name: getattr(settings, name)
        for name in FIELDS
        if name not in ("trace", "prefill_step_size", "draft")
    }
    values["logit_bias"] = {str(token): str(bias) for token, bias in settings.logit_bias}
    return json.loads(json.dumps(values))


def make(source: str, page: int | None, sha256: str | None, result: Result, run: Record) -> Record:
    outcome = {name: getattr(result, name) for name in _FROM_RESULT}
    return {
        "format": FORMAT,
        "source": source,
        "page": page,
        **outcome,
        "sha256": sha256,
        "run": run,
    }


def check(record: Any, run: Record) -> None:
    """Raise an error that completes "line N ...", unless the record belongs to this run."""
    if (
        isinstance(record, dict)
        and isinstance(record.get("format"), int)
        and record["format"] > FORMAT
    ):
        raise ValueError(f"has format {record['format']}, which needs a newer mlx_rep")
    if not (
        isinstance(record, dict)
        and record.get("format") == FORMAT
        and all(name in record for name in _FROM_RESULT)
        and all(isinstance(record.get(name, ...), types) for name, types in _REQUIRED.items())
        and isinstance(record["run"].get("settings"), dict)
    ):
        raise ValueError("is not a result")
    # A setting that the record doesn't name was added later, and its default is the old behaviour.
    theirs = _stored(Settings()) | record["run"]["settings"] | record["run"]
    for name, value in (run["settings"] | run).items():
        if name != "settings" and theirs.get(name) != value:
            raise ValueError(f"was made with {name} {theirs.get(name)!r}, not {value!r}")


def current(records: Iterable[Record]) -> list[Record]:
    """The newest record for each page of each source's newest version, in order."""
    by_source: dict[str, dict[int | None, Record]] = {}
    for record in records:
        pages = by_source.setdefault(record["source"], {})
        pages.pop(None, None)  # Whatever was wrong with the file as a whole has been tried again.
        if not record["error"]:
            for page in [page for page, old in pages.items() if old["sha256"] != record["sha256"]]:
                del pages[page]
        pages[record["page"]] = record
    return [
        by_source[source][page]
        for source in sorted(by_source, key=natural)
        for page in sorted(by_source[source], key=lambda page: page or 0)
    ]
