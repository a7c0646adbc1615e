"""A document from its pages: headings, emphasis, notes, captions, order and tables over pages."""

import json
from dataclasses import replace

import lxml.html
import pytest
from docling_core.transforms.chunker import HierarchicalChunker
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from mlx_rep import Cell, Document, Element, Link, Result
from mlx_rep.reading.layout.order import downwards
from mlx_rep.reading.recognise.dialects import parse
from mlx_rep.result.elements import Span, table
from mlx_rep.runs import records, reviewing
from tests import tiny
from tests.reading.pdfs import LINES, page_of, tagged, write
from tests.reading.sheets import doctags

PROSE = "The harbour office keeps a list of every boat that stays for more than one night. " * 3


def document(*pages):
    return Document([Result(source="a", page=n, elements=list(p)) for n, p in enumerate(pages, 1)])


def placed(text, top, kind="text", left=0.3, right=0.9, height=0.05, size=10, **fields):
    fields = {"origin": "text-layer", "font": "Serif", "type_size": size} | fields
    return Element(kind, text.strip(), (left, top, right, top + height), **fields)


def heading(text, **fields):
    return Element("section_header", text, level=1, **fields)


def levels(*headings):
    lines = document(headings).markdown.split("\n\n")
    return [line.index(" ") - 1 for line in lines]


@pytest.mark.parametrize(
    ("titles", "wanted"),
    [
        ("1 A|1.1 B|1.1.1 C|1.2 D|2 E|References", [1, 2, 3, 2, 1, 1]),
        ("2.1 A|2.1.1.1 B|3 C", [1, 2, 1]),
        ("Part I|Chapter 1|1.1 A|Chapter 2|Part II", [1, 2, 3, 2, 1]),
        ("I. A|A. B|1) C|B. D|II. E", [1, 2, 3, 2, 1]),
        ("I. A|H. B|I. C|II. D", [1, 2, 2, 1]),
        ("2 A|2.1 B|Example|2.2 C", [1, 2, 3, 2]),
        ("Tips|10 Ways to sail|Knots", [1, 1, 1]),
    ],
)
def test_numbers_alone_give_levels_that_skip_no_step(titles, wanted):
    assert levels(*map(heading, titles.split("|"))) == wanted


def test_type_gives_levels_over_all_pages():
    bold = (Span("bold", 0, 1),)
    pages = [
        [heading("a", type_size=12, font="F", styles=bold)],
        [heading("b", type_size=12, font="F")],
    ]
    pages.insert(0, [heading("c", type_size=18, font="F")])
    assert document(*pages).markdown == "## c\n\n### a\n\n#### b\n"


def test_bookmarks_come_before_tags_numbers_and_type():
    first = heading("1.1 A", type_size=9, font="F", tag_level=2, bookmark_level=1)
    second = heading("2 B", type_size=20, font="F", tag_level=1, bookmark_level=2)
    assert levels(first, second) == [1, 2]
    first, second = (
        replace(e, tag_level=e.bookmark_level, bookmark_level=0) for e in (first, second)
    )
    assert levels(first, second) == [1, 2]
    assert levels(replace(second, tag_level=0), replace(first, tag_level=0)) == [1, 2]


HEADINGS = [(50, "Boats"), (150, "Fees")]
OUTLINES = {
    "bookmarks": {
        "catalog": "/Outlines 8 0 R",
        "more": "8 0 obj <</First 9 0 R/Last 9 0 R>> endobj\n"
        "9 0 obj <</Title(1 Boats)/Dest[3 0 R/Fit]/First 10 0 R>> endobj\n"
        "10 0 obj <</Title(Fees)/A<</S/GoTo/D[3 0 R/Fit]>>>> endobj\n",
    },
    "tags": {
        "catalog": "/MarkInfo<</Marked true>>/StructTreeRoot 8 0 R",
        "page": "/StructParents 0",
        "more": "8 0 obj <</Type/StructTreeRoot/K[9 0 R 10 0 R]/RoleMap<</Sub/H2>>"
        "/ParentTree<</Nums[0[9 0 R 10 0 R]]>>>> endobj\n"
        "9 0 obj <</S/H1/P 8 0 R/Pg 3 0 R/K 0>> endobj\n"
        "10 0 obj <</S/Sub/P 8 0 R/Pg 3 0 R/K 1>> endobj\n",
    },
}


