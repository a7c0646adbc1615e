"""What a model makes up takes the place of no word."""

import pytest

from mlx_rep.reading.verify.assignment import Claim
from mlx_rep.reading.verify.support import is_lost
from mlx_rep.reading.verify.verdict import Difference, decide
from mlx_rep.result.elements import Box, Element
from tests import tiny
from tests.reading.pdfs import LINES, page_of, source_of, tagged, write
from tests.reading.sheets import doctags

FRACTIONS = [write(top, "35", 200) + write(top + 12, "43", 200) for top in (100, 200, 300)]
BARS = [f"198 {700 - 1.4 * top - 14.5} 17 0.8 re f\n" for top in (100, 200, 300)]
EQUATION = [write(*LINES[0]), write(200, "E = 4 m c + 17 k", 100), write(200, "(3)", 420)]


@pytest.mark.parametrize(
    ("said", "shown", "doubts"),
    [
        ("E = 4 m c + 1 7 k", "$$E = 4 m c + 1 7 k$$", []),
        (r"\frac { A B } { 2 y } = 9 5", "E = 4 m c + 17 k", ["dropped"]),
    ],
)
def test_a_formula_stands_only_on_its_own_glyphs_and_leaves_its_number(reader, said, shown, doubts):
    formula = f"<formula><loc_95><loc_198><loc_450><loc_212>{said}</formula>"
    model = tiny.scripted(reader, doctags(tagged(*LINES[0]), formula))
    (page,) = model.read(page_of(*EQUATION), effort="full").pages
    assert page.markdown.split("\n\n") == [LINES[0][1], shown, "(3)"]
    assert [doubt.kind for doubt in page.doubts] == doubts


def test_a_crop_that_the_model_only_talks_about_keeps_its_words(reader):
    signed = [write(400, "It fell to"), write(400, "7 degrees.", 112), "103 132 7 1 re f\n"]
    talk = "<text><loc_45><loc_0><loc_450><loc_500>The text is a collection of notes.</text>"
    (page,) = tiny.scripted(reader, doctags(talk)).read(page_of(*signed)).pages
    assert page.markdown.split() == "It fell to 7 degrees.".split()
    assert {doubt.kind for doubt in page.doubts} == {"dropped", "unchecked"}


@pytest.mark.parametrize(("logprob", "is_dropped"), [(-0.05, False), (-1, True)])
def test_writing_with_no_words_stands_unless_the_model_only_guessed(logprob, is_dropped):
    page = source_of(page_of(write(*LINES[0])))
    claim = Claim(Element("text", LINES[0][1], box=Box(0, 0, 1, 1)))
    assert is_lost(claim, [logprob], type(page)(page.picture)) == is_dropped


def test_one_glyph_with_no_name_gives_no_leave_to_replace_its_word():
    printed = "Seacocks\ufffd"
    assert decide(Difference("The text is a list of things", printed, {8})).text == printed


def test_a_page_with_much_maths_is_read_whole(reader):
    drawn = [write(420, LINES[2][1]), *FRACTIONS]
    model = tiny.scripted(reader, doctags())
    assert model.read(page_of(*drawn, *BARS)).pages[0].read_by == "model"
    assert model.read(page_of(*drawn, BARS[0])).pages[0].read_by == "crops"


def test_a_sound_table_stands_on_a_page_that_is_read_whole_for_its_maths(reader):
    rows = [("Port", "Boats"), ("Oban", "12"), ("Mull", "7"), ("Skye", "30")]
    cells = [write(400 + 15 * n, a) + write(400 + 15 * n, b, 300) for n, (a, b) in enumerate(rows)]
    said = "<otsl><loc_45><loc_395><loc_400><loc_460>"
    said += "".join(f"<fcel>{port} {boats}<nl>" for port, boats in rows) + "</otsl>"
    (page,) = tiny.scripted(reader, doctags(said)).read(page_of(*FRACTIONS, *BARS, *cells)).pages
    assert page.read_by == "model"
    assert "| Oban | 12 |" in page.markdown
