"""How the time to structure and export stored pages grows with their number."""

import time

from benchmarks.timing import header, row
from mlx_rep import Cell, Document, Element, Result
from mlx_rep.result.elements import Span, table

FEW, MANY = 50, 500
SENTENCE = "The harbour office keeps a list of every boat that stays for more than one night. "


def page(number: int) -> Result:
    """Prose that runs on, with a heading, a note and a figure; or a part of one long table."""

    def text(words: str, top: float, kind: str = "text", size: int = 10, **more) -> Element:
        box = (0.3, top, 0.9, top + 0.05)
        return Element(kind, words, box, "text-layer", type_size=size, font="Serif", **more)

    cells = (Cell(f"{number * y}.{x}", y, x) for y in range(40) for x in range(4))
    prose = [
        text(f"{number}.1 Dues", 0.1, "section_header", 14),
        *(text(SENTENCE * 4, 0.16 + n / 16, styles=(Span("bold", 4, 11),)) for n in range(7)),
        Element("picture", box=(0.3, 0.6, 0.9, 0.7)),
        text("Figure 1: The quay", 0.7, size=8),
        text(SENTENCE + "It ebbs.¹ It flows at", 0.8),
        text("¹ Twice a day.", 0.88, size=8),
    ]
    elements = prose if number % 25 < 15 else [table(cells, box=(0.1, 0.1, 0.9, 0.9))]
    return Result(source="a.pdf", page=number, elements=elements)


def seconds(count: int, export: str) -> float:
    document = Document([page(number) for number in range(1, count + 1)])
    began = time.perf_counter()
    getattr(document, export)()
    return time.perf_counter() - began


if __name__ == "__main__":
    header("Seconds", ["Export", f"{FEW} pages", f"{MANY} pages", "Ratio"])
    for export in ("to_markdown", "to_text", "to_docling"):
        seconds(1, export)
        few, many = seconds(FEW, export), seconds(MANY, export)
        row(export, f"{few:.2f}", f"{many:.2f}", f"{many / few:.1f}")