@pytest.mark.parametrize("outline", OUTLINES.values(), ids=OUTLINES)
def test_a_pdfs_own_outline_makes_headings_and_survives_a_results_file(reader, tmp_path, outline):
    drawn = [f"/P<</MCID {n}>> BDC {write(*line)} EMC\n" for n, line in enumerate(HEADINGS)]
    (tmp_path / "a.pdf").write_bytes(page_of(*drawn, write(*LINES[1]), **outline))
    model = tiny.scripted(reader, doctags(*(tagged(*line) for line in [*HEADINGS, LINES[1]])))
    for _ in ("fresh", "stored"):
        read = model.read(tmp_path / "a.pdf", batch_size=1, output=tmp_path / "r.jsonl")
        assert read.markdown == f"## Boats\n\n### Fees\n\n{LINES[1][1]}\n"
    (chunk,) = HierarchicalChunker().chunk(read.to_docling())
    assert chunk.meta.headings == ["Boats", "Fees"]


def test_on_a_scan_the_height_of_the_ink_gives_levels(reader):
    data = page_of(write(50, "Harbour dues", size=18), write(150, "Harbour fees", size=13))
    said = (
        tagged(top, text).replace("text>", "section_header_level_1>")
        for top, text in [(52, "Harbour dues"), (150, "Harbour fees")]
    )
    read = tiny.scripted(reader, doctags(*said)).read(data, text_layer="off", batch_size=1)
    assert read.markdown == "## Harbour dues\n\n### Harbour fees\n"


def test_fonts_and_rules_give_emphasis_and_struck_text_is_marked_in_every_format(reader):
    line = (
        "BT /F 12 Tf 50 548 Td (A ) Tj /B 12 Tf (big fee) Tj /F 12 Tf ( is ) Tj /I 12 Tf (due) Tj "
        "/F 12 Tf ( on the 1) Tj /F 7 Tf 4 Ts (st) Tj 0 Ts ET\n"
    )
    second = write(200, "Pay") + write(200, "forty", 74) + write(200, "sixty pounds", 102)
    rules = "73 411.5 26 0.7 re f 100 406 70 0.7 re f 20 271.5 460 0.7 re f\n"
    data = page_of(line, second, write(300, "A grid"), rules)
    said = doctags(
        tagged(100, "A big fee is due on the 1st"),
        tagged(200, "Pay sixty pounds"),
        tagged(300, "A grid"),
    )
    read = tiny.scripted(reader, said).read(data, batch_size=1)
    struck = "Pay ~~forty~~ sixty pounds"
    assert read.markdown == f"A **big fee** is *due* on the 1<sup>st</sup>\n\n{struck}\n\nA grid\n"
    assert struck in read.to_text() and struck in read.to_docling().export_to_markdown()
    assert "Pay <s>forty</s> sixty" in read.to_html()
    assert read.pages[0].elements[1].text == "Pay forty sixty pounds"


TAGS = {"bold": ("strong",), "italic": ("em",), "struck": ("s", "del"), "raised": ("sup",)}


@settings(max_examples=300)
@given(st.text("ab *_~.([<1!", min_size=1, max_size=9), st.data())
def test_any_styles_are_rendered_on_just_their_characters(text, data):
    text = " ".join(text.split()) or "a"
    places = st.lists(st.integers(0, len(text)), min_size=2, max_size=2).map(sorted)
    kinds = data.draw(st.lists(st.sampled_from(list(TAGS)), unique=True))
    spans = tuple(Span(kind, *data.draw(places)) for kind in kinds)
    markdown = document([Element("text", text, styles=spans)]).markdown
    (shown,) = lxml.html.fragments_fromstring(MarkdownIt().enable("strikethrough").render(markdown))
    assert (shown.tag, shown.text_content()) == ("p", text)
    for kind, start, end in spans:
        styled = "".join(node.text_content() for node in shown.iter(*TAGS[kind]))
        assert styled.replace(" ", "") == text[start:end].replace(" ", "")


