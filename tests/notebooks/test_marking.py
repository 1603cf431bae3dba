"""Every exercise of the course passes its solution, and fails some wrong answers."""

import ast
import json
import re
from pathlib import Path

import pytest

from catlearn import InputError
from tests.notebooks.wrong_answers import WRONG

LESSONS = sorted((Path(__file__).parents[2] / "notebooks" / "solutions").glob("*.ipynb"))


def run(source, names):
    """The value of a cell's last line, if that is an expression."""
    body = ast.parse(source).body
    last = body.pop().value if isinstance(body[-1], ast.Expr) else ast.Constant(None)
    exec(compile(ast.Module(body, []), "cell", "exec"), names)
    return eval(compile(ast.fix_missing_locations(ast.Expression(last)), "cell", "eval"), names)


def mark(source, names):
    try:
        return run(source, dict(names)).status
    except (InputError, AssertionError):
        return "against the terms"


@pytest.mark.slow
@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_wrong_answers_fail(path, tmp_path, monkeypatch):
    cells = [c for c in json.loads(path.read_bytes())["cells"] if c["cell_type"] == "code"]
    if any(re.search(r"^import torch", "".join(cell["source"]), re.M) for cell in cells):
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    names, number = {"__name__": "__main__", "display": lambda *shown: None}, 0
    for cell in cells:
        source = "".join(cell["source"])
        if "exercise" not in cell["metadata"].get("tags", ()):
            run(source, names)
            continue
        number += 1
        for old, new in WRONG[int(path.name[:2]), number]:
            assert old in source
            assert mark(source.replace(old, new), names) in ("refuted", "against the terms"), new
        assert run(source, names)
