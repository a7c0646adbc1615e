"""Markdown shows the elements' text and structure, and nothing else."""

import lxml.html
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from mlx_rep import Cell, Document, Element, Link, Result
from mlx_rep.reading.recognise.dialects import parse
from mlx_rep.result.elements import table

RENDERER = MarkdownIt().enable(["table", "strikethrough"])
BOX = "<loc_1><loc_200><loc_30><loc_240>"


def document(*pages):
    return Document([Result(source="a", page=n, elements=list(p)) for n, p in enumerate(pages, 1)])


def rendered(markdown):
    return lxml.html.document_fromstring("<body>" + RENDERER.render(markdown)).body


@pytest.mark.parametrize(
    ("markup", "markdown"),
    [
        (
            "<section_header_level_1>@Fees</section_header_level_1><text>@Due.</text>",
            "## Fees\n\nDue.",
        ),
        ("<ordered_list><list_item>@a</list_item><list_item>@b</list_item>", "1. a\n2. b"),
        ("<ordered_list><list_item>@7. a</list_item><list_item>@b</list_item>", "7. a\n8. b"),
        ("<list_item>@• stray</list_item><list_item>@± 5</list_item>", "- stray\n- ± 5"),
        ("<code>@<_Python_>if a<b:\n  go()</code>", "```python\nif a<b:\n  go()\n```"),
        ("<formula>@a<b</formula>", "$$a<b$$"),
        ("<text>@Open <form> or <name></text>", r"Open \<form> or \<name>"),
        (
            "<text>@Q&A on max_size, 5* [1] ~ $5 and $6</text>",
            "Q&A on max_size, 5* [1] ~ $5 and $6",
        ),
        (r"<text>@So $a_{n}*b \leq c*d$ for *all*</text>", r"So $a_{n}*b \leq c*d$ for \*all\*"),
        ("<text>@$<img src=x>$</text>", "$< img src=x>$"),
        (
            "<inline><text>@It is</text><formula>@2r</formula><text>@.</text></inline>",
            "It is $2r$.",
        ),
        ("<text>@cut off in the mid", "cut off in the mid"),
        ("<text>@never closed<text>@next</text>", "never closed\n\nnext"),
        ("<text>@done</text><text><loc_1><loc_", "done"),
        ("<picture>@<logo></picture>", "<!-- image -->"),
        (
            "<otsl>@<ched>A<ched>B<nl><fcel>x|y<fcel>long cell",
            "| A | B |\n| --- | --- |\n| x\\|y | long cell |",
        ),
    ],
)
def test_doctags_as_markdown(markup, markdown):
    assert document(parse("<doctag>" + markup.replace("@", BOX))).markdown == markdown + "\n"


AWKWARD = [*"\\`*_[]()<>!#+-|~&=:.1 a", "&amp;", "<b>", "http://a.b", "1. ", "**", "---", "é中"]
TEXTS = st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=6).map(
    lambda pieces: " ".join("".join(pieces).split()) or "a"
)


@st.composite
def tables(draw):
    spans = draw(st.booleans())
    places = [(0, 0, 1, 2), (1, 0), (1, 1)] if spans else [(0, 0), (0, 1), (1, 0), (1, 1)]
    return [table(Cell(draw(TEXTS), *place) for place in places)]


@st.composite
def lists(draw):
    items, level = [], -1
    for _ in range(draw(st.integers(1, 4))):
        level = draw(st.integers(0, level + 1))
        marker = draw(st.sampled_from(["", "1.", "2.", "3)", "10."]))
        items.append(
            Element("list_item", draw(TEXTS), level=level, marker=marker, starts_list=not items)
        )
    return items


SINGLES = st.builds(Element, st.sampled_from(["text", "title", "section_header", "code"]), TEXTS)
TAGS = {"text": "p", "title": "h1", "section_header": "h2", "code": "pre"}


def shown(node, depth=0):
    for child in node.iterchildren("*"):
        if child.tag in ("ul", "ol"):
            for number, item in enumerate(child, int(child.get("start", 1))):
                own = (item.text or "") + "".join(p.text_content() for p in item.findall("p"))
                yield depth, number if child.tag == "ol" else None, own.strip()
                yield from (part for part in shown(item, depth + 1) if part[0] != "p")
        elif child.tag == "table":
            yield [(c.text_content(), int(c.get("colspan", 1))) for c in child.iter("td", "th")]
        else:
            yield child.tag, child.text_content().strip()


