"""The maps of a lens as diagrams of their own, which can be drawn and differentiated again.

>>> from catlearn import R
>>> cube = Para.from_callable(lambda a: a**3, R())
>>> reverse_derivative(cube).implement((), (2, 1))
12
>>> reverse_derivative(reverse_derivative(cube)).implement((), (2, 1, 1))
(12, 12)
"""

from __future__ import annotations

from catlearn.categories.lens import Lens
from catlearn.categories.para import Para
from catlearn.categories.para_lens import ParaLens
from catlearn.diagram.two_way import backward_map, forward_map
from catlearn.diagram.wiring import Wiring
from catlearn.errors import KindError, short_repr


def get_diagram(lens: Lens | ParaLens) -> Para:
    """get: A -> B. The parameters of a parametric lens stay parameters."""
    return Para._from_wiring(forward_map(_wiring_of_lens(lens, "get_diagram")))


def put_diagram(lens: Lens | ParaLens) -> Para:
    """put: A @ B′ -> A′, or P′ @ A′ for a parametric lens, whose parameters stay parameters."""
    return Para._from_wiring(backward_map(_wiring_of_lens(lens, "put_diagram")))


def reverse_derivative(f: Para) -> Para:
    """R[f]: ``params @ dom @ cod -> params @ dom``, the transposed Jacobian times a change."""
    if not isinstance(f, Para):
        raise KindError(f"A derivative is taken of a Para morphism, not {short_repr(f)}.")
    return put_diagram(f.reverse())


def forward_derivative(f: Para) -> Para:
    """D[f]: ``A @ A -> cod``, with A = ``params @ dom``. It is R[R[f]]((a, 0), u)'s second part."""
    twice, point = reverse_derivative(reverse_derivative(f)), f.params @ f.dom
    return point @ Para.zero(f.cod) @ point >> twice >> Para.discard(point) @ f.cod


def _wiring_of_lens(lens: object, what: str) -> Wiring:
    if not isinstance(lens, Lens | ParaLens):
        raise KindError(f"{what} takes a Lens or a ParaLens, not {short_repr(lens)}.")
    return lens._wiring
