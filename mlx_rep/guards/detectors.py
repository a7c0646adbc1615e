"""Suspicions about a text. They are quick and generous, since a suspicion changes no token."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from mlx_rep.guards.loops import LoopWatch, aligned
from mlx_rep.guards.novelty import Novelty, StaleRun

_NOTICEABLE = 160  # Characters. A shorter repeat isn't worth a suspicion.
# How long a run with no period may get: in characters, and as a multiple of what it quotes.
_PATIENCE = 1500, 8
_PATIENCE_AFTER_A_LOOP = 500, 4
# True text may well end in old words, so this much of a run stays unless a sentence repeats sooner.
_GRACE = 300
_BREAKS = [re.compile(r"(?<=\n)"), re.compile(r"(?<=\S)(?=\s)")]


@dataclass(frozen=True)
class Suspicion:
    """The text says nothing new from `start` to its end. Places are in characters."""

    start: int
    has_run_long: bool  # It has outrun the patience of `loop_horizon=0`.
    second_copy: int  # Where a cut belongs.
    period: int | None = None


class Detectors:
    """Holds both detectors' state for a growing text, which they watch from `start` on.

    `earliest_cut` is the first place at which any later suspicion could want a cut.
    """

    def __init__(self, text: str, impatient: bool, start: int = 0) -> None:
        self._start = start
        self._cycles = LoopWatch(has_looped=impatient)
        self._novelty = Novelty()
        self._characters, self._copies = _PATIENCE_AFTER_A_LOOP if impatient else _PATIENCE
        self.length = start
        self.earliest_cut = start
        self._add(text[start:])

    def examine(self, text: str) -> Suspicion | None:
        """Return the suspicion about the text's end, if any. `text` goes on from the last one."""
        self._add(text[self.length :])
        start = self._start
        found = self._suspect(text[start:])
        return found and replace(
            found, start=start + found.start, second_copy=start + found.second_copy
        )

    def _suspect(self, text: str) -> Suspicion | None:
        (loop, cycle_start) = self._cycles.look()
        run = self._novelty.run
        start = min(cycle_start, run.start)
        self.earliest_cut = self._start + start
        if loop:  # It comes first, so that a cycle at the end of a dull table costs only itself.
            return Suspicion(loop.start, True, aligned(loop, text).start, loop.period)
        if len(text) - run.start >= max(self._characters, self._copies * run.variety):
            return Suspicion(run.start, True, _cut_in(run, text))
        return Suspicion(start, False, start) if len(text) - start >= _NOTICEABLE else None

    def _add(self, piece: str) -> None:
        self._cycles.add(piece)
        self._novelty.add(piece)
        self.length += len(piece)


def _cut_in(run: StaleRun, text: str) -> int:
    """Choose where to cut a run with no period: at a repeated sentence, or some way in."""
    latest = run.start + _GRACE
    if run.first_copy is not None and run.first_copy <= latest:
        return run.first_copy
    breaks = (pattern.search(text, latest, latest + _GRACE // 2) for pattern in _BREAKS)
    return next((found.start() for found in breaks if found), latest)
