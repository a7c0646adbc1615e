"""Pages that really repeat, drawn with their known text."""

from __future__ import annotations

from collections.abc import Iterator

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
    "ledger": (
        "Standing order ledger",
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
