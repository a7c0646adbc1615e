"""From a document's pages to its fields, with their places and their doubts."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

import jsonschema

from mlx_rep.engine.tasks import Task
from mlx_rep.extraction.asking import Asker, Question
from mlx_rep.extraction.candidates import naming
from mlx_rep.extraction.choosing import Choice, Chooser, question_about
from mlx_rep.extraction.passage import Passage, Quote, passages_of, placed_words
from mlx_rep.extraction.rows import Row, Table, listed_by_the_model, rows_of_tables
from mlx_rep.extraction.values import Conventions, Converted
from mlx_rep.extraction.wanted import Wanted, wanted_by
from mlx_rep.inputs.text_layer import Word
from mlx_rep.models.model import Model
from mlx_rep.reading.text import quoted
from mlx_rep.result import Doubt, Result
from mlx_rep.result.elements import Box
from mlx_rep.result.extraction import Extraction, Field

_SURE = 0.75  # A model's chance for one of a few choices.
_WRITING_WAS_MISSED = ("unread", "partial", "length")


class Extractor:
    """Holds one document's text, and the fields and the doubts that have been found so far."""

    def __init__(self, model: Model, pages: Sequence[tuple[Result, Sequence[Word]]]) -> None:
        """Each page comes with the PDF's own words, if it has any."""
        self._model = model
        self._pages = [page for page, _ in pages]
        self._passages = [one for page, words in pages for one in passages_of(page, words)]
        self._tables = [
            Table.of(element, Passage(page, placed_words(element, words)))
            for page, words in pages
            for element in page.elements or ()
            if element.cells and element.text.strip()
        ]
        self._chooser = Chooser(model, self._passages)
        self._conventions = Conventions("\n".join(passage.text for passage in self._passages))
        self._fields: dict[str, Field] = {}
        self._doubts: list[Doubt] = []

    def extraction(self, schema: str) -> Task[Extraction]:
        for page in self._pages:
            self._doubts += _gaps_in(page)
        data = yield from self._object(wanted_by(schema), "")
        for error in jsonschema.Draft202012Validator(json.loads(schema)).iter_errors(data):
            if error.instance is not None and not isinstance(error.instance, dict):
                self._doubt(".".join(map(str, error.path)), error.message[:200])
        return Extraction(str(self._pages[0].source), data, self._fields, self._doubts)

    def _object(self, wanted: Wanted, prefix: str) -> Task[dict[str, Any]]:
        choices = {}
        for field in (field for field in wanted.fields if field.is_quoted):
            choices[field.key] = yield from self._chooser.choose(field)
        data = {}
        for field in wanted.fields:
            path = prefix + field.key
            if field.is_quoted:
                choice = _unless_anothers(choices[field.key], choices)
                data[field.key] = self._quoted(field, path, choice.quote, choice.doubt)
            elif field.kind == "object":
                data[field.key] = yield from self._object(field, f"{path}.")
            elif field.kind == "array":
                data[field.key] = yield from self._array(field, path)
            elif self._passages:
                data[field.key] = yield from self._own(field, path, self._best_asker(field, path))
            else:
                data[field.key] = self._quoted(field, path, None)
        return data

    def _array(self, wanted: Wanted, path: str) -> Task[list[Any]]:
        assert wanted.item
        item = wanted.item
        if item.kind == "choice":
            return self._several(wanted, path)
        rows, doubts = rows_of_tables(wanted, self._tables, self._model)
        for passage in self._passages if not rows else ():
            more, doubts = yield from listed_by_the_model(
                wanted, self._chooser.asker(passage), passage
            )
            rows += more
        for message in doubts:
            self._doubt(path, message)
        items = []
        for index, row in enumerate(rows):
            items.append((yield from self._item(item, f"{path}.{index}", row)))
        return items

    def _item(self, item: Wanted, path: str, row: Row) -> Task[Any]:
        if item.is_quoted:
            return self._quoted(item, path, row["value"])
        data = {}
        for field in item.fields:
            own = f"{path}.{field.key}"
            if field.is_quoted:
                data[field.key] = self._quoted(field, own, row.get(field.key))
            else:
                asker = Asker(self._model, "\n".join(quote.text for quote in row.values()))
                data[field.key] = yield from self._own(field, own, asker)
        return data

    def _quoted(self, wanted: Wanted, path: str, quote: Quote | None, doubt: str = "") -> Any:
        """Note a field, and return the value that its quote stands for."""
        if not quote:
            if doubt or wanted.is_required:
                self._doubt(path, doubt or "it was not found")
            self._fields[path] = Field()
            return None
        value, other = self._converted(wanted, quote.text)
        page = quote.passage.page
        self._fields[path] = Field(value, quote.text, page.page or 1, quote.box)
        doubts = [doubt, other is not None and f"{quoted(quote.text)} may mean {value} or {other}"]
        for message in filter(None, doubts):
            self._doubt(path, str(message), quote.box)
        for old in page.doubts:
            if old.box and any(Box(*old.box).holds(word.box) for word in quote.words):
                self._doubts.append(Doubt(old.kind, f"{path}: {old.message}", 0, 0, quote.box))
        return value

    def _converted(self, wanted: Wanted, text: str) -> Converted:
        if wanted.kind == "text":
            return Converted(text)
        if wanted.kind == "date":
            return self._conventions.date(text)
        number = self._conventions.number(text)
        if wanted.kind == "number":
            return number
        whole = (int(one) for one in number if one is not None and one.is_integer())
        return Converted(next(whole, number.value))

    def _own(self, wanted: Wanted, path: str, asker: Asker) -> Task[Any]:
        """A value that is the model's own wording, or its choice."""
        if wanted.kind == "free":
            result = yield from asker.answer(question_about(wanted))
            value = result.answer.strip()
            for doubt in result.doubts:
                self._doubt(path, doubt.message)
        else:
            words = {_in_words(choice): choice for choice in wanted.choices}
            asked = f"{question_about(wanted)} Answer with one of: {', '.join(words)}."
            value = words[self._likeliest(asker, asked, list(words), path)]
        self._fields[path] = Field(value)
        return value

    def _several(self, wanted: Wanted, path: str) -> list[Any]:
        """Those of an array's choices to which the model says yes."""
        assert wanted.item
        chosen: list[Any] = []
        for choice in wanted.item.choices if self._passages else ():
            asked = f"Is {_in_words(choice)} among the {wanted.name}? Answer with yes or no."
            if self._likeliest(self._best_asker(wanted, path), asked, ["yes", "no"], path) == "yes":
                self._fields[f"{path}.{len(chosen)}"] = Field(choice)
                chosen.append(choice)
        return chosen

    def _likeliest(self, asker: Asker, asked: str, choices: list[str], path: str) -> str:
        question = Question(asker, asked, choices)
        chances = {choice: math.exp(question.log_chance(choice)) for choice in choices}
        best, *others = sorted(choices, key=lambda choice: -chances[choice])
        if chances[best] < _SURE * sum(chances.values()):
            self._doubt(path, f"it may be {best!r} or {others[0]!r}")
        return best

    def _best_asker(self, wanted: Wanted, path: str) -> Asker:
        """That of the first passage with most of a field's words."""
        name = f"{wanted.name} {wanted.description}"
        best = max(self._passages, key=lambda passage: naming(name, passage.text).of_the_name)
        if len(self._passages) > 1:
            self._doubt(
                path, f"the model saw only a part of the document, on page {best.page.page or 1}"
            )
        return self._chooser.asker(best)

    def _doubt(self, path: str, message: str, box: Box | None = None) -> None:
        doubt = Doubt("field", f"{path}: {message}", 0, 0, box)
        self._doubts += [] if doubt in self._doubts else [doubt]


def _unless_anothers(choice: Choice, choices: dict[str, Choice]) -> Choice:
    """A model that is asked for what isn't there answers with another field's value."""
    for key, other in choices.items():
        is_the_same = choice.quote and other.quote and choice.quote.text == other.quote.text
        if is_the_same and not choice.is_named and (other.is_named or other.score > choice.score):
            return Choice(None, f"it was not found; the model's guess was the value of {key}")
    return choice


def _gaps_in(page: Result) -> Iterator[Doubt]:
    """What of a page was not read, so that a field may have been missed."""
    if page.error:
        yield Doubt("unread", page.error, 0, 0)
    for doubt in page.doubts:
        if doubt.kind in _WRITING_WAS_MISSED or "OCR engine can't read" in doubt.message:
            yield Doubt("unread", f"page {page.page or 1}: {doubt.message}", 0, 0, doubt.box)


def _in_words(choice: Any) -> str:
    return ("yes" if choice else "no") if isinstance(choice, bool) else str(choice)
