"""A PDF's glyphs as words."""

import pytest

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.page.lines import in_reading_order, text_of
from mlx_rep.result.elements import Box
from tests.reading.pdfs import LINES, page_of, source_of, write

TEXTS = [text for _, text in LINES]
WRITTEN = [write(*line) for line in LINES]


@pytest.mark.parametrize(
    ("contents", "text"),
    [
        (write(100, "bold") + write(100, "bold", 50.4), "bold"),
        (
            write(100, "an exam-") + write(110, "ple of non-") + write(120, "Euclid"),
            "an example of non-Euclid",
        ),
        (
            write(100, "Preface . . . . . . . vii") + write(120, "Index......9"),
            "Preface vii Index 9",
        ),
        (write(100, "www.a.org/tide-") + write(110, "tables"), "www.a.org/tide-tables"),
        (write(100, "10") + write(100, "3", 63.4, size=7), "10³"),
        (write(100, "10") + write(100, "0.5", 63.4, size=7), "10$^{0.5}$"),
        ("BT /F 12 Tf 50 500 Td [(caf\\264) 445 (e)] TJ ET", "café"),
        ("BT /F 12 Tf 50 500 Td [(t) 250 (to) 530 (ol) 200 (ll) 200 (l)] TJ ET", "toll"),
    ],
)
def test_words_are_as_a_reader_sees_them(contents, text):
    assert text_of(source_of(page_of(contents)).words) == text


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_page_is_known_by_its_words(degrees):
    upright, turned = (source_of(page_of(*WRITTEN, page=f"/Rotate {d}")) for d in (0, degrees))
    assert turned.upright().turns == degrees // 90
    one, other = (
        next(word.box for word in source.words if word.text == "Pilots")
        for source in (upright, turned.turned(degrees // 90))
    )
    assert other == pytest.approx(tuple(one), abs=1e-3)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_word_that_is_drawn_in_pieces_is_whole_whichever_way_it_runs(degrees):
    pieces = [("The", 50), ("voice", 74), ("-", 102.01), ("to", 106.01), ("-", 116.02)]
    line = "".join(write(100, text, left) for text, left in [*pieces, ("text", 120.02)])
    margin = f"q 0 1 -1 0 900 100 cm {line} Q "
    source = source_of(page_of(line, WRITTEN[1], margin, page=f"/Rotate {degrees}"))
    words = ["The", "voice-to-text"]
    assert [word.text for word in source.words] == [*words, *TEXTS[1].split(), *words]


def test_scripts_keep_their_direction_and_their_lack_of_spaces():
    def row(*words, top=0.1, **more):
        return [
            Word(w, Box(n / 10, top, (n + 1) / 10, top + 0.02), **more) for n, w in enumerate(words)
        ]

    assert (
        text_of(in_reading_order(row("עולם", "New", "York", "שלום", "אומרים")))
        == "אומרים שלום New York עולם"
    )
    assert text_of(row("中", "文", is_attached=True) + row("字", top=0.2)) == "中文字"


@pytest.mark.parametrize(("font", "text"), [("CMSY10", "⟨⟩\ufffd"), ("Plain", "hiP")])
def test_a_symbol_with_no_name_is_not_taken_for_a_letter(font, text):
    names = "/Encoding<</Differences[80/summationdisplay 104/angbracketleft/angbracketright]>>"
    widths = "/FirstChar 80/LastChar 105/Widths[" + "500 " * 26 + "]"
    glyph = "500 0 0 0 400 700 d1 0 0 400 700 re f"
    procs = "/CharProcs<</summationdisplay 9 0 R/angbracketleft 9 0 R/angbracketright 9 0 R>>"
    more = (
        f"8 0 obj <</Type/Font/Subtype/Type3/BaseFont/{font}/FontBBox[0 0 500 700]"
        f"/FontMatrix[.001 0 0 .001 0 0]{names}{widths}{procs}>> endobj\n"
        f"9 0 obj <</Length {len(glyph)}>> stream\n{glyph}\nendstream endobj\n"
    )
    data = page_of(write(100, "hiP"), more=more).replace(b"/F 5 0 R", b"/F 8 0 R")
    assert text_of(source_of(data).words) == text


@pytest.mark.parametrize(
    ("shown", "texts"),
    [
        ("[(When)-132(needed,)-132(pay)] TJ", ["When", "needed,", "pay"]),
        ("[(When)-60(ever)] TJ", ["Whenever"]),
        ("1.8 Tc (Whenever) Tj", ["Whenever"]),
    ],
)
def test_a_tight_space_parts_words_but_kerning_and_letter_spacing_do_not(shown, texts):
    source = source_of(page_of(f"BT /F 12 Tf 50 600 Td {shown} ET"))
    assert [word.text for word in source.words] == texts
