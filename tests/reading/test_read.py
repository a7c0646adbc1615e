import json

import pytest
from docling_core.transforms.chunker import HierarchicalChunker
from PIL import Image

from mlx_rep.models.model import Model
from mlx_rep.reading.page import Page
from mlx_rep.reading.page.ink import covering
from mlx_rep.reading.recognise.decoding.orientation import ways_up
from mlx_rep.reading.recognise.dialects.doctags import DIALECT
from mlx_rep.result.elements import element_from
from tests import tiny
from tests.reading.sheets import FIRST, SECOND, THIRD, doctags, element, scanned, sheet
from tests.reading.test_repair_and_audit import ROWS, drawn_table, table_of

PAGE = sheet((100, FIRST), (200, SECOND), (300, THIRD))
PROSE = sheet(*((top, FIRST) for top in range(60, 200, 14)))
ONE, TWO, THREE = element(100, FIRST), element(200, SECOND), element(300, THIRD)
ALL = f"{FIRST}\n\n{SECOND}\n\n{THIRD}\n"


def read(reader, page, *scripts, **options):
    """With the page's ink as the only witness, as for a script that the OCR engine lacks."""
    return tiny.scripted(reader, *scripts).read(page, text_layer="off", batch_size=1, **options)


def kinds(document):
    return [doubt.kind for doubt in document.pages[0].doubts]


def test_a_good_reading_is_left_as_it_is(reader):
    document = read(reader, PAGE, text := doctags(ONE, TWO, THREE))
    assert (document.markdown, document.pages[0].text, kinds(document)) == (ALL, text, [])


def test_a_blank_page_costs_no_model_call(reader):
    (page,) = read(reader, scanned(sheet()), doctags(ONE)).pages
    assert (page.text, page.markdown, page.prompt_tokens, page.doubts) == ("", "", 0, [])
    assert read(reader, sheet(), doctags(ONE), check_page=False).markdown == FIRST + "\n"


def test_a_missed_line_is_mended_in_its_place(reader):
    _, missed, _ = Page(PAGE).ink.patches(~covering([]))
    opening = DIALECT.steering.pointer(THREE, missed.box).opening
    mended = f"<doctag>{ONE}{THREE.strip()}{opening}{SECOND}</text>"
    document = read(reader, PAGE, doctags(ONE, THREE), mended)
    assert (document.markdown, kinds(document)) == (ALL, [])
    (page,) = document.pages
    assert [e.origin for e in page.elements] == ["model", "mended", "model"]
    assert all(e.text in page.text[e.start : e.end] for e in page.elements)
    assert "by-mended" in document.to_html().partition("</style>")[2].partition("</style>")[2]


def test_a_line_that_cannot_be_mended_is_a_doubt_with_its_box(reader):
    (page,) = read(reader, PAGE, doctags(ONE, THREE)).pages
    (doubt,) = page.doubts
    assert doubt.kind == "unread" and page.text[doubt.start :].startswith(THREE)
    assert doubt.box == pytest.approx((0.1, 0.4, 0.6, 0.42), abs=0.03)


def test_what_is_read_twice_is_dropped_and_a_run_of_it_ends_the_page(reader):
    document = read(reader, PAGE, doctags(ONE, TWO, THREE, *[TWO, ONE] * 50))
    assert (document.markdown, kinds(document)) == (ALL, ["dropped"])
    assert document.pages[0].passes < 250


def test_a_line_that_the_page_repeats_is_kept_and_so_is_new_text_in_a_wrong_box(reader):
    page = sheet((100, FIRST), (200, FIRST))
    document = read(reader, page, doctags(ONE, element(200, FIRST), element(100, THIRD)))
    assert document.markdown == f"{FIRST}\n\n{FIRST}\n\n{THIRD}\n"


def test_one_like_line_in_a_sloppy_box_is_kept(reader):
    alike = FIRST.replace("every", "each")
    document = read(reader, PAGE, doctags(ONE, TWO, THREE, element(101, alike)))
    assert document.markdown == f"{ALL}\n{alike}\n"


