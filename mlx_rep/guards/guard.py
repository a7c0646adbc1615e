"""Decides, after each token, whether to go on, go back or end."""

from __future__ import annotations

from dataclasses import dataclass, replace

from mlx_rep.guards.detectors import Detectors, Suspicion
from mlx_rep.guards.holdback import HoldBack
from mlx_rep.guards.json_text import WayOut
from mlx_rep.guards.passages import repeated_passages
from mlx_rep.guards.phrases import Phrases
from mlx_rep.guards.policy import LoopPolicy
from mlx_rep.guards.thinking import Thinking
from mlx_rep.guards.transcript import Transcript
from mlx_rep.result import Doubt
from mlx_rep.settings import Settings

LOOP = "loop"
BANNED = "banned string"
_SHOWN = 80  # Characters before a cut that its doubt points at.


@dataclass(frozen=True)
class Cut:
    """Keep `tokens` tokens. Then end for the reason given, or else ban the next one and go on.

    With a `filler`, all tokens that are made of its marks are banned there.
    """

    tokens: int
    cause: str
    discarded: str
    finish_reason: str | None = None
    filler: str = ""
    way_out: WayOut | None = None  # Of a loop under a schema, in place of a ban.
    closes_thinking: bool = False  # In place of a ban, too.


class Guard:
    """Holds the text so far, what of it may be shown, and the loops that were found in it.

    Thinking is only watched for loops. All else begins anew at `thinking_end`, a place in the text,
    which is None while the thinking goes on.
    """

    def __init__(
        self, settings: Settings, context_end: int | None = None, thinking: Thinking | None = None
    ) -> None:
        self.thinking = thinking or Thinking({})
        self.thinking_end = self.thinking.end("")
        self._context_end = context_end
        self.transcript = Transcript()
        self._settings = settings
        self.stream = HoldBack(self.transcript, settings.max_tokens)
        self.suspicion: Suspicion | None = None
        self._stops = Phrases(settings.stop, any_case=False)
        self._bans = Phrases(settings.ban_strings, any_case=True)
        self._watch_from(0)
        self._loops: list[Doubt] = []
        self.ends_inside_a_token = False
        self.stop_string = ""  # The one that ended the text.

    def push(self, token: bytes) -> Cut | None:
        """Add a token's bytes to the text. Returns the cut that it calls for, if any."""
        transcript = self.transcript
        piece = transcript.append(token)
        text = transcript.text
        if not self.thinking_end:
            self.thinking_end = self.thinking.end(text)
            if self.thinking_end:
                self._watch_from(self.thinking_end)
        start = len(text) if self.thinking_end is None else self.thinking_end
        stop, stop_forming = self._stops.look(text, len(piece), start)
        ban, ban_forming = self._bans.look(text, len(piece), start)
        if stop and not (ban and ban.stop <= stop.start):
            if stop.start < self.stream.released:
                return self._rewind(len(transcript) - 1, "stop string")
            self.stop_string = text[stop.start : stop.stop]
            return self._finish(stop.start, "stop string", "stop")
        if ban:
            return self.refuse(ban.start, BANNED)
        if piece and (again := self._policy.relapse(text)):
            keep = transcript.tokens_for(max(again.place, self.stream.released))
            return self._rewind(keep, "a filler that has looped before", again.filler)

        safe = stop_forming
        if ban_forming < len(text):  # A rewind takes whole tokens.
            safe = min(safe, transcript.offsets[transcript.token_at(ban_forming)])
        if self._detectors:
            self.suspicion = self._detectors.examine(text)
            if self.suspicion and self._policy.is_loop(self.suspicion, transcript):
                return self.escape(self.suspicion)
            safe = min(safe, self._policy.earliest_cut(text, self._detectors.earliest_cut))
        self.stream.allow(safe)
        return None

    def _watch_from(self, start: int) -> None:
        self.suspicion = None
        self._policy = LoopPolicy(self._settings, self._context_end)
        is_off = self._settings.on_loop == "off"
        self._detectors = None if is_off else Detectors(self.transcript.text, False, start)

    def close_thinking(self, keep: int, cause: str) -> Cut:
        """Keep `keep` tokens, and watch nothing until the closing mark has come."""
        cut = self.take_back(max(keep, self.transcript.tokens_for(self.stream.released)), cause)
        self.thinking_end = self._detectors = None
        return replace(cut, closes_thinking=True)

    def take_back(self, keep: int, cause: str) -> Cut:
        """Keep `keep` tokens, which may be all of them, and watch afresh from there."""
        transcript = self.transcript
        cut = Cut(keep, cause, transcript.text[transcript.offsets[keep] :])
        transcript.truncate(keep)
        self.stream.allow(0)
        self._watch_from(len(transcript.text))
        return cut

    @property
    def answer_in_place(self) -> str:
        """The text with spaces in place of its thinking."""
        text = self.transcript.text
        return text[self.thinking.parts(text).answer_start :].rjust(len(text))

    def refuse(self, place: int, cause: str) -> Cut:
        """Go back to the token that has the character at `place`, and ban it there."""
        return self._rewind(self.transcript.token_at(place), cause)

    @property
    def may_leave_a_loop(self) -> bool:
        return self._policy.may_leave_a_loop

    @property
    def is_proving(self) -> bool:
        """Whether a repeat is under way whose proof would change the text within the limit."""
        if not self.suspicion or not self.suspicion.has_run_long:
            return False
        return self.transcript.tokens_for(self.suspicion.second_copy) < self._settings.max_tokens

    def cut_at_limit(self) -> Cut:
        """Give up the tokens that a proof looked at past `max_tokens`."""
        keep = self._settings.max_tokens
        surplus = self.transcript.text[self.transcript.offsets[keep] :]
        self.transcript.truncate(keep)
        return Cut(keep, "token limit", surplus, "length")

    def doubts(self, finish_reason: str | None) -> list[Doubt]:
        """Return the finished text's doubts: its loops, its unproven repeats, and the limit."""
        text = self.transcript.text
        end = len(text)
        doubts = [replace(d, start=min(d.start, end), end=min(d.end, end)) for d in self._loops]
        if finish_reason == "length" and self.suspicion and self.suspicion.start < end:
            message = "the token limit came inside a repeat, which may be a loop or may be true"
            doubts.append(Doubt("repeat", message, self.suspicion.start, end))
        elif self._detectors:
            doubts += repeated_passages(self.answer_in_place)
        if finish_reason == "length":
            limit = self._settings.max_tokens
            message = f"the answer was cut short at {limit} tokens; raise --max-tokens for more"
            doubts.append(Doubt("length", message, max(end - _SHOWN, 0), end))
        return doubts

    def escape(self, loop: Suspicion) -> Cut:
        """Cut a loop from the text as the policy says, and note a doubt about it."""
        transcript = self.transcript
        if self.thinking_end is None:
            cut = self.close_thinking(transcript.tokens_for(loop.second_copy), LOOP)
            self._note_loop(cut, "cut, and the thinking was closed there")
            return cut
        remedy = self._policy.remedy(loop, self.answer_in_place)
        keep = transcript.tokens_for(max(remedy.place, self.stream.released))
        if remedy.way_out:
            cut = replace(self.refuse(remedy.place, LOOP), way_out=remedy.way_out)
        elif remedy.kind:
            cut = self._rewind(keep, LOOP, remedy.filler)
        else:
            cut = self._finish(transcript.offsets[keep], LOOP, "loop")
        fate = "rewound" if remedy.kind else "cut, and the answer ends there"
        if remedy.filler:
            fate += ", and later runs of it were left out"
        self._note_loop(cut, fate)
        return cut

    def _note_loop(self, cut: Cut, fate: str) -> None:
        end = len(self.transcript.text)
        horizon = self._settings.loop_horizon
        message = (
            f"a loop of {len(cut.discarded):,} characters, {cut.discarded[:30]!r}..., was "
            f"{fate}; if the repetition is real, raise --loop-horizon from {horizon} or use "
            "--on-loop off"
        )
        self._loops.append(Doubt(LOOP, message, max(end - _SHOWN, 0), end))

    def _rewind(self, keep: int, cause: str, filler: str = "") -> Cut:
        """Shorten the text to `keep` tokens, or as near to that as released text allows."""
        transcript = self.transcript
        if keep >= len(transcript) or transcript.offsets[keep] < self.stream.released:
            keep = len(transcript) - 1  # Released text stays, so ban the completing token instead.
        cut = Cut(keep, cause, transcript.text[transcript.offsets[keep] :], filler=filler)
        transcript.truncate(keep)
        self.thinking_end = self.thinking.end(transcript.text)
        if self._detectors and self._detectors.length > len(transcript.text):
            start = self.thinking_end or 0
            self._detectors = Detectors(transcript.text, self._policy.is_impatient, start)
            self.suspicion = None
        return cut

    def _finish(self, length: int, cause: str, reason: str) -> Cut:
        """End the text after `length` characters."""
        transcript = self.transcript
        cut = Cut(transcript.tokens_for(length), cause, transcript.text[length:], reason)
        transcript.truncate(cut.tokens)
        self.ends_inside_a_token = len(transcript.text) > length
        transcript.text = transcript.text[:length]  # A stop string may begin inside a token.
        transcript.offsets[-1] = length
        self.suspicion = None
        return cut
