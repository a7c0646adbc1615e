"""Every markup gives the same page, whole or cut off."""

import json
import re
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_rep
from mlx_rep import Document, Result, find_loop
from mlx_rep.cli.main import main
from mlx_rep.models import loading
from mlx_rep.models.model import Model
from mlx_rep.reading.recognise import dialects
from mlx_rep.reading.recognise.decoding import view
from mlx_rep.reading.recognise.dialects.dialect import Traits
from mlx_rep.reading.recognise.dialects.prompts import makers_prompt
from tests import tiny
from tests.reading.pdfs import LINES, page_of, write
from tests.reading.sheets import FIRST, SECOND, THIRD, sheet

pytestmark = pytest.mark.slow

TABLE = '<table><tr><td colspan="2">Depth</td></tr><tr><td>North</td><td>12</td></tr></table>'
HEADER = "---\nprimary_language: en\nis_rotation_valid: True\nrotation_correction: 0\n---\n"
SIZE = 1000, 1000


def locations(box, grid, form):
    return "".join(form.format(round(side * grid)) for side in box)


def answer(name, blocks, size=SIZE):
    """Blocks of a kind, a box and a text, in a markup. A table is always `TABLE`."""
    pieces = []
    for kind, box, text in blocks:
        markdown = {"heading": f"## {text}", "item": f"* **{text}**", "table": TABLE}.get(
            kind, text
        )
        if name == "doctags":
            tag = {"heading": "section_header_level_1", "item": "list_item", "table": "otsl"}.get(
                kind, kind
            )
            text = "<fcel>Depth<lcel><nl><fcel>North<fcel>12<nl>" if kind == "table" else text
            pieces.append(f"<{tag}>{locations(box, 500, '<loc_{}>')}{text}</{tag}>\n")
        elif name == "doclang":
            at = locations(box, 512, '<location value="{}"/>')
            forms = {
                "heading": f'<heading level="2">{at}{text}</heading>',
                "item": f"<list><ldiv/>{at}<bold>{text}</bold></list>",
                "table": f"<table>{at}<fcel/>Depth<lcel/><nl/><fcel/>North<fcel/>12<nl/></table>",
            }
            pieces.append(forms.get(kind, f"<text>{at}<![CDATA[{text}]]></text>"))
        elif name == "deepseek":
            label = {"heading": "sub_title", "item": "text"}.get(kind, kind)
            sides = [round(side * 999) for side in box]
            pieces.append(f"<|ref|>{label}<|/ref|><|det|>[{sides}]<|/det|>\n{markdown}\n\n")
        elif name == "dots":
            label = {"heading": "Section-header", "item": "List-item"}.get(kind, kind.title())
            sides = [round(side * length) for side, length in zip(box, size * 2)]
            pieces.append({"bbox": sides, "category": label, "text": markdown})
        elif name == "chandra":
            label = {"heading": "Section-Header", "item": "List-Group"}.get(kind, kind.title())
            forms = {
                "heading": f"<h2>{text}</h2>",
                "item": f"<ul><li>• <b>{text}</b></li></ul>",
                "table": TABLE,
            }
            sides = locations(box, 1000, "{} ").strip()
            inner = forms.get(kind, f"<p>{text}</p>")
            pieces.append(f'<div data-bbox="{sides}" data-label="{label}">{inner}</div>\n')
        else:
            pieces.append(markdown + "\n\n")
    if name == "dots":
        return json.dumps(pieces)
    ends = {
        "doctags": ("<doctag>", "</doctag>"),
        "doclang": ("<doclang>", "</doclang>"),
        "olmocr": (HEADER, ""),
    }
    start, end = ends.get(name, ("", ""))
    return start + "".join(pieces) + end


BLOCKS = [
    ("heading", (0.1, 0.1, 0.5, 0.2), "Tides"),
    ("text", (0.1, 0.3, 0.9, 0.4), 'R&D said "café" of 2*3*4.'),
    ("item", (0.1, 0.5, 0.9, 0.6), "Rope ends"),
    ("table", (0.1, 0.7, 0.9, 0.8), ""),
]
MARKDOWN = (
    '## Tides\n\nR&D said "café" of 2\\*3\\*4.\n\n- Rope ends\n\n<table>\n'
    '<tr><td colspan="2">Depth</td></tr>\n<tr><td>North</td><td>12</td></tr>\n</table>\n'
)
BY_NAME = {dialect.name: dialect for dialect in dialects.DIALECTS}
every_dialect = pytest.mark.parametrize("name", BY_NAME)


def markdown_of(elements):
    return Document([Result(elements=elements)]).markdown


