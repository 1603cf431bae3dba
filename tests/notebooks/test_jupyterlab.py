"""A lesson in a real JupyterLab, started as the README says."""

import json
import os
import re
import shutil
import subprocess
import sys
import time

import pytest

pytest.importorskip("jupyterlab")
pytest.importorskip("playwright")
pytest.importorskip("nbclient")

from playwright.sync_api import expect

from notebooks.refresh import COURSE, read
from tests.notebooks.lab import Lesson

NAME = "03-learn.ipynb"


def eventually(condition):
    for _ in range(600):
        if found := condition():
            return found
        time.sleep(0.2)
    pytest.fail("It did not happen in two minutes.")


@pytest.fixture
def address(tmp_path):
    for folder in ("notebooks", "docs"):
        shutil.copytree(COURSE.parent / folder, tmp_path / "clone" / folder)
    readme = (COURSE.parent / "README.md").read_text(encoding="utf-8")
    arguments = re.search(r"bin/jupyter lab(.*)", readme)[1].split()
    quiet = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--LabApp.news_url=None"]
    quiet.append("--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate")
    quiet.append("--LabApp.extension_manager=readonly")
    homes = {f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    settings = os.environ | homes | {"IPYTHONDIR": str(tmp_path), "PYTHONPATH": str(COURSE.parent)}
    command = [sys.executable, "-m", "jupyterlab", *arguments, *quiet]
    with subprocess.Popen(command, cwd=tmp_path / "clone", env=settings) as server:
        try:
            file = tmp_path / "RUNTIME" / f"jpserver-{server.pid}.json"
            info = json.loads(eventually(lambda: file.exists() and file.read_bytes()))
            lesson = os.path.relpath(tmp_path / "clone" / "notebooks" / NAME, info["root_dir"])
            yield f"{info['url']}lab/tree/{lesson}?token={info['token']}"
        finally:
            server.terminate()


def test_keys_work_after_a_click_on_the_player_and_the_manual_opens(browser, address, tmp_path):
    path = tmp_path / "clone" / "notebooks" / NAME
    count = sum(cell.cell_type == "code" for cell in read(path).cells)
    lesson = Lesson(browser, address)
    page = lesson.page
    lesson.run_all(count)

    cell = lesson.cells.filter(has=page.locator(".catlearn-trace")).first
    for _ in range(30):  # JupyterLab shows only the cells near the window
        if cell.locator("button.next").is_visible():
            break
        page.mouse.move(800, 500)
        page.mouse.wheel(0, -400)
        page.wait_for_timeout(200)
    cell.locator("button.next").click()
    expect(cell.locator(".caption")).to_contain_text("2 of")
    page.keyboard.press("ArrowRight")
    expect(cell.locator(".caption")).to_contain_text("3 of")
    page.keyboard.press("Space")
    expect(cell.locator("button.play")).to_have_text("Pause")

    before = path.stat().st_mtime_ns
    page.keyboard.press("Control+s")
    eventually(lambda: page.wait_for_timeout(1) or path.stat().st_mtime_ns != before)
    page.keyboard.press("Shift+Enter")
    lesson.has_run(cell, count + 1)

    page.locator(".jp-WindowedPanel-outer").evaluate("list => list.scrollTo(0, list.scrollHeight)")
    page.get_by_role("link", name="traces", exact=True).click()
    title = (COURSE.parent / "docs" / "tracing.md").read_text(encoding="utf-8").splitlines()[0]
    expect(page.locator(".jp-MarkdownViewer h1")).to_contain_text(title[2:], timeout=60_000)
    assert lesson.outside == []
