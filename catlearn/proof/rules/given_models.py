"""Checking that a user's functor is a model of the rules in which the claim fails.

Nothing is taken on trust. A functor into matrices is asked once for each box, and the rules and
the laws of the structure are computed from its answers. Any other is asked by its `respects`.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from catlearn.categories.free import Free
from catlearn.categories.instances import morphism_of
from catlearn.categories.rules import Rule
from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box
from catlearn.diagram.generators import STRUCTURE, Dagger, Generator, generator_of
from catlearn.diagram.objects import Wire, ty_of
from catlearn.diagram.terms import Diagram
from catlearn.diagram.unification import args_of
from catlearn.diagram.wiring import Wiring
from catlearn.errors import CatlearnError
from catlearn.proof.rules.matrix_models import Evaluator, is_nonnegative
from catlearn.proof.rules.model_problem import Law, Model, Problem, laws_of
from catlearn.semantics.base import BaseMatrix
from catlearn.semantics.entries import read_entries, unify


class NoModelError(Exception):
    """A functor does not refute the claim. The message finishes a sentence about it."""


def check_model(functor: Any, problem: Problem, title: str) -> Model:
    """Return the model that `functor` is, under this title, or raise `NoModelError`."""
    try:
        image = functor(Free._from_wiring(problem.claims[0].lhs))
        if isinstance(image, BaseMatrix):
            return _check_matrices(functor, problem, type(image), title)
        return _check_by_respects(functor, problem, title)
    except CatlearnError as error:
        raise NoModelError(f"could not be checked. {str(error).removesuffix('.')}") from error


def _check_matrices(
    functor: Any, problem: Problem, category: type[BaseMatrix], title: str
) -> Model:
    dimensions: dict[Wire, int] = {}

    def dimension(wire: Wire) -> int:
        if wire not in dimensions:
            dimensions[wire] = functor(ty_of([wire]))
        return dimensions[wire]

    evaluator = Evaluator(category, dimension)
    arrays, laws, is_relation = _read_arrays(functor, problem, evaluator)
    if problem.is_ordered and not all(map(is_nonnegative, arrays.values())):
        raise NoModelError(
            "has an entry that may be negative, so composing need not keep the order"
        )
    for law in (*laws, *problem.rules):
        _require_law(law, evaluator.check(law, arrays, is_relation).holds)
    if any(evaluator.check(c, arrays, is_relation).holds is not False for c in problem.claims):
        raise NoModelError("does not tell the two sides apart")
    sizes = ", ".join(f"{w.name or w} = {n}" for w, n in dimensions.items() if not w.is_dual)
    opening = f"Take {title}, in {category.__name__}" + (f", where {sizes}" if sizes else "")
    return evaluator.describe(problem, arrays, is_relation, opening)


def _require_law(law: Law, holds: bool | None) -> None:
    if not holds:
        raise NoModelError(f"{'was not shown to obey' if holds is None else 'breaks'} {law.name}")


def _read_arrays(
    functor: Any, problem: Problem, evaluator: Evaluator
) -> tuple[dict[Box, Array], list[Law], bool]:
    """Return the matrices of the boxes, the laws left to check, and whether they are relations.

    Structure that keeps its usual meaning is left out, and so are its laws.
    """
    variable = _generators_with_variables(problem)
    formulas = {box: _image_for_all_values(functor, box) for box in variable}
    arrays: dict[Box, Array] = {}
    for box in problem.boxes:
        if box.skeleton in formulas:
            arrays[box] = _substitute(*formulas[box.skeleton], box)
        else:
            arrays[box] = functor(morphism_of(box)).array

    def is_usual(box: Box) -> bool:
        return evaluator.category._has_structure(box) and np.array_equal(
            arrays[box], evaluator.value(Wiring.of_box(box), {}, False).array
        )

    is_relation = any(array.dtype == bool for array in arrays.values())
    structure = [box for box in arrays if isinstance(box, STRUCTURE)]
    laws = list(dict.fromkeys(law for b in structure if not is_usual(b) for law in laws_of(b)))
    needed = dict.fromkeys(box for law in laws for box in law.boxes)
    arrays |= {box: functor(morphism_of(box)).array for box in needed if box not in arrays}
    kept = [box for box in arrays if box in needed or box not in structure]
    unified = unify([*(arrays[box] for box in kept), np.ones(1, bool if is_relation else np.int64)])
    return dict(zip(kept, unified, strict=False)), laws, unified[-1].dtype == bool


def _generators_with_variables(problem: Problem) -> set[Box]:
    """Return the boxes, without their arguments, of which some rule speaks for all values."""
    boxes = (box for rule in problem.rules for box in rule.boxes)
    return {box.skeleton for box in boxes if any(a.free_symbols for a in args_of(box))}


def _image_for_all_values(functor: Any, box: Box) -> tuple[Array, list[sp.Dummy]]:
    """Return the matrix of a box as formulas in new symbols for its arguments, and those symbols.

    All values of the box then come from these formulas, so a function that treats some value apart
    cannot slip past a rule about all of them.
    """
    generator = generator_of(box)
    assert isinstance(generator, Generator)
    symbols = [sp.Dummy("a") for _ in generator.args]
    general = generator.with_args(tuple(symbols))
    try:
        return functor(morphism_of(general if generator is box else Dagger(general))).array, symbols
    except TypeError as error:  # how sympy refuses to turn a symbol into a number
        raise NoModelError(
            f"cannot be checked against a rule for all values, since it gives {box.name!r} no "
            "matrix for a symbol. Write its entries with sympy"
        ) from error


def _substitute(formulas: Array, symbols: list[sp.Dummy], box: Box) -> Array:
    if formulas.dtype != object:
        return formulas
    values = dict(zip(symbols, args_of(box), strict=True))
    entries = [sp.sympify(x, strict=True).xreplace(values) for x in formulas.flat]
    return read_entries(entries, f"The image of {box.caption!r}").reshape(formulas.shape)


def _check_by_respects(functor: Any, problem: Problem, title: str) -> Model:
    """Check a functor into a category that has a prover, or into a class with its own ``==``."""
    if problem.is_ordered or _generators_with_variables(problem):
        raise NoModelError(
            "is not into matrices, and only those are checked against an inequality or a rule for "
            "all values"
        )

    def judge(lhs: Wiring, rhs: Wiring, **options: Any) -> Any:
        rule = Rule("rule", *map(Free._from_wiring, (lhs, rhs)))
        rule._fixed = rule._symbols  # those of the claim, each of which is one unknown value
        return functor.respects([rule], **options)["rule"]

    first = problem.claims[0]
    is_diagram = isinstance(functor(Free._from_wiring(first.lhs)), Diagram)
    laws = dict.fromkeys(law for box in problem.boxes for law in laws_of(box))
    same = [Law("the law that a diagram has one image", side, side) for side in first[1:3]]
    for law in (*same, *laws, *problem.rules):
        verdict = judge(law.lhs, law.rhs)
        is_sure = bool(verdict) and not (is_diagram and verdict.conditions)
        _require_law(law, False if verdict.status == "refuted" else is_sure or None)
    # Images may bring parameters of their own, which a rewrite is free to reorder.
    verdicts = [judge(claim.lhs, claim.rhs, relabel=True) for claim in problem.claims]
    if any(verdict.status != "refuted" for verdict in verdicts):
        raise NoModelError("does not tell the two sides apart")
    example = verdicts[0].counterexample
    how = "is proved of its images" if is_diagram else "holds by the == of its images"
    return Model(
        f"Take {title}. Every rule {how}, and the images of the two sides differ. {example}",
        boxes=dict(example.functions),
        inputs=example.inputs,
        lhs=example.lhs,
        rhs=example.rhs,
    )
