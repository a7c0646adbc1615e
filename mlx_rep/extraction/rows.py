"""The items of an array: a table's rows, or else a model's list of quotations."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

import regex

from mlx_rep.engine.tasks import Task
from mlx_rep.extraction.asking import Asker, Question
from mlx_rep.extraction.candidates import naming, typed_parts
from mlx_rep.extraction.passage import Passage, Quote
from mlx_rep.extraction.wanted import Wanted
from mlx_rep.models.model import Model
from mlx_rep.result.elements import Element, rows_of

Row = dict[str, Quote]  # By the key of each field that it has.


class Table(NamedTuple):
    """The cells of each row by their columns. The first row may be a `header`."""

    rows: list[dict[int, Quote]]
    header: dict[int, str]
    page: int

    @classmethod
    def of(cls, element: Element, passage: Passage) -> Table:
        """`passage` has the element's words, and no others."""
        rows = []
        at = 0
        for cells in rows_of(element.cells):
            rows.append(row := dict[int, Quote]())
            for cell in (cell for cell in cells if cell.text.split()):
                first = at
                at += len(cell.text.split())
                end = passage.starts[at - 1] + len(passage.words[at - 1].text)
                row[cell.column] = Quote(passage, passage.starts[first], end)
        titles = {column: quote.text for column, quote in rows[0].items()}
        has_a_header = len(titles) > 1 and not regex.search(r"\d", "".join(titles.values()))
        page = passage.page.page or 1
        return cls(rows[1:], titles, page) if has_a_header else cls(rows, {}, page)


def rows_of_tables(
    wanted: Wanted, tables: Sequence[Table], model: Model
) -> tuple[list[Row], list[str]]:
    """The rows of the table that suits an array best, and of its parts on other pages.

    With them come the fields whose columns the model was unsure of.
    """
    assert wanted.item
    fields = [one for one in wanted.item.fields if one.is_quoted]
    headed = [t for t in tables if len(t.header) >= len(fields) > 1 and t.rows]
    if not headed:
        return [], []
    best = max(headed, key=lambda table: (_suitability(fields, table), len(table.rows)))
    columns, unsure = _columns(fields, best, model)
    parts = [best]
    for before, table in zip([None, *tables], tables):
        goes_on = before in parts and not table.header and _begins_the_next_page(before, table)
        if table is not best and (
            goes_on or list(table.header.values()) == list(best.header.values())
        ):
            parts.append(table)
    rows: list[Row] = []
    for table in (table for table in tables if table in parts):
        # A table's other part may have an empty column more.
        moved = dict(zip(best.header, table.header or best.header))
        own = {key: moved[column] for key, column in columns.items()}
        rows += _entries(fields, own, table)
    return rows, unsure


def _begins_the_next_page(before: Table | None, table: Table) -> bool:
    return before is not None and table.page == before.page + 1


def _suitability(fields: Sequence[Wanted], table: Table) -> float:
    """How well a table's titles name the fields, and whether its cells have their types."""
    total = 0.0
    for field in fields:
        titles = [table.header[column] for column in _columns_that_fit(field, table)]
        total += max((1 + naming(field.name, title).strength for title in titles), default=0)
    return total


def _columns_that_fit(field: Wanted, table: Table) -> list[int]:
    def fits(column: int) -> bool:
        cells = [row[column] for row in table.rows if column in row]
        return 2 * sum(bool(_value(field, cell)) for cell in cells) > len(cells)

    return list(filter(fits, table.header))


def _columns(
    fields: Sequence[Wanted], table: Table, model: Model
) -> tuple[dict[str, int], list[str]]:
    """Each field's column: by its title, or else by the model's choice among the titles."""
    named = [
        (naming(field.name, table.header[column]).strength, field.key, column)
        for field in fields
        for column in _columns_that_fit(field, table)
    ]
    columns: dict[str, int] = {}
    for strength, key, column in sorted(named, reverse=True):
        if strength and key not in columns and column not in columns.values():
            columns[key] = column
    shown = (
        ", ".join(f"{table.header.get(c, '')}: {q.text}" for c, q in row.items())
        for row in table.rows[:3]
    )
    asker = Asker(model, "\n".join(shown))
    unsure = []
    for field in (field for field in fields if field.key not in columns):
        free = {
            table.header[c]: c for c in _columns_that_fit(field, table) if c not in columns.values()
        }
        worded = {title: c for title, c in free.items() if _has_words(table, c)}
        free = (worded or free) if field.kind == "text" else free
        if len(free) > 1:
            question = Question(asker, f"Which column has the {field.name}?", list(free))
            likeliest = max(free, key=question.log_chance)
            free = {likeliest: free[likeliest]}
        for title, column in free.items():
            columns[field.key] = column
            unsure.append(f"no column is called the {field.name}, so it was taken from {title!r}")
    return columns, unsure


def _has_words(table: Table, column: int) -> bool:
    return any(regex.search(r"\p{L}{3}", row[column].text) for row in table.rows if column in row)


def _entries(fields: Sequence[Wanted], columns: dict[str, int], table: Table) -> Iterator[Row]:
    """A row that fills far fewer columns than the fullest do is a subheading or a sum."""
    fullest = median(sorted(map(len, table.rows))[-3:])
    texts = [field.key for field in fields if field.kind == "text" and field.key in columns]
    for cells in table.rows:
        found = {f.key: _value(f, cells.get(columns.get(f.key, -1))) for f in fields}
        row = {key: quote for key, quote in found.items() if quote}
        is_named = not texts or not row.keys().isdisjoint(texts)
        if is_named and (len(row) > 1 or len(cells) >= fullest):
            yield row


def _value(field: Wanted, cell: Quote | None) -> Quote | None:
    return cell if not cell or field.kind == "text" else next(typed_parts(field, cell), None)


def listed_by_the_model(
    wanted: Wanted, asker: Asker, passage: Passage
) -> Task[tuple[list[Row], list[str]]]:
    """The rows that the model lists, each value a quotation. With them come its doubts."""
    assert wanted.item
    fields = [
        one for one in wanted.item.fields or [replace(wanted.item, key="value")] if one.is_quoted
    ]
    item = {
        "type": "object",
        "properties": {
            field.key: {"type": "string", "description": field.description} for field in fields
        },
        "required": [field.key for field in fields],
        "additionalProperties": False,
    }
    schema = {"type": "array", "items": item, "maxItems": len(passage.phrases)}
    result = yield from asker.answer(f"List the {wanted.name}.", schema)
    rows: list[Row] = []
    used: set[int] = set()
    for said in json.loads(result.answer):
        row = {}
        for field in fields:
            pattern = r"\s+".join(map(regex.escape, said[field.key].split()))
            spans = (
                found.span()
                for found in regex.finditer(rf"(?<!\w){pattern}|{pattern}", passage.text)
            )
            start, end = next((span for span in spans if span[0] not in used), (0, 0))
            if start < end and (quote := _value(field, Quote(passage, start, end))):
                used.add(start)
                row[field.key] = quote
        rows += (
            [row] if len(row) > len(fields) / 2 else []
        )  # Other rows only say an earlier one again.
    return rows, ["no table holds them, so the model listed them, and may have missed some"]
