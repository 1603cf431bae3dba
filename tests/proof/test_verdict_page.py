"""A verdict's HTML in Chromium."""

from catlearn import L, nn, prove
from tests.support.pages import DARK_PHONE, assert_readable_on_a_dark_phone, served_page


def verdict():
    first, second, F = nn.dense(2, 2, "tanh").named("σ"), nn.dense(2, 1), L(0.1)
    return prove(F(first >> second), F(first) >> F(second))


def test_a_saved_verdict_on_a_dark_phone(browser, tmp_path):
    proved = verdict()
    (tmp_path / "verdict.html").write_text(proved.to_html(), "utf-8")
    with served_page(browser, tmp_path / "verdict.html", **DARK_PHONE) as page:
        for summary in page.locator("summary:visible").all():
            summary.tap()
        assert not proved.claim.isascii() and proved.claim in page.inner_text("body")
        assert_readable_on_a_dark_phone(page)


def test_it_does_not_darken_a_page_that_holds_it(browser, tmp_path):
    (tmp_path / "notes.html").write_text(f"<p>Notes</p>{verdict().to_html()}", "utf-8")
    with served_page(browser, tmp_path / "notes.html", **DARK_PHONE) as page:
        assert page.locator("p").first.evaluate("x => getComputedStyle(x).color") == "rgb(0, 0, 0)"