@pytest.mark.parametrize(
    "answer",
    [
        "A **big** ~~old~~ *fee*",
        "<doclang><text>A <bold>big</bold> <strikethrough>old</strikethrough> <italic>fee</italic>",
    ],
)
def test_a_models_own_emphasis_is_kept(answer):
    assert document(parse(answer)).markdown == "A **big** ~~old~~ *fee*\n"


def test_a_bold_heading_or_header_cell_gets_no_stars():
    markdown = document(parse("## **Fees**\n\n| **Boat** |\n|-|\n| **Total** |")).markdown
    assert markdown == "## Fees\n\n| Boat |\n| --- |\n| **Total** |\n"


def test_a_paragraph_is_joined_around_a_margin_note_and_a_caption_and_never_to_them():
    first = [
        placed("tide", 0.5, "section_header", 0.05, 0.2, 0.02, size=9),
        placed("the rise of the sea", 0.52, "text", 0.05, 0.25, size=8),
        placed("Depths", 0.1, "section_header", size=14),
        placed(PROSE, 0.2),
        placed(PROSE + "It ebbs at", 0.5),
        Element("picture", box=(0.3, 0.6, 0.9, 0.8)),
        placed("Figure 1 The bar at low water", 0.81, size=8),
    ]
    read = document(
        first, [placed("a term", 0.1, "text", 0.05, 0.25, size=8), placed("noon.", 0.1)]
    )
    assert read.markdown.split("\n\n")[:-1] == [
        "## Depths", PROSE.strip(), PROSE + "It ebbs at noon.", "**tide**", "the rise of the sea",
        "<!-- image -->", "Figure 1 The bar at low water",
    ]  # fmt: skip
    docling = read.to_docling()
    assert docling.pictures[0].caption_text(docling) == "Figure 1 The bar at low water"


def test_a_boxed_aside_neither_parts_a_paragraph_nor_takes_the_text_after_it():
    box = {"is_boxed": True, "font": "Sans"}
    aside = [
        placed("Try it", 0.3, "section_header", **box),
        placed("Look at a chart.", 0.36, **box),
    ]
    read = document([placed(PROSE + "It ebbs at", 0.1), *aside, placed("noon. " + PROSE, 0.6)])
    assert (
        read.markdown
        == f"{PROSE}It ebbs at noon. {PROSE.strip()}\n\n**Try it**\n\nLook at a chart.\n"
    )


def test_a_heading_that_hangs_in_the_margin_stays_one():
    hanging = placed("Fees", 0.2, "section_header", 0.05, 0.2, size=12)
    assert document([hanging, placed(PROSE, 0.2)]).markdown.startswith("## Fees")


@pytest.mark.parametrize(("origin", "order"), [("text-layer", "abcd"), ("model", "badc")])
def test_each_column_is_read_downwards_where_the_words_bear_its_boxes_out(origin, order):
    places = {"b": (0.5, 0.1), "a": (0.1, 0.1), "d": (0.5, 0.55), "c": (0.1, 0.55)}
    read = [
        placed(f"{name}.", top, left=left, right=left + 0.35, origin=origin)
        for name, (top, left) in places.items()
    ]
    assert "".join(element.text[0] for element in downwards(read)) == order


def test_each_caption_finds_its_own_figure_or_table():
    grid = table([Cell("a", 0, 0)], box=(0.3, 0.5, 0.9, 0.7))
    picture = Element("picture", box=(0.3, 0.1, 0.9, 0.35), subtype="bar_chart")
    captions = [
        placed("Table 1: Dues", 0.44, "caption"),
        placed("Figure 1: Tides", 0.36, "caption"),
    ]
    docling = document([*captions, grid, picture]).to_docling()
    assert docling.tables[0].caption_text(docling) == "Table 1: Dues"
    assert docling.pictures[0].caption_text(docling) == "Figure 1: Tides"
    assert docling.pictures[0].meta.classification.predictions[0].class_name == "bar_chart"


