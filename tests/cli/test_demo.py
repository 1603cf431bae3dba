import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import catlearn
from catlearn.cli import main
from tests.support.pages import DARK_PHONE, assert_readable_on_a_dark_phone, served_page


def python(*arguments, cwd=None):
    root = str(Path(catlearn.__file__).parent.parent)
    environment = os.environ | {"PYTHONPATH": root, "PATH": "", "PYTHONIOENCODING": "ascii"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return python("-m", "catlearn", "demo", cwd=folder), folder / "catlearn-demo.html"


def test_the_demo(demo):
    done, path = demo
    assert done.returncode == 0, done.stderr
    assert re.search(r"for all d, n: proved\nPictures .* 3 steps: proved", done.stdout)
    assert re.search(r"Theorem .*: proved\nMistake .*: refuted", done.stdout)
    assert int(re.search(r"\((\d+)%\)", done.stdout)[1]) >= 95
    page = path.read_text(encoding="ascii")
    assert page.count("<svg") + page.count("<img") == 7 and "<script" not in page
    assert not re.search("<sub>[^<]*&#178;", page)  # a square is no part of an index
    assert not re.search(r"""(src|href)=["'](?!data:|#)|url\((?!["']?(data:|#))|@import""", page)


def test_the_page_on_a_dark_phone(browser, demo):
    with served_page(browser, demo[1], **DARK_PHONE) as page:
        assert "any permutation σ" in page.inner_text("body")
        # A picture shrinks to three quarters of its width, and then scrolls.
        is_legible = "all => all.every(image => image.width >= 0.75 * image.naturalWidth - 1)"
        assert page.locator("img").evaluate_all(is_legible)
        assert_readable_on_a_dark_phone(page)


def test_a_page_that_cannot_be_written(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path / "missing" / "page.html")]) == 2
    assert re.fullmatch(r"catlearn demo: Cannot write .* no folder .*\n", capsys.readouterr().err)


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"catlearn {catlearn.__version__}\n"


def test_importing_every_public_name_loads_no_extra():
    done = python("-c", "import sys; from catlearn import *; print(*sys.modules)")
    assert done.returncode == 0, done.stderr
    heavy = {"torch", "jax", "onnx", "discopy", "pandas", "matplotlib", "IPython", "pygraphviz"}
    assert not heavy & set(done.stdout.split())
