"""Writing to the terminal. Only answers go to stdout, and no text can command the terminal."""

from __future__ import annotations

import dataclasses
import io
import json
import re
import sys
from collections.abc import Iterator
from typing import Any, TextIO

from tqdm import tqdm

from mlx_rep.result import Chunk, Result
from mlx_rep.settings import Settings

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def inert(text: str) -> str:
    return _CONTROLS.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def say(message: object) -> None:
    """One line on stderr, above any progress bar."""
    tqdm.write("mlx-rep: " + inert(" ".join(str(message).splitlines())), file=sys.stderr)


def as_json(result: Result) -> dict[str, Any]:
    fields = {
        **vars(result),
        "prompt_tps": result.prompt_tps,
        "generation_tps": result.generation_tps,
    }
    if result.trace:
        parts = {name: getattr(result.trace, name) for name in ("prompt", "tokens", "discards")}
        fields["trace"] = {
            name: list(map(dataclasses.asdict, part)) for name, part in parts.items()
        }
    return fields


class Output:
    """The real stdout. A pipe or a file gets the exact text; a terminal gets controls escaped."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    def write(self, text: str) -> None:
        self._stream.write(inert(text) if self._stream.isatty() else text)
        self._stream.flush()

    def write_json(self, value: dict[str, Any]) -> None:
        self.write(json.dumps(value) + "\n")

    def show(self, chunks: Iterator[Chunk]) -> Iterator[Result]:
        """Write the text as it comes, and yield the result, which even Ctrl-C leaves."""
        for chunk in chunks:
            self.write(chunk.text + "\n" * bool(chunk.result))
            if chunk.result:
                yield chunk.result


def explain(result: Result, settings: Settings, verbose: bool) -> None:
    """Say whatever makes an answer less than a clean finish."""
    way_out = "if the repetition is real, use --on-loop off"
    if result.rewinds:
        causes = ["a loop"] * (settings.on_loop == "rewind")
        causes += ["a banned string"] * bool(settings.ban_strings)
        advice = f"; {way_out}" if settings.on_loop == "rewind" else ""
        say(f"rewound {result.rewinds} time(s) to back out of {' or '.join(causes)}{advice}")
    if result.finish_reason == "loop":
        say(f"the answer was cut short because it fell into a loop; {way_out}")
    if result.finish_reason == "length":
        say(
            f"the answer was cut short at {settings.max_tokens} tokens; raise --max-tokens for more"
        )
    if verbose:
        say(
            f"prompt {result.prompt_tokens} tokens, {result.prompt_tps:.1f} tokens/s; "
            f"answer {result.generation_tokens} tokens in {result.passes} passes, "
            f"{result.generation_tps:.1f} tokens/s; "
            f"peak memory {result.peak_memory:.2f} GB"
        )