def test_a_table_with_ink_may_not_be_empty(reader):
    empty, filled = (doctags(element(100, cells, "otsl")) for cells in ("", f"<fcel>{FIRST}<nl>"))
    encode = tiny.classes(reader).encode
    model = tiny.Scripted(reader, empty)
    head = empty[: empty.index("></otsl")]
    model.scripts.append(encode(head) + encode(filled[len(head) :]))
    assert FIRST in model.vlm.read(sheet((100, FIRST)), text_layer="off", batch_size=1).markdown


def test_a_sideways_page_is_turned_and_its_boxes_are_turned_back(reader):
    (page,) = read(reader, PAGE.rotate(90, expand=True), doctags(ONE, THREE)).pages
    assert page.doubts[0].box == pytest.approx((0.4, 0.4, 0.42, 0.9), abs=0.03)


def test_a_model_without_boxes_gives_its_own_markdown(vlm):
    assert read(vlm, PAGE, "```markdown\n# Fees\n\nDue.\n```").markdown == "# Fees\n\nDue.\n"


def test_a_page_that_fails_is_marked_in_its_place(vlm, tmp_path):
    for name in ("a.png", "c.png"):
        PAGE.save(tmp_path / name)
    (tmp_path / "b.png").touch()
    with pytest.warns(UserWarning, match="b.png"):
        first, failed, last = read(vlm, tmp_path, "Text").markdown.split("\n\n")
    assert (first, last) == ("Text", "Text\n") and "was not read" in failed
    with pytest.raises(FileNotFoundError):
        vlm.read(tmp_path / "absent.pdf")


def test_the_report_opens_with_the_doubtful_page_and_text_stays_text(reader, tmp_path):
    sheet((100, FIRST)).save(path := tmp_path / "a.tif", save_all=True, append_images=[PAGE.copy()])
    html = read(reader, path, doctags(element(100, FIRST + " <script>"))).to_html()
    assert html.index('id="page-2"') < html.index('id="page-1"')
    assert html.count("<img") == html.count('class="box"') == 2
    assert "<script" not in html and "loc_" not in html


@pytest.mark.slow
@pytest.mark.parametrize("turns", [1, 2, 3])
def test_the_way_round_that_the_model_is_surest_of_is_taken(reader, turns):
    """The model is sure of the picture that it is shown second, whatever the ink suggests."""
    model = tiny.InTurn(reader, "", doctags(ONE))
    given = PROSE.rotate(90 * turns, expand=True)
    first, second = ways_up(Page(given)).likely
    assert (first + turns) % 4 == 0
    assert model.vlm.read(given, text_layer="off", batch_size=1).pages[0].rotation == 90 * second


def test_a_page_that_is_upside_down_is_turned(reader):
    (page,) = read(reader, PROSE.rotate(180), doctags(element(60, FIRST))).pages
    assert page.rotation == 180
    assert page.elements[0].box == pytest.approx((0.3, 0.86, 0.904, 0.88))


@pytest.mark.slow
@pytest.mark.parametrize("answer", ["", "<doctag></doctag>", "I'm sorry, I can't help with that."])
def test_a_full_page_with_no_reading_gets_a_doubt(reader, vlm, answer):
    for model in (reader, vlm):
        document = read(model, PROSE, answer, dialect=None if model is reader else "markdown")
        assert "unread" in kinds(document)
        assert "sorry" not in document.markdown


def test_doclings_chunks_have_their_pages_and_boxes(reader, tmp_path):
    turned = PAGE.rotate(90, expand=True)
    PAGE.save(path := tmp_path / "a.pdf", save_all=True, append_images=[turned], resolution=144)
    document = read(reader, path, doctags(element(100, FIRST + "."), element(200, SECOND + ".")))
    chunks = list(HierarchicalChunker().chunk(document.to_docling()))
    places = [chunk.meta.doc_items[0].prov[0] for chunk in chunks]
    assert [place.page_no for place in places] == [1, 1, 2, 2]
    assert places[0].bbox.as_tuple() == pytest.approx((48, 140, 350, 154))
    left, top, right, bottom = places[2].bbox.as_tuple()
    assert (left, right, top, bottom) == pytest.approx((140, 154, 150, 452))


