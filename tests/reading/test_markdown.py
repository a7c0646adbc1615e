import re
from collections import Counter
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlx_rep.reading.doctags import TAG
from mlx_rep.reading.markdown import to_markdown
from mlx_rep.reading.witness import testimony as witness

BOX = "<loc_1><loc_2><loc_30><loc_40>"


@pytest.mark.parametrize(
    ("markup", "markdown"),
    [
        (
            "<section_header_level_1>@Fees</section_header_level_1><text>@Due.</text>",
            "## Fees\n\nDue.",
        ),
        (
            "<ordered_list><list_item>@a</list_item><list_item>@b</list_item></ordered_list>",
            "1. a\n2. b",
        ),
        ("<list_item>@stray</list_item>", "- stray"),
        ("<code>@<_Python_>if a<b and c>d:\n  go()</code>", "```\nif a<b and c>d:\n  go()\n```"),
        ("<formula>@a<b</formula>", "$$a<b$$"),
        ("<text>@Type <name> here</text>", "Type &lt;name&gt; here"),
        ("<text>@cut off in the mid", "cut off in the mid"),
        ("<text>@never closed<text>@next</text>", "never closed\n\nnext"),
        ("<text>@done</text><text><loc_1><loc_", "done"),
        ("no markup at all", "no markup at all"),
        ("<page_footer>@12</page_footer>", "12"),
        ("<picture>@<logo></picture>", "<!-- image -->"),
    ],
)
def test_markdown(markup, markdown):
    assert to_markdown("<doctag>" + markup.replace("@", BOX)) == markdown


def test_a_table_keeps_its_cells_even_if_it_is_cut_off():
    rows = to_markdown(f"<otsl>{BOX}<ched>A<ched>B<nl><fcel>x|y<fcel>1<2<nl><fcel>last<fcel>7")
    cells = [[unescape(cell.strip()) for cell in row.split("|")[1:-1]] for row in rows.splitlines()]
    assert cells[:1] + cells[2:] == [["A", "B"], ["x|y", "1<2"], ["last", "7"]]


PIECES = [
    "<text>", "</text>", "<otsl>", "</otsl>", "<fcel>", "<lcel>", "<ucel>", "<nl>", "<caption>",
    "</caption>", "<picture>", "</picture>", "<list_item>", "<unordered_list>", "</doctag>", BOX,
    " alpha ", " beta ", " 17 ",
]  # fmt: skip


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_broken_markup_loses_no_word(markup):
    said, kept = (Counter(re.findall("alpha|beta|17", t)) for t in (markup, to_markdown(markup)))
    assert said <= kept


LAYER = (
    "Invoice 2041 is due on 14 March.\nThe total of 1,280.50 covers berthing, water and the use of "
    "the north crane.\nLate payers lose their place in the queue for next season."
)


def doubted(reading, layer=LAYER):
    doubts = witness(reading, TAG, layer)
    return [(reading[doubt.start : doubt.end], doubt.message) for doubt in doubts]


def test_a_number_that_differs_from_the_text_layer_is_named_with_both_values():
    assert doubted(f"<text>{BOX}" + LAYER.replace("1,280", "1,230")) == [
        ("1,230.50", "the reading has 1,230.50 where the text layer has 1,280.50")
    ]


def test_the_wrong_one_of_many_like_numbers_is_found():
    rows = [f"{day} March room {name} 129.00" for day, name in enumerate("abcdefg", 11)]
    layer = "\n".join(rows).replace("d 129", "d 128")
    (doubt,) = witness(reading := "\n".join(rows), TAG, layer)
    assert reading[: doubt.end].endswith("d 129.00")


def test_a_stretch_that_the_reading_lacks_is_quoted():
    ((_, message),) = doubted(LAYER.rpartition("\n")[0])
    assert "Late payers lose their place" in message


def test_another_order_and_a_junk_layer_raise_no_doubt():
    assert doubted(" ".join(reversed(LAYER.splitlines()))) == []
    assert doubted(LAYER, "Lqyrlfh 5374 lv gxh rq 47 Pdufk") == []


@pytest.mark.parametrize(("mark", "kept"), [("•", ""), ("\uf0b7", ""), ("±", "± ")])
def test_a_list_item_has_one_bullet(mark, kept):
    item = f"<list_item><loc_1><loc_1><loc_9><loc_9>{mark} 5 knots</list_item>"
    assert to_markdown(f"<doctag><unordered_list>{item}</unordered_list>") == f"- {kept}5 knots"
