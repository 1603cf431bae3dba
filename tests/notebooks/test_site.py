"""The static site: its pages and a lesson in Chromium, and every lesson under Node."""

import json
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

pytest.importorskip("jupyterlite_core")
pytest.importorskip("sphinx")
pytest.importorskip("playwright")
pytest.importorskip("nbclient")

from playwright.sync_api import expect

from notebooks import build_site
from notebooks.refresh import COURSE, SOLUTIONS, is_exercise, names, read
from tests.notebooks.lab import PATIENCE, Lesson

pytestmark = [
    pytest.mark.download,
    pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js"),
]
FIRST = "notebooks/01-string-diagrams.ipynb"


def code_cells(path):
    return [cell for cell in read(path).cells if cell.cell_type == "code"]


def needs_torch(name):
    return any("import torch" in cell.source for cell in code_cells(COURSE / name))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    build_site.build(folder)
    return folder


@pytest.fixture(scope="module")
def address(site):
    # Below the root of its host, as GitHub Pages puts a project.
    handler = partial(SimpleHTTPRequestHandler, directory=site.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{site.name}"
        server.shutdown()


@pytest.fixture
def visitor(browser, address):
    """A page at the root of the site, with each request that failed or left the site."""
    page, faults = browser.new_page(), []
    page.on(
        "request", lambda r: r.url.startswith((address, "data:", "blob:")) or faults.append(r.url)
    )
    page.on("response", lambda response: response.status < 400 or faults.append(response.url))
    page.on("pageerror", faults.append)
    page.goto(f"{address}/")
    yield page, faults
    page.close()


def test_every_page_of_the_manual_opens_with_its_pictures_and_links(visitor, site, address):
    page, faults = visitor
    pages = [site / "index.html", site / "notebooks" / "README.html", *site.glob("docs/**/*.html")]
    anchors, links = {}, set()
    for path in pages:
        page.goto(f"{address}/{path.relative_to(site).as_posix()}")
        anchors[path] = set(page.evaluate("[...document.querySelectorAll('[id]')].map(e => e.id)"))
        links |= set(page.evaluate("[...document.querySelectorAll('a[href]')].map(a => a.href)"))
        assert page.evaluate("[...document.images].filter(i => !i.naturalWidth).length") == 0, path
    assert faults == [] and len(pages) > 40
    for link in (
        urlsplit(link.removeprefix(address)) for link in links if link.startswith(address)
    ):
        target = site / unquote(link.path).lstrip("/")
        assert target.is_file(), link
        assert not link.fragment or target not in anchors or link.fragment in anchors[target], link
        for path in parse_qs(link.query).get("path", ()):
            assert (site / "files" / path).exists(), link


def test_the_search_finds_a_function(visitor):
    page, _ = visitor
    page.locator("input.sidebar-search").click()
    page.keyboard.type("verify_theorem\n")
    expect(page.locator("ul.search a").first).to_contain_text("verify_theorem", timeout=30_000)


def test_a_lesson_is_one_click_from_the_root(visitor):
    page, _ = visitor
    page.locator("article").get_by_role("link", name="first lesson").click()
    expect(page.locator(".jp-Notebook h1").first).to_contain_text(
        "String diagrams", timeout=120_000
    )


@pytest.mark.parametrize("start", ["lab/index.html", ""])
def test_a_link_to_the_gallery_in_the_lab_shows_every_picture(visitor, address, start):
    page, _ = visitor
    page.goto(f"{address}/{start}?path=docs/gallery.md")
    count = (COURSE.parent / "docs" / "gallery.md").read_text(encoding="utf-8").count("![")
    shown = "[...document.querySelectorAll('.jp-MarkdownViewer img')].filter(i => i.naturalWidth)"
    page.wait_for_function(f"{shown}.length == {count}", timeout=120_000)


def test_a_lesson_runs_in_a_browser_with_no_other_host(browser, address):
    name = "03-learn.ipynb"
    cells, solved = code_cells(COURSE / name), code_cells(SOLUTIONS / name)
    lesson = Lesson(browser, f"{address}/lab/index.html?path=notebooks/{name}")
    lesson.run_all(len(cells))
    expect(lesson.page.locator('[data-mime-type="application/vnd.jupyter.stderr"]')).to_have_count(
        0
    )

    last = lesson.cells.last
    expect(last.locator(".catlearn-verdict > b").first).to_have_text("refuted")
    lesson.run_instead(last, [*filter(is_exercise, solved)][-1].source, len(cells) + 1)
    expect(last.locator(".catlearn-verdict > b").first).to_have_text("proved")
    assert lesson.outside == []


# The text of the copy that JupyterLite keeps of a file, or "" if it has none.
STORED = """async (path) => {
  const result = (asked) => new Promise((done) => (asked.onsuccess = () => done(asked.result)));
  const site = new URL("..", location.href).pathname;
  const database = await result(indexedDB.open(`JupyterLite Storage - ${site}`));
  const file = await result(database.transaction("files").objectStore("files").get(path));
  database.close();
  return file ? JSON.stringify(file.content.cells) : "";
}"""


@pytest.fixture
def republish(site):
    """Changes some text in the site's lesson 1, as a teacher's next build would."""
    served = site / "files" / FIRST
    before = served.read_bytes()
    source = (COURSE.parent / FIRST).read_bytes()
    yield lambda old, new: served.write_bytes(build_site.publish(source.replace(old, new)))
    served.write_bytes(before)


def wait_until_stored(page, text):
    for _ in range(200):  # far less than the two minutes that JupyterLab would wait unasked
        if text in page.evaluate(STORED, FIRST):
            return
        page.wait_for_timeout(100)
    pytest.fail(f"{text!r} was not saved.")


def test_an_opened_lesson_is_corrected_and_an_edit_survives_a_reload(browser, address, republish):
    lesson = Lesson(browser, f"{address}/lab/index.html?path={FIRST}")
    page, title = lesson.page, lesson.page.locator(".jp-Notebook h1").first
    wait_until_stored(page, "1. String diagrams")

    republish(b"1. String diagrams", b"1. Corrected once")
    lesson.reload()
    expect(title).to_contain_text("Corrected once", timeout=PATIENCE)

    lesson.cells.first.locator(".cm-content").click()
    page.keyboard.press("Control+End")
    page.keyboard.type("  # my answer")
    wait_until_stored(page, "# my answer")

    republish(b"1. String diagrams", b"1. Corrected twice")
    lesson.reload()
    expect(lesson.cells.first).to_contain_text("# my answer", timeout=PATIENCE)
    expect(title).to_contain_text("Corrected once")
    assert lesson.outside == []
    page.context.close()


def show_outputs(page, address, name):
    """Open a lesson in a window so tall that JupyterLab shows all of its saved outputs."""
    page.set_viewport_size({"width": 1280, "height": 15_000})
    page.goto(f"{address}/lab/index.html?path=notebooks/{name}")
    page.locator(".jp-Notebook h2", has_text="What to remember").wait_for(timeout=PATIENCE)


def test_saved_outputs_show_as_they_were_made(visitor, address):
    page, _ = visitor
    show_outputs(page, address, "03-learn.ipynb")
    formula = page.locator(".jp-CodeCell", has_text="weight.formulas()").locator("mjx-container")
    formula.wait_for(timeout=PATIENCE)
    assert formula.locator("mjx-c").count() > 10 and formula.locator(".mjx-c2C").count() == 0  # ","
    graph = page.locator(".jp-CodeCell", has_text="to_graphviz").locator("img")
    assert graph.evaluate("image => image.naturalWidth") > 100


def test_the_pictures_of_lesson_12_fit_a_small_laptop(visitor, address):
    page, _ = visitor
    show_outputs(page, address, "12-theories.ipynb")
    page.locator(".jp-CodeCell", has_text="snake.derivation").locator("img").wait_for()
    overflow = "images => images.map((i) => i.parentNode.scrollWidth - i.parentNode.clientWidth)"
    assert set(page.locator(".jp-OutputArea img").evaluate_all(overflow)) == {0}


def run_in_pyodide(site, sources):
    command = ["node", Path(__file__).with_name("run_cells.mjs"), site / "static" / "pyodide"]
    done = subprocess.run(
        command, input=json.dumps(sources), capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("name", [name for name in names() if not needs_torch(name)])
def test_every_cell_runs_in_pyodide(site, name):
    cells = code_cells(SOLUTIONS / name)
    outputs = run_in_pyodide(site, [cell.source for cell in cells])
    for cell, shown in zip(cells, outputs, strict=True):
        saved = cell.outputs[-1].get("data", {}) if cell.outputs else {}
        assert set(shown) == set(saved), cell.source
        if saved.get("text/plain", "").startswith(("Proved", "Refuted")):
            assert shown["text/plain"].split()[0] == saved["text/plain"].split()[0], cell.source


def test_a_long_run_returns_in_pyodide_and_resumes(site):
    source = """
import warnings
from catlearn import L, nn, train
from catlearn.training import engine

engine.BROWSER_SECONDS = 1
task = L(0.01)(nn.dense(1, 1)), [0, 1, 2], [1, 3, 5]
with warnings.catch_warnings(action="ignore"):
    run = train(*task, epochs=10**9)
later = train(*task, resume=run)
run.status, later.status, later.epochs - run.epochs
"""
    assert run_in_pyodide(site, [source])[0]["text/plain"] == "('interrupted', 'finished', 1)"


def test_a_lesson_that_needs_pytorch_says_so():
    for name in filter(needs_torch, names()):
        assert "only for reading" in read(COURSE / name).cells[0].source


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(SystemExit, match="something other than a site"):
        build_site.build(tmp_path)
    assert (tmp_path / "thesis.tex").exists()
