"""Seeded pages with known text, and simple scenes to describe."""

from __future__ import annotations

import random
import textwrap
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

WIDTH, HEIGHT, MARGIN = 1536, 2048, 150
FONT_FOLDER = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
FONTS = ["DejaVuSans.ttf", "DejaVuSerif.ttf", "STIXGeneral.ttf"]

SUBJECTS = [
    "The council", "Our supplier", "A local firm", "The night crew", "The inspector", "Each tenant",
]  # fmt: skip
VERBS = ["repaired", "measured", "approved", "painted", "photographed", "cleared", "insured"]
OBJECTS = [
    "the loading bay", "both windows", "a steel gate", "the boiler room", "the garden wall",
]  # fmt: skip
ENDINGS = [
    "last week", "before noon", "without delay", "in early June", "at no cost", "after the storm",
]  # fmt: skip
TOPICS = [
    "Introduction", "Safety", "Installation", "Wiring", "Operation", "Cleaning", "Storage",
    "Repairs", "Warranty", "Transport", "Calibration", "Disposal", "Glossary", "Appendix",
]  # fmt: skip
FIELDS = [
    "Name",
    "Surname",
    "Address",
    "City",
    "Postcode",
    "Country",
    "Telephone",
    "Email",
    "Employer",
    "Date",
    "Signature",
]
GOODS = [
    "Bolts", "Washers", "Hinges", "Rivets", "Clamps", "Springs", "Brackets", "Screws", "Hooks",
    "Nails",
]  # fmt: skip


