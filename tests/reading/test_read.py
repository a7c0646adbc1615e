import copy

import pytest

import mlx_rep
from mlx_rep.reading.doctags import opening
from mlx_rep.reading.ink import Ink, covering
from tests import tiny
from tests.reading.sheets import FIRST, SECOND, THIRD, doctags, element, scanned, sheet

PAGE = sheet((100, FIRST), (200, SECOND), (300, THIRD))
ONE, TWO, THREE = element(100, FIRST), element(200, SECOND), element(300, THIRD)
ALL = f"{FIRST}\n\n{SECOND}\n\n{THIRD}\n"


@pytest.fixture(scope="module")
def reader(folder):
    """The tiny model, with the token by which DocTags are recognised."""
    vlm = mlx_rep.load(folder)
    vlm.processor.tokenizer = copy.deepcopy(vlm.processor.tokenizer)
    vlm.processor.tokenizer.add_tokens(["<doctag>"], special_tokens=True)
    text = tiny.TEXT | {"model_type": "llama", "vocab_size": 49281}
    language = tiny.build({**tiny.SMALL_IDEFICS, "text_config": text}).language_model
    vlm.model.language_model, vlm.model.config.text_config.vocab_size = language, 49281
    return vlm


def read(reader, page, *scripts, **options):
    return tiny.scripted(reader, *scripts).read(page, batch_size=1, **options)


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
    _, missed, _ = Ink(PAGE).patches(~covering([]))
    mended = f"<doctag>{ONE}{THREE}{opening(missed.box)}{SECOND}</text>"
    document = read(reader, PAGE, doctags(ONE, THREE), mended)
    assert (document.markdown, kinds(document)) == (ALL, [])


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
    assert FIRST in model.vlm.read(sheet((100, FIRST)), batch_size=1).markdown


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
    assert html.count("<img") == html.count('class="box"') == 2 and "<script" not in html
