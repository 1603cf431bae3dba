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
    """Return the get of a lens as a `Para` diagram, to draw, export or differentiate.

    Args:
        lens: A `Lens` or a `ParaLens` from (A, A′) to (B, B′).

    Returns:
        A morphism A -> B. The parameters of a `ParaLens` stay parameters.

    Raises:
        KindError: `lens` is of neither class.
    """
    return Para._from_wiring(forward_map(_wiring_of_lens(lens, "get_diagram")))


def put_diagram(lens: Lens | ParaLens) -> Para:
    """Return the put of a lens as a `Para` diagram, to draw, export or differentiate.

    Args:
        lens: A `Lens` or a `ParaLens` from (A, A′) to (B, B′).

    Returns:
        A morphism A @ B′ -> A′. For a `ParaLens` it is A @ B′ -> P′ @ A′, and the parameters P stay
        parameters.

    Raises:
        KindError: `lens` is of neither class.
    """
    return Para._from_wiring(backward_map(_wiring_of_lens(lens, "put_diagram")))


def reverse_derivative(f: Para) -> Para:
    """Return R[f], the put of ``f.reverse()``, as a `Para` diagram of its own.

    R[f](a, v) is the transposed Jacobian of f at a, times v. For its values,
    ``f.reverse().put(a, v)`` is enough. This function is short for ``put_diagram(f.reverse())``.

    Args:
        f: A `Para` morphism. Its parameters count as inputs.

    Returns:
        A morphism ``params @ dom @ cod -> params @ dom``, without parameters.

    Raises:
        KindError: `f` is not a `Para` morphism.

    >>> from catlearn import R
    >>> cube = Para.from_callable(lambda a: a**3, R())
    >>> reverse_derivative(cube).implement((), (2, 1)), cube.reverse().put(2, 1)
    (12, 12)
    """
    if not isinstance(f, Para):
        raise KindError(f"A derivative is taken of a Para morphism, not {short_repr(f)}.")
    return put_diagram(f.reverse())


def forward_derivative(f: Para) -> Para:
    """Return D[f] as a `Para` diagram: D[f](a, u) is the Jacobian of f at a, times u.

    It is built from reverse derivatives, as the second part of R[R[f]]((a, 0), u).

    Args:
        f: A `Para` morphism. Its parameters count as inputs.

    Returns:
        A morphism ``A @ A -> cod`` without parameters, where A is ``params @ dom``.

    Raises:
        KindError: `f` is not a `Para` morphism.

    >>> from catlearn import R
    >>> forward_derivative(Para.from_callable(lambda a: a**3, R())).implement((), (2, 10))
    120
    """
    twice, point = reverse_derivative(reverse_derivative(f)), f.params @ f.dom
    return point @ Para.zero(f.cod) @ point >> twice >> Para.discard(point) @ f.cod


def _wiring_of_lens(lens: object, what: str) -> Wiring:
    if not isinstance(lens, Lens | ParaLens):
        raise KindError(f"{what} takes a Lens or a ParaLens, not {short_repr(lens)}.")
    return lens._wiring
