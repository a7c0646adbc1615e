"""Choosing a field's value among a document's candidates, by the model's odds and their labels."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import regex

from mlx_rep.engine.tasks import Task
from mlx_rep.extraction.asking import Asker, Question
from mlx_rep.extraction.candidates import Naming, candidates_for, completed, naming, titles_of
from mlx_rep.extraction.passage import Passage, Quote
from mlx_rep.extraction.values import digits_of
from mlx_rep.extraction.wanted import Wanted
from mlx_rep.models.model import Model
from mlx_rep.reading.text import comparable, quoted

_PASSAGES_ASKED = 2  # For one field.
_RIVALS = 4  # Candidates with the best labels, which are weighed beside the model's own answer.
_A_LABEL = 6.0  # The log-odds that a label is worth which is just the field's name.
_CLOSE = 1.5  # Log-odds.
_SURE = 0.6  # The model's chance for a value that no label names.
_A_GUESS = 0.03  # The same. With less, the field is taken to be absent.


class Option(NamedTuple):
    """A candidate, the logarithm of the model's chance for it, and what the page says for it."""

    quote: Quote
    log_chance: float
    naming: Naming
    prominence: float = 0

    @property
    def score(self) -> float:
        return self.log_chance + _A_LABEL * self.naming.strength + self.prominence


class Choice(NamedTuple):
    """The quote that stands, if any, what makes it doubtful, and whether a label names it."""

    quote: Quote | None
    doubt: str = ""
    score: float = 0
    is_named: bool = False


class Chooser:
    """Holds one document's passages, and an asker for each that the model has been shown."""

    def __init__(self, model: Model, passages: Sequence[Passage]) -> None:
        self.passages = passages
        self._model = model
        self._titles = titles_of(passages)
        self._askers: dict[Passage, Asker] = {}

    def asker(self, passage: Passage) -> Asker:
        """Only the last few are kept, since each holds a cache."""
        asker = self._askers.pop(passage, None) or Asker(self._model, passage.text)
        self._askers = dict(list(self._askers.items())[-_PASSAGES_ASKED:]) | {passage: asker}
        return asker

    def choose(self, wanted: Wanted) -> Task[Choice]:
        """All passages are searched for labels. The model is asked about those with the best."""
        labelled = {passage: self._labelled(wanted, passage) for passage in self.passages}
        strengths = {
            passage: max(own.strength * bool(own.of_the_name) for own in found.values())
            for passage, found in labelled.items()
            if found
        }
        ranked = sorted(strengths, key=lambda passage: -strengths[passage])
        equals = [passage for passage in ranked if strengths[passage] == strengths[ranked[0]]]
        options: list[Option] = []
        for passage in equals[:_PASSAGES_ASKED]:
            options += yield from self._options(wanted, passage, labelled[passage])
        choice = _verdict(wanted, options)
        if len(equals) > _PASSAGES_ASKED and not choice.doubt:
            others = (q for p in equals[_PASSAGES_ASKED:] for q in labelled[p])
            if not choice.quote or all(other.text != choice.quote.text for other in others):
                pages = sorted({passage.page.page or 1 for passage in equals[:_PASSAGES_ASKED]})
                return choice._replace(doubt=f"other pages than {pages} may have it too")
        return choice

    def _labelled(self, wanted: Wanted, passage: Passage) -> dict[Quote, Naming]:
        return {quote: self._naming(wanted, quote) for quote in candidates_for(wanted, passage)}

    def _naming(self, wanted: Wanted, quote: Quote) -> Naming:
        label = quote.passage.label_of(quote)
        names = filter(None, (wanted.name, wanted.description))
        found = [naming(name, label, self._titles) for name in names]
        return max(found, key=lambda own: own.strength, default=Naming())

    def _options(
        self, wanted: Wanted, passage: Passage, labelled: dict[Quote, Naming]
    ) -> Task[list[Option]]:
        """The model's own answer, and the candidates that the page says most for."""
        is_an_amount = wanted.kind in ("number", "integer")
        is_open = wanted.kind == "text" and not wanted.pattern
        written = {
            quote: digits_of(quote.text) if is_an_amount else quote.text for quote in labelled
        }
        counts = Counter(written.values())
        unweighed = (
            Option(quote, 0, labelled[quote], _prominence(wanted, text, counts[text]))
            for quote, text in written.items()
        )
        best: dict[str, Option] = {}  # By what the model would write for each.
        for option in sorted(unweighed, key=lambda option: -option.score):
            best.setdefault(written[option.quote], option)
        question = Question(
            self.asker(passage), question_about(wanted), () if is_open else list(best)
        )
        said = yield from question.quote()
        chosen = next(
            (option for text, option in best.items() if text.lower() == said.lower()), None
        )
        if (
            is_open
            and not (chosen and chosen.naming.strength)
            and (whole := completed(said, passage))
        ):
            chosen = Option(whole, 0, self._naming(wanted, whole))
        weighed = {said: chosen} if chosen else {}
        rivals = [pair for pair in best.items() if pair[1].naming.strength or not is_open]
        for text, option in rivals[:_RIVALS]:
            if not chosen or option.quote.text != chosen.quote.text:
                weighed[text] = option
        return [one._replace(log_chance=question.log_chance(text)) for text, one in weighed.items()]


def question_about(wanted: Wanted) -> str:
    described = f" ({wanted.description.rstrip('.')})" if wanted.description else ""
    return f"What is the {wanted.name}{described}?"


def _prominence(wanted: Wanted, digits: str, count: int) -> float:
    """Log-odds for an amount: one that matters is stated again, and most integers are codes."""
    if wanted.kind != "number":
        return 0
    return math.log(count) if regex.search(r"[.,]\d", digits) else -_CLOSE


def _verdict(wanted: Wanted, options: list[Option]) -> Choice:
    if not options:
        return Choice(None)
    options = sorted(options, key=lambda option: -option.score)
    if _is_a_guess(options[0]) and not any(one.naming.of_the_name == 1 for one in options):
        guess = quoted(options[0].quote.text)
        return Choice(None, f"it was not found; the model's guess was {guess}")
    best, *others = (option for option in options if not _is_a_guess(option))
    text = best.quote.text
    is_named = best.naming.of_the_name == 1 or wanted.name == wanted.kind == "date"
    choice = Choice(best.quote, "", best.score, is_named)
    second = next((o for o in others if comparable(text) not in comparable(o.quote.text)), None)
    if second and best.score - second.score < _CLOSE:
        return choice._replace(doubt=f"it may be {quoted(text)} or {quoted(second.quote.text)}")
    # Among a few dates or numbers a model is sure of one, even if none is what was asked for.
    speaks_for_itself = wanted.kind == "text" and 2 * sum(map(str.isalpha, text)) > len(text)
    if is_named or (speaks_for_itself and best.log_chance > math.log(_SURE)):
        return choice
    return choice._replace(doubt=f"no label calls {quoted(text)} the {wanted.name}")


def _is_a_guess(option: Option) -> bool:
    return not option.naming.strength and option.log_chance < math.log(_A_GUESS)
