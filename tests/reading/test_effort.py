"""Reading from a page's words alone, and asking the model for no more than they can't settle."""

import io
import json

import pikepdf
import pytest

import mlx_rep
from mlx_rep.cli.main import main
from mlx_rep.inputs import documents
from mlx_rep.models.batch import Batch
from mlx_rep.reading.recognise.decoding import view
from tests import tiny
from tests.reading.pdfs import LINES, lines, page_of, tagged, write
from tests.reading.sheets import doctags

WRITTEN = [write(*line) for line in LINES]
TEXTS = [text for _, text in LINES]
ROWS = [("Port", "Dues", "Days"), ("Oban", "14", "3"), ("Wick", "22", "5")]
TABLE = "| Port | Dues | Days |\n| --- | --- | --- |\n| Oban | 14 | 3 |\n| Wick | 22 | 5 |"
CELLS = [
    write(400 + 15 * y, text, 60 + 100 * x)
    for y, row in enumerate(ROWS)
    for x, text in enumerate(row)
]
RULES = [f"{55 + 100 * x} {123 - 21 * y} 100 21 re S\n" for x in range(3) for y in range(3)]
OTSL = "".join("".join(f"<fcel>{text}" for text in row) + "<nl>" for row in ROWS)
SAID_TABLE = doctags(f"<otsl><loc_50><loc_20><loc_350><loc_100>{OTSL}</otsl>").replace(
    ">3<", ">-3<"
)


# A drawn minus sign, which only a model can read.
SIGNED = [write(400, "It fell to"), write(400, "7 degrees.", 112), "103 132 7 1 re f\n"]
SIGNED_CELLS = [*CELLS, "251 111 7 1 re f\n"]
SIGNED_TABLE = TABLE.replace("| 3", "| -3")


def by_words(reader, *contents):
    (page,) = reader.read(page_of(*contents)).pages
    assert (page.read_by, page.prompt_tokens, page.doubts) == ("words", 0, [])
    return page


def test_headings_lists_code_and_a_ruled_table_need_no_model(reader):
    page = by_words(
        reader,
        write(60, "Harbour dues", font="B", size=18),
        *lines(100, ["The dues are paid at the office on the north quay, on any", "working day."]),
        write(140, "• Bring the papers"),
        write(152, "• and a pen", left=75),
        *lines(200, ["def dues(ship):", "    return ship.tons * 2"], font="C"),
        *CELLS,
        *RULES,
    )
    assert page.markdown.split("\n\n") == [
        "## Harbour dues",
        "The dues are paid at the office on the north quay, on any working day.",
        "- Bring the papers\n  - and a pen",
        "```\ndef dues(ship):\n    return ship.tons * 2\n```",
        TABLE,
    ]
    assert all(e.text.split()[0] in page.text[e.start : e.end] for e in page.elements)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("contents", "junk", "reason"),
    [
        ([write(400, "Berths 12 and 34 are free.", font="J")], "081", "glyphs are not"),
        ([write(400, "The same word is here.", font="J")], "rrn", "glyphs are not"),
        (SIGNED, "aaa", "drawn"),
        ([write(400, "S P A C E D out")], "aaa", "spaced"),
        (lines(400, ["They went and bought a good second-", "hand boat there."]), "aaa", "hyphen"),
        (
            lines(400, ["Il viendra ce soir au port, ou peut-", "etre bien demain."]),
            "aaa",
            "hyphen",
        ),
    ],
)
def test_what_words_cannot_settle_is_a_doubt_when_fast_and_else_is_asked(
    reader, contents, junk, reason
):
    data = page_of(*WRITTEN, *contents, junk=junk)
    (page,) = reader.read(data, effort="fast").pages
    (doubt,) = page.doubts
    assert doubt.kind == "unchecked" and reason in doubt.message and doubt.box[1] > 0.75
    assert doubt.start < doubt.end and TEXTS[2] not in page.text[doubt.start : doubt.end]
    assert tiny.scripted(reader, doctags()).read(data, batch_size=1).pages[0].prompt_tokens


def test_words_over_a_drawing_are_text_like_any_other(reader):
    wedge = "q 0.8 g 20 650 m 490 600 l 450 150 l 30 100 l f Q\n"
    page = by_words(reader, wedge, *WRITTEN)
    assert page.markdown.split("\n\n") == ["<!-- image -->", *TEXTS]


def test_a_table_without_rules_that_passes_its_checks_needs_no_model(reader):
    assert by_words(reader, *WRITTEN, *CELLS).markdown == "\n\n".join([*TEXTS, TABLE])


def test_the_model_sees_only_the_crop_and_its_table_takes_its_place(reader, monkeypatch):
    shown, messages = [], view.ReadRequest.messages
    monkeypatch.setattr(
        view.ReadRequest, "messages", lambda r, p: shown.append(p) or messages(r, p)
    )
    model = tiny.scripted(reader, SAID_TABLE)
    (page,) = model.read(page_of(*WRITTEN, *SIGNED_CELLS), batch_size=1).pages
    assert page.markdown == "\n\n".join([*TEXTS, SIGNED_TABLE])
    assert (page.read_by, page.doubts) == ("crops", [])
    assert shown[-1].height < shown[-1].width and 0.78 < page.elements[-1].box.top < 0.81


