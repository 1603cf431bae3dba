"""Build the manual as web pages, with Sphinx. `notebooks/build_site.py` adds the course to them.

python docs/build_manual.py folder [HTML for the front page]
"""

import inspect
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import ModuleType

import catlearn
from catlearn.categories.morphism import Morphism

ROOT = Path(__file__).resolve().parents[1]
LINK = re.compile(r"\[([^]]*)\]\(([^)#]+)(#[^)]*)?\)")


def build(folder: Path, front_page_html: str = "") -> None:
    """Write the pages into `folder`. `front_page_html` is added to the front page as it is."""
    with tempfile.TemporaryDirectory() as name:
        source = Path(name, "source")
        write_pages(source, front_page_html)
        write_reference(source / "docs")
        options = ["--quiet", "--fail-on-warning", "-c", ROOT / "docs", "-d", Path(name, "trees")]
        if subprocess.run([sys.executable, "-m", "sphinx", *options, source, folder]).returncode:
            sys.exit("Sphinx could not build the manual.")


def write_pages(source: Path, front_page_html: str) -> None:
    """Copy the Markdown pages. The README becomes the front page."""
    shutil.copytree(ROOT / "docs", source / "docs", ignore=shutil.ignore_patterns("__pycache__"))
    (source / "notebooks").mkdir()
    for page in [*ROOT.glob("docs/*.md"), ROOT / "notebooks" / "README.md"]:
        text = with_site_links(page, "../")
        (source / page.relative_to(ROOT)).write_text(text, encoding="utf-8")
    front = with_site_links(ROOT / "README.md", "")
    raw = f"```{{raw}} html\n{front_page_html}\n```\n" if front_page_html else ""
    (source / "index.md").write_text(f"{front}\n{raw}\n{navigation(front)}", encoding="utf-8")


def with_site_links(page: Path, to_root: str) -> str:
    """Return the text of `page`, with each link to a notebook opening it in JupyterLite."""

    def relink(link: re.Match) -> str:
        target = (page.parent / link[2]).resolve()
        if target == ROOT / "README.md":
            return f"[{link[1]}]({to_root}index.md{link[3] or ''})"
        is_in_course = target.suffix == ".ipynb" or target == ROOT / "notebooks" / "solutions"
        if is_in_course and target.exists():
            path = target.relative_to(ROOT).as_posix()
            return f"[{link[1]}]({to_root}lab/index.html?path={path}){{.external}}"
        return link[0]

    return LINK.sub(relink, page.read_text(encoding="utf-8"))


def navigation(front_page: str) -> str:
    """Return the side bar, which has a heading for each row of the README's table of pages."""
    rows = re.findall(r"^\| (\w[\w ]*) \| (\[.*) \|$", front_page.split("## Manual")[1], re.M)
    return "\n".join(
        toctree([link[2] for link in LINK.finditer(links)], f":caption: {topic}\n:hidden:")
        for topic, links in rows
    )


def toctree(pages: list[str], options: str) -> str:
    return "\n".join(["```{toctree}", options, "", *pages, "```", ""])


def write_reference(docs: Path) -> None:
    """Write a page for each public module, and one for the classes that calls return."""
    things = [getattr(catlearn, name) for name in catlearn.__all__]
    modules = [catlearn, *(thing for thing in things if isinstance(thing, ModuleType))]
    seen: set[type] = set()
    pages = {module.__name__: entries_of(module, seen) for module in modules}
    pages["Every morphism"] = [class_entry(Morphism, Morphism.__module__, inherited="object")]
    pages["What calls return"] = [class_entry(cls, cls.__module__) for cls in returned_classes()]
    (docs / "reference").mkdir()
    names = [f"reference/{title.lower().replace(' ', '-')}" for title in pages]
    for name, (title, entries) in zip(names, pages.items(), strict=True):
        text = "\n".join([title, "=" * len(title), "", *entries])
        (docs / f"{name}.rst").write_text(text, encoding="utf-8")
    with (docs / "reference.md").open("a", encoding="utf-8") as page:
        page.write("\n" + toctree(names, ":maxdepth: 1"))


def entries_of(module: ModuleType, seen: set[type]) -> list[str]:
    """Return a directive for each public name of `module`, but for the classes already `seen`."""
    entries = [f".. automodule:: {module.__name__}\n"]
    for name in sorted(module.__all__, key=str.lower):
        thing, path = getattr(module, name), f"{module.__name__}.{name}"
        if isinstance(thing, ModuleType):
            continue
        if inspect.isroutine(thing):
            entries.append(f".. autofunction:: {path}\n")
        elif inspect.isclass(thing) and thing.__module__.startswith("catlearn"):
            if thing not in seen:
                entries.append(class_entry(thing, module.__name__))
            seen.add(thing)
        else:
            entries.append(f".. autodata:: {path}\n   :no-value:\n")
    return entries


def class_entry(cls: type, module: str, inherited: str = "") -> str:
    """Return the directive for a class, with what it inherits from classes below `inherited`."""
    is_morphism = issubclass(cls, Morphism)
    stops = inherited or "Morphism, Diagram, BaseException, list, tuple, object"
    signature = "()" if is_morphism else ""  # a morphism is made by the class's methods
    lines = [f".. autoclass:: {module}.{cls.__name__}{signature}", ":members:"]
    return "\n   ".join([*lines, f":inherited-members: {stops}"]) + "\n"


def returned_classes() -> list[type]:
    """Return the classes that users meet only as the result of a call."""
    learner = catlearn.L(1)(catlearn.nn.scale())
    trace = learner.trace((1,), 1, 1)
    refuted = catlearn.prove(catlearn.nn.activation("square"), catlearn.nn.activation(None))
    doubling = catlearn.Rule("twice", learner, learner)
    examples = [
        learner.formulas(),
        learner.draw(),
        learner.matches(doubling)[0],
        trace,
        trace.frames()[0],
        trace.table(),
        refuted.counterexample,
        catlearn.losses.quadratic.hypothesis,
        catlearn.train(learner, [1], [1]).losses,
    ]
    return [type(example) for example in examples]


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    build(Path(sys.argv[1]), *sys.argv[2:])
