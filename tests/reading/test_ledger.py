"""No visible word is lost: it is in the Markdown, or left out with a proof that holds."""

import re
from collections import Counter
from dataclasses import replace
from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlx_rep.reading.layout import furniture
from mlx_rep.reading.recognise.reading import PageReading
from mlx_rep.reading.verify.ledger import balanced
from tests.reading.pdfs import (
    LINES,
    kinds,
    lines,
    merged,
    page_of,
    pdf_of,
    read_fast,
    source_of,
    texts,
    write,
)

WORDS = "harbour pollutants off quay Total due 63% 100 150 200 1 2 3 4 tide Anchor fell".split()
ITEMS = ["Rope", "Tar", "Oars", "Nets", "Buoys", "Flags"]
COLOURS = ["0 g", "0.6 g", "0.83 0.68 0.21 rg", "0.5 0.8 0.92 rg", "0.7 0 0 rg"]
PROSE = [f"and {n} boat came in on the evening tide and was made fast at the far" for n in "abcdef"]


def body(top=150):
    return lines(top, PROSE)


def numbered(numbers, texts, top=150):
    return [*lines(top, texts, left=60), *lines(top, list(map(str, numbers)), left=20)]


def slanted(text, x=120, y=380):
    return f"q 0.8 g BT /F 70 Tf 0.8 0.6 -0.6 0.8 {x} {y} Tm ({text}) Tj ET Q\n"


def footers(*texts):
    return [[*lines(150 + 20 * n, PROSE[n:]), write(480, text)] for n, text in enumerate(texts)]


def counting(footer, start, step):
    return footers(*(footer.format(start + n * step) for n in range(3)))


@st.composite
def scattered(draw):
    """A page with rows of up to three phrases, none over another."""
    contents = []
    top = draw(st.integers(4, 60))
    while top < 470 and len(contents) < 14:
        size = draw(st.sampled_from([6, 9, 12, 12, 12, 18, 28]))
        for left in draw(st.sets(st.sampled_from([12, 180, 345]), min_size=1)):
            most = max(int(25 / size), 1)
            phrase = draw(st.lists(st.sampled_from(WORDS), min_size=1, max_size=most))
            spacing = draw(st.sampled_from([0, 0, -0.04, 0.03])) * size
            style = f"{draw(st.sampled_from(COLOURS))} {spacing} Tc"
            contents.append(write(top, " ".join(phrase), left, style=style, size=size))
        top += size + draw(st.sampled_from([0, 2, 20, 150]))
    return [draw(st.permutations(contents))]


STARTS = st.integers(5, 900)
STEPS = st.integers(2, 50)
# Each of these but the first comes close to one of the proofs, and lacks a part of it.
DOCUMENTS = {
    "scattered": scattered(),
    "amounts": st.builds(lambda n, step: counting("Total due: ${}", n, step), STARTS, STEPS),
    "names": st.builds(lambda n: counting("Invoice {}", n, 1), STARTS),
    "figures": st.builds(lambda n, step: counting("{}", n, step), STARTS, STEPS),
    "one date": st.builds(lambda day: footers(f"{day} May 2014"), st.integers(1, 31)),
    "in the body": st.builds(
        lambda top: [
            [write(top, "Harbour Office"), *lines(20 + 30 * n, PROSE[n:])] for n in range(3)
        ],
        st.integers(160, 380),
    ),
    "positions": st.builds(lambda items: [numbered(range(1, 7), items)], st.permutations(ITEMS)),
    "prices": st.builds(
        lambda n, step: [numbered(range(n, n + 6 * step, step), PROSE)], STARTS, STEPS
    ),
    "pale heading": st.builds(
        lambda colour, size: [[*body(), write(60, "Our year", style=colour, size=size)]],
        st.sampled_from(COLOURS),
        st.integers(20, 60),
    ),
    "stamp": st.builds(lambda y: [[*body(), slanted("PAID", y=y)]], st.integers(30, 150)),
    "tight type": st.builds(
        lambda spacing: [[write(200, "all pollutants fell off", style=f"{spacing / 10} Tc")]],
        st.integers(-18, -17),
    ),
}


def counted(text):
    return Counter(re.findall(r"[^\W_]+", re.sub(r"<[^<>]*>", " ", text)))


@pytest.mark.slow
@pytest.mark.parametrize("kind", DOCUMENTS)
def test_each_visible_word_is_in_the_markdown_once_or_has_its_proof(kind):
    @settings(max_examples=40 if kind == "scattered" else 3)
    @given(DOCUMENTS[kind])
    def check(pages):
        document = read_fast(pdf_of(*pages))
        left_out = [e for page in document.pages for e in page.elements if e.left_out]
        assert all((e.text, e.left_out) == ("1", furniture.COUNTS_PAGES) for e in left_out)
        shown = " ".join([document.markdown, *(element.text for element in left_out)])
        drawn = re.findall(r"\((.*)\) Tj", "".join(chain(*pages)))
        assert counted(shown) == counted(" ".join(drawn))
        assert "unplaced" not in [doubt.kind for page in document.pages for doubt in page.doubts]

    check()


@pytest.mark.parametrize(
    ("pages", "proof", "words"),
    [
        (footers(*["Harbour Office"] * 3), furniture.RECURS, "Harbour Office"),
        (footers("Page 1 of 3"), furniture.COUNTS_PAGES, "Page 1 of 3"),
        (footers("7", "8", "9"), furniture.COUNTS_PAGES, "7"),
        ([numbered(range(1, 7), PROSE)], furniture.COUNTS_LINES, "1 2 3 4 5 6"),
        ([[*body(), slanted("DRAFT")]], furniture.OVERLAID, "DRAFT"),
    ],
)
def test_what_has_a_proof_is_left_out(pages, proof, words):
    first = read_fast(pdf_of(*pages)).pages[0]
    assert [(e.text.split(), e.left_out) for e in first.elements if e.left_out] == [
        (words.split(), proof)
    ]


def test_a_word_that_a_stage_drops_is_put_back_where_it_stood():
    page = source_of(page_of(*(write(*line) for line in LINES)))
    first, second, third = merged(page).elements
    shortened = replace(third, text=third.text.replace(" season.", ""))
    reading = balanced(PageReading((first, shortened)), page, ())
    assert texts(reading) == [first.text, second.text, shortened.text, "season."]
    assert kinds(reading, page).count("unplaced") == 2


def test_no_word_is_put_back_because_another_elements_box_reaches_over_it():
    page = source_of(page_of(write(100, "Pay at the office on the quay"), write(200, "at noon")))
    first, second = merged(page).elements
    reaching = replace(second, box=second.box._replace(top=first.box.top))
    large = replace(first, box=first.box._replace(top=0, right=1))
    reading = balanced(PageReading((large, reaching)), page, ())
    assert texts(reading) == [first.text, second.text]
