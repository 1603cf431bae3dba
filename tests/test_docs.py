"""The README's and the manual's examples run, and their links lead somewhere."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

from tests.support.interface import members, public_things

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(text_of(p))], ids=lambda p: p.name
)
def test_examples(page, tmp_path, monkeypatch):
    text = text_of(page)
    for extras in re.findall(r"<!-- needs: (.*?) -->", text):
        for extra in extras.split():
            pytest.importorskip(extra)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start(2))
        if block[1] == "python":
            exec(compile("\n" * line + block[2], str(page), "exec"), namespace)
        else:
            test = doctest.DocTestParser().get_doctest(block[2], {}, page.name, str(page), line)
            test.globs = namespace
            assert not runner.run(test, clear_globs=False).failed


def test_the_readme_example_that_needs_pytorch():
    pytest.importorskip("torch")
    (block,) = re.findall(r"^```py\n(.*?)^```", text_of(PAGES[0]), re.MULTILINE | re.DOTALL)
    exec(block, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text_of(page), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([\w./-]+)[)#]", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    listed = set(
        re.findall(r"\(docs/([\w-]+\.md)\)", text_of(ROOT / "README.md").split("## Manual")[1])
    )
    assert listed == {page.name for page in PAGES[1:]}


def test_every_public_name_has_a_docstring():
    things = public_things()
    for name, thing in list(things.items()):
        if inspect.isclass(thing) and thing.__module__.startswith("catlearn"):
            things |= {f"{name}.{key}": member for key, member in members(thing).items()}
    documented = (inspect.isroutine, inspect.isclass, inspect.ismodule, inspect.isdatadescriptor)
    wanted = {
        name: thing for name, thing in things.items() if any(is_(thing) for is_ in documented)
    }
    assert [name for name, thing in wanted.items() if not inspect.getdoc(thing)] == []
