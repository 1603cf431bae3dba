"""Checking an answer, the plots, and the manual's homework marked by nbgrader."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from catlearn import (
    CatlearnError,
    Derivation,
    Free,
    Para,
    R,
    Rule,
    Ty,
    datasets,
    dims,
    nn,
    ops,
    prove,
)
from catlearn.teaching import check, images, plot

ROOT = Path(__file__).parents[1]
DOUBLE = Para.from_callable(lambda x: 2 * x, R(), name="double")
BY_DOTS = Para.copy(R()) >> Para.sum(R())


def test_the_goal_is_no_answer():
    with pytest.raises(CatlearnError, match="the goal itself"):
        check(DOUBLE >> Para.id(R()), DOUBLE)


def test_only_the_pieces_are_allowed():
    assert check(BY_DOTS, DOUBLE, pieces=[Para.copy(R()), Para.sum(R())])
    with pytest.raises(CatlearnError, match="not one of the pieces"):
        check(BY_DOTS, DOUBLE, pieces=[Para.copy(R())])


def test_pieces_are_counted():
    copy, add = Para.copy(R()), Para.sum(R())
    goal = Para.from_callable(lambda x: 4 * x, R())
    assert check(BY_DOTS >> BY_DOTS, goal, pieces={copy: 2, add: 2})
    with pytest.raises(CatlearnError, match="2 times, and this exercise allows 1"):
        check(BY_DOTS >> BY_DOTS, goal, pieces={copy: None, add: 1})


def test_with_pieces_the_answer_may_be_the_goal():
    assert check(BY_DOTS, BY_DOTS, pieces=[Para.copy(R()), Para.sum(R())])


@pytest.mark.parametrize("wire", [R(), R(2), R(dims("n"))])
@pytest.mark.parametrize(
    ("yours", "expected", "status"),
    [
        (lambda x: ops.exp(ops.log(x)), ops.relu, "refuted"),
        (lambda x: x * (x - 3) / (x - 3), lambda x: x + 0, "refuted"),
        (lambda x: 2 * ops.log(x), lambda x: ops.log(x * x), "refuted"),
        (lambda x: ops.log(x * x), lambda x: 2 * ops.log(x), "proved"),
        (lambda x: -ops.log(1 / x), ops.log, "proved"),
    ],
)
def test_an_answer_may_need_only_what_the_expected_one_needs(yours, expected, status, wire):
    assert check(*(Para.from_callable(f, wire) for f in (yours, expected))).status == status


@pytest.mark.parametrize(
    ("yours", "function"),
    [
        (lambda x: x / np.linalg.norm(x), np.linalg.norm),
        (lambda x: x / ops.sqrt(x @ x), lambda x: ops.sqrt((x * x).sum())),
        (lambda x: 2 / 3 * x, lambda x: (x * x).mean()),
    ],
)
def test_a_gradient_as_a_textbook_writes_it(yours, function):
    assert check(Para.from_callable(yours, R(3)), Para.from_callable(function, R(3)).gradient())


def test_an_answer_for_fewer_sizes_is_neither_accepted_nor_refuted():
    sides = lambda x: x[0] + x[1:].sum(), lambda x: x.sum()
    verdict = check(*(Para.from_callable(side, R(dims("n"))) for side in sides))
    assert verdict.status == "unknown" and "n ≥ 2" in str(verdict)


def test_a_derivation_is_marked_by_its_ends_and_its_rules():
    f, g, h = (Free.box(name, Ty("X"), Ty("X")) for name in "fgh")
    first, second = Rule("first", f, g), Rule("second", g, h)

    def mark(derivation):
        verdict = check(derivation, (f, h), using=[first, second])
        return verdict.status if verdict else str(verdict.counterexample)

    assert mark(Derivation(f).by(first).by(second)) == "proved"
    assert "not at the right side" in mark(Derivation(f).by(first))
    assert "does not start" in mark(Derivation(h))
    assert "not allowed" in mark(Derivation(f).by(Rule("jump", f, h)))
    assert "another equation" in mark(Derivation(f).by(Rule("first", f, h)))


def test_the_order_of_the_parameters_counts():
    one = nn.dense(2, 2) >> nn.dense(2, 2)
    other = one.reparam(Para.swap(R(2, 2) @ R(2), R(2, 2) @ R(2)))
    assert prove(one, other, relabel=True)
    assert re.search("in yours and .* in expected", str(check(one, other).counterexample))


def test_names_in_plots_stay_text():
    for drawing in (
        plot({"<a&b>": ([0, 1], [2, np.nan]), "c": ([0], [1])}),
        images([np.eye(2)], ["<a&b>"]),
    ):
        assert "<a&b>" in "".join(ElementTree.fromstring(drawing._repr_svg_()).itertext())


@pytest.mark.parametrize("curves", [{}, [1, 2], {"a": [1, 2]}, {"a": ([1, 2], [1])}])
def test_what_is_no_curve_is_refused(curves):
    with pytest.raises(CatlearnError, match=r"\(xs, ys\)"):
        plot(curves)


def test_the_digits_are_the_published_ones():
    published = pytest.importorskip("sklearn.datasets").load_digits()
    pixels, labels = datasets.digits()
    assert (pixels.reshape(-1, 64) == published.data).all() and (labels == published.target).all()


def test_nbgrader_marks_the_homework_of_the_manual(tmp_path):
    pytest.importorskip("nbgrader")
    import nbformat

    page = (ROOT / "docs" / "teaching.md").read_text(encoding="utf-8")
    cells = list(map(nbformat.v4.new_code_cell, re.findall(r"```python\n(.*?)```", page, re.S)))
    for cell, is_test in zip(cells, (False, True), strict=True):
        kind = {"grade": is_test, "solution": not is_test, "locked": is_test, "task": False}
        cell.metadata.nbgrader = kind | {"grade_id": cell.id, "schema_version": 3}
    cells[1].metadata.nbgrader["points"] = 2
    notebook = nbformat.v4.new_notebook(cells=cells)
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}

    def hand_in(folder, text):
        (tmp_path / folder / "homework").mkdir(parents=True)
        (tmp_path / folder / "homework" / "graphs.ipynb").write_text(text, encoding="utf-8")

    def nbgrader(command):
        settings = os.environ | {"PYTHONPATH": str(ROOT), "IPYTHONDIR": str(tmp_path)}
        command = [sys.executable, "-m", "nbgrader", *command.split()]
        subprocess.run(command, cwd=tmp_path, env=settings, check=True)

    release, mark, export = re.findall(r"^nbgrader ([\w ]+)", page, re.M)
    hand_in("source", nbformat.writes(notebook))
    nbgrader(release)
    blank = (tmp_path / "release" / "homework" / "graphs.ipynb").read_text(encoding="utf-8")
    for student, answer in (("right", "A.T @ A @ H - A.T @ Y"), ("wrong", "A @ (A @ H - Y)")):
        filled = blank.replace("raise NotImplementedError()", f"return {answer}")
        hand_in(f"submitted/{student}", filled)
    nbgrader(mark)
    nbgrader(export)
    rows = csv.DictReader((tmp_path / "grades.csv").read_text(encoding="utf-8").splitlines())
    assert {row["student_id"]: float(row["score"]) for row in rows} == {"right": 2, "wrong": 0}
