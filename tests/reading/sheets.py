"""Drawn pages, with the DocTags that a good reader would give for them."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

SIZE = 1000, 1400
FIRST = "The harbour master keeps a list of every vessel"
SECOND = "Pilots board outside the bar whenever it blows"
THIRD = "Mooring fees fall due on quarter days without fail"


def sheet(*lines, ink=0, paper=255):
    """Each line is its top, in cells of the grid, and its text."""
    page = Image.new("L", SIZE, paper)
    for top, text in lines:
        ImageDraw.Draw(page).text((100, top * SIZE[1] / 500), text, ink, ImageFont.load_default(24))
    return page.convert("RGB")


def element(top, text, tag="text"):
    return f"<{tag}><loc_48><loc_{top}><loc_350><loc_{top + 10}>{text}</{tag}>\n"


def doctags(*elements):
    return "<doctag>" + "".join(elements) + "</doctag>"


def scanned(page, seed=0, back=0.12):
    """Grey, uneven, grainy, skewed and dusty, with an edge's shadow and the other side showing."""
    other = sheet(*((top, FIRST) for top in range(40, 440, 14))).convert("L")
    other = other.transpose(Image.Transpose.FLIP_LEFT_RIGHT).filter(ImageFilter.GaussianBlur(1.5))
    front = np.asarray(page.convert("L").rotate(1.2, Image.Resampling.BICUBIC, fillcolor=255))
    light = np.linspace(0.92, 0.8, SIZE[0]) * (1 - back * (1 - np.asarray(other) / 255))
    grey = front * light + np.random.default_rng(seed).normal(0, 4, front.shape)
    scan = Image.fromarray(grey.clip(0, 255).astype(np.uint8))
    pen = ImageDraw.Draw(scan)
    pen.rectangle((0, 0, 8, SIZE[1]), 40)
    for x, y, radius in ((45, 400, 14), (45, 1000, 14), (600, 700, 1), (300, 1200, 2)):
        pen.circle((x, y), radius, 20)
    return scan.convert("RGB")
