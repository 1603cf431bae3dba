"""What the families of laws share: checking arguments, and proving a table of equations.

A `Law` is the pair of morphisms that an equation says are equal.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

import numpy as np

from catlearn.categories.morphism import Morphism
from catlearn.categories.para import Para
from catlearn.diagram.objects import R, Ty
from catlearn.diagram.terms import title_of
from catlearn.diagram.two_way import Regrouped
from catlearn.diagram.wiring import Wiring
from catlearn.drawing.equation import Equation
from catlearn.errors import InputError, KindError, short_repr, shorten
from catlearn.hypothesis.error_function import ErrorFunction
from catlearn.proof import Verdict
from catlearn.proof.arguments import read_claim, read_timeout
from catlearn.proof.prover import Prover
from catlearn.proof.report.reports import sign_of

M = TypeVar("M", bound=Morphism)
Law: TypeAlias = tuple[Morphism, Morphism]


def prove_law(
    claim: str, law: Law, timeout: float, errors: Sequence[ErrorFunction] = ()
) -> Verdict:
    """Prove or refute one equation, and return the verdict under the heading `claim`.

    `errors` are the error functions whose maps the sides hold as plain boxes, outside any learner,
    where the prover would not find them.
    """
    asked = replace(read_claim(*law), other_errors=tuple(errors))
    return replace(Prover(asked).verdict(read_timeout(timeout)), claim=claim)


def prove_laws(claim: str, laws: Mapping[str, Law], timeout: float) -> Verdict:
    """Return a verdict with a part for each of the named `laws`. Each has the whole `timeout`."""
    return Verdict.of_parts(
        claim, {name: prove_law(name, law, timeout) for name, law in laws.items()}
    )


def reword_counterexample(verdict: Verdict, left: str, right: str, **arguments: Ty) -> Verdict:
    """Return `verdict` with its counterexample described in the letters of the law.

    The verdict is on two plain diagrams, which the text calls `left` and `right`. `arguments` name
    their input wires, in order. A counterexample that also chooses functions or constants keeps its
    own description.
    """
    found = verdict.counterexample
    if found is None or found.functions or found.constants:
        return verdict
    count = sum(map(len, arguments.values()))
    values = iter(found.inputs if count != 1 else [found.inputs])
    given = []
    for name, wires in arguments.items():
        shown = ", ".join(str(np.asarray(next(values)).tolist()) for _ in wires)
        given.append(f"{name} = {shown}" if len(wires) == 1 else f"{name} = ({shown})")
    is_scalar = verdict.sides is not None and verdict.sides[0].cod == R()
    entry = "" if is_scalar else f" (output {', '.join(map(str, found.position))})"
    point = shorten(", ".join(given), 300)
    text = f"At {point}, {left} is {found.lhs} and {right} is {found.rhs}{entry}."
    return replace(verdict, counterexample=replace(found, description=text))


def check_morphisms(*morphisms: Any) -> None:
    """Refuse arguments that are not all morphisms of one category."""
    for morphism in morphisms:
        if not isinstance(morphism, Morphism):
            raise KindError(
                f"A law is about morphisms, and {short_repr(morphism)} is not one. For an object x "
                "write Learn.id(x)."
            )
        if type(morphism) is not type(morphisms[0]):
            morphisms[0]._refuse_category(morphism, "in one law")


def seal(f: M) -> M:
    """Return `f` as one box, whose maps are worked out before anything is composed with it.

    As diagrams, (f >> g) >> h and f >> (g >> h) are one and the same. With each bracket sealed, the
    two sides of a law apply the composition law in different orders.
    """
    wiring = f._wiring
    if isinstance(f, Para):
        return f.named(title_of(wiring))
    return f._from_wiring(Wiring.of_box(Regrouped(wiring, wiring.n_params), wiring.parameters))


def picture(verdict: Verdict) -> Equation:
    """Return the equations of a verdict as string diagrams, with =, ≅ or ≠ between their sides.

    The sign ≅ means equal after the parameters are relabelled.

    Args:
        verdict: A `Verdict`, such as ``laws.bimonoid()``. All its parts are drawn.

    Returns:
        An `Equation`, which a notebook shows. To lay many out in rows, call its `draw` with
        ``wrap=``.

    Raises:
        InputError: The verdict has no equation between morphisms.
    """
    if not isinstance(verdict, Verdict):
        raise KindError(
            f"picture takes a verdict, such as laws.bimonoid(), not {short_repr(verdict)}."
        )
    equations, pending = [], [verdict]
    while pending:
        part = pending.pop()
        pending += reversed(list(part.parts.values()))
        if part.sides is not None:
            equations.append(Equation(*part.sides, symbol=sign_of(part)))
    if not equations:
        raise InputError("This verdict has no equation between morphisms to draw.")
    return equations[0] if len(equations) == 1 else Equation(*equations, symbol="")