@every_dialect
def test_an_answer_is_parsed_as_what_it_is(name):
    elements = dialects.parse(text := answer(name, BLOCKS), BY_NAME["doctags"], SIZE)
    assert dialects.dialect_of_answer(text).name == name
    bold = "Rope ends" if name == "doctags" else "**Rope ends**"
    assert markdown_of(elements) == MARKDOWN.replace("Rope ends", bold)
    assert "Rope ends" in text[elements[2].start : elements[2].end]
    for element, (_, box, _) in zip(elements, BLOCKS, strict=True):
        assert element.box == (pytest.approx(box, abs=0.002) if BY_NAME[name].has_boxes else None)


@every_dialect
def test_an_answer_that_is_cut_anywhere_keeps_its_words_and_shows_no_markup(name):
    text = answer(name, BLOCKS)
    whole = "".join("".join(e.text for e in dialects.parse(text)).split())
    ends = {word: text.index(word) + len(word) for word in ("Tides", "said", "Rope", "North")}
    for cut in range(len(text)):
        read = "".join(e.text for e in dialects.parse(text[:cut], BY_NAME[name], SIZE))
        assert whole.startswith("".join(read.split())), text[:cut]
        assert all(word in read for word, end in ends.items() if end <= cut), text[:cut]


PIECES = [
    "<text>", "</text>", "<otsl>", "</otsl>", "<fcel>", "<lcel>", "<ucel>", "<nl>", "<caption>",
    "</caption>", "<picture>", "</picture>", "<list_item>", "<unordered_list>", "</doctag>",
    "<loc_1><loc_2><loc_30><loc_40>", "<table>", "<tr>", "<td>", "</table>", "<li>", "<ul>", "<p>",
    "<list>", "<ldiv/>", "<fcel/>", "</div>", "\n\n", "\n|", "|", '<div data-bbox="1 2 3 4">',
    "<|ref|>text<|/ref|><|det|>[[1, 2, 3, 4]]<|/det|>", " alpha ", " beta ", " 17 ",
]  # fmt: skip


@every_dialect
@settings(max_examples=120)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_broken_markup_loses_no_word(name, markup):
    markdown = markdown_of(BY_NAME[name].parse(markup, SIZE))
    said, kept = (Counter(re.findall("alpha|beta|17", text)) for text in (markup, markdown))
    assert said <= kept


@pytest.mark.parametrize(
    ("text", "markdown"),
    [
        (
            '[{"bbox": [1, 2, 3, 4], "category": "Text", "text": "a "b" c"}, {"text": "d"}]',
            'a "b" c\n\nd',
        ),
        (
            "<|det|>title [1, 2, 3, 4]<|/det|>Tides\n<|det|>text [1, 5, 3, 9]<|/det|>Ebb",
            "# Tides\n\nEbb",
        ),
        (
            r"So \(x_1 * y_1\) and 10<sup>3</sup>" + "\n\n\\[a_1\\]",
            "So $x_1 * y_1$ and 10³\n\n$$a_1$$",
        ),
        ("| a |\n|---|\n| b | c |", "| a |  |\n| --- | --- |\n| b | c |"),
        ("[1]: Smith\n\nA <none> cell", "\\[1]: Smith\n\nA \\<none> cell"),
        ("3. a\n5. b", "3. a\n\n<!-- -->\n\n5. b"),
        ("<fcel>a<fcel>b<nl>", "| a | b |\n| --- | --- |"),
    ],
)
def test_what_models_also_write(text, markdown):
    assert markdown_of(dialects.parse(text)) == markdown + "\n"


@pytest.mark.parametrize(
    "name", [name for name, d in BY_NAME.items() if d.has_boxes] + ["unlimited"]
)
def test_a_loop_under_changing_boxes_is_found(name):
    boxes = [(0.1, n * n % 97 / 100, 0.9, n * 7 % 89 / 100) for n in range(60)]
    text = answer(
        name.replace("unlimited", "deepseek"), [("text", box, "Ebb tide") for box in boxes]
    )
    if name == "unlimited":
        text = re.sub(r"<\|ref\|>text<\|/ref\|><\|det\|>\[(.*?)\]<", r"<|det|>text \1<", text)
    assert find_loop(text[:-40])