@pytest.mark.parametrize("texts", [sum(ROWS, ())[::-1], [" ".join(own) for own in zip(*ROWS)]])
def test_a_model_that_reads_the_cells_and_misses_their_table_does_not_undo_it(reader, texts):
    model = tiny.scripted(reader, doctags(*(tagged(40, text) for text in (*texts, "Oban"))))
    (page,) = model.read(page_of(*WRITTEN, *SIGNED_CELLS), batch_size=1).pages
    assert (page.markdown, page.read_by) == ("\n\n".join([*TEXTS, TABLE]), "crops")


def test_cells_of_several_lines_that_are_drawn_one_by_one_need_no_model(reader):
    rows = [write(400 + 20 * y, f"Berth {name}") for y, name in enumerate("ABC")]
    texts = [lines(400 + 20 * y, ["Is let by the", "Week"], left=200) for y in range(3)]
    page = by_words(reader, *WRITTEN, *(line for r, t in zip(rows, texts) for line in (r, *t)))
    assert page.markdown.endswith("| Berth C | Is let by the Week |")


def test_a_model_that_is_lost_cannot_condemn_a_font_that_was_confirmed(reader):
    lost = doctags(*(tagged(top, text[::-1]) for top, text in LINES))
    data = page_of(*WRITTEN, write(400, "Berths 12 and 34 are free.", font="J"), junk="081")
    (page,) = tiny.scripted(reader, lost).read(data, batch_size=1).pages
    assert all(text in page.markdown for text in TEXTS)
    assert any("skipped 'Berths 23" in doubt.message for doubt in page.doubts)


def test_a_prompt_means_full_and_fast_refuses_what_needs_a_model(reader):
    model, data = tiny.scripted(reader, doctags(tagged(*LINES[0]))), page_of(WRITTEN[0])
    for options in ({"prompt": "Read it."}, {"effort": "full"}):
        assert model.read(data, batch_size=1, **options).pages[0].read_by == "model"
    with pytest.raises(ValueError, match="can't honour prompt"):
        model.read(data, effort="fast", prompt="Read it.")
    with pytest.warns(UserWarning, match="max_tokens can't matter"):
        model.read(data, effort="fast", max_tokens=9)


def several(path, count, *contents):
    with pikepdf.new() as pdf:
        for _ in range(count):
            pdf.pages.extend(pikepdf.open(io.BytesIO(page_of(*contents))).pages)
        pdf.save(path)
    return path


def test_the_crops_of_several_pages_share_a_batch(reader, tmp_path, monkeypatch):
    widths, feed = [], Batch.feed
    monkeypatch.setattr(Batch, "feed", lambda b, *a: widths.append(len(b.rows)) or feed(b, *a))
    reader.read(
        several(tmp_path / "a.pdf", 3, *WRITTEN, write(150, "S P A C E D out")),
        max_tokens=5,
        draft="off",
    )
    assert max(widths) == 3


def test_fast_loads_no_model_and_opens_a_pdf_once_for_its_pages(tmp_path, monkeypatch, capsys):
    opened, plain = [], documents.Pdf.__init__
    monkeypatch.setattr(documents.Pdf, "__init__", lambda *a: opened.append(1) or plain(*a))
    monkeypatch.setattr("mlx_rep.models.loading.load_pair", None)
    flags = [several(tmp_path / "a.pdf", 4, *WRITTEN), "--output", tmp_path / "r.jsonl"]
    assert main(["read", "--effort", "fast", *map(str, flags)]) == 0
    assert capsys.readouterr().out.count(TEXTS[1]) == 4 and len(opened) == 2  # Once to count them.
    stored = json.loads((tmp_path / "r.jsonl").read_text().splitlines()[0])
    assert (stored["read_by"], stored["run"]["effort"]) == ("words", "fast")
    assert mlx_rep.Element(**stored["elements"][0]).origin == "text-layer"


@pytest.mark.parametrize(("colour", "is_asked"), [("0 0 0", True), ("0 0.7 0", False)])
def test_a_mark_in_a_line_is_a_sign_unless_it_is_a_coloured_icon(reader, colour, is_asked):
    mark = f"q {colour} rg 113 547 m 127 547 l 120 559 l f Q\n"
    (page,) = reader.read(page_of(write(100, "It is so with"), mark), effort="fast").pages
    assert bool(page.doubts) == is_asked


@pytest.mark.parametrize(("left", "is_asked"), [(199, True), (150, False)])
def test_a_fractions_bar_is_a_sign_and_a_rule_over_a_sum_is_none(reader, left, is_asked):
    rule = f"{left} 545.5 {215 - left} 0.8 re f\n"
    figures = write(100, "35", 200), write(112, "43", 200)
    (page,) = reader.read(page_of(write(*LINES[2]), *figures, rule), effort="fast").pages
    assert bool(page.doubts) == is_asked
