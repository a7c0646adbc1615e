"""An answer under a JSON schema: it stays valid at the token limit, and doubts its own fields."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mlx_rep.engine.grammar import Grammar
from mlx_rep.guards.json_fields import Field, fields_in
from mlx_rep.guards.transcript import Transcript
from mlx_rep.result import Doubt
from mlx_rep.settings import Settings
from mlx_rep.settings.schemas import choices_in


class SchemaGuard:
    """Holds the grammar's closer, and where the token limit first overruled the model.

    The JSON begins after `start` tokens, which are the model's thinking.
    """

    def __init__(self, grammar: Grammar, settings: Settings, start: int = 0) -> None:
        self.grammar = grammar
        self._start = grammar.start = start
        self.closer = grammar.closer(settings.max_tokens - start)
        self.overruled_at: int | None = None
        self._settings = settings

    def steer_to_the_end(self, position: int) -> None:
        """Force the token at this position to be the next of the shortest ending."""
        self.grammar.force(position, self.closer.next_of_the_ending)
        self.overruled_at = position if self.overruled_at is None else self.overruled_at

    def go_back(self, keep: int) -> None:
        self.closer.go_back(keep - self._start)
        self.grammar.unforce_from(keep)
        if self.overruled_at is not None and self.overruled_at > keep:
            self.overruled_at = None

    def doubts(self, transcript: Transcript, logprobs: Sequence[float]) -> Iterator[Doubt]:
        """Yield a doubt for each choice that the model was unsure of, and for a forced ending."""
        text = transcript.text[transcript.offsets[self._start] :].rjust(len(transcript.text))
        fields = list(fields_in(text))
        cut = len(text) + 1
        if self.overruled_at is not None:
            cut = transcript.offsets[min(self.overruled_at, len(transcript))]
        for field in fields if self._settings.field_confidence else ():
            if field.end <= cut and self._is_a_choice(text[field.start : field.end]):
                yield from self._if_unsure(field, transcript, logprobs)
        if self.overruled_at is not None:
            touched = [field for field in fields if field.end >= cut] or fields[-1:]
            names = ", ".join(field.name for field in touched[:4])
            message = (
                f"the answer was brought to a close at {self._settings.max_tokens} tokens, so "
                f"{names} may be cut short or made up; raise --max-tokens for more"
            )
            yield Doubt("length", message, min([cut, *(f.start for f in touched)]), len(text))

    def _is_a_choice(self, value: str) -> bool:
        """Whether a value is a number, a flag or an enum's. Free text has many right wordings."""
        if value.startswith('"'):
            return json.loads(value) in choices_in(self._settings.json_schema or "{}")
        return value[0] not in "[{"

    def _if_unsure(
        self, field: Field, transcript: Transcript, logprobs: Sequence[float]
    ) -> Iterator[Doubt]:
        """Yield a doubt if the field's tokens together had less than the wanted chance.

        A token that holds only a quote is part of the wording, and not of the choice.
        """
        inner = transcript.text[field.start] == '"'
        tokens = slice(
            transcript.token_at(field.start + inner), transcript.tokens_for(field.end - inner)
        )
        chance = min(math.exp(sum(logprobs[tokens])), 1)
        if chance < self._settings.field_confidence:
            value = transcript.text[field.start : field.end]
            message = (
                f"the model was unsure of {field.name}: it gave {value} a chance of {chance:.0%}"
            )
            yield Doubt("field", message, field.start, field.end)


def named_by_field(doubt: Doubt, text: str) -> Doubt:
    """The doubt, with the name of the field that its stretch of the answer ends in."""
    begun = [field for field in fields_in(text) if field.start <= doubt.end]
    return replace(doubt, message=f"in {begun[-1].name}, {doubt.message}") if begun else doubt
