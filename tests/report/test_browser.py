"""The page in headless Chromium."""

import pytest

pytestmark = pytest.mark.slow


def test_the_first_screen_fits_every_picture_loads_and_all_of_it_prints(visit, reported):
    page = visit(reported / "outputs/report.html")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    overview = "document.querySelector('#overview').getBoundingClientRect().bottom + scrollY"
    assert page.locator("#overview tbody tr").count() == 4
    assert page.evaluate(overview) < 800
    page.evaluate(
        "onbeforeprint = () => { folded = document.querySelector('details:not([open])') }; 0"
    )
    assert page.pdf(format="A4").startswith(b"%PDF")
    assert page.evaluate("folded") is None
    page.emulate_media(media="print")
    for width in (680, 400):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.emulate_media(media="screen")
