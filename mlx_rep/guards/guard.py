"""Decides, after each token, whether to go on, go back or end, and what text is safe to show."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

from mlx_rep.guards.loops import LoopWatch, aligned
from mlx_rep.guards.phrases import Phrases
from mlx_rep.guards.stale import StaleRun
from mlx_rep.guards.transcript import Transcript
from mlx_rep.settings import Settings

# A filler is a short unit with no letters, such as a dot leader. It goes wrong with its first copy:
# stopped at the second, a model only changes the spacing. Backing out of one mostly cures it, while
# after a few rewinds of words a model only invents. The figures are in docs/study.md.
MAX_REWINDS = {"filler": 8, "words": 2}
_FILLER = re.compile(r"[\W\d_]{0,8}\Z")


@dataclass(frozen=True)
class Cut:
    """Keep `tokens` tokens. Then end for the reason given, or else ban the next one and go on."""

    tokens: int
    cause: str
    discarded: str
    finish_reason: str | None = None


class Guard:
    def __init__(self, settings: Settings) -> None:
        self.transcript = Transcript()
        self._stops = Phrases(settings.stop, any_case=False)
        self._bans = Phrases(settings.ban_strings, any_case=True)
        self._watching = settings.on_loop != "off"
        self._has_looped = False
        self._watch_afresh()
        self._rewinds_left = Counter(MAX_REWINDS if settings.on_loop == "rewind" else {})
        self._safe = self._released = 0

    def push(self, token: bytes) -> Cut | None:
        piece = self.transcript.append(token)
        text = self.transcript.text
        stop, stop_forming = self._stops.look(text, len(piece))
        ban, ban_forming = self._bans.look(text, len(piece))
        if stop and not (ban and ban.stop <= stop.start):
            if stop.start < self._released:
                return self._rewind(len(self.transcript) - 1, "stop string")
            return self._finish(stop.start, "stop string", "stop")
        if ban:
            return self._rewind(self.transcript.token_at(ban.start), "banned string")

        safe = stop_forming
        if ban_forming < len(text):  # A rewind takes whole tokens.
            safe = min(safe, self.transcript.offsets[self.transcript.token_at(ban_forming)])
        if self._watching:
            self._watch.add(piece)
            loop, forming = self._watch.look()
            is_runaway, stale = self._stale.look(forming)
            if loop:
                loop = aligned(loop, text)
                first = loop.start - loop.period
                return self._escape(
                    loop.start, first if self._filler_before(loop.start) <= first else None
                )
            if is_runaway and stale is not None:
                return self._escape(stale, None)
            safe = min(safe, forming if stale is None else min(stale, forming))
            if self._rewinds_left["filler"]:
                safe = min(safe, self._filler_before(forming))
        self._safe = safe
        return None

    def release(self, everything: bool = False) -> str:
        """The text that nothing can remove any more, and that hasn't been released yet."""
        end = len(self.transcript.text) if everything else self._safe
        fresh = self.transcript.text[self._released : end]
        self._released += len(fresh)
        return fresh

    def _watch_afresh(self) -> None:
        self._watch = LoopWatch(self.transcript.text, self._has_looped)
        self._stale = StaleRun(self._watch.plain, self._has_looped)

    def _filler_before(self, place: int) -> int:
        found = _FILLER.search(self.transcript.text, max(place - 8, 0), place)
        return found.start() if found else place

    def _escape(self, start: int, filler_start: int | None) -> Cut:
        transcript, kind = self.transcript, "words" if filler_start is None else "filler"
        if not self._rewinds_left[kind]:
            length = transcript.offsets[transcript.tokens_for(start)]
            return self._finish(max(length, self._released), "loop", "loop")
        self._rewinds_left[kind] -= 1
        self._has_looped |= kind == "words"
        if filler_start is not None and filler_start >= self._released:
            start = filler_start
        return self._rewind(transcript.tokens_for(start), "loop")

    def _rewind(self, keep: int, cause: str) -> Cut:
        transcript = self.transcript
        if keep >= len(transcript) or transcript.offsets[keep] < self._released:
            keep = len(transcript) - 1  # Released text stays, so ban the completing token instead.
        cut = Cut(keep, cause, transcript.text[transcript.offsets[keep] :])
        transcript.truncate(keep)
        if self._watching:
            self._watch_afresh()
        return cut

    def _finish(self, length: int, cause: str, reason: str) -> Cut:
        transcript = self.transcript
        cut = Cut(transcript.tokens_for(length), cause, transcript.text[length:], reason)
        transcript.truncate(cut.tokens)
        transcript.text = transcript.text[:length]  # A stop string may begin inside a token.
        transcript.offsets[-1] = length
        return cut
