"""When a suspicion is a loop, and what to do about it."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from mlx_rep.guards.detectors import Suspicion
from mlx_rep.guards.json_text import WayOut, way_out
from mlx_rep.guards.transcript import Transcript
from mlx_rep.settings import Settings

# Backing out of a filler mostly cures it. After a second loop of words a model only invents.
MAX_REWINDS = {"filler": 8, "words": 1}
_FILLER_COPIES = 3  # That a filler may still have once it has looped, as in an ellipsis.
_MAX_EXITS = 16  # Loops that one JSON answer is led out of. The last closes all of it.
_COMMA_TOKEN = 16  # Characters, at most, of the token that holds the comma before an item.
# A short unit with no letter or digit, such as a dot leader. With a line break it is a table's row.
_FILLER = re.compile(r"(?:[^\w\n]|_){1,8}|\s{1,8}")
_ENDS_A_SENTENCE = re.compile(r"(?<=\w)[.!?…。]")
_PIECES = re.compile(r"[^\W\d]+|[^\w\s]")
_SAMPLE = 400  # Characters at the text's end by which a loop is known again.


class Remedy(NamedTuple):
    """Keep the text up to `place`. `kind` is that of the rewind, or None to end the answer."""

    place: int
    kind: str | None
    filler: str = ""
    way_out: WayOut | None = None


class LoopPolicy:
    """Holds the loops that were proven in one answer, and the rewinds that it has left.

    `context_end` is the count of tokens that fills the model's context, if that is known.
    """

    def __init__(self, settings: Settings, context_end: int | None) -> None:
        self._settings = settings
        self._context_end = context_end
        self._horizon = settings.loop_horizon
        self._exits_left = _MAX_EXITS
        self._rewinds_left = Counter(MAX_REWINDS if settings.on_loop == "rewind" else {})
        self._proven: set[frozenset[str]] = set()
        self._fillers: dict[str, re.Pattern[str]] = {}
        self.is_impatient = False

    @property
    def may_leave_a_loop(self) -> bool:
        """False once a schema has itself demanded repeats again and again."""
        return self._exits_left > 0

    def is_loop(self, suspicion: Suspicion, transcript: Transcript) -> bool:
        """Whether a repeat is proven: by the horizon, the context's end, or an earlier one like it.

        Honest repetition ends, so a repeat that reaches the horizon is a loop.
        """
        if not suspicion.has_run_long or not self.may_leave_a_loop:
            return False
        start = transcript.tokens_for(suspicion.start)
        now = len(transcript)
        return (
            now - start >= self._horizon
            or start < (self._context_end or 0) <= now
            or (bool(self._proven) and _likeness(suspicion, transcript.text) in self._proven)
        )

    def remedy(self, loop: Suspicion, text: str) -> Remedy:
        """Decide where a proven loop is cut and whether the answer goes on, and spend a rewind."""
        self._proven.add(_likeness(loop, text))
        if self._settings.json_schema:
            return self._leave(loop, text)
        first_copy = loop.start - (loop.period or 0)
        unit = text[first_copy : loop.start]
        kind = "filler" if _FILLER.fullmatch(unit) else "words"
        if not self._rewinds_left[kind]:
            return Remedy(loop.second_copy, None)
        self._rewinds_left[kind] -= 1
        if kind == "words":
            self.is_impatient = not self._horizon
            return Remedy(loop.second_copy, kind)
        # It goes wrong with its first copy: stopped at the second, a model changes the spacing.
        self._fillers[unit] = _too_many(unit)
        return Remedy(_after_punctuation(text, first_copy), kind, unit)

    def _leave(self, loop: Suspicion, text: str) -> Remedy:
        """Close the part of the JSON that has looped, or everything if the answer is to stop."""
        self._exits_left -= 1
        way = way_out(text, loop.second_copy)
        if self._settings.on_loop == "stop" or not self._exits_left:
            way = way._replace(depth=1)
        return Remedy(way.place, "schema", way_out=way)

    def earliest_cut(self, text: str, second_copy: int) -> int:
        """Return the first place that a remedy could cut at, for this second copy."""
        if self._settings.json_schema:
            return second_copy - _COMMA_TOKEN
        if self._rewinds_left["filler"]:
            for start in range(max(second_copy - 8, 0), second_copy):
                if _FILLER.fullmatch(text, start, second_copy):
                    return start
        return second_copy

    def relapse(self, text: str) -> Remedy | None:
        """Return a remedy if a filler that has looped has too many copies again, in any spacing."""
        for unit, pattern in self._fillers.items():
            if found := pattern.search(text, max(len(text) - _SAMPLE, 0)):
                return Remedy(_after_punctuation(text, found.start()), "filler", unit)
        return None


def _after_punctuation(text: str, first_copy: int) -> int:
    """Move a cut past a sentence's own full stop, which looks like a filler's first copy."""
    return first_copy + bool(_ENDS_A_SENTENCE.match(text, first_copy))


def _too_many(unit: str) -> re.Pattern[str]:
    """Return a pattern for too many copies of a filler at a text's end."""
    copy = unit
    if not unit.isspace():
        copy = "".join(f" *{re.escape(mark)}" for mark in unit.replace(" ", ""))
    return re.compile(f"(?:{copy}){{{_FILLER_COPIES + 1},}}\\Z")


def _likeness(suspicion: Suspicion, text: str) -> frozenset[str]:
    """The words and marks that a repeat is made of, whatever their order and its numbers."""
    sample = text[max(suspicion.start, len(text) - max(_SAMPLE, 2 * (suspicion.period or 0))) :]
    return frozenset(_PIECES.findall(sample)[1:-1] or sample)  # The outermost may be cut.
