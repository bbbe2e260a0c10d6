"""The page in headless Chromium."""

import pytest

pytestmark = pytest.mark.slow


def test_the_verdicts_come_first_and_what_is_unfolded_prints(visit, reported):
    page = visit(reported / "outputs/report.html")
    assert page.locator(".verdicts li").count() == 4
    box = page.locator(".verdicts").bounding_box()
    assert box["y"] + box["height"] < 800
    assert page.is_hidden("#model-noise-1") and page.is_hidden("#methods p >> nth=0")
    page.locator(".verdicts li", has_text="noise").get_by_role("link").press("Enter")
    page.emulate_media(media="print")
    assert page.is_visible("#model-noise-1") and page.is_hidden("#methods summary >> nth=0")
    page.emulate_media(media="screen")
    page.click("#unfold")
    page.evaluate("Promise.all([...document.images].map((image) => image.decode()))")
    page.emulate_media(media="print")
    assert page.locator("#methods p").first.is_visible()
    for width in (680, 400):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.emulate_media(media="screen")