@pytest.mark.parametrize(
    ("traits", "name", "prompt"),
    [
        (("idefics3", "llama", {"<doctag>"}), "doctags", "Convert this page to docling."),
        (("granite_docling", "", {"<doctag>"}), "doclang", "<doclang>"),
        (
            ("deepseekocr_2", "", set()),
            "deepseek",
            "<|grounding|>Convert the document to markdown.",
        ),
        (("unlimited-ocr", "", set()), "deepseek", "document parsing."),
        (("dots_ocr", "", set()), "dots", BY_NAME["dots"].prompt),
        (("mistral3", "qwen3", set()), "markdown", ""),
        (("paddleocr_vl", "", set()), "markdown", "OCR:"),
        (("glm_ocr", "", set()), "markdown", "Text Recognition:"),
        (("qwen3_vl", "", set()), "markdown", BY_NAME["markdown"].prompt),
    ],
)
def test_a_model_is_recognised_by_its_architecture_and_tokenizer(traits, name, prompt):
    dialect = dialects.dialect_for(Traits(*traits))
    assert (dialect.name, dialect.prompt) == (name, prompt)


@pytest.fixture(scope="module")
def speakers(folder, vlm, reader):
    """For each dialect, a tiny model that has what it is recognised by."""
    by_token = {"doclang": "<doclang>", "deepseek": "<|grounding|>"}
    found = {name: tiny.with_token(folder, token) for name, token in by_token.items()}
    return dict.fromkeys(BY_NAME, vlm) | found | {"doctags": reader}


@pytest.fixture
def command(speakers, monkeypatch, capsys):
    """`mlx-rep read` of whole pages, on a model that gives these answers in turn."""

    def run(name, path, *answers):
        model, asked, prepare = tiny.InTurn(speakers[name], *answers), [], Model.prepare
        if name == "dots":
            model.vlm.model.config.model_type = "idefics3"
            traits = Traits("dots_ocr", "", frozenset())
            monkeypatch.setattr("mlx_rep.reading.reader.traits_of", lambda _: traits)
        monkeypatch.setattr(loading, "load_pair", lambda *_: (model.vlm.model, model.vlm.processor))
        monkeypatch.setattr(
            Model, "prepare", lambda m, ms, s: asked.append(ms) or prepare(m, ms, s)
        )
        views, make = [], view.View.__init__
        monkeypatch.setattr(view.View, "__init__", lambda v, *a: views.append(v) or make(v, *a))
        flags = ["--effort", "full"] if path.suffix == ".pdf" else ["--text-layer", "off"]
        assert main(["read", str(path), "--model", "scripted", *flags]) == 0
        out, err = capsys.readouterr()
        limit = views[-1].request.settings.max_tokens
        return SimpleNamespace(out=out, err=err, parts=asked[-1][0].parts, limit=limit)

    return run


def lines_as_blocks(*texts):
    return [("text", (0.09, top / 500, 0.9, (top + 11) / 500), text) for top, text in texts]


@every_dialect
def test_the_makers_way_is_used_a_skipped_line_is_found_and_a_digit_is_put_right(
    name, command, tmp_path
):
    (path := tmp_path / "a.pdf").write_bytes(page_of(*(write(top, text) for top, text in LINES)))
    said = [(top, text.replace("1,280", "1,230")) for top, text in (LINES[0], LINES[2])]
    run = command(name, path, answer(name, lines_as_blocks(*said), (1456, 2044)))
    assert run.out == "\n\n".join(text for _, text in LINES) + "\n"
    assert "doubt (" not in run.err
    dialect = BY_NAME[name]
    picture, prompt = run.parts[::-1] if dialect.is_text_first else run.parts
    long_side = {"olmocr": 1288, "chandra": 2150}.get(name, 2048)
    assert (prompt, max(picture.size)) == (dialect.prompt, long_side)
    assert dialect.max_tokens in (run.limit, None)


@pytest.mark.parametrize("name", ["doclang", "deepseek", "dots"])
def test_on_a_scan_missed_ink_is_read_from_a_crop(name, command, tmp_path):
    sheet((100, FIRST), (200, SECOND), (300, THIRD)).save(path := tmp_path / "a.png")
    first = answer(name, lines_as_blocks((100, FIRST), (300, THIRD)), (1008, 1400))
    run = command(
        name, path, first, answer(name, [("text", (0.1, 0.4, 0.6, 0.6), SECOND)], (1008, 112))
    )
    assert run.out == f"{FIRST}\n\n{SECOND}\n\n{THIRD}\n"
    assert run.parts[0].height < 200


@every_dialect
def test_a_loop_is_ended(name, speakers):
    looping = [(100 + n * n % 7, SECOND) for n in range(22 if BY_NAME[name].has_boxes else 40)]
    model = tiny.scripted(speakers[name], answer(name, lines_as_blocks((50, FIRST), *looping)))
    document = model.read(
        sheet((50, FIRST), (100, SECOND)),
        dialect=name,
        loop_horizon=0,
        text_layer="off",
        batch_size=1,
    )
    assert FIRST in document.markdown and 1 <= document.markdown.count(SECOND) <= 3
    assert document.pages[0].doubts


