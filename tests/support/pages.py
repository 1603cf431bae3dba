"""Pages as a reader meets them: from a server that names no charset, on a phone, in the dark."""

import io
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

PHONE = {"viewport": {"width": 375, "height": 667}, "is_mobile": True, "has_touch": True}
DARK_PHONE = PHONE | {"color_scheme": "dark"}


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send_error(self, *_):  # a page without a head asks for an icon
        self.send_response(204)
        self.end_headers()


@contextmanager
def served_page(browser, path, fragment="", **options):
    """Open the file at `path` from 127.0.0.1. It may log nothing, and ask no other host."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=path.parent)) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        site, complaints = f"http://127.0.0.1:{server.server_port}/", []
        page = browser.new_page(**options)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        allowed = site, "data:", "blob:"
        page.on("request", lambda r: r.url.startswith(allowed) or complaints.append(r.url))
        try:
            page.goto(site + path.name + fragment)
            yield page
        finally:
            page.close()
            server.shutdown()
    assert complaints == []


def assert_readable_on_a_dark_phone(page):
    """The page is as wide as the phone, and on the screen it is dark with some light marks."""
    width = PHONE["viewport"]["width"]
    assert page.evaluate("[innerWidth, document.documentElement.scrollWidth]") == [width, width]
    image = pytest.importorskip("PIL.Image").open(io.BytesIO(page.screenshot(full_page=True)))
    counts = image.convert("L").histogram()
    assert sum(counts[:64]) > 0.8 * sum(counts) and 0 < sum(counts[190:]) < 0.06 * sum(counts)
