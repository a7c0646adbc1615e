"""A scan's second witness, and the searchable PDF."""

import io
import json
import os
import re
import subprocess
import sys

import numpy as np
import pikepdf
import pypdf
import pypdfium2
import pytest
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont
from pypdf import mult

import mlx_rep
from mlx_rep import Element, Result
from mlx_rep.cli.main import main
from mlx_rep.inputs.documents import one_page
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.reading.finishing import as_given
from mlx_rep.reading.page import Page, ocr, scans
from mlx_rep.reading.recognise.reading import Event
from mlx_rep.reading.verify.weak_verdict import ScanDifference, decide_weakly
from mlx_rep.result.elements import Box, PlacedWord
from tests import tiny
from tests.reading.pdfs import LINES, page_of, pdf_of, write
from tests.reading.sheets import FIRST, SECOND, doctags, element, scanned, sheet

pytestmark = pytest.mark.slow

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
        ("B7-X", "B7-X", 0.6, None, "B7-X", False),
        ("B7-X", "B7-X", 0.4, None, "B7-X", True),
        ("Guardian", "buardian", 0.8, -1, "Guardian", True),
        ("Việt", "Vit", 0.99, 9, "Việt", False),
        ("café", "cafe", 0.99, 9, "café", False),
        ("120triệu", "720triu", 0.99, 9, "120triệu", True),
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


@pytest.mark.parametrize(
    "line",
    [
        "Cảng biển Việt Nam được mở rộng và những người thủy thủ đã về",
        "Żółta łódź płynęła wzdłuż brzegu, gdy słońce już zaszło",
        "Yaşlı balıkçı İstanbul boğazında ağlarını güneşte kuruttu",  # noqa: RUF001
        "Příliš těžká loď se včera večer vrátila do přístavu v Děčíně",
    ],
)
def test_a_line_in_any_alphabet_that_the_model_reads_rightly_stands(reader, line):
    font = ImageFont.truetype(findfont("DejaVu Sans"), 20)
    page = sheet((200, FIRST))
    ImageDraw.Draw(page).text((100, 280), line, "black", font)
    (result,) = read(reader, line, FIRST, page=page).pages
    assert (result.markdown, result.doubts) == (f"{line}\n\n{FIRST}", [])


def test_reading_a_scan_leaves_nothing_in_the_home_folder(tmp_path):
    (home := tmp_path / "home").mkdir()
    sheet((100, FIRST)).save(scan := tmp_path / "a.png")
    command = [sys.executable, "-m", "mlx_rep", "read", scan, "--effort", "fast"]
    own = {"HOME": str(home), "PATH": os.environ["PATH"], "PYTHONDONTWRITEBYTECODE": "1"}
    assert FIRST in subprocess.check_output(command, env=own, text=True)
    assert list(home.rglob("*")) == []


def test_a_blank_scan_costs_no_model():
    (page,) = mlx_rep.read(scanned(sheet(), back=0), model="no/such-model").pages
    assert (page.markdown, page.error) == ("", None)


def edited(path, edit, **options):
    with pikepdf.open(path, allow_overwriting_input=True) as pdf:
        edit(pdf)
        pdf.save(path, **options)
    return path


def with_contents(tmp_path, contents):
    def add(pdf):
        del pdf.pages[1]
        pdf.pages[0].contents_add(contents.encode())

    return edited(scan_as_a_pdf(tmp_path / "a.pdf"), add)


def searchable(source, **options):
    mlx_rep.read(source, effort="fast").save(saved := source.with_name("b.pdf"), **options)
    with pikepdf.open(saved) as pdf:
        assert pdf.check_pdf_syntax() == []
    return saved


def top_of(word, path):
    """By another library than ours, as a share of the page."""
    (page,) = pypdf.PdfReader(path).pages[:1]
    tops = []

    def note(text, matrix, text_matrix, *_):
        if word in text:
            tops.append(1 - mult(text_matrix, matrix)[5] / float(page.mediabox.height))

    page.extract_text(visitor_text=note)
    return tops[0]


@pytest.mark.parametrize("effort", ["fast", "auto", "full"])
def test_a_stamped_scan_is_read_whole(reader, tmp_path, effort):
    source = with_contents(tmp_path, write(470, "ACME-000123", 380))
    said = doctags(*(element(top, text) for top, text in zip((100, 200, 300), TEXTS)))
    more = {} if effort == "fast" else {"batch_size": 1}
    document = tiny.scripted(reader, said).read(source, effort=effort, **more)
    assert document.markdown.strip() == ALL + "\n\nACME-000123"
    document.save(saved := tmp_path / "b.pdf")
    assert sorted(words_in(saved)) == sorted([*ALL.split(), "ACME-000123"])
    assert 0.19 < top_of("harbour", saved) < 0.23


def test_a_state_that_the_page_leaves_open_moves_no_word(tmp_path):
    source = with_contents(tmp_path, "q 0.5 0 0 0.5 100 100 cm")
    assert 0.19 < top_of("harbour", searchable(source)) < 0.23


