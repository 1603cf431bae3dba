"""The laws of copy, discard, sum and zero."""

from __future__ import annotations

from typing import Any, final

from catlearn.categories.learn import Learn
from catlearn.categories.lens import Lens
from catlearn.categories.morphism import Morphism
from catlearn.categories.para import Para
from catlearn.diagram.objects import UNIT, R, Ty
from catlearn.errors import InputError, KindError, short_repr
from catlearn.hypothesis.error_function import QUADRATIC, ErrorFunction, require_admissible
from catlearn.laws.claims import check_morphisms, prove_laws
from catlearn.proof import Verdict
from catlearn.proof.kernel.claim import errors_in

_SCALAR = R()


@final
class _Generators:
    """Copy, discard, sum and zero on `x`, in the category `kind`. In Learn they use `error`."""

    def __init__(self, x: Ty, kind: Any, error: ErrorFunction | None) -> None:
        if isinstance(x, ErrorFunction):
            raise KindError(
                "The first argument is an object, such as R(). Give the error as error=."
            )
        if not any(kind is known for known in (Learn, Para, Lens)):
            raise KindError(f"Copy and sum are in Learn, Para and Lens, not in {short_repr(kind)}.")
        if kind is not Learn and error is not None:
            raise InputError(
                f"Only in Learn do copy and sum have an error, not in {kind.__name__}."
            )
        self.error = ErrorFunction.arbitrary() if error is None else require_admissible(error)
        given = {"error": self.error} if kind is Learn else {}
        self.copy, self.discard = kind.copy(x, **given), kind.discard(x, **given)
        self.sum, self.zero = kind.sum(x, **given), kind.zero(x, **given)
        self.id, self.swap, self.nothing = kind.id(x), kind.swap(x, x), kind.id(UNIT)
        self.where = f"in {kind.__name__}" + (f", for the {self.error.name} error" if given else "")


def bimonoid(
    x: Ty = _SCALAR,
    error: ErrorFunction | None = None,
    *,
    kind: type[Morphism] = Learn,
    timeout: float = 30,
) -> Verdict:
    """Check the ten laws that make copy, discard, sum and zero a bicommutative bimonoid.

    Args:
        x: The object that is copied and added.
        error: The error function with which `Learn` makes copy and sum. By default it is arbitrary,
            so a proof holds for every error that `L` takes.
        kind: The category: `Learn`, `Para` or `Lens`.
        timeout: The most seconds to spend on each equation.

    Returns:
        A `Verdict` with the parts "associativity", "unit", "commutativity", "coassociativity",
        "counit", "cocommutativity", "sum then copy", "sum then discard", "zero then copy" and "zero
        then discard".

    Raises:
        InputError: `error` is given for another category than `Learn`.
        HypothesisError: `L` cannot use `error`.

    >>> verdict = bimonoid()
    >>> verdict.status, len(verdict.parts)
    ('proved', 10)
    """
    generators = _Generators(x, kind, error)
    copy, discard, add, zero, swap = (
        generators.copy,
        generators.discard,
        generators.sum,
        generators.zero,
        generators.swap,
    )
    laws = {
        "associativity": (add @ x >> add, x @ add >> add),
        "unit": (zero @ x >> add, generators.id),
        "commutativity": (swap >> add, add),
        "coassociativity": (copy >> copy @ x, copy >> x @ copy),
        "counit": (copy >> discard @ x, generators.id),
        "cocommutativity": (copy >> swap, copy),
        "sum then copy": (add >> copy, copy @ copy >> x @ swap @ x >> add @ add),
        "sum then discard": (add >> discard, discard @ discard),
        "zero then copy": (zero >> copy, zero @ zero),
        "zero then discard": (zero >> discard, generators.nothing),
    }
    return prove_laws(f"The bimonoid laws {generators.where}", laws, timeout)


def frobenius(
    x: Ty = _SCALAR,
    error: ErrorFunction | None = None,
    *,
    kind: type[Morphism] = Learn,
    timeout: float = 30,
) -> Verdict:
    """Check the laws of a special Frobenius algebra, which copy and sum do not obey.

    Args:
        x: The object that is copied and added.
        error: The error function with which `Learn` makes copy and sum. By default it is arbitrary,
            so a proof holds for every error that `L` takes.
        kind: The category: `Learn`, `Para` or `Lens`.
        timeout: The most seconds to spend on each equation.

    Returns:
        A `Verdict` with the parts "Frobenius" and "special".

    Raises:
        InputError: `error` is given for another category than `Learn`.
        HypothesisError: `L` cannot use `error`.
    """
    generators = _Generators(x, kind, error)
    laws = {
        "Frobenius": (generators.copy @ x >> x @ generators.sum, generators.sum >> generators.copy),
        "special": (generators.copy >> generators.sum, generators.id),
    }
    return prove_laws(f"The Frobenius laws {generators.where}", laws, timeout)


def naturality(f: Morphism, error: ErrorFunction | None = None, *, timeout: float = 30) -> Verdict:
    """Check that copy and discard are natural in `f`, which they cannot be if it has parameters.

    Copying the output of `f` must equal running `f` on two copies of the input, and discarding its
    output must equal discarding the input.

    Args:
        f: A morphism of `Learn`, `Para` or `Lens`.
        error: For a learner, the error function of copy and discard. By default it is the one that
            `f` was made with, or else quadratic.
        timeout: The most seconds to spend on each equation.

    Returns:
        A `Verdict` with the parts "copy" and "discard".
    """
    check_morphisms(f)
    if isinstance(f, Learn) and error is None:
        own = errors_in(f)
        error = own[0] if len(own) == 1 else QUADRATIC
    before, after = _Generators(f.dom, type(f), error), _Generators(f.cod, type(f), error)
    laws = {
        "copy": (f >> after.copy, before.copy >> f @ f),
        "discard": (f >> after.discard, before.discard),
    }
    return prove_laws(f"Naturality of copy and discard {before.where}", laws, timeout)
