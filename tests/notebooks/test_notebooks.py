"""The course runs, its exercises check themselves, and its saved outputs read well."""

import re
from pathlib import Path

import pytest

pytest.importorskip("nbclient")
pytest.importorskip("ipykernel")

from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from notebooks import refresh
from notebooks.refresh import COURSE, SOLUTIONS, is_exercise, read

EXTRAS = ("discopy", "jax", "onnx", "pandas", "torch")
MOST_LINES, MOST_CHARACTERS = 30, 2500
MOST_BYTES = 600_000
PATHS = [folder / name for name in refresh.names() for folder in (COURSE, SOLUTIONS)]

each_notebook = pytest.mark.parametrize(
    "path", PATHS, ids=lambda path: path.relative_to(COURSE).as_posix()
)


def sources(notebook):
    return [(cell.cell_type, cell.source, cell.metadata.get("tags")) for cell in notebook.cells]


def text_shown(output):
    """What a reader sees of an output as text, without its pictures and what is folded away."""
    if output.output_type == "stream":
        return output.text
    if "text/html" not in output.data:
        return output.data["text/plain"]
    html = re.sub(r"<(svg|script|style)\b.*?</\1>|\n", "", output.data["text/html"], flags=re.S)
    while (end := html.find("</details>")) >= 0:  # the first to close has no other inside it
        start = html.rindex("<details", 0, end)
        tag, _, inside = html[start:end].partition(">")
        shown = inside if tag.endswith(" open") else inside.partition("</summary>")[0] + "<br>"
        html = html[:start] + shown + html[end:].removeprefix("</details>")
    return re.sub(r"<[^>]*>", "", re.sub(r"</(tr|li|p|summary)>|<br>", "\n", html))


def check_outputs(notebook, path):
    expected = "Proved" if path.parent == SOLUTIONS else "Refuted"
    exercises = list(filter(is_exercise, notebook.cells))
    assert len(exercises) >= 2
    for cell in exercises:
        assert cell.outputs[-1].data["text/plain"].startswith(expected), cell.source
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            assert output.output_type != "error" and output.get("name") != "stderr", output
            text = text_shown(output)
            assert text.count("\n") <= MOST_LINES and len(text) <= MOST_CHARACTERS, cell.source
            assert not re.search(r" at 0x[0-9a-f]+|/(tmp|home|Users)/|site-packages", text), text
            assert not re.search(r"\b_x\b", text), text  # one of sympy's dummy variables


@each_notebook
def test_runs_from_an_empty_folder_and_leaves_it_empty(path, tmp_path):
    notebook = read(path)
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    for module in re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE):
        if module in EXTRAS:
            pytest.importorskip(module)
    check_outputs(refresh.executed(notebook, tmp_path), path)
    assert list(tmp_path.iterdir()) == []


@each_notebook
def test_saved_outputs(path):
    notebook = read(path)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1)), "run notebooks/refresh.py"
    assert notebook.metadata == refresh.METADATA, "run notebooks/refresh.py"
    assert path.stat().st_size <= MOST_BYTES
    check_outputs(notebook, path)


@pytest.mark.parametrize("name", refresh.names())
def test_students_notebook_is_derived_from_the_solution(name):
    derived = refresh.for_students(read(SOLUTIONS / name))
    assert sources(read(COURSE / name)) == sources(derived), "run notebooks/refresh.py"
    assert not any("# Solution:" in cell.source for cell in derived.cells)


@pytest.mark.parametrize("name", refresh.names())
def test_a_lesson_says_how_to_hand_in(name):
    assert any("*File, Download*" in cell.source for cell in read(COURSE / name).cells)


def test_the_index_lists_the_whole_course():
    index = (COURSE / "README.md").read_text(encoding="utf-8")
    assert re.findall(r"\]\((\d\d-[^)]*)\)", index) == refresh.names()
    assert sorted(path.name for path in COURSE.glob("*.ipynb")) == refresh.names()


@each_notebook
def test_links(path):
    prose = "\n".join(cell.source for cell in read(path).cells if cell.cell_type == "markdown")
    prose = re.sub(r"\$\$.*?\$\$|\$[^$]*\$|`[^`\n]*`", "", prose, flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not Path(path.parent, target).exists()] == []


def test_a_starter_replaces_its_solution():
    exercise = (
        "def f(x):\n    # Starter:\n    # if x:\n    #     return 0\n"
        "    # Solution:\n    return 1\n    # End of solution.\nprove(f, g)"
    )
    cells = [
        new_markdown_cell("[proofs](../../docs/proofs.md)"),
        new_code_cell(exercise, metadata={"tags": ["exercise"]}),
        new_markdown_cell("Why it is 1.", metadata={"tags": ["solution"]}),
    ]
    assert [cell.source for cell in refresh.for_students(new_notebook(cells=cells)).cells] == [
        "[proofs](../docs/proofs.md)",
        "def f(x):\n    # Your answer:\n    if x:\n        return 0\n"
        "    # End of your answer.\nprove(f, g)",
    ]


def test_an_exercise_without_a_starter_is_refused():
    cell = new_code_cell("prove(f, g)", metadata={"tags": ["exercise"]})
    with pytest.raises(ValueError, match="# Starter:"):
        refresh.for_students(new_notebook(cells=[cell]))


def test_only_what_is_unfolded_counts_as_shown():
    folded = "<details><summary>closed</summary>hidden</details>"
    html = f"{folded}<details open><summary>open</summary><p>seen</p>{folded}</details>"
    output = new_output("display_data", {"text/html": html})
    assert text_shown(output).split() == ["closed", "open", "seen", "closed"]
