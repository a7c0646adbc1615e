"""Born-digital pages, 500 by 700 points, written by hand."""

from mlx_rep import Element
from mlx_rep.inputs.documents import one_page
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.reading.audit import audit
from mlx_rep.reading.merge import merge
from mlx_rep.reading.page import PageReading
from mlx_rep.reading.source import PageSource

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
    return PageSource(page.picture, page.words, page.links)


def at(top, text, kind="text", lines=1):
    return Element(kind, text, (0.09, top / 500, 0.9, (top + 11 * lines) / 500))


def tagged(top, text):
    return f"<text><loc_45><loc_{top}><loc_450><loc_{top + 11}>{text}</text>\n"


def merged(source, *elements):
    return merge(PageReading(elements), source)


def texts(page):
    return [element.text for element in page.elements]


def kinds(page, source):
    return [doubt.kind for doubt in audit(page, source, [])]
