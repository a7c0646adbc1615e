"""Real pages, with a real model's stored answers."""

from dataclasses import replace
from pathlib import Path

import pytest

from mlx_rep import Document, Result
from mlx_rep.reading.recognise import dialects
from mlx_rep.reading.text import comparable
from tests.reading.pdfs import merged, source_of

PAGES = sorted((Path(__file__).parent / "recorded").glob("*.pdf"))


def elements_of(pdf):
    return dialects.parse(pdf.with_suffix(".doctags").read_text("utf-8"))


@pytest.mark.parametrize("pdf", PAGES, ids=lambda pdf: pdf.stem)
def test_a_recorded_page_gives_its_markdown(pdf, request):
    page = merged(source_of(pdf.read_bytes()), *elements_of(pdf))
    markdown = Document([Result(elements=list(page.elements))]).markdown
    if request.config.getoption("record"):
        pdf.with_suffix(".md").write_text(markdown, "utf-8")
    assert markdown == pdf.with_suffix(".md").read_text("utf-8")


@pytest.mark.parametrize("pdf", PAGES, ids=lambda pdf: pdf.stem)
def test_a_recorded_page_has_the_same_letters_without_its_boxes(pdf):
    source = source_of(pdf.read_bytes())
    placed = merged(source, *elements_of(pdf))
    unplaced = merged(source, *(replace(element, box=None) for element in elements_of(pdf)))
    assert [comparable(e.text) for e in unplaced.elements if e.text] == [
        comparable(e.text) for e in placed.elements if e.text
    ]
