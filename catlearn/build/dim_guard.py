"""Refusing traced code whose path depends on the value of a dim.

A length with dims is a sympy expression. sympy's ``==`` compares how two expressions are written,
so ``x.shape[0] == 3`` is False although the dim may be 3, and the diagram would be wrong at that
size. Such a test can be made on any expression that arithmetic gives, such as ``n % 2``. So while
a function with dims is traced, sympy's expressions check the tests that the user's code makes.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import sympy as sp

from catlearn.data.arrays import exact_number
from catlearn.diagram.dims import Dim
from catlearn.errors import InputError

_LIBRARIES = {"catlearn", "sympy", "mpmath", "numpy", *sys.stdlib_module_names}
_lock = threading.Lock()
_tracing: list[int] = []  # the thread of each trace in progress


@contextmanager
def forbid_branches_on_dims() -> Iterator[None]:
    """Inside this context, a test of a length whose answer depends on the sizes is an error."""
    with _lock:
        if not _tracing:
            for name, guard in _GUARDS.items():
                setattr(sp.Expr, name, guard)
        _tracing.append(threading.get_ident())
    try:
        yield
    finally:
        with _lock:
            _tracing.remove(threading.get_ident())
            if not _tracing:
                _remove_guards()


def _remove_guards() -> None:
    for name in _GUARDS:
        if name in _OWN_METHODS:
            setattr(sp.Expr, name, _OWN_METHODS[name])
        else:  # sympy's method is inherited
            delattr(sp.Expr, name)


def _is_called_by_traced_code() -> bool:
    """Whether the guard that calls this was itself called by the user's function."""
    package = str(sys._getframe(2).f_globals.get("__name__")).partition(".")[0]
    return package not in _LIBRARIES and threading.get_ident() in _tracing


def _decide_equality(length: sp.Expr, other: object) -> bool | None:
    """Return True if the two are equal at every size, and False if at none. Otherwise refuse.

    The result is None if the comparison does not involve a dim.
    """
    if not isinstance(other, sp.Expr | Real):
        return None
    gap = sp.expand(length - (other if isinstance(other, sp.Expr) else exact_number(other)))
    if not gap.has(Dim):
        return None
    # With each dim as 1 + k, sympy sees that n + 1 is never 1.
    shifts = {dim: 1 + sp.Dummy(integer=True, nonnegative=True) for dim in gap.atoms(Dim)}
    is_zero = sp.expand(gap.xreplace(shifts)).is_zero
    if is_zero is None:
        raise _refusal(f"whether {length} == {other}")
    return bool(is_zero)


def _refusal(question: str) -> InputError:
    return InputError(
        f"The traced code asks {question}, and the answer depends on the sizes. A diagram has one "
        "wiring for every size. Leave the test out, or trace the function at fixed lengths."
    )


def _equality_guard(name: str) -> Callable[[sp.Expr, object], Any]:
    """Return the guarded form of sympy's method `name`, which is ``__eq__`` or ``__ne__``."""
    compare = getattr(sp.Expr, name)

    def guard(self: sp.Expr, other: object) -> Any:
        is_equal = _decide_equality(self, other) if _is_called_by_traced_code() else None
        return compare(self, other) if is_equal is None else is_equal == (name == "__eq__")

    return guard


def _truth_guard(self: sp.Expr) -> bool:
    return not (_is_called_by_traced_code() and _decide_equality(self, 0))


def _hash_guard(self: sp.Expr) -> int:
    # A set or a dict compares only keys of equal hash, so `n in {1, 3}` never gets as far as ==.
    if _is_called_by_traced_code() and self.has(Dim):
        raise _refusal(f"whether {self} is a key of a set or a dict")
    return _plain_hash(self)


_plain_hash = sp.Expr.__hash__
_GUARDS = {
    "__eq__": _equality_guard("__eq__"),
    "__ne__": _equality_guard("__ne__"),
    "__bool__": _truth_guard,
    "__hash__": _hash_guard,
}
_OWN_METHODS = {name: method for name, method in vars(sp.Expr).items() if name in _GUARDS}
