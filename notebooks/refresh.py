"""Run the solution notebooks, derive the students' notebooks from them, and save both with outputs.

python notebooks/refresh.py         # all of them
python notebooks/refresh.py 03 07   # only these
"""

import argparse
import copy
import os
import re
import sys
import tempfile
import textwrap
from pathlib import Path

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode

COURSE = Path(__file__).resolve().parent
SOLUTIONS = COURSE / "solutions"
ANSWER = re.compile(
    r"^(?P<indent> *)# Starter:\n(?P<starter>(?: *#.*\n)+?)"
    r" *# Solution:\n(?:.*\n)+? *# End of solution\.$",
    re.MULTILINE,
)
METADATA = {
    "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def names() -> list[str]:
    return sorted(path.name for path in SOLUTIONS.glob("*.ipynb"))


def read(path: Path) -> NotebookNode:
    return nbformat.read(path, as_version=4)


def is_exercise(cell: NotebookNode) -> bool:
    return "exercise" in cell.metadata.get("tags", ())


def for_students(solution: NotebookNode) -> NotebookNode:
    """The notebook with starters for its solutions, and without the cells that discuss them."""
    notebook = copy.deepcopy(solution)
    notebook.cells = [c for c in notebook.cells if "solution" not in c.metadata.get("tags", ())]
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = cell.source.replace("](../", "](")  # it lies one folder higher
        elif is_exercise(cell):
            cell.source, answers = ANSWER.subn(_starter, cell.source)
            if not answers:
                raise ValueError(
                    "An exercise needs the lines '# Starter:', '# Solution:' and "
                    f"'# End of solution.', in that order:\n{cell.source}"
                )
    return notebook


def _starter(answer: re.Match[str]) -> str:
    code = re.sub(r"^ *# ?", "", answer["starter"], flags=re.MULTILINE)
    return textwrap.indent(f"# Your answer:\n{code}# End of your answer.", answer["indent"])


def executed(notebook: NotebookNode, folder: Path) -> NotebookNode:
    """A copy with fresh outputs, from this interpreter and this checkout, run in `folder`."""
    notebook = copy.deepcopy(notebook)
    with tempfile.TemporaryDirectory() as home:
        manager = AsyncKernelManager(
            # With no folders to search, the only kernel is that of the running interpreter.
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=str(Path(home, "kernel.json")),
            transport="tcp" if os.name == "nt" else "ipc",
        )
        client = NotebookClient(
            notebook, manager, timeout=600, record_timing=False, coalesce_streams=True
        )
        settings = {"IPYTHONDIR": home, "PYTHONHASHSEED": "0", "PYTHONPATH": str(COURSE.parent)}
        settings["TQDM_DISABLE"] = "1"  # whether a progress bar shows depends on the machine
        client.execute(cwd=str(folder), env=os.environ | settings, cleanup_kc=True)
    notebook.metadata = nbformat.from_dict(METADATA)
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.metadata = nbformat.from_dict({k: v for k, v in cell.metadata.items() if k == "tags"})
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not _is_about_fonts(output)]
    return notebook


def _is_about_fonts(output: NotebookNode) -> bool:
    """Whether an output is only Graphviz's complaint about this machine's font settings."""
    is_error_stream = output.get("name") == "stderr"
    return is_error_stream and all(
        line.startswith("Fontconfig warning:") for line in output.text.splitlines()
    )


def refresh(name: str) -> None:
    solution = read(SOLUTIONS / name)
    versions = {SOLUTIONS / name: solution, COURSE / name: for_students(solution)}
    with tempfile.TemporaryDirectory() as folder:
        fresh = {path: executed(notebook, Path(folder)) for path, notebook in versions.items()}
    for path, notebook in fresh.items():
        draft = path.with_suffix(".draft")
        draft.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")
        draft.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("numbers", nargs="*", type=int, help="which notebooks (default: all)")
    by_number = {int(name[:2]): name for name in names()}
    numbers = parser.parse_args().numbers or list(by_number)
    for number in numbers:
        if number not in by_number:
            parser.error(f"there is no notebook {number} in {SOLUTIONS}")
    for number in numbers:
        print(by_number[number], flush=True)
        try:
            refresh(by_number[number])
        except (CellExecutionError, ValueError) as error:
            sys.exit(f"{error}\n{by_number[number]} is unchanged.")


if __name__ == "__main__":
    main()