def test_olmocr_says_when_a_page_is_turned(folder):
    turned = HEADER.replace("True", "False").replace(": 0", ": 180")
    model = tiny.InTurn(mlx_rep.load(folder, cache_size=0), turned, HEADER + FIRST)
    (page,) = model.vlm.read(
        sheet((100, FIRST)), dialect="olmocr", text_layer="off", batch_size=1
    ).pages
    assert (page.rotation, page.markdown) == (180, FIRST)


def test_a_penalty_spares_a_dialects_tags(vlm):
    text = answer("chandra", lines_as_blocks((100, FIRST)))
    options = {"dialect": "chandra", "repetition_penalty": 1.2, "trace": True, "batch_size": 1}
    (page,) = tiny.scripted(vlm, text).read(sheet((100, FIRST)), **options).pages
    masks = {token.text: token.masked for token in page.trace.tokens}
    assert masks["div"] and masks["label"] and not masks[" harbour"]


@pytest.mark.parametrize("depth", [12, 60, 400])
def test_no_item_of_a_deep_list_is_lost(depth):
    items = [f"item{n}" for n in range(depth)]
    elements = dialects.parse("".join(f"{'  ' * n}- {item}\n" for n, item in enumerate(items)))
    assert re.findall(r"item\d+", " ".join(element.text for element in elements)) == items
    assert [element.level for element in elements[:12]] == list(range(12))


@pytest.mark.parametrize("tag", ["<b>", "<div>", "<sup>", "<ul><li>", "<table><tr><td>", "> "])
def test_no_text_is_lost_after_many_open_tags(tag):
    elements = dialects.parse(f"First\n\n{tag * 3000}Middle\n\nLast")
    assert " ".join(element.text for element in elements).replace(">", "").split() == [
        "First", "Middle", "Last",
    ]  # fmt: skip


@pytest.mark.parametrize("edge", ["|", ""])
def test_a_ragged_table_keeps_its_cells_and_gains_none(edge):
    wide = "|".join(["c"] * 300)
    (found,) = dialects.parse(f"{edge}a|b\n{edge}-|-\n{edge}{wide}\n" + f"{edge}d|e\n" * 300)
    assert len(found.cells) == 2 + 300 + 600
    assert len(Document([Result(elements=[found])]).markdown) < 10_000


def test_unlimited_ocr_2s_blocks_are_read_however_they_are_cut():
    text = (
        "<PAGE><BLOCK>title<LEVEL1>[0, 0, 999, 99]<FORK>Tides\n"
        "<BLOCK>title<LEVEL3>[0, 100, 999, 199]<FORK>Ebb\n<MERGE>\n"
        f"<BLOCK>cross_table[0, 200, 999, 999]<FORK>{TABLE}"
    )
    title, heading, table = dialects.parse(text)
    assert (title.kind, title.text, heading.level, heading.text) == ("title", "Tides", 2, "Ebb")
    assert (len(table.cells), table.box.bottom) == (3, 1)
    for end in range(text.index("Tides"), text.index("<table")):
        said = "".join(element.text for element in dialects.parse(text[:end]))
        assert "TidesEbb".startswith(said)
    prompt = dialects.dialect_for(Traits("unlimited-ocr", "", frozenset({"<PAGE>"}))).prompt
    assert prompt == "Multi page parsing."


@pytest.mark.parametrize(
    ("size", "seen"),
    [((500, 700), (1536, 2150)), ((1700, 2200), (1700, 2200)), ((6144, 4096), (3072, 2048))],
)
def test_chandra_gets_pictures_at_its_makers_size(size, seen):
    assert BY_NAME["chandra"].resize(tiny.picture(size=(8, 8)).resize(size)).size == seen


@pytest.mark.parametrize("name", ["markdown", "olmocr", "dots", "chandra"])
def test_thinking_is_no_part_of_the_page(name, command, tmp_path):
    (path := tmp_path / "a.pdf").write_bytes(page_of(*(write(top, text) for top, text in LINES)))
    said = answer(name, lines_as_blocks(*LINES), (1456, 2044))
    run = command(name, path, f"<think>\nIt looks like a letter.\n</think>\n\n{said}")
    assert run.out == "\n\n".join(text for _, text in LINES) + "\n" and "doubt (" not in run.err


def test_a_makers_prompt_gives_way_to_ours_where_docling_lacks_it():
    assert makers_prompt("NO_SUCH_PROMPT", "ours") == "ours"