def meant(element):
    if element.kind == "list_item":
        return element.level, int(element.marker[:-1]) if element.marker else None, element.text
    if element.cells:
        return [(cell.text, cell.column_span) for cell in element.cells]
    return TAGS[element.kind], element.text


@settings(max_examples=600)
@given(st.lists(SINGLES.map(lambda e: [e]) | tables() | lists(), max_size=3))
def test_any_elements_show_the_same_text_and_structure(groups):
    elements = [element for group in groups for element in group]
    assert list(shown(rendered(document(elements).markdown))) == list(map(meant, elements))


def test_two_lists_stay_two():
    item = Element("list_item", "a", starts_list=True)
    assert len(rendered(document([item, item]).markdown).findall("ul")) == 2


@pytest.mark.parametrize("text", ["[35] See {}", "{} [35]: R&D_a"])
def test_a_link_makes_no_escape_needed_beside_it(text):
    element = Element("text", text.format("here"), links=(Link("here", "https://a.b"),))
    markdown = Document([Result(elements=[element])]).markdown
    assert markdown == text.format("[here](https://a.b)") + "\n"


def test_a_link_keeps_its_text_and_its_address():
    element = Element("text", "See [it]!here now", links=(Link("here", "https://a.b/(c) d"),))
    (paragraph,) = rendered(document([element]).markdown)
    assert paragraph.text_content() == element.text
    assert paragraph.find("a").get("href") == "https://a.b/%28c%29%20d"


HEADER = Element("page_header", "Tide Tables", (0.1, 0.02, 0.9, 0.04))
NUMBER = Element("page_footer", "- 12 -", (0.45, 0.95, 0.55, 0.97))


def body(text, box=(0.1, 0.1, 0.9, 0.9), kind="text"):
    return Element(kind, text, box)


def test_a_paragraph_runs_over_a_page_past_its_notes_and_headers():
    note = body("1 A note.", (0.1, 0.91, 0.9, 0.93), "footnote")
    read = document([HEADER, body("It ebbs at"), note, NUMBER], [HEADER, body("noon."), NUMBER])
    assert read.markdown == read.to_text() == "It ebbs at noon.\n\n1 A note.\n"
    marked = read.to_markdown(page_marks=True)
    assert marked.startswith("<!-- page 1 -->\n\nIt ebbs at <!-- page 2 -->noon.")
    assert read.to_markdown(keep_headers=True).count("Tide Tables") == 2
    (item,) = [item for item in read.to_docling().texts if "ebbs" in item.text]
    assert [(place.page_no, item.text[slice(*place.charspan)]) for place in item.prov] == [
        (1, "It ebbs at"),
        (2, "noon."),
    ]


@pytest.mark.parametrize(
    ("first", "box", "count"),
    [
        ("It ebbs at", (0.55, 0.1, 0.9, 0.2), 1),
        ("It ebbs.", (0.55, 0.1, 0.9, 0.2), 2),
        ("It ebbs at", (0.1, 0.91, 0.45, 0.93), 2),
    ],
)
def test_a_paragraph_runs_over_a_column_only_if_it_is_unfinished(first, box, count):
    markdown = document([body(first, (0.1, 0.8, 0.45, 0.9)), body("noon.", box)]).markdown
    assert len(rendered(markdown)) == count


@pytest.mark.parametrize(
    ("second", "count"), [("Edgar", 2), ("Edgar.", 1), ("Edgar and his two", 1)]
)
def test_a_long_paragraph_runs_on_into_a_name_but_not_into_a_label(second, count):
    first = body("word " * 15 + "of king", (0.1, 0.8, 0.45, 0.9))
    assert len(rendered(document([first, body(second, (0.55, 0.1, 0.9, 0.2))]).markdown)) == count


@pytest.mark.parametrize(
    "mislabelled",
    [
        body("In the middle", (0.1, 0.5, 0.9, 0.52), "page_footer"),
        body(
            "Boats that stay for more than a week must pay in advance.", NUMBER.box, "page_footer"
        ),
    ],
)
def test_true_text_with_a_footers_label_stays(mislabelled):
    elements = [body("Above.", (0.1, 0.1, 0.9, 0.2)), mislabelled]
    assert mislabelled.text in document(elements).markdown


def test_a_copyright_line_in_the_margin_is_a_footer_though_it_is_a_sentence():
    line = body(
        "© 2031 The Port Office and its heirs. All rights reserved.", NUMBER.box, "page_footer"
    )
    assert document([body("Tides."), line]).markdown == "Tides.\n"
