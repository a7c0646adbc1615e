import pytest
from PIL import Image, ImageDraw

from mlx_rep.reading.page import Page
from mlx_rep.reading.page.ink import GRID
from mlx_rep.result.elements import Box
from tests.reading.sheets import FIRST, scanned, sheet
from tests.tiny import picture

PROSE = sheet(*((top, FIRST) for top in range(60, 200, 14)))


@pytest.mark.parametrize(
    ("page", "is_blank"),
    [
        (sheet(), True),
        (sheet(paper=0), True),
        (scanned(sheet()), True),
        (scanned(sheet(), back=0.3), True),
        (scanned(sheet((200, FIRST), ink=205)), False),
        (sheet((200, "Draft"), ink=215), False),
        (sheet((450, "7")), False),
        (sheet((200, FIRST), ink=255, paper=0), False),
        (picture(size=(300, 300)), False),
    ],
)
def test_only_a_page_without_writing_is_blank(page, is_blank):
    assert Page(page).ink.is_blank == is_blank


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("page", [PROSE, scanned(PROSE)], ids=["clean", "scanned"])
def test_sideways_pages(page, turns):
    assert Page(page.rotate(90 * turns, expand=True)).ink.is_sideways == bool(turns % 2)


@pytest.mark.parametrize("turns", range(4))
def test_a_box_is_reported_on_the_page_as_it_was_given(turns):
    given = Image.new("L", (GRID, GRID))
    ImageDraw.Draw(given).rectangle((50, 100, 199, 124), 255)
    box = Box.scaled(given.rotate(90 * turns).getbbox(), GRID, GRID)
    assert box.turned(-turns) == pytest.approx((0.1, 0.2, 0.4, 0.25))


def test_rules_are_no_writing():
    page = sheet()
    ImageDraw.Draw(page).rectangle((100, 100, 900, 700), outline="black", width=2)
    assert not Page(page).ink.cells.any()
