"""Uploads, as Open WebUI's Docling loader sends them, and the MCP server."""

import asyncio
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from mcp import Client, StdioServerParameters

import mlx_rep
from tests.extraction.test_extract import FIELDS, invoice
from tests.reading.pdfs import LINES, pdf_of, write
from tests.server.serving import ENDLESS, until

pytestmark = pytest.mark.slow

PDF = pdf_of(*([write(*line)] for line in LINES))


def upload(server, data, name="a.pdf", route="convert/file", timeout=60, **fields):
    files = {"files": (name, data)}
    return requests.post(f"{server.url}/v1/{route}", fields, files=files, timeout=timeout)


def test_a_document_comes_whole_or_page_by_page(server):
    whole = upload(server, PDF).json()
    assert (whole["status"], whole["document"]["md_content"]) == (
        "success",
        mlx_rep.read(PDF).markdown,
    )
    form = {"md_page_break_placeholder": "\f", "to_formats": ["md", "json"], "page_range": [2, 3]}
    document = upload(server, PDF, image_export_mode="placeholder", **form).json()["document"]
    pages = [page.strip() for page in document["md_content"].split("\f")]
    assert pages == [text for _, text in LINES[1:]]
    assert [text["prov"][0]["page_no"] for text in document["json_content"]["texts"]] == [2, 3]


@pytest.mark.parametrize("field", [{"to_formats": "html"}, {"page_range": "0"}, {"effort": "x"}])
def test_what_cannot_be_honoured_is_refused_by_name(server, field):
    reply = upload(server, PDF, **field)
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, *field)


def test_fields_are_extracted(server):
    reply = upload(server, invoice(), route="extract", fields=FIELDS).json()
    assert (reply["data"]["total"], reply["fields"]["total"]["quote"]) == (168.25, "168.25")


def test_each_of_many_uploads_gets_its_own_answer_beside_a_chat(server, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("mlx_rep.server.bodies.LARGEST_BODY", 10**5)
    texts = [f"Boat {number} came in on the evening tide." for number in range(14)]
    good = [(pdf_of([write(200, text)]), "a.pdf") for text in texts]
    bad = [(b"%PDF-1.4 no more", "a.pdf"), (b"PK", "a.docx"), (PDF * 99, "a.pdf")] * 2
    with server.post(ENDLESS | {"stream": True}, stream=True) as chat:
        pieces = chat.iter_lines()
        next(pieces)
        with ThreadPoolExecutor(20) as pool:
            replies = list(pool.map(lambda file: upload(server, *file), good + bad))
        assert any(b"delta" in piece for piece in pieces)
    assert [reply.json()["document"]["md_content"].strip() for reply in replies[:14]] == texts
    assert [reply.status_code for reply in replies[14:]] == [400, 415, 413] * 2
    until(lambda: not list(tmp_path.glob("mlx-rep-*")))


def test_a_client_that_hangs_up_leaves_no_file(server, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(requests.Timeout):
        upload(server, pdf_of(*[[write(*LINES[0])]] * 1500), timeout=0.5)
    until(lambda: not list(tmp_path.glob("mlx-rep-*")))


def test_an_agent_reads_and_extracts_only_within_its_folders(folder, tmp_path):
    (papers := tmp_path / "papers").mkdir()
    (papers / "a.pdf").write_bytes(PDF)
    (papers / "bill.pdf").write_bytes(invoice())
    (tmp_path / "secret.pdf").write_bytes(PDF)
    (papers / "link.pdf").symlink_to(tmp_path / "secret.pdf")
    flags = ["-m", "mlx_rep", "mcp", str(papers), "--model", str(folder)]
    calls = [
        ("outline", {"path": "a.pdf"}),
        ("read_document", {"path": "a.pdf"}),
        ("extract_fields", {"path": "bill.pdf", "fields": FIELDS}),
        ("read_document", {"path": "../secret.pdf"}),
        ("read_document", {"path": "link.pdf"}),
    ]

    async def ask():
        async with Client(StdioServerParameters(command=sys.executable, args=flags)) as client:
            return [await client.call_tool(*call) for call in calls]

    *answers, outside, linked = asyncio.run(ask())
    outline, reading, found = (json.loads(answer.content[0].text) for answer in answers)
    assert (outline["pages"], reading["markdown"]) == (3, mlx_rep.read(PDF).markdown)
    assert found["data"]["total"] == 168.25
    assert all(own.is_error and "outside" in own.content[0].text for own in (outside, linked))
