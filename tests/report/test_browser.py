import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.browser


def test_details_show_on_hover_and_hostile_text_stays_text(hostile, tmp_path):
    (path := tmp_path / "report.html").write_text(hostile.to_html(), "utf-8")
    with sync_playwright() as playwright:
        chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 380, "height": 900}
        )
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())

        markup = hostile.text.removesuffix(" yes 7")
        assert markup in page.inner_text(".prompt")
        assert page.inner_text(".answer") == markup + " <b>no yes 7"
        assert page.evaluate("window.ran") is None
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]

        token = page.locator(".answer > .token").last
        assert not token.locator(".tip").is_visible()
        token.hover()
        assert token.locator(".tip").is_visible()
        assert "Masked as structure" in token.locator(".tip").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
