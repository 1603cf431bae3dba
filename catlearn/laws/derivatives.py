"""The seven axioms of a reverse derivative category, as equations between plain diagrams.

R[f](a, v) is the transposed Jacobian of f at a, times v, and D[f](a, u) is the Jacobian times u.
"""

from __future__ import annotations

from catlearn.categories.para import Para
from catlearn.diagram.objects import R, Ty, wires_of
from catlearn.errors import CompositionError, InputError, KindError, short_repr
from catlearn.laws.claims import Law, prove_law, prove_laws
from catlearn.lenses import forward_derivative
from catlearn.lenses import reverse_derivative as _reverse
from catlearn.proof import Verdict


def reverse_derivative(
    f: Para | None = None, g: Para | None = None, h: Para | None = None, *, timeout: float = 30
) -> Verdict:
    """Check the seven axioms of a reverse derivative category on `f`, `g` and `h`.

    Parameters count as inputs. Each map that is left out is an arbitrary smooth one.

    Args:
        f: A `Para` morphism A -> B. By default A and B are ``R(2)``.
        g: A second morphism A -> B, which is added to `f` and paired with it.
        h: A morphism B -> C, which follows `f` in the chain rule.
        timeout: The most seconds to spend on each equation.

    Returns:
        A `Verdict` with the parts "additive in the map", "additive in the change", "identity and
        projections", "pairing", "chain rule", "linear in the change" and "mixed partials".

    Raises:
        CompositionError: `g` or `h` does not fit `f`.
        InputError: A morphism has an integer wire.

    >>> from catlearn import nn
    >>> reverse_derivative(nn.dense(2, 1, "tanh")).status
    'proved'
    """
    f = _parameters_as_inputs(Para.box("f", R(2), R(2)) if f is None else f)
    g = _parameters_as_inputs(Para.box("g", f.dom, f.cod) if g is None else g)
    h = Para.box("h", f.cod, f.cod) if h is None else h
    # The parameters of h become inputs of the composite, passed along beside f.
    after, beside = _parameters_as_inputs(h), h.params @ f
    if (g.dom, g.cod) != (f.dom, f.cod):
        raise CompositionError(
            f"g is added to f, so it must be {f.dom} -> {f.cod} too, counting parameters as "
            f"inputs, and it is {g.dom} -> {g.cod}."
        )
    axioms: dict[str, Law | dict[str, Law]] = {
        "additive in the map": _additive_in_map(f, g),
        "additive in the change": _additive_in_change(f),
        "identity and projections": _projections(f.dom, f.cod),
        "pairing": _pairing(f, g),
        "chain rule": _chain_rule(beside, after),
        "linear in the change": _linear_in_change(f),
        "mixed partials": _mixed_partials(f),
    }
    parts = {}
    for name, axiom in axioms.items():
        if isinstance(axiom, dict):
            parts[name] = prove_laws(name, axiom, timeout)
        else:
            parts[name] = prove_law(name, axiom, timeout)
    return Verdict.of_parts("The axioms of the reverse derivative", parts)


def _parameters_as_inputs(f: Para) -> Para:
    """Return `f` as ``params @ dom -> cod``, or refuse a morphism that the axioms do not fit."""
    if not isinstance(f, Para):
        raise KindError(f"A derivative is taken of a Para morphism, not {short_repr(f)}.")
    if any(wire.kind == "integer" for wire in wires_of(f.params @ f.dom @ f.cod)):
        raise InputError(
            f"Integer wires carry no gradient, so the axioms do not apply to {short_repr(f)}."
        )
    return Para._from_wiring(f._wiring.with_parameters(()))


def _plus(f: Para, g: Para) -> Para:
    return Para.copy(f.dom) >> f @ g >> Para.sum(f.cod)


def _zero_map(dom: Ty, cod: Ty) -> Para:
    return Para.discard(dom) >> Para.zero(cod)


def _additive_in_map(f: Para, g: Para) -> dict[str, Law]:
    a, b = f.dom, f.cod
    return {
        "R[f + g] = R[f] + R[g]": (_reverse(_plus(f, g)), _plus(_reverse(f), _reverse(g))),
        "R[0] = 0": (_reverse(_zero_map(a, b)), _zero_map(a @ b, a)),
    }


def _additive_in_change(f: Para) -> dict[str, Law]:
    a, b, back = f.dom, f.cod, _reverse(f)
    return {
        "R[f](a, v + w) = R[f](a, v) + R[f](a, w)": (
            a @ Para.sum(b) >> back,
            _sum_of_reverses(f, f),
        ),
        "R[f](a, 0) = 0": (a @ Para.zero(b) >> back, _zero_map(a, a)),
    }


def _sum_of_reverses(f: Para, g: Para) -> Para:
    """Return the map (a, v, w) ↦ R[f](a, v) + R[g](a, w)."""
    a, v, w = f.dom, f.cod, g.cod
    shared = Para.copy(a) @ v @ w >> a @ Para.swap(a, v) @ w
    return shared >> _reverse(f) @ _reverse(g) >> Para.sum(a)


def _projections(a: Ty, b: Ty) -> dict[str, Law]:
    drop, zero = Para.discard, Para.zero
    return {
        "R[id](a, v) = v": (_reverse(Para.id(a)), drop(a) @ a),
        "R[first]((a, b), v) = (v, 0)": (_reverse(a @ drop(b)), drop(a @ b) @ a @ zero(b)),
        "R[second]((a, b), v) = (0, v)": (_reverse(drop(a) @ b), drop(a @ b) @ zero(a) @ b),
    }


def _pairing(f: Para, g: Para) -> dict[str, Law]:
    paired = Para.copy(f.dom) >> f @ g
    return {
        "R[(f, g)](a, (v, w)) = R[f](a, v) + R[g](a, w)": (
            _reverse(paired),
            _sum_of_reverses(f, g),
        ),
        "R[discard] = 0": (_reverse(Para.discard(f.dom)), _zero_map(f.dom, f.dom)),
    }


def _chain_rule(f: Para, g: Para) -> Law:
    """State that R[f ; g](a, w) = R[f](a, R[g](f(a), w))."""
    a, w = f.dom, g.cod
    return _reverse(f >> g), Para.copy(a) @ w >> a @ f @ w >> a @ _reverse(g) >> _reverse(f)


def _linear_in_change(f: Para) -> Law:
    """State that D[R[f]]((a, b), (0, c)) = R[f](a, c)."""
    a, b, back = f.dom, f.cod, _reverse(f)
    return a @ b @ Para.zero(a) @ b >> forward_derivative(back), a @ Para.discard(b) @ b >> back


def _mixed_partials(f: Para) -> Law:
    """State that D[D[f]]((a, b), (c, d)) = D[D[f]]((a, c), (b, d))."""
    a, twice = f.dom, forward_derivative(forward_derivative(f))
    return twice, a @ Para.swap(a, a) @ a >> twice
