"""PDFs that real programs printed from the HTML beside them, through the default `read`.

`printed/print.py` makes the PDFs again, and `pytest --record` rewrites their Markdown.
"""

from pathlib import Path

import pytest

PDFS = sorted((Path(__file__).parent / "printed").glob("*.pdf"))


@pytest.mark.parametrize("pdf", PDFS, ids=lambda pdf: pdf.stem)
def test_a_printed_document_gives_its_markdown(reader, pdf, request):
    document = reader.read(pdf, max_tokens=8)
    if request.config.getoption("record"):
        pdf.with_suffix(".md").write_text(document.markdown, "utf-8")
    assert document.markdown == pdf.with_suffix(".md").read_text("utf-8")
