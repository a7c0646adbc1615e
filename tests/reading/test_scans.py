"""A scan's second witness, and the searchable PDF."""

import io
import json
import re

import numpy as np
import pikepdf
import pypdfium2
import pytest
from PIL import Image

import mlx_rep
from mlx_rep import Element, Result
from mlx_rep.cli.main import main
from mlx_rep.inputs.documents import one_page
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.reading.finishing import as_given
from mlx_rep.reading.page import Page
from mlx_rep.reading.recognise.reading import Event
from mlx_rep.reading.verify.weak_verdict import ScanDifference, decide_weakly
from mlx_rep.result.elements import Box, PlacedWord
from tests import tiny
from tests.reading.pdfs import LINES, page_of, write
from tests.reading.sheets import FIRST, SECOND, doctags, element, sheet

TOTAL = "The total due is 1,280.50 for the quarter"
TEXTS = [FIRST, TOTAL, SECOND]
PAGE = sheet(*zip((100, 200, 300), TEXTS))
ALL = "\n\n".join(TEXTS)


def read(reader, *texts, page=PAGE):
    said = doctags(*(element(top, text) for top, text in zip((100, 200, 300), texts) if text))
    return tiny.scripted(reader, said).read(page, batch_size=1)


def ink_in(picture, box):
    return (np.asarray(picture.convert("L").crop(Box(*box).pixels(picture.size))) < 128).sum()


@pytest.mark.parametrize(
    ("read", "seen", "chance", "odds", "stands", "is_doubted"),
    [
        ("1,230", "1,280", 0.999, None, "1,230", True),  # The engine alone changes nothing.
        ("1,230", "1,280", 0.999, 3, "1,280", False),
        ("1,230", "1,280", 0.999, 0.5, "1,280", True),  # The model can't tell them apart.
        ("1,230", "1,280", 0.7, 0.5, "1,280", True),
        ("1,230", "1,280", 0.999, -20, "1,230", True),
        ("12.50", "1250", 0.99, -2, "1250", True),
        ("these", "tliese", 0.9, -12, "these", False),
        ("of the", "ofthe", 1, -3, "of the", False),
        ("b a k e r y", "bakery", 1, None, "bakery", False),
        ("fees,", "fees.", 1, None, "fees,", False),
        ("", "north", 0.99, None, "north", False),
        ("B7-X", "B7-X", 0.6, None, "B7-X", True),
    ],
)
def test_the_verdict_on_a_scan(read, seen, chance, odds, stands, is_doubted):
    text, event = decide_weakly(ScanDifference(read, seen, chance), odds)
    assert (text, event is Event.MISREAD) == (stands, is_doubted)


@pytest.mark.parametrize(
    ("read", "is_doubted"), [("paid in cash", False), ("47.10", True), ("оплачено", False)]
)
def test_what_only_the_model_read_stands_and_is_doubted_unless_it_is_a_word(read, is_doubted):
    text, event = decide_weakly(ScanDifference(read, "", 1, is_unseen=True), None)
    assert (text, event is Event.MISREAD) == (read, is_doubted)


def test_an_old_layer_only_tips_the_scales():
    texts = [
        decide_weakly(ScanDifference("18", "13", 0.5, vote=vote), 0.5).text for vote in (1, -1)
    ]
    assert texts == ["13", "18"]


def test_a_right_reading_is_confirmed_and_a_skipped_line_is_found(reader):
    (page,) = read(reader, FIRST, "", SECOND).pages
    assert (page.markdown, page.doubts, {e.origin for e in page.elements}) == (ALL, [], {"ocr"})


def test_a_number_that_has_no_ink_is_dropped_with_a_doubt(reader):
    (page,) = read(reader, FIRST, "77", page=sheet((100, FIRST))).pages
    assert (page.markdown, [doubt.kind for doubt in page.doubts]) == (FIRST, ["dropped"])


def test_a_misread_total_that_the_model_stands_by_is_a_doubt_with_its_crop(reader):
    document = read(reader, FIRST, TOTAL.replace("280", "230"), SECOND)
    (page,) = document.pages
    (doubt,) = page.doubts
    assert (doubt.kind, page.text[doubt.start : doubt.end]) == ("misread", "1,230.50")
    assert "'1,280.50'" in doubt.message and "1,230.50" in page.markdown
    assert Box(*doubt.box).width < 0.12 and ink_in(PAGE, doubt.box) > 200
    assert document.to_html().count('class="crop"') == 1


def test_a_doubt_about_several_words_spans_them_all():
    words = tuple(
        PlacedWord(text, Box(0.2 * n, 0, 0.2 * n + 0.1, 0.1))
        for n, text in enumerate(["Pay", "l2", "5O", "today"])
    )
    said = Element("text", "Pay l2 5O today", end=15, words=words)
    doubt = mlx_rep.Doubt("misread", "", 0, 0, (0.2, 0, 0.5, 0.1))
    page = as_given(Result(text=said.text, elements=[said], doubts=[doubt]), Page(PAGE))
    assert page.text[page.doubts[0].start : page.doubts[0].end] == "l2 5O"


def test_the_engines_reading_is_taken_if_the_model_prefers_it_close_up(reader):
    class Convinced(tiny.InTurn):
        """Close up, it expects the right words after whatever box it is pointed at."""

        def __call__(self, inputs, cache, **options):
            opening = self.vlm.processor.tokenizer.decode(self.fed + inputs[0].tolist())
            if len(self.prompts) > 1 and (box := re.match(r".*?(<loc_\d+>){4}", opening)):
                encode = tiny.classes(reader).encode
                self.scripts = [encode(box[0]) + encode("Pay 1,280.50 today</text>")]
            return super().__call__(inputs, cache, **options)

    model = Convinced(reader, doctags(element(100, "Pay 1,230.50 today"))).vlm
    (page,) = model.read(sheet((100, "Pay 1,280.50 today")), batch_size=1).pages
    assert (page.markdown, page.doubts) == ("Pay 1,280.50 today", [])