class Sheet:
    """A page being written from the top down, which remembers what it says."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.image = Image.new("RGB", (WIDTH, HEIGHT), "white")
        self.draw = ImageDraw.Draw(self.image)
        self.size = rng.choice([32, 36, 40])
        self.use(rng.choice(FONTS))
        self.y = MARGIN
        self.lines: list[str] = []

    def use(self, font: str) -> None:
        self.font = ImageFont.truetype(FONT_FOLDER / font, self.size)

    def skip(self, lines: float = 1) -> None:
        self.y += int(self.size * 1.5 * lines)

    def title(self, text: str) -> None:
        self.draw.text((MARGIN, self.y), text, "black", self.font.font_variant(size=self.size + 20))
        self.lines.append(text)
        self.skip(2.2)

    def line(self, text: str) -> None:
        self.draw.text((MARGIN, self.y), text, "black", self.font)
        self.lines.append(text)
        self.skip()

    def filled(self, left: str, filler: str, right: str = "") -> None:
        """A line whose middle is a leader or a blank, out to the right margin."""
        room = WIDTH - 2 * MARGIN - self.font.getlength(f"{left}  {right}")
        self.line(f"{left} {filler * int(room / self.font.getlength(filler))} {right}")
        self.skip(0.5)

    def table(self, rows: list[list[str]]) -> None:
        width, height = (WIDTH - 2 * MARGIN) // len(rows[0]), self.size * 2
        for row in rows:
            for column, cell in enumerate(row):
                x = MARGIN + column * width
                self.draw.rectangle((x, self.y, x + width, self.y + height), None, "black", 2)
                self.draw.text((x + 16, self.y + self.size // 2), cell, "black", self.font)
            self.lines.append(" ".join(row))
            self.y += height

    def sentence(self) -> str:
        return " ".join(map(self.rng.choice, (SUBJECTS, VERBS, OBJECTS, ENDINGS))) + "."


def prose(sheet: Sheet) -> None:
    sheet.title(sheet.rng.choice(["Site report", "Letter to residents", "Minutes"]))
    for _ in range(3):
        for line in textwrap.wrap(" ".join(sheet.sentence() for _ in range(3)), 54):
            sheet.line(line)
        sheet.skip()


def contents(sheet: Sheet) -> None:
    sheet.title("Contents")
    leader, number = sheet.rng.choice([". ", "."]), 1
    for topic in sheet.rng.sample(TOPICS, 7):
        sheet.filled(topic, leader, str(number := number + sheet.rng.randint(2, 19)))


def form(sheet: Sheet) -> None:
    sheet.title(sheet.rng.choice(["Application form", "Visitor record"]))
    for field in sheet.rng.sample(FIELDS, 7):
        sheet.filled(f"{field}:", "_")


def table(sheet: Sheet) -> None:
    sheet.title("Stock count")
    numbers = ["0", "100", "100", "200", "1100", "2200", "2200"]
    body = [[name, *sheet.rng.choices(numbers, k=3)] for name in sheet.rng.sample(GOODS, 7)]
    sheet.table([["Item", "Ordered", "Received", "Spare"], *body])


def identifiers(sheet: Sheet) -> None:
    sheet.title("Transfer log")
    for _ in range(3):
        sheet.line(f"Reference {uuid.UUID(int=sheet.rng.getrandbits(128))}")
        sheet.line(f"Account {sheet.rng.randrange(10**5):012d} paid {sheet.rng.randint(1, 9)}00000")
        sheet.skip()


def code(sheet: Sheet) -> None:
    sheet.title("Listing")
    sheet.use("DejaVuSansMono.ttf")
    for name in map(str.lower, sheet.rng.sample(GOODS, 3)):
        sheet.line(f"def count_{name}(store):")
        sheet.line(f"    if store.{name} is None:")
        sheet.line("        return 0")
        sheet.line(f"    return len(store.{name})")
        sheet.skip()


def verse(sheet: Sheet) -> None:
    sheet.title("Work song")
    refrain = sheet.rng.choice(["Haul away, the tide is turning", "Carry me home by morning"])
    for _ in range(3):
        for line in (sheet.sentence(), refrain, refrain):
            sheet.line(line)
        sheet.skip()


def sparse(sheet: Sheet) -> None:
    sheet.skip(sheet.rng.randint(0, 12))
    sheet.title(f"{sheet.rng.choice(['Part', 'Chapter', 'Section'])} {sheet.rng.randint(2, 9)}")


def blank(sheet: Sheet) -> None:
    sheet.draw.rectangle((0, 0, WIDTH, HEIGHT), (sheet.rng.randint(240, 255),) * 3)


def scanned(image: Image.Image, rng: random.Random) -> Image.Image:
    """The page as a cheap scanner gives it: skewed, soft and grainy."""
    angle = rng.choice([-1, 1]) * rng.uniform(0.8, 2)
    image = image.rotate(angle, Image.Resampling.BICUBIC, fillcolor="white")
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.8)), dtype=float)
    grain = np.random.default_rng(rng.getrandbits(32)).normal(-12, 14, (HEIGHT, WIDTH, 1))
    return Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8))


@dataclass(frozen=True)
class Page:
    name: str
    half: str
    image: Image.Image
    text: str


# Each half holds these twelve, drawn from its own seeds. True marks a scanned page.
KINDS: list[tuple[Callable[[Sheet], None], bool]] = [
    *(
        (kind, False)
        for kind in (prose, contents, form, table, identifiers, code, verse, sparse, blank)
    ),
    *((kind, True) for kind in (contents, form, table)),
]


def pages(halves: tuple[str, ...] = ("tune", "report")) -> list[Page]:
    drawn = []
    for half in halves:
        for kind, is_scanned in KINDS:
            name = f"{half}-{kind.__name__}{'-scanned' * is_scanned}"
            sheet = Sheet(random.Random(name))
            kind(sheet)
            image = scanned(sheet.image, sheet.rng) if is_scanned else sheet.image
            drawn.append(Page(name, half, image, "\n".join(sheet.lines)))
    return drawn


def scenes() -> list[Page]:
    """Eight pictures to describe: four of coloured shapes and four of the pages."""
    drawn = []
    for number in range(4):
        rng = random.Random(number)
        image = Image.new("RGB", (512, 512), rng.choice(["white", "skyblue", "wheat"]))
        draw = ImageDraw.Draw(image)
        for _ in range(2 + 4 * number):
            x, y, side = rng.randrange(400), rng.randrange(400), rng.randint(40, 110)
            shape = rng.choice([draw.ellipse, draw.rectangle])
            shape((x, y, x + side, y + side), rng.choice(["red", "green", "navy", "orange"]))
        drawn.append(Page(f"scene-shapes-{number}", "scene", image, ""))
    wanted = {"tune-contents", "tune-table", "report-form", "report-verse"}
    return drawn + [
        Page(f"scene-{p.name}", "scene", p.image, "") for p in pages() if p.name in wanted
    ]
