"""Questions to a model about a passage, which it reads once for all of them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import mlx.core as mx

from mlx_rep.engine.answer import Answer
from mlx_rep.engine.guarded import GuardedAnswer
from mlx_rep.engine.request import Request
from mlx_rep.engine.stretches import BARRIER, Stretches
from mlx_rep.engine.tasks import Task
from mlx_rep.engine.verbatim import Verbatim
from mlx_rep.inputs.prompts import Message
from mlx_rep.models import templating
from mlx_rep.models.model import Model
from mlx_rep.models.prefixes import PrefixCache
from mlx_rep.result import Result
from mlx_rep.settings import DEFAULT_CACHE_SIZE, Settings

_LONGEST_QUOTE = 96  # Tokens.
_TELLING = 12  # Tokens of a text, after which it is no longer one among others.
_HOPELESS = -30.0


class BriefQuote(Verbatim):
    """A model likes to end with a full stop or a line break, so each counts as its end token."""

    def __init__(self, text: str, model: Model, only_whole: bool = False) -> None:
        super().__init__(text, model.processor, any_case=True)
        vocabulary = self._vocabulary
        self._stretches = Stretches(text, vocabulary, True, only_whole)
        self._endings = vocabulary.newlines | vocabulary.made_of(".")

    def _process(self, logits: mx.array) -> mx.array:
        ends = [token for token in self._end if token < logits.size]
        endings = self._endings.difference(self._stretches.tokens_after(self._said))
        wish = mx.logsumexp(logits[mx.array([*endings, *ends])]) - math.log(len(ends))
        return super()._process(mx.put_along_axis(logits, mx.array(ends), wish, 0))

    def log_chances(self, said: bytes, logits: mx.array) -> mx.array:
        """Of each token that may follow."""
        twin = self.clone()
        vars(twin)["_said"] = said
        allowed = twin.process(logits.astype(mx.float32))
        return allowed - mx.logsumexp(allowed)


class Asker:
    """Holds a text, and the model's cache of it."""

    def __init__(self, model: Model, text: str) -> None:
        self.model = Model(model.network, model.processor, PrefixCache(DEFAULT_CACHE_SIZE))
        self.text = text.replace(templating.own_marker(model.processor), " ")
        thinks = "enable_thinking" in str(getattr(model.processor, "chat_template", ""))
        self.settings = Settings(enable_thinking=False if thinks else None)

    def messages(self, question: str) -> list[Message]:
        return [Message("user", [f"{self.text}\n\n{question}"])]

    def answer(self, question: str, schema: object = None) -> Task[Result]:
        """The model's own words, or with a schema its JSON, whose strings are quotations."""
        quoting = [Verbatim(self.text, self.model.processor)] if schema else None
        request = Request(self.model, self.settings.replace(json_schema=schema), quoting)
        answer = GuardedAnswer(request, self.messages(question))
        yield answer
        return answer.result()


class Question:
    """One that is answered with a stretch of the asker's text, or else with one of `choices`."""

    def __init__(self, asker: Asker, question: str, choices: Sequence[str] = ()) -> None:
        model = asker.model
        self._verbatim = BriefQuote(BARRIER.join(choices) or asker.text, model, bool(choices))
        self._has_choices = bool(choices)
        self._request = Request(model, asker.settings, [self._verbatim])
        messages = asker.messages(f"{question}\nGive a very brief answer.")
        self._source = model.prepare(messages, asker.settings)
        self._runner = self._request.runner(self._source)
        self._classes = model.token_classes

    def quote(self) -> Task[str]:
        """The model's answer, in a case of its own."""
        sequence = self._request.sequence(self._source)
        yield Answer(sequence, self._runner, self._request.drafter(self._source), _LONGEST_QUOTE)
        said = b"".join(map(self._classes.vocabulary.__getitem__, sequence.tokens))
        return " ".join(said.decode(errors="ignore").split())

    def log_chance(self, text: str) -> float:
        """That the answer begins with this text, or for a choice that it is this one."""
        first = self._runner.seek([])
        is_spaced = self._classes.vocabulary[int(first.argmax())].startswith(b" ")
        tokens = self._classes.encode(" " * is_spaced + text)
        tokens = tokens if self._has_choices else tokens[:_TELLING]
        if self._runner.takes(len(tokens)):
            rows = [first[0], *self._runner.feed(mx.array(tokens[:1]), tokens[1:])]
        else:
            rows = [self._runner.seek(tokens[:n])[0] for n in range(len(tokens) + 1)]
        spelt = [self._classes.vocabulary[token] for token in tokens]
        wanted = [self._in_any_case(token) for token in tokens]
        if self._has_choices:
            wanted.append([token for token in self._classes.end if token < first.size])
        steps = (
            mx.logsumexp(self._verbatim.log_chances(b"".join(spelt[:at]), row)[mx.array(own)])
            for at, (row, own) in enumerate(zip(rows, wanted))
        )
        return max(float(sum(steps)), _HOPELESS)

    def _in_any_case(self, token: int) -> list[int]:
        """A token, and those that the same letters begin with in the other usual cases."""
        text = self._classes.vocabulary.show(token)
        forms = (
            self._classes.encode(form)[0] for form in (text.lower(), text.title(), text.upper())
        )
        return list({token, *forms}) if text.strip().isalpha() else [token]