def test_a_script_that_the_engine_lacks_loses_nothing_and_raises_no_doubt(reader):
    said = [
        "Начальник порта ведёт список всех судов в нём",
        "Итого к оплате 1,230.50 за квартал года",
    ]
    (page,) = read(reader, *said, page=sheet((100, FIRST), (200, TOTAL))).pages
    assert (page.markdown, page.doubts) == ("\n\n".join(said), [])


@pytest.mark.parametrize("degrees", [0, 90, 180, 3, -93])
def test_fast_gives_the_engines_words_and_boxes_on_the_page_as_it_came(reader, degrees):
    given = PAGE.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    (page,) = reader.read(given, effort="fast").pages
    assert (page.markdown, page.doubts, page.prompt_tokens) == (ALL, [], 0)
    inside = sum(ink_in(given, word.box) for e in page.elements for word in e.words)
    assert 0.9 < inside / ink_in(given, (0, 0, 1, 1)) < 1.1


@pytest.mark.parametrize(
    ("value", "is_doubted"),
    [(1280.5, False), ("1.280,50", False), (1230.5, True), (7, False), ("the quartor", True)],
)
def test_a_field_that_the_engine_reads_otherwise_is_doubted(vlm, value, is_doubted):
    model = tiny.scripted(vlm, json.dumps({"total": value}))
    result = model.generate("Total?", PAGE, json_schema={"type": "object"})
    assert [doubt.kind for doubt in result.doubts] == ["misread"] * is_doubted


def scan_as_a_pdf(path, rotate=0):
    """With an old layer of OCR, and a second page that is born digital."""
    PAGE.rotate(rotate, expand=True).save(data := io.BytesIO(), "PDF", resolution=144)
    with pikepdf.open(data) as pdf, pikepdf.open(io.BytesIO(page_of(write(*LINES[2])))) as other:
        pdf.pages[0].Rotate = rotate
        pdf.pages[0].add_resource(pdf.copy_foreign(other.pages[0].Resources.Font.F), "/Font", "/F")
        pdf.pages[0].contents_add(write(100, "0ld 0CR", style="3 Tr").encode())
        pdf.pages.extend(other.pages)
        pdf.save(path)
    return path


def words_in(path, number=0):
    return pypdfium2.PdfDocument(path)[number].get_textpage().get_text_range().split()


@pytest.mark.parametrize("rotate", [0, 90])
def test_a_searchable_pdf_looks_the_same_and_has_each_word_on_its_ink(reader, tmp_path, rotate):
    source = scan_as_a_pdf(tmp_path / "a.pdf", rotate)
    reader.read(source, effort="fast").save(saved := tmp_path / "b.pdf")
    assert (words_in(saved), words_in(saved, 1)) == (ALL.split(), LINES[2][1].split())
    before, after = (one_page(path, 1, Resolution(None)).picture for path in (source, saved))
    assert before.tobytes() == after.tobytes()
    assert saved.stat().st_size < source.stat().st_size + 5000
    page = pypdfium2.PdfDocument(saved)[0]
    text = page.get_textpage()
    text.count_rects(text.get_text_range().index("1,280.50"), 8)
    box = mlx_rep.inputs.glyphs.Placer(page).box(*text.get_rect(0))
    assert 0.39 < box.top < 0.41 and box.width < 0.12 and ink_in(before, box) > 400


def test_a_jpeg_is_not_compressed_again_and_any_script_can_be_found(tmp_path):
    PAGE.save(source := tmp_path / "a.jpg")
    said = ["καλημέρα κόσμε", "שלום עולם", "你好世界"]
    boxes = [(0.09, top / 500, 0.7, (top + 11) / 500) for top in (100, 200, 300)]
    page = Result(
        source=str(source), elements=[Element("text", *pair) for pair in zip(said, boxes)]
    )
    mlx_rep.Document([page]).save(saved := tmp_path / "a.pdf")
    assert sorted(words_in(saved)) == sorted(" ".join(said).split())
    assert source.read_bytes() in saved.read_bytes()


def test_the_input_is_never_replaced(reader, tmp_path, capsys):
    before = (source := scan_as_a_pdf(tmp_path / "a.pdf")).read_bytes()
    with pytest.raises(ValueError, match="never replaced"):
        reader.read(source, effort="fast", pages="2").save(source)
    flags = ["read", str(source), "--effort", "fast", "--format", "pdf", "--overwrite", "--to"]
    assert main([*flags, str(tmp_path)]) == 2 and source.read_bytes() == before
    assert main([*flags, str(tmp_path / "out")]) == 0
    assert words_in(tmp_path / "out" / "a.pdf") == ALL.split()


def test_lines_that_are_put_into_a_paragraph_keep_their_own_places(reader):
    said = doctags(element(100, FIRST).replace("<loc_110>", "<loc_134>"))
    given = sheet(*zip((100, 111, 122), TEXTS))
    (page,) = tiny.scripted(reader, said).read(given, batch_size=1).pages
    words = [word for element in page.elements for word in element.words]
    assert [word.text for word in words] == ALL.split() and words[-1].box.top > 0.24
