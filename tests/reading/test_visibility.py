"""A word that a viewer doesn't show reaches no output, and one that it shows is kept."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlx_rep.inputs.visibility import _share_seen
from mlx_rep.reading.page.lines import text_of
from tests import tiny
from tests.reading.pdfs import LINES, bar, page_of, read_fast, source_of, tagged, write
from tests.reading.sheets import doctags

TEXTS = [text for _, text in LINES]
WRITTEN = [write(*line) for line in LINES]
OFF = "/OCProperties<</OCGs[20 0 R 21 0 R]/D<</OFF[20 0 R]>>>>"
LAYERS = "20 0 obj <</Type/OCG/Name(a)>> endobj\n21 0 obj <</Type/OCG/Name(b)>> endobj\n"


def annotation(top, keys, text=None, number=10):
    """An annotation over a line, and if it has a text, its appearance."""
    y = 700 - top * 1.4 - 16
    look = f"BT /F 12 Tf 5 4 Td ({text}) Tj ET"
    appearance = f"/AP<</N {number + 1} 0 R>>" if text else ""
    return (
        f"{number} 0 obj <</Rect[45 {y} 445 {y + 18}]{keys}{appearance}"
        f"/QuadPoints[45 {y + 18} 445 {y + 18} 45 {y} 445 {y}]>> endobj\n"
        f"{number + 1} 0 obj <</Subtype/Form/BBox[0 0 400 18]/Resources<</Font<</F 5 0 R>>>>"
        f"/Length {len(look)}>> stream\n{look}\nendstream endobj\n"
    )


def field(top, text, keys="/F 4", number=10):
    return annotation(top, f"/Subtype/Widget/FT/Tx/T(f{number})/V({text}){keys}", text, number)


def ways_to_hide(top, secret):
    """Each is what the page draws, and its annotations."""
    line = write(top, secret)
    square = "/Subtype/Square/C[0 0 0]/IC[0 0 0]/F 4"
    base = 700 - top * 1.4 - 12
    return {
        "white": (write(top, secret, style="1 g"), ""),
        "invisible": (write(top, secret, style="3 Tr"), ""),
        "transparent": (write(top, secret, style="/Clear gs"), ""),
        "under a bar": (line + bar(top), ""),
        "drawn twice under a bar": (line + write(top, secret, 50.3) + bar(top), ""),
        "black on a bar": (bar(top) + line, ""),
        "under a white patch": (line + bar(top, colour=1), ""),
        "white over other words": (write(200, secret, style="1 g"), ""),
        "invisible over other words": (write(200, secret, style="3 Tr"), ""),
        "clipped": (write(top, secret, style="0 0 10 10 re W n"), ""),
        "half clipped": (write(top, secret, style=f"0 {base + 5.5} 500 20 re W n"), ""),
        "half covered": (line + f"45 {base - 3} 400 8.5 re f\n", ""),
        "off the crop box": (write(490, secret), ""),
        "too small": (write(top, secret, size=0.3), ""),
        "under a bar and a watermark": (
            line + bar(top) + write(top - 25, "HEMMED", size=90, style="0.7 g"), ""
        ),
        "white under a heading": (
            write(top + 10, secret, size=7, style="1 g") + write(top, "HEMMED", size=48), ""
        ),
        "in a layer that is off": (f"/OC /Off BDC {line} EMC\n", ""),
        "an actual text": (f"/Span<</ActualText({secret})>> BDC {write(top, 'HEMMED')} EMC\n", ""),
        "under a square": (line, annotation(top, square)),
        "under a highlight": (line, annotation(top, "/Subtype/Highlight/C[0 0 0]/F 4")),
        "a hidden field": ("", field(top, secret, "/F 2")),
        "a field for print": ("", field(top, secret, "/F 36")),
        "a field under a square": ("", field(top, secret) + annotation(top, square, number=12)),
        "a field in a layer": ("", field(top, secret, "/OC 20 0 R")),
        "a stamp in a layer": ("", annotation(top, "/Subtype/Stamp/OC 20 0 R", secret)),
        "a stamp in two layers": (
            "",
            annotation(top, "/Subtype/Stamp/OC<</Type/OCMD/P/AllOn/OCGs[20 0 R 21 0 R]>>", secret),
        ),
        "a stamp in an expression": (
            "", annotation(top, "/Subtype/Stamp/OC<</Type/OCMD/VE[/Not 21 0 R]>>", secret)
        ),
        "a barred link": (
            write(top, "HEMMED") + write(top, secret, 120) + bar(top, left=115, width=330),
            annotation(top, f"/Subtype/Link/A<</S/URI/URI(mailto:{secret}@a.org)>>"),
        ),
    }  # fmt: skip


def hiding(way, top, secret, has_a_form=True):
    drawn, annotations = ways_to_hide(top, secret)[way]
    return page_of(
        drawn,
        *WRITTEN,
        page="/CropBox[0 30 500 700]/Annots[10 0 R 12 0 R 14 0 R]",
        more=LAYERS
        + "10 0 obj <<>> endobj\n12 0 obj <<>> endobj\n"
        + annotations
        + field(20, "Received", number=14),
        catalog=OFF + "/AcroForm<</Fields[14 0 R]>>" * has_a_form,
    )


WAYS = list(ways_to_hide(0, ""))


@pytest.mark.parametrize("way", WAYS)
def test_a_hidden_word_is_not_among_the_words(way):
    source = source_of(hiding(way, 400, "Zanzibar Quixote 90210 was here"))
    assert text_of(source.words).replace("HEMMED ", "") == " ".join([*TEXTS, "Received"])
    assert not source.links


@pytest.mark.slow
@settings(max_examples=14)
@given(
    way=st.sampled_from(WAYS),
    top=st.integers(340, 420),
    secret=st.from_regex(r"Zq[a-z]{6}", fullmatch=True),
    mode=st.sampled_from(["use", "check"]),
    has_a_form=st.booleans(),
)
def test_no_hidden_word_reaches_any_output(
    reader, tmp_path_factory, way, top, secret, mode, has_a_form
):
    folder = tmp_path_factory.mktemp("hidden")
    (folder / "a.pdf").write_bytes(hiding(way, top, secret, has_a_form))
    model = tiny.scripted(reader, doctags(tagged(*LINES[1]), tagged(top, "HEMMED")))
    document = model.read(
        folder / "a.pdf", text_layer=mode, batch_size=1, output=folder / "r.jsonl"
    )
    outputs = [(folder / "r.jsonl").read_text(), json.dumps(document.pages[0].to_dict())]
    outputs += [document.to_text(keep_headers=True), repr(document.to_docling())]
    assert TEXTS[1] in document.markdown
    assert not any(secret[:5] in text for text in outputs)


def test_a_label_on_a_bar_does_not_vouch_for_the_name_beneath_it():
    label = write(100, "REDACTED", 86, style="1 g")
    redacted = write(100, "Name:Zanzibar") + bar(100, left=85) + label
    assert text_of(source_of(page_of(redacted)).words) == "Name: REDACTED"


@pytest.mark.parametrize(
    "drawn",
    [
        write(100, "Harbour dues") + "45 551.5 200 0.8 re f\n",
        write(100, "Harbour dues") * 2,
        write(100, "Harbour dues", style="0.8 g"),
        bar(100) + write(100, "Harbour dues", style="1 g"),
        write(100, "Harbour dues", style="0 0 500 552 re W n")
        + write(100, "Harbour dues", style="0 552 500 99 re W n"),
    ],
    ids=["struck", "twice", "pale", "white on black", "in two strips"],
)
def test_a_word_that_can_be_made_out_is_kept(drawn):
    assert text_of(source_of(page_of(drawn)).words) == "Harbour dues"


def test_a_field_costs_a_page_neither_its_links_nor_its_height():
    link = annotation(200, "/Subtype/Link/A<</S/URI/URI(https://a.org)>>", number=12)
    data = page_of(
        write(-80, "Top"), WRITTEN[1], page="/Annots[10 0 R 12 0 R]", more=field(20, "Oslo") + link
    )
    inherited = data.replace(b"/MediaBox[0 0 500 700]", b"")
    source = source_of(inherited.replace(b"/Count 1", b"/Count 1/MediaBox[0 0 500 842]"))
    assert text_of(source.words) == f"Top {TEXTS[1]} Oslo"
    assert [area.url for area in source.links] == ["https://a.org"]


def test_a_box_with_no_state_is_not_ticked():
    box = annotation(100, "/Subtype/Widget/FT/Btn/T(a)/F 4", "X")
    box = box.replace("/AP<</N 11 0 R>>", "/AP<</N<</Yes 11 0 R>>>>")
    source = source_of(page_of(page="/Annots[10 0 R]", more=box))
    assert not source.words and np.asarray(source.picture).min() == 255


def test_a_glyph_that_fills_only_a_part_of_its_stated_box_is_seen():
    shape = np.zeros((40, 60), np.uint8)
    shape[:, 10:46] = 255
    assert _share_seen(shape, shape) == 1
    assert _share_seen(shape * (np.arange(60) < 20).astype(np.uint8), shape) < 0.5


@pytest.mark.parametrize("mode", ["0 Tr", "3 Tr"])
def test_letters_whose_font_this_machine_lacks_are_a_doubt_unless_they_are_invisible(mode):
    system = "/CIDSystemInfo<</Registry(Adobe)/Ordering(Japan1)/Supplement 2>>"
    descriptor = "/FontDescriptor<</FontName/Ryumin-Light/Flags 6/Ascent 723/Descent -241>>"
    font = (
        "/Subtype/Type0/BaseFont/Ryumin-Light/Encoding/UniJIS-UCS2-H/DescendantFonts"
        f"[<</Type/Font/Subtype/CIDFontType0/BaseFont/Ryumin-Light{system}{descriptor}>>]"
    )
    japanese = f"BT {mode} /K 14 Tf 50 400 Td <65E5672C8A9E> Tj ET"
    data = page_of(write(*LINES[0]), japanese).replace(b"/F 5", f"/K<<{font}>>/F 5".encode())
    (page,) = read_fast(data).pages
    is_told = any("3 letters were left out" in doubt.message for doubt in page.doubts)
    assert ("日本語" in page.markdown) + is_told == (mode == "0 Tr")