@pytest.mark.parametrize(
    ("under", "caption"),
    [
        ([placed("Figure 1 Tides", 0.36, "list_item")], "Figure 1 Tides"),
        ([placed(f"Figure {n} Tides", 0.3 + 0.06 * n, "list_item") for n in (1, 2)], ""),
        ([placed("It ebbs at noon.", 0.36, size=8)], "It ebbs at noon."),
        ([placed("It runs round the picture.", 0.25, height=0.3, size=8)], ""),
    ],
)
def test_a_caption_may_have_an_ornament_but_is_no_list_and_no_text_around_it(under, caption):
    picture = Element("picture", box=(0.3, 0.1, 0.9, 0.35))
    docling = document([picture, *under, placed(PROSE, 0.7)]).to_docling()
    assert docling.pictures[0].caption_text(docling) == caption


def test_code_keeps_its_language():
    docling = document([Element("code", "x = 1", subtype="python")]).to_docling()
    assert docling.texts[0].code_language == "Python"


@pytest.mark.parametrize("picture", [[Element("picture", box=(0.3, 0.3, 0.9, 0.8))], []])
def test_a_charts_ticks_and_labels_are_no_paragraphs_and_are_not_lost(picture):
    labels = [
        placed(t, 0.35 + n / 20, size=7, right=0.35) for n, t in enumerate("30 20 10 0 Age".split())
    ]
    read = document([placed(PROSE, 0.1), *picture, *labels])
    assert read.markdown == f"{PROSE.strip()}\n\n<!-- image -->\n\n30 20 10 0 Age\n"
    assert "Age" in read.to_text() and "Age" in [item.text for item in read.to_docling().texts]


def test_a_footnote_is_tied_to_its_mark_and_not_to_a_power():
    page = [placed(PROSE + "It has 4 m² of sail.²", 0.1), placed("² Or less.", 0.9, size=8)]
    markdown = document(page, page).markdown
    assert "4 m² of sail.[^2]\n\n[^2]: Or less.\n" in markdown
    assert markdown.endswith("of sail.[^2-2]\n\n[^2-2]: Or less.\n")
    assert document([Element("text", "As [^1] says")]).markdown == "As \\[^1\\] says\n"


def test_a_broken_word_is_spelled_as_another_page_has_it():
    broken = Element("text", "An indepth look.", styles=(Span("broken", 5, 6),))
    assert document([broken]).markdown == "An indepth look.\n"
    assert document([broken], [Element("text", "So in-depth.")]).markdown.startswith("An in-depth")
    halves = [Element("text", "So in-depth. An in-")], [Element("text", "depth look at a recom-")]
    read = document(*halves, [Element("text", "mendation.")])
    assert read.markdown == "So in-depth. An in-depth look at a recommendation.\n"


HEADER = ["Depot", "Crates"]


def grid(rows, top, bottom):
    cells = (
        Cell(t, y, x, is_header=not y) for y, row in enumerate(rows) for x, t in enumerate(row)
    )
    return table(cells, box=(0.1, top, 0.9, bottom))


UPPER = grid([HEADER, ["North", "14"]], 0.6, 0.9)
LOWER = grid([HEADER, ["Quay", "27"]], 0.1, 0.3)
FOOTER = Element("page_footer", "7", (0.45, 0.95, 0.55, 0.97))


@pytest.mark.parametrize(
    "following",
    [
        [LOWER],
        [grid([["Quay", "27"]], 0.1, 0.3)],
        [placed("Table 1 (continued)", 0.04, "caption"), LOWER],
    ],
)
def test_a_table_that_runs_over_pages_is_one_with_each_pages_box(following):
    read = document([UPPER, FOOTER], following)
    assert read.markdown == "| Depot | Crates |\n| --- | --- |\n| North | 14 |\n| Quay | 27 |\n"
    (joined,) = read.to_docling().tables
    assert [(place.page_no, place.bbox.t) for place in joined.prov] == [(1, 600), (2, 100)]


