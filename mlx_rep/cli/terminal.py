"""Writing to the terminal. Only answers go to stdout, and no text can command the terminal."""

from __future__ import annotations

import getpass
import io
import json
import re
import sys
from collections.abc import Iterator
from typing import Any, TextIO

from tqdm import tqdm

from mlx_rep.inputs.passwords import Passwords
from mlx_rep.result import Chunk, Result

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ERASE = "\x1b[K"
_BESIDE_THE_CURSOR = "\x1b7\x1b[?7l [{}]\x1b[K\x1b[?7h\x1b8"  # Unwrapped, so that it can be erased.


def inert(text: str) -> str:
    return _CONTROLS.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def say(message: object) -> None:
    """One line on stderr, above any progress bar."""
    tqdm.write("mlx-rep: " + inert(" ".join(str(message).splitlines())), file=sys.stderr)


def passwords(given: str | None) -> Passwords:
    """On a terminal, a PDF that the given one doesn't open is asked about."""

    def ask(name: str) -> str:
        try:
            return getpass.getpass(f"mlx-rep: the password for {inert(name)} (none skips it): ")
        except EOFError:
            return ""

    return Passwords(given, ask if sys.stdin.isatty() and sys.stderr.isatty() else None)


class Output:
    """The real stdout. A pipe or a file gets the exact text; a terminal gets controls escaped."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._is_waiting = False
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    def write(self, text: str) -> None:
        if self._is_waiting:
            self._is_waiting = False
            print(_ERASE, end="", file=sys.stderr, flush=True)
        self._stream.write(inert(text) if self._stream.isatty() else text)
        self._stream.flush()

    def waiting(self, tokens: int) -> None:
        """Show that work goes on while text is held back."""
        status = f"checking whether a repeat ends: {tokens} tokens"
        if sys.stderr.isatty():
            self._is_waiting = True
            print(_BESIDE_THE_CURSOR.format(status), end="", file=sys.stderr, flush=True)
        elif tokens and tokens % 512 == 0:
            say(status)

    def write_json(self, value: dict[str, Any]) -> None:
        self.write(json.dumps(value) + "\n")

    def show(self, chunks: Iterator[Chunk]) -> Iterator[Result]:
        """Write the answer as it comes, and yield the result, which even Ctrl-C leaves.

        Reasoning goes to stderr.
        """
        is_reasoning = False
        for chunk in chunks:
            if chunk.reasoning or (is_reasoning and (chunk.answer or chunk.result)):
                is_reasoning = not (chunk.answer or chunk.result)
                self.write("")  # Which erases any status.
                end = "" if is_reasoning else "\n"
                print(inert(chunk.reasoning), end=end, file=sys.stderr, flush=True)
            self.write(chunk.answer + "\n" * bool(chunk.result))
            if chunk.result:
                yield chunk.result


def explain(result: Result, verbose: bool, where: str = "") -> None:
    """Say whatever makes an answer less than a clean finish."""
    for doubt in result.doubts:
        say(f"{where}doubt ({doubt.kind}): {doubt.message}")
    banned = result.rewinds - sum(doubt.kind == "loop" for doubt in result.doubts)
    # In a reading, a rewind with no doubt may be of a loop that the page's own words have settled.
    if banned > 0 and result.elements is None:
        say(f"{where}rewound {banned} time(s) to back out of a banned string")
    if verbose:
        say(
            f"prompt {result.prompt_tokens} tokens, {result.prompt_tps:.1f} tokens/s; "
            f"answer {result.generation_tokens} tokens in {result.passes} passes, "
            f"{result.generation_tps:.1f} tokens/s; "
            f"peak memory {result.peak_memory:.2f} GB"
        )
