"""Pages drawn with their known text: some that really repeat, and some awkward scans."""

from __future__ import annotations

import random
import textwrap
from collections.abc import Iterator

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

_SIZE, _MARGIN, _PITCH = (1448, 2048), 130, 46

_TABLES = {
    "hotel-bill": (
        "Harbour Hotel: guest bill",
        ["Date", "Item", "Amount"],
        [[f"2024-03-{day:02}", "Room charge", "129.00"] for day in range(1, 32)],
    ),
    "invoices": (
        "Invoices paid in the second quarter",
        ["Invoice", "Customer", "Status"],
        [[f"INV-{2041 + n}", "Northgate Supplies", "Paid"] for n in range(34)],
    ),
    "index": (
        "Standing order index",
        ["Entry", "Description", "Paid", "Balance"],
        [[str(n), "Monthly instalment", "50.00", f"{1500 - 50 * n}.00"] for n in range(1, 31)],
    ),
}
_CLAIMS = (
    "Amendments to the claims",
    [f"Claim {n}. (Cancelled without prejudice)" for n in range(1, 29)],
)


def drawn_pages() -> Iterator[tuple[str, Image.Image, str]]:
    """Each page's name, picture and text."""
    for name, (title, header, rows) in _TABLES.items():
        yield name, *_draw(title, [header, *rows], ruled=True)
    yield "claims", *_draw(_CLAIMS[0], [[line] for line in _CLAIMS[1]], ruled=False)
    yield from _awkward_pages()


def _draw(title: str, rows: list[list[str]], ruled: bool) -> tuple[Image.Image, str]:
    page = Image.new("RGB", _SIZE, "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(26)
    pen.text((_MARGIN, _MARGIN), title, "black", ImageFont.load_default(40))
    width = (_SIZE[0] - 2 * _MARGIN) // len(rows[0])
    for y, row in enumerate(rows, 2):
        for x, cell in enumerate(row):
            left, top = _MARGIN + x * width, _MARGIN + y * _PITCH
            pen.text((left + 12, top + 8), cell, "black", font)
            if ruled:
                pen.rectangle((left, top, left + width, top + _PITCH), outline="grey")
    return page, "\n".join([title, *map(" ".join, rows)])


_PROSE = """\
The harbour office opens at six in summer and at eight in winter. A master who wants a berth
must give the length and draught of the vessel, the port that she last left, and the number of
people aboard. Fees are counted from the hour of arrival, and any part of a day is charged as a
whole one. Fuel may be taken only at the south quay, with engines stopped and a hand standing by.
No waste of any kind is to go over the side. Divers work on the first Monday of each month, and
a blue flag is then shown from the crane. Visitors who stay for longer than a week should leave
a key with the warden, so that their boat can be moved if a gale is forecast. Dogs must be kept
on a lead, and children are not to fish from the pontoons. Complaints go to the clerk in writing."""
_GOODS = """\
anchor shackle fender paddle compass lantern bucket mooring-line bilge-pump chart flare whistle
varnish cleat pulley rudder tiller winch kettle barometer""".split()


def _sheet(colour: str = "white") -> tuple[Image.Image, ImageDraw.ImageDraw]:
    page = Image.new("RGB", _SIZE, colour)
    return page, ImageDraw.Draw(page)


def _scanned(page: Image.Image, degrees: float = 0.6) -> Image.Image:
    tilted = page.rotate(degrees, Image.Resampling.BICUBIC, fillcolor=page.getpixel((1, 1)))
    light = np.linspace(0.96, 0.86, page.width)[None, :, None]
    grain = np.random.default_rng(0).normal(0, 3, (page.height, page.width, 1))
    return Image.fromarray((np.asarray(tilted) * light + grain).clip(0, 255).astype(np.uint8))


def _typewritten() -> tuple[Image.Image, str]:
    page, pen = _sheet()
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans Mono"), 30)
    lines = [f"{n:2}    {line}" for n, line in enumerate(textwrap.wrap(_PROSE, 44), 1)]
    for y, line in enumerate(lines):
        pen.text((_MARGIN, _MARGIN + 88 * y), line, "black", font)
    return _scanned(page), "\n".join(lines)


def _stock(rows: int, pitch: int, colours: list[str]) -> tuple[Image.Image, str]:
    rng = random.Random(rows)
    table = [["Item", "Code", "Stock", "Price"]]
    for n in range(rows):
        name = f"{('Small', 'Large', 'Spare')[n // len(_GOODS)]} {_GOODS[n % len(_GOODS)]}"
        table.append(
            [
                name,
                f"K{rng.randrange(999):03}",
                str(rng.randrange(90)),
                f"{rng.uniform(1, 300):.2f}",
            ]
        )
    page, pen = _sheet()
    font = ImageFont.load_default(min(26, pitch - 9))
    pen.text((_MARGIN, 90), "Table 2. Stock at the chandlery", "black", ImageFont.load_default(28))
    for y, cells in enumerate(table):
        top = 150 + y * pitch
        fill = colours[y % len(colours)]
        pen.rectangle((_MARGIN, top, _SIZE[0] - _MARGIN, top + pitch), fill)
        for x, cell in zip((12, 480, 740, 980), cells):
            pen.text((_MARGIN + x, top + 4), cell, "white" if fill == "navy" else "black", font)
    return page, "\n".join(["Table 2. Stock at the chandlery", *map(" ".join, table)])


def _by_hand() -> tuple[Image.Image, str]:
    """Slanted letters, each a little out of place, on a note that lies on a table."""
    rng = random.Random(0)
    page, pen = _sheet("#6b5540")
    pen.rectangle((200, 250, 1250, 1750), "#efe8d2")
    lines = [f"{n % 4 + 2} {good} for the boat" for n, good in enumerate(_GOODS[:10])]
    path = font_manager.findfont("DejaVu Serif:italic")
    for y, line in enumerate(lines):
        x = 290 + rng.randrange(30)
        for letter in line:
            font = ImageFont.truetype(path, rng.randrange(50, 60))
            pen.text((x, 340 + 135 * y + rng.randrange(8)), letter, "#1b2a6b", font)
            x += font.getlength(letter) - 1
    return _scanned(page, 2), "\n".join(lines)


def _awkward_pages() -> Iterator[tuple[str, Image.Image, str]]:
    """Scans of the kinds that a model boxes and then leaves unread."""
    yield "typewritten", *_typewritten()
    yield "coloured-table", *_stock(14, 60, ["navy", "gold", "palegreen", "salmon"])
    page, text = _stock(58, 30, ["white"])
    yield "long-table", _scanned(page, 0.2), text
    yield "by-hand", *_by_hand()
    page, text = _typewritten()
    yield "upside-down", page.rotate(180), text