def test_a_photo_gets_the_size_of_a_pdfs_page(vlm, monkeypatch):
    seen, prepare = [], Model.prepare
    monkeypatch.setattr(
        Model, "prepare", lambda m, ms, s: seen.append(ms[0].parts[0].size) or prepare(m, ms, s)
    )
    (page,) = vlm.read(PAGE.resize((3000, 4200)), max_tokens=1, check_page=False).pages
    assert (seen[-1], page.page_size) == ((1463, 2048), (3000, 4200))


def test_a_second_model_reads_only_what_is_doubted(reader, vlm):
    second = tiny.InTurn(vlm, SECOND)
    document = read(reader, PAGE, doctags(ONE, THREE), second_model=second.vlm)
    assert (document.markdown, kinds(document), len(second.prompts)) == (ALL, [], 1)
    assert document.pages[0].elements[1].origin == "second-model"


def test_figures_are_cut_from_the_page_and_linked(reader, tmp_path):
    picture = "<picture><loc_0><loc_400><loc_250><loc_500></picture>"
    document = read(reader, PAGE, doctags(ONE, picture), check_page=False, figures=True)
    document.save(tmp_path / "a b.md")
    assert (tmp_path / "a b.md").read_text() == f"{FIRST}\n\n![](a%20b-figures/page-1-1.png)\n"
    assert Image.open(tmp_path / "a b-figures/page-1-1.png").size == (500, 280)


def test_a_result_goes_through_json(reader):
    (page,) = read(reader, PAGE, doctags(ONE, THREE)).pages
    stored = json.loads(json.dumps(page.to_dict()))
    assert stored["doubts"][0]["kind"] == "unread"
    assert [element_from(element) for element in stored["elements"]] == page.elements
    assert json.loads(json.dumps(page.elements)) == stored["elements"]


def as_table(rows):
    return DIALECT.steering.write([table_of(rows)])[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "answer", "said"),
    [
        (drawn_table(ROWS).picture, as_table(ROWS * 3), "rows were dropped"),
        (
            drawn_table(ROWS).picture,
            as_table([[*r[1:], r[0]] for r in ROWS]),
            "columns don't match",
        ),
        (sheet((100, FIRST)), doctags(element(100, f"{FIRST}. {FIRST}.")), "said twice"),
        (sheet((100, FIRST)), f"<x_0.1><y_0.2>{FIRST}<x_0.3>", "markup that isn't known"),
    ],
    ids=["rows", "columns", "sentence", "markup"],
)
def test_each_check_is_part_of_a_reading(reader, page, answer, said):
    assert said in " ".join(d.message for d in read(reader, page, answer).pages[0].doubts)


def test_a_reading_that_the_model_was_unsure_of_is_doubted(reader):
    text = " ".join([FIRST, SECOND, THIRD] * 2)
    rival = {reader.processor.tokenizer.eos_token_id: 48}
    (page,) = read(reader, PAGE, doctags(element(100, text)), logit_bias=rival).pages
    assert any("unsure" in doubt.message for doubt in page.doubts)


def test_an_empty_box_is_read_again_line_by_line(reader):
    empty, text = element(100, "", "code"), f"{FIRST} that calls"
    (line,) = Page(page := sheet((100, text))).ink.lines_in(DIALECT.parse(empty, None)[0].box)
    again = f"<doctag>{empty.strip()}{DIALECT.steering.pointer(empty, line).opening}{text}</text>"
    (mended,) = read(reader, page, doctags(empty), again).pages[0].elements
    assert (mended.text, mended.origin) == (text, "mended")
