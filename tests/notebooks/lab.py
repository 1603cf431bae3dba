"""A lesson open in JupyterLab or JupyterLite, worked as a student would."""

from urllib.parse import urlsplit

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
PATIENCE = 240_000  # milliseconds


class Lesson:
    def __init__(self, browser, url, **options):
        self.outside = []
        context = browser.new_context(viewport={"width": 1280, "height": 900}, **options)
        context.set_default_timeout(PATIENCE)
        context.route(lambda address: self._is_outside(address), lambda route: route.abort())
        self.page = context.new_page()
        self.page.goto(url)
        self.cells = self.page.locator(".jp-Notebook .jp-CodeCell")
        self._wait_for_kernel()

    def reload(self):
        self.page.reload()
        self._wait_for_kernel()

    def _wait_for_kernel(self):
        self.page.locator('.jp-Notebook-ExecutionIndicator[data-status="idle"]').wait_for()

    def _is_outside(self, address):
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname != "127.0.0.1":
            self.outside.append(address)
            return True
        return False

    def menu(self, title, item):
        self.page.get_by_role("menuitem", name=title, exact=True).click()
        self.page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()

    def run_all(self, count):
        """Run the lesson's `count` cells, with the saved outputs cleared first."""
        self.menu("Edit", "Clear Outputs of All Cells")
        self.menu("Run", "Run All Cells")
        self.has_run(self.cells.last, count)

    def has_run(self, cell, number):
        expect(cell.locator(".jp-InputPrompt")).to_have_text(f"[{number}]:", timeout=PATIENCE)

    def run_instead(self, cell, source, number):
        cell.locator(".cm-content").click()
        self.page.keyboard.press("Control+a")
        self.page.keyboard.insert_text(source)
        self.page.keyboard.press("Control+Enter")
        self.has_run(cell, number)
