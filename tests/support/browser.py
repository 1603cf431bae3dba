"""A page in Chromium that may log nothing and ask for nothing."""

from contextlib import contextmanager


@contextmanager
def quiet_page(browser, path):
    complaints, page = [], browser.new_page()
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or complaints.append(r.url))
    page.goto(path.as_uri())
    yield page
    assert complaints == []