def test_text_on_a_layer_that_is_off_is_kept(tmp_path):
    def switch_off(pdf):
        layer = pdf.make_indirect(pikepdf.Dictionary(Type=pikepdf.Name.OCG, Name="Notes"))
        pdf.Root.OCProperties = pikepdf.Dictionary(OCGs=[layer], D={"/OFF": [layer]})
        pdf.pages[0].Resources.Properties = pikepdf.Dictionary(Off=layer)

    source = with_contents(tmp_path, f"/OC /Off BDC {write(400, 'Ask the clerk')} EMC")
    with pikepdf.open(searchable(edited(source, switch_off))) as pdf:
        assert b"Ask the clerk" in pikepdf.unparse_content_stream(
            pikepdf.parse_content_stream(pdf.pages[0])
        )


def test_a_signed_file_is_refused_unless_its_user_insists(tmp_path):
    def sign(pdf):
        pdf.Root.Perms = pikepdf.Dictionary(DocMDP={"/ByteRange": [0, 1, 2, 3]})

    source = edited(scan_as_a_pdf(tmp_path / "a.pdf"), sign)
    with pytest.raises(ValueError, match="digital signature"):
        searchable(source)
    assert words_in(searchable(source, invalidate_digital_signatures=True)) == ALL.split()


def test_a_claim_of_conformance_stays_only_if_it_is_true(tmp_path):
    def claim(pdf):
        with pdf.open_metadata() as metadata:
            metadata.update({"pdfaid:part": "1", "pdfaid:conformance": "A", "pdfuaid:part": "1"})

    saved = searchable(edited(scan_as_a_pdf(tmp_path / "a.pdf"), claim))
    assert b"/ObjStm" not in saved.read_bytes()
    with pikepdf.open(saved) as pdf:
        metadata = pdf.open_metadata()
        assert (metadata.pdfa_status, "pdfuaid:part" in metadata) == ("1B", False)
        (font,) = (
            own.FontFile2 for own in pdf.objects if "/FontFile2" in getattr(own, "keys", set)()
        )
        assert font.Length1 == len(font.read_bytes())


def test_digits_in_a_word_from_the_right_keep_their_order(tmp_path):
    PAGE.save(source := tmp_path / "a.png")
    page = Result(source=str(source), elements=[Element("text", "ב-2024", (0.1, 0.2, 0.3, 0.22))])
    mlx_rep.Document([page]).save(saved := tmp_path / "a.pdf")
    assert "2024" in "".join(words_in(saved))


def test_an_open_file_is_one_document_and_a_missing_folder_is_made(tmp_path):
    data = pdf_of(*([write(*line)] for line in LINES))
    assert len(mlx_rep.read(io.BytesIO(data)).pages) == 3
    (source := tmp_path / "a.pdf").write_bytes(data)
    mlx_rep.read(source, output=(results := tmp_path / "new" / "results.jsonl"))
    assert len(results.read_text().splitlines()) == 3


def test_a_receipt_in_wide_type_keeps_its_items_whole_and_its_total_with_its_label():
    markdown = mlx_rep.read(tiny.SIGN.with_name("receipt.jpg"), effort="fast").markdown
    assert "| Mooring rope, 20 m | 42.50 |" in markdown and "Total 78.65" in markdown


def words_found(picture, *boxes):
    """The OCR engine's words, where its lines were found in these boxes of pixels."""
    corners = [np.array([(a, b), (c, b), (c, d), (a, d)], np.float32) for a, b, c, d in boxes]
    return scans._with_lines(Page(picture), corners, least=0.5).words  # noqa: SLF001


def test_a_letter_in_two_parts_of_a_line_is_read_once():
    picture = Image.new("RGB", (600, 100), "white")
    font = ImageFont.load_default(48)
    ImageDraw.Draw(picture).text((20, 20), "harbour dues", "black", font)
    last, end = (20 + font.getlength(text) for text in ("harbou", "harbour"))
    words = words_found(picture, (10, 15, end + 6, 85), (last - 1, 15, 400, 85))
    assert [word.text for word in words] == ["harbour", "dues"]


def test_the_tails_of_the_line_above_make_a_line_no_taller():
    alone = Image.new("RGB", (600, 200), "white")
    font = ImageFont.load_default(48)
    ImageDraw.Draw(alone).text((20, 70), "Harbour dues", "black", font)
    close = alone.copy()
    ImageDraw.Draw(close).text((20, 20), "gypsy jiggly pyggy", "black", font)
    (first, *_), (second, *_) = (words_found(page, (10, 68, 400, 130)) for page in (alone, close))
    assert second.size == pytest.approx(first.size, rel=0.05)
    assert type(first.size) is float  # It reaches a result, where NumPy's own would not do.


def test_a_copy_of_a_line_that_has_no_ink_is_dropped_with_no_doubt(reader):
    (page,) = read(reader, FIRST, FIRST[:18], page=sheet((100, FIRST))).pages
    assert (page.markdown, page.doubts) == (FIRST, [])


def test_words_that_stand_far_apart_in_a_line_are_not_run_together():
    line = Image.new("RGB", (1400, 27), "white")
    font = ImageFont.truetype(findfont("DejaVu Sans"), 22)
    for n, word in enumerate(["Yes", "No"] * 7):
        ImageDraw.Draw(line).text((10 + 100 * n, 0), word, "black", font)
    letters = ocr.read_line(np.asarray(line))
    assert "".join(letter.text for letter in letters).split() == ["Yes", "No"] * 7
