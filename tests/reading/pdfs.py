"""Born-digital pages, 500 by 700 points, written by hand."""

import io
from dataclasses import replace

import pikepdf

from mlx_rep import Document, Element
from mlx_rep.inputs.documents import PageRanges, one_page, pages_of
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.reading.analysis import Analyser
from mlx_rep.reading.finishing import without_a_model
from mlx_rep.reading.layout import find_regions
from mlx_rep.reading.page import Page
from mlx_rep.reading.recognise.reading import PageReading
from mlx_rep.reading.verify.comparison import Comparison
from mlx_rep.reading.verify.doubts import doubts_of

LINES = [
    (100, "The total of 1,280.50 covers berthing and the use of the north crane."),
    (200, "Pilots board outside the bar whenever it blows from the west."),
    (300, "Late payers lose their place in the queue for next season."),
]
# /J draws the same letters as /F, and says that each is the next in the alphabet.
_JUNK = (
    "/CIDInit /ProcSet findresource begin 12 dict begin begincmap 1 begincodespacerange <00> <FF> "
    "endcodespacerange 1 beginbfrange <{:02X}> <{:02X}> <{:04X}> endbfrange endcmap end end"
)
_OTHER_FONTS = "".join(
    f"/{key}<</Type/Font/Subtype/Type1/BaseFont/{name}>>"
    for key, name in {"B": "Helvetica-Bold", "I": "Times-Italic", "C": "Courier"}.items()
)
_RESOURCES = "/ExtGState<</Clear<</ca 0>>>>/Properties<</Off 20 0 R>>"


def write(top, text, left=50, font="F", style="", size=12):
    """A line whose top is at this cell of a grid of 500."""
    return f"q {style} BT /{font} {size} Tf {left} {700 - top * 1.4 - size} Td ({text}) Tj ET Q\n"


def lines(top, texts, **options):
    return [write(top + 10 * n, text, **options) for n, text in enumerate(texts)]


def bar(top, left=45, width=400, colour=0):
    return f"q {colour} g {left} {700 - top * 1.4 - 16} {width} 16 re f Q\n"


def page_of(*contents, page="", junk=("a", "y", "b"), more="", catalog=""):
    """PDFium rebuilds the missing table of objects."""
    font = "/Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding"
    streams = {4: "".join(contents), 7: _JUNK.format(*map(ord, junk))}
    return (
        f"%PDF-1.4\n1 0 obj <</Type/Catalog/Pages 2 0 R {catalog}>> endobj\n"
        "2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj\n"
        "3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 500 700]/Contents 4 0 R"
        f"/Resources<</Font<</F 5 0 R/J 6 0 R{_OTHER_FONTS}>>{_RESOURCES}>> {page}>> endobj\n"
        f"5 0 obj <<{font}>> endobj\n6 0 obj <<{font}/ToUnicode 7 0 R>> endobj\n"
        + "".join(
            f"{n} 0 obj <</Length {len(s)}>> stream\n{s}\nendstream endobj\n"
            for n, s in streams.items()
        )
        + f"{more}trailer <</Root 1 0 R>>"
    ).encode("cp1252")


def source_of(data):
    page = one_page(data, 1, Resolution(None), with_text=True)
    return Page(page.picture, page.words, page.links)


def at(top, text, kind="text", lines=1):
    return Element(kind, text, (0.09, top / 500, 0.9, (top + 11 * lines) / 500))


def tagged(top, text):
    return f"<text><loc_45><loc_{top}><loc_450><loc_{top + 11}>{text}</text>\n"


def merged(source, *elements):
    return Comparison(PageReading(elements), source, find_regions(source)).settled()


def texts(page):
    return [element.text for element in page.elements]


def kinds(page, source):
    return [doubt.kind for doubt in doubts_of(page, source, [])]


def pdf_of(*pages):
    """Each page is a list of contents."""
    with pikepdf.new() as pdf:
        for contents in pages:
            pdf.pages.extend(pikepdf.open(io.BytesIO(page_of(*contents))).pages)
        pdf.save(data := io.BytesIO())
    return data.getvalue()


def read_fast(data, pages=None):
    """As `read` does with the fast effort, but with no OCR engine and no check of the fonts."""
    analyser = Analyser(uses_layer=True, uses_ocr=False)
    given = pages_of(data, PageRanges(pages), Resolution(None), with_text=True)
    results = ((page.number, without_a_model(analyser.analyse(page))) for page in given)
    return Document([replace(result, source="a.pdf", page=number) for number, result in results])
