"""The axioms of a symmetric monoidal category. For Learn they are Proposition II.4."""

from __future__ import annotations

from typing import Any

from catlearn.categories.learn import Learn
from catlearn.categories.lens import Lens
from catlearn.categories.morphism import Morphism
from catlearn.categories.para import Para
from catlearn.categories.para_lens import ParaLens
from catlearn.diagram.objects import UNIT, Ty
from catlearn.errors import KindError, short_repr
from catlearn.laws.claims import M, check_morphisms, prove_laws, seal
from catlearn.proof import Verdict


def category(f: M, g: M, h: M, *, timeout: float = 30) -> Verdict:
    """Check the identity laws for `f`, and the associativity of ``f >> g >> h``.

    Args:
        f: A morphism of any category.
        g: A morphism that can follow `f`.
        h: A morphism that can follow `g`.
        timeout: The most seconds to spend on each equation.

    Returns:
        A `Verdict` with the parts "left identity", "right identity" and "associativity".

    Raises:
        KindError: The arguments are not morphisms of one category, or do not compose.
    """
    check_morphisms(f, g, h)
    laws = {
        "left identity": (seal(f.id(f.dom)) >> seal(f), f),
        "right identity": (seal(f) >> seal(f.id(f.cod)), f),
        "associativity": (seal(f >> g) >> h, f >> seal(g >> h)),
    }
    return prove_laws("The axioms of a category", laws, timeout)


def monoidal(f: M, g: M, h: M, k: M, *, timeout: float = 30) -> Verdict:
    """Check the laws of the monoidal product ``@``, with interchange of ``f >> g`` and ``h >> k``.

    Args:
        f: A morphism of any category.
        g: A morphism that can follow `f`.
        h: A morphism that is put beside `f`.
        k: A morphism that can follow `h`.
        timeout: The most seconds to spend on each equation.

    Returns:
        A `Verdict` with the parts "left unit", "right unit", "associativity", "identities" and
        "interchange".

    Raises:
        KindError: The arguments are not morphisms of one category, or do not compose.
    """
    check_morphisms(f, g, h, k)
    unit, identity = seal(f.id(UNIT)), f.id
    laws = {
        "left unit": (unit @ seal(f), f),
        "right unit": (seal(f) @ unit, f),
        "associativity": (seal(f @ g) @ h, f @ seal(g @ h)),
        "identities": (
            seal(identity(f.dom)) @ seal(identity(h.dom)),
            seal(identity(f.dom @ h.dom)),
        ),
        "interchange": (seal(f @ h) >> seal(g @ k), seal(f >> g) @ seal(h >> k)),
    }
    return prove_laws("The axioms of the monoidal product", laws, timeout)


def symmetry(f: M, g: M, *, timeout: float = 30) -> Verdict:
    """Check that the swap is natural in `f` and `g`, undoes itself, and obeys the hexagon law.

    Args:
        f: A morphism of any category.
        g: A morphism that is put beside `f`.
        timeout: The most seconds to spend on each equation.

    Returns:
        A `Verdict` with the parts "naturality", "involution", "hexagon" and "unit".

    Raises:
        KindError: The arguments are not morphisms of one category.
    """
    check_morphisms(f, g)

    def swap(x: Ty, y: Ty) -> M:
        return seal(f.swap(x, y))

    a, b, c = f.dom, g.dom, f.cod
    laws = {
        "naturality": (seal(f @ g) >> swap(f.cod, g.cod), swap(a, b) >> seal(g @ f)),
        "involution": (swap(a, b) >> swap(b, a), f.id(a @ b)),
        "hexagon": (swap(a, b @ c), swap(a, b) @ c >> b @ swap(a, c)),
        "unit": (swap(a, UNIT), f.id(a)),
    }
    return prove_laws("The axioms of the symmetry", laws, timeout)


def symmetric_monoidal(kind: type[Morphism] = Learn, *, timeout: float = 30) -> Verdict:
    """Check all the axioms of a symmetric monoidal category, for arbitrary morphisms.

    For `Learn` this is Proposition II.4 of *Backprop as Functor*.

    Args:
        kind: The category: `Learn`, `Para`, `Lens` or `ParaLens`.
        timeout: The most seconds to spend on each equation.

    Returns:
        A `Verdict` with the parts "category", "monoidal" and "symmetry". Each has the parts that
        the function of that name gives.

    Raises:
        KindError: `kind` is not one of those four.

    >>> verdict = symmetric_monoidal()
    >>> verdict.status, verdict["monoidal"]["interchange"].permutation
    ('proved', (0, 2, 1, 3))
    """
    if not any(kind is known for known in (Learn, Para, Lens, ParaLens)):
        raise KindError(f"Name a category, such as Learn, Para or Lens, not {short_repr(kind)}.")
    boxes: Any = kind

    def box(name: str, dom: str, cod: str, params: str) -> Any:
        if kind is Lens:
            return Lens.box(name, Ty(dom), Ty(cod))
        return boxes.box(name, Ty(dom), Ty(cod), Ty(params))

    f, g, h = box("f", "A", "B", "P"), box("g", "B", "C", "Q"), box("h", "C", "D", "S")
    m, n = box("m", "X", "Y", "M"), box("n", "Y", "Z", "N")
    parts = {
        "category": category(f, g, h, timeout=timeout),
        "monoidal": monoidal(f, g, m, n, timeout=timeout),
        "symmetry": symmetry(f, m, timeout=timeout),
    }
    return Verdict.of_parts(f"{kind.__name__} is a symmetric monoidal category", parts)
