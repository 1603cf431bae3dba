"""The three laws of a very well-behaved lens. `Lens` requires none of them.

A learner is read as the lens ``params @ dom -> cod`` whose get is I and whose put is (U, r).
"""

from __future__ import annotations

from catlearn.categories.learn import Learn
from catlearn.categories.lens import Lens
from catlearn.categories.para import Para
from catlearn.categories.para_lens import ParaLens
from catlearn.diagram.objects import wires_of
from catlearn.errors import InputError, KindError, short_repr
from catlearn.laws.claims import prove_law, reword_counterexample
from catlearn.lenses import get_diagram, put_diagram
from catlearn.proof import Verdict
from catlearn.proof.kernel.claim import errors_in

TwoWay = Lens | Learn | ParaLens


def get_put(f: TwoWay, *, timeout: float = 30) -> Verdict:
    """Check GetPut, put(a, get(a)) = a: putting back the present output changes nothing.

    Args:
        f: A `Lens`, a `ParaLens` or a learner. Any parameters count as inputs.
        timeout: The most seconds to spend.

    Returns:
        A `Verdict`.

    Raises:
        KindError: `f` has no put, as a `Para` morphism has none.
        InputError: `f` has one-way wires.
    """
    get, put = _get_and_put(f)
    a = get.dom
    verdict = prove_law(
        "GetPut", (Para.copy(a) >> a @ get >> put, Para.id(a)), timeout, errors_in(f)
    )
    return reword_counterexample(verdict, "put(a, get(a))", "a", a=a)


def put_get(f: TwoWay, *, timeout: float = 30) -> Verdict:
    """Check PutGet, get(put(a, b)) = b: one put reaches the target.

    Args:
        f: A `Lens`, a `ParaLens` or a learner. Any parameters count as inputs.
        timeout: The most seconds to spend.

    Returns:
        A `Verdict`.

    Raises:
        KindError: `f` has no put, as a `Para` morphism has none.
        InputError: `f` has one-way wires.
    """
    get, put = _get_and_put(f)
    verdict = prove_law(
        "PutGet", (put >> get, Para.discard(get.dom) @ get.cod), timeout, errors_in(f)
    )
    return reword_counterexample(verdict, "get(put(a, b))", "b", a=get.dom, b=get.cod)


def put_put(f: TwoWay, *, timeout: float = 30) -> Verdict:
    """Check PutPut, put(put(a, b), c) = put(a, c): a second put erases the first.

    Args:
        f: A `Lens`, a `ParaLens` or a learner. Any parameters count as inputs.
        timeout: The most seconds to spend.

    Returns:
        A `Verdict`.

    Raises:
        KindError: `f` has no put, as a `Para` morphism has none.
        InputError: `f` has one-way wires.
    """
    get, put = _get_and_put(f)
    a, b = get.dom, get.cod
    verdict = prove_law(
        "PutPut", (put @ b >> put, a @ Para.discard(b) @ b >> put), timeout, errors_in(f)
    )
    return reword_counterexample(verdict, "put(put(a, b), c)", "put(a, c)", a=a, b=b, c=b)


def lens(f: TwoWay, *, timeout: float = 30) -> Verdict:
    """Check the three laws of a very well-behaved lens: GetPut, PutGet and PutPut.

    Args:
        f: A `Lens`, a `ParaLens` or a learner. Any parameters count as inputs.
        timeout: The most seconds to spend on each equation.

    Returns:
        A `Verdict` with the parts "GetPut", "PutGet" and "PutPut".

    Raises:
        KindError: `f` has no put, as a `Para` morphism has none.
        InputError: `f` has one-way wires.

    >>> from catlearn import R
    >>> {name: part.status for name, part in lens(Learn.zero(R())).parts.items()}
    {'GetPut': 'proved', 'PutGet': 'refuted', 'PutPut': 'proved'}
    """
    verdicts = [law(f, timeout=timeout) for law in (get_put, put_get, put_put)]
    return Verdict.of_parts("The lens laws", {verdict.claim: verdict for verdict in verdicts})


def _get_and_put(f: TwoWay) -> tuple[Para, Para]:
    """Return the get and the put of `f` as plain diagrams, with any parameters as inputs."""
    if not isinstance(f, TwoWay):
        raise KindError(
            f"The lens laws are about a Lens or a learner, not {short_repr(f)}. From a Para "
            "morphism, make one with L(step, error)(f) or f.reverse()."
        )
    whole = f if isinstance(f, Lens) else f.to_lens()
    if any(wire.flow != "both" for wire in wires_of(whole.dom @ whole.cod)):
        raise InputError(
            "The lens laws feed get and put into each other, so what comes back must have the type "
            f"of what goes forward. This lens is {whole.dom} -> {whole.cod}."
        )
    return get_diagram(whole).named("get"), put_diagram(whole).named("put")