@pytest.mark.parametrize(
    ("first", "following"),
    [
        (UPPER, [heading("South"), LOWER]),
        (UPPER, [placed("Table 2: South", 0.04, "caption"), LOWER]),
        (UPPER, [grid([["Boat", "Crew"], ["Tern", "4"]], 0.1, 0.3)]),
        (replace(UPPER, box=(0.1, 0.1, 0.9, 0.3)), [LOWER]),
        (grid([HEADER, ["Total", "14"]], 0.6, 0.9), [LOWER]),
    ],
    ids=["a heading", "a caption", "another header", "room left", "a total"],
)
def test_two_tables_that_only_look_alike_stay_two(first, following):
    assert len(document([first], following).to_docling().tables) == 2


CORRECTED = [
    Element("page_header", "Guide", (0.1, 0.02, 0.9, 0.04)),
    placed("Fees", 0.1, "section_header", size=14, level=1),
    placed(
        "Pay forty sixty here.¹",
        0.2,
        styles=(Span("struck", 4, 9),),
        links=(Link("here", "https://a.b"),),
    ),
    Element("picture", box=(0.3, 0.3, 0.9, 0.5), subtype="logo"),
    placed("Figure 1: The quay", 0.51, "caption"),
    placed("By post", 0.6, "checkbox_selected"),
    placed("¹ In cash.", 0.9, "footnote"),
]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Fees", "Dues"),
        ("sixty", "fifty"),
        ("quay", "key"),
        ("post", "mail"),
        ("cash", "coin"),
        ("", ""),
    ],
)
def test_a_correction_keeps_what_it_does_not_touch(old, new):
    page = Result(source="a", page=1, elements=CORRECTED, finish_reason="stop", rotation=0)
    line = json.loads(json.dumps(records.make(page, "x", {"settings": {}, "task": "read"})))
    edited = Document([page]).markdown.replace(old, new)
    line = json.loads(json.dumps(reviewing.corrected(line, edited.replace("## ", "##\xa0"))))
    corrected = records.as_result(line)
    assert corrected.markdown + "\n" == edited
    assert [replace(e, starts_list=False, left_out="") for e in corrected.elements] == [
        replace(element, text=element.text.replace(old, new)) for element in CORRECTED
    ]


def test_a_caption_that_was_read_in_part_is_made_whole():
    rest = placed("quay at noon.", 0.56, size=8)
    read = document([rest, placed(PROSE, 0.1), placed("Figure 1: The", 0.51, "caption", size=8)])
    assert read.markdown.endswith("\n\nFigure 1: The quay at noon.\n")


def test_a_text_in_the_type_of_the_headings_is_one():
    read = [placed(name, 0.1 * n, "section_header", size=14) for n, name in enumerate("AB")]
    markdown = document([*read, placed("C", 0.3, size=14), placed(PROSE, 0.4)]).markdown
    assert markdown.startswith("## A\n\n## B\n\n## C\n")


def test_a_list_goes_on_over_the_end_of_a_page():
    pages = [[placed(text, 0.5, "list_item", starts_list=True)] for text in ("Rope", "Tar")]
    assert document(*pages).markdown.strip() == "- Rope\n- Tar"


@pytest.mark.parametrize(("size", "count"), [(24, 1), (12, 2)])
def test_a_large_title_that_ends_with_a_colon_takes_its_subtitle(size, count):
    title = placed("Harbours:", 0.1, "section_header", size=size)
    subtitle = placed("Their Dues", 0.16, "section_header", size=11)
    assert document([title, subtitle, placed(PROSE, 0.3)]).markdown.count("# ") == count


@pytest.mark.parametrize(
    ("middle", "top", "count"), [("of the", 0.16, 1), ("Of Dues", 0.16, 3), ("of the", 0.2, 3)]
)
def test_a_title_in_several_sizes_is_one_heading(middle, top, count):
    pieces = [
        placed("THE PRICE", 0.1, "section_header", size=40),
        placed(middle, top, "section_header", size=28),
        placed("TIDE", top + 0.05, "section_header", size=40),
    ]
    assert document([*pieces, placed(PROSE, 0.5)]).markdown.count("# ") == count
