import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from mlx_rep import Document, Doubt, Element, Result
from tests.report.conftest import HOSTILE
from tests.tiny import picture

pytestmark = pytest.mark.browser


@pytest.fixture
def browse(tmp_path):
    """Opens a report on a narrow screen, and checks that it runs and fetches nothing."""
    with sync_playwright() as playwright:
        chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 380, "height": 900}
        )
        requests = []
        page.on("request", lambda request: requests.append(request.url))

        def show(html):
            (path := tmp_path / "report.html").write_text(html, "utf-8")
            page.goto(path.as_uri())
            assert page.evaluate("window.ran") is None
            assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
            return page

        yield show
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_details_show_on_hover_and_hostile_text_stays_text(hostile, browse):
    page, markup = browse(hostile.to_html()), hostile.text.removesuffix(" yes 7")
    assert markup in page.inner_text(".prompt")
    assert page.inner_text(".answer") == markup + " <b>no yes 7"

    token = page.locator(".answer > .token").last
    assert not token.locator(".tip").is_visible()
    token.hover()
    assert token.locator(".tip").is_visible()
    assert "Masked as structure" in token.locator(".tip").inner_text()


def test_pointing_at_an_element_shows_its_box(browse):
    elements = [
        Element("text", "First", (0.1, 0.1, 0.9, 0.2)),
        Element("text", HOSTILE, (0.1, 0.5, 0.9, 0.6)),
    ]
    page = browse(Document([Result(elements=elements)], [], lambda _: picture()).to_html())
    page.locator(".e1").hover()
    outlines = [
        page.locator(n).evaluate("e => getComputedStyle(e).outlineStyle") for n in (".b0", ".b1")
    ]
    assert (outlines, page.inner_text(".e1")) == (["none", "solid"], HOSTILE)


def test_a_doubt_is_drawn_where_it_is_on_the_page_and_marked_in_the_text(browse):
    doubt = Doubt("unread", HOSTILE, 2, 2 + len(HOSTILE), (0.25, 0.5, 0.75, 0.6))
    read = Result(text=f"A {HOSTILE}", markdown=HOSTILE, source=HOSTILE, doubts=[doubt])
    page = browse(Document([read], [], lambda _: picture(size=(300, 400))).to_html())
    sheet, box = (page.locator(name).bounding_box() for name in (".sheet > img", ".box"))
    place = [(box[at] - sheet[at]) / sheet[size] for at, size in (("x", "width"), ("y", "height"))]
    assert place == pytest.approx([0.25, 0.5], abs=0.01)
    assert "".join(page.locator(".answer mark").all_inner_texts()) == HOSTILE
