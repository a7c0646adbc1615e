"""Decides, after each token, whether to go on, go back or end, and what text is safe to show."""

from __future__ import annotations

from dataclasses import dataclass

from mlx_rep.guards.loops import Loop, LoopWatch, aligned
from mlx_rep.guards.phrases import Phrases
from mlx_rep.guards.transcript import Transcript
from mlx_rep.settings import Settings

MAX_LOOP_REWINDS = 3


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
        self._watch = None if settings.on_loop == "off" else LoopWatch()
        self._rewinds_left = MAX_LOOP_REWINDS if settings.on_loop == "rewind" else 0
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
        if self._watch:
            self._watch.add(piece)
            loop, loop_forming = self._watch.look()
            if loop:
                return self._escape(aligned(loop, text))
            safe = min(safe, loop_forming)
        self._safe = safe
        return None

    def release(self, everything: bool = False) -> str:
        """The text that nothing can remove any more, and that hasn't been released yet."""
        end = len(self.transcript.text) if everything else self._safe
        fresh = self.transcript.text[self._released : end]
        self._released += len(fresh)
        return fresh

    def _escape(self, loop: Loop) -> Cut:
        keep = self.transcript.tokens_for(loop.start)
        if not self._rewinds_left:
            return self._finish(max(self.transcript.offsets[keep], self._released), "loop", "loop")
        self._rewinds_left -= 1
        return self._rewind(keep, "loop")

    def _rewind(self, keep: int, cause: str) -> Cut:
        transcript = self.transcript
        if keep >= len(transcript) or transcript.offsets[keep] < self._released:
            keep = len(transcript) - 1  # Released text stays, so ban the completing token instead.
        cut = Cut(keep, cause, transcript.text[transcript.offsets[keep] :])
        transcript.truncate(keep)
        if self._watch:
            self._watch = LoopWatch(transcript.text)
        return cut

    def _finish(self, length: int, cause: str, reason: str) -> Cut:
        transcript = self.transcript
        cut = Cut(transcript.tokens_for(length), cause, transcript.text[length:], reason)
        transcript.truncate(cut.tokens)
        transcript.text = transcript.text[:length]  # A stop string may begin inside a token.
        transcript.offsets[-1] = length
        return cut
