"""Inverses, linear systems and determinants, of a square matrix or of a stack of them.

The reverse rules follow from d(A⁻¹) = −A⁻¹·dA·A⁻¹ and d log |det A| = tr(A⁻¹·dA). So each of them,
even that of the determinant, needs an invertible matrix.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, final

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, map_entries
from catlearn.diagram.boxes import source
from catlearn.diagram.dims import broadcast_shapes
from catlearn.diagram.objects import Shape, Wire, require_concrete
from catlearn.errors import InputError, LimitError, read_whole_number
from catlearn.primitives.arange import Eye
from catlearn.primitives.base import Changes, Emitter, OneOutput
from catlearn.primitives.linear import contract
from catlearn.primitives.tracer import Tracer, first_tracer

MOST_SYMBOLIC_ROWS = 6  # a determinant of n rows of symbols has n! terms
_SAFETY = 4  # roundings of each entry, which must not be able to make the matrix singular


class MatrixFunction(OneOutput):
    """An operation whose first source is a square matrix, on the last two axes."""

    label: ClassVar[str]
    memory = "new"
    wire = source(0)

    def __init__(self, wire: Wire) -> None:
        _check_square(wire, self.label)
        super().__init__(self.label, (wire,), (wire.with_shape(self._result_shape(wire.shape)),))

    def _result_shape(self, shape: Shape) -> Shape:
        return shape[:-2]

    @property
    def multiplications(self) -> int:
        return self.wire.size * self.wire.shape[-1]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        return [type(self)(args[0].type)(*args)]


@final
class Inverse(MatrixFunction, kind="inverse"):
    """The inverse. It has no value at a singular matrix."""

    label = "inv"

    def _result_shape(self, shape: Shape) -> Shape:
        return shape

    def exact(self, *args: Array) -> list[Array]:
        return [_map_matrices(_exact_inverse, args[0], self.wire.shape)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"{emit.bind(numeric_inverse, 'inverse')}({args[0]})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [-(_transpose(result) @ change @ _transpose(result))]


@final
class Solve(MatrixFunction, kind="solve"):
    """A⁻¹B, for a matrix B with the same leading axes as A, or for one matrix A and a vector."""

    label = "solve"
    right = source(1)

    def __init__(self, wire: Wire, right: Wire) -> None:
        _check_square(wire, self.label)
        is_vector = len(wire.shape) == 2 and right.shape == wire.shape[:1]
        if right.kind != "real" or not (is_vector or right.shape[:-1] == wire.shape[:-1]):
            raise InputError(
                f"Cannot solve a system with the matrix {wire} and the right side {right}. The "
                f"right side needs {wire.shape[-1]} rows of reals."
            )
        OneOutput.__init__(self, self.label, (wire, right), (right,))

    @property
    def multiplications(self) -> int:
        return (self.wire.size + self.right.size) * self.wire.shape[-1]

    def exact(self, *args: Array) -> list[Array]:
        (inverse,) = Inverse(self.wire).exact(args[0])
        return [inverse @ args[1]]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"{emit.bind(numeric_solution, 'solve')}({args[0]}, {args[1]})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        back = solve(_transpose(args[0]), change)
        if result.ndim == 1:
            return [-contract("i", "j", "ij", back, result), back]
        return [-(back @ _transpose(result)), back]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        matrix, right = args
        is_vector = len(self.right.shape) == 1
        if mapped[0]:
            return [solve(matrix, right[..., None])[..., 0] if is_vector else solve(matrix, right)]
        # The rows become further columns, so that the one matrix is factorised once.
        moved = right.transpose(*range(1, right.ndim), 0)
        found = solve(matrix, moved.reshape(*self.wire.shape[:-1], -1)).reshape(moved.shape)
        return [found.transpose(right.ndim - 1, *range(right.ndim - 1))]


@final
class Determinant(MatrixFunction, kind="determinant"):
    """The determinant."""

    label = "det"
    is_continuous = True

    def exact(self, *args: Array) -> list[Array]:
        return [_map_matrices(_exact_determinant, args[0], self.wire.shape[:-2])]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"np.linalg.det({args[0]})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [_scale_transposed_inverse(change * result, args[0])]


@final
class LogDeterminant(MatrixFunction, kind="log determinant"):
    """log |det A|, which is finite for large matrices whose determinant overflows."""

    label = "logdet"

    def exact(self, *args: Array) -> list[Array]:
        return [map_entries(lambda d: sp.log(abs(d)), *Determinant(self.wire).exact(*args))]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"np.linalg.slogdet({args[0]})[1]"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [_scale_transposed_inverse(change, args[0])]


@final
class DeterminantSign(MatrixFunction, kind="determinant sign"):
    """The sign of the determinant, which is right even where the determinant underflows."""

    label = "sign det"

    def exact(self, *args: Array) -> list[Array]:
        return [map_entries(sp.sign, *Determinant(self.wire).exact(*args))]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"np.linalg.slogdet({args[0]})[0]"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [None]


class SignAndLog(NamedTuple):
    """What `slogdet` returns, under NumPy's names."""

    sign: Tracer
    logabsdet: Tracer


def inv(a: Tracer) -> Tracer:
    """Return the inverse of a matrix.

    Args:
        a: A square matrix, or a stack of them on the last two axes.

    Returns:
        An array of the shape of `a`.

    Raises:
        InputError: If `a` is not square. On evaluation, if it is singular, or so nearly singular
            that rounding its entries could make it so.

    >>> from catlearn import ops
    >>> ops.inv([[2, 1], [0, 1]]).tolist()
    [[1/2, -1/2], [0, 1]]
    """
    return _apply(Inverse, a)


def solve(a: Any, b: Any) -> Tracer:
    """Return the x for which ``a @ x`` is `b`. It is more accurate than ``inv(a) @ b``.

    Args:
        a: A square matrix, or a stack of them on the last two axes.
        b: A vector, a matrix, or a stack of matrices that broadcasts with `a`.

    Returns:
        A vector or a matrix, like `b`, for each matrix of the stack.

    Raises:
        InputError: If the shapes do not fit. On evaluation, if `a` is singular, as for `inv`.

    >>> from catlearn import ops
    >>> ops.solve([[2, 1], [0, 1]], [3, 1]).tolist()
    [1, 1]
    """
    anchor = first_tracer([a, b])
    assert anchor is not None
    a, b = (anchor.constant(x).as_real() for x in (a, b))
    _check_square(a.type, "solve")
    if b.ndim == 1 and a.ndim > 2:
        return solve(a, b[:, None])[..., 0]
    stack = broadcast_shapes([a.shape[:-2], b.shape[:-2]])
    if stack is None:
        raise InputError(f"The leading axes of {a.type} and {b.type} do not broadcast in solve.")
    a, b = (x.broadcast_to((*stack, *x.shape[-2:])) for x in (a, b))
    return Solve(a.type, b.type)(a, b)


def det(a: Tracer) -> Tracer:
    """Return the determinant of a matrix. Its gradient is found only where `a` is invertible.

    Args:
        a: A square matrix, or a stack of them on the last two axes.

    Returns:
        A number for each matrix.

    Raises:
        InputError: If `a` is not square.

    >>> from catlearn import ops
    >>> ops.det([[1, 2], [3, 4]])
    -2
    """
    return _apply(Determinant, a)


def logdet(a: Tracer) -> Tracer:
    """Return ``log |det a|``, without overflow. On floats it is -inf where the determinant is 0.

    Args:
        a: A square matrix, or a stack of them on the last two axes.

    Returns:
        A number for each matrix.

    Raises:
        InputError: If `a` is not square.

    >>> from catlearn import ops
    >>> ops.logdet([[1, 2], [3, 4]])
    log(2)
    """
    return _apply(LogDeterminant, a)


def slogdet(a: Tracer) -> SignAndLog:
    """Return the sign of the determinant and `logdet`, as ``numpy.linalg.slogdet`` does."""
    return SignAndLog(_apply(DeterminantSign, a), logdet(a))


def matrix_power(a: Tracer, n: int) -> Tracer:
    """Return a whole power of a matrix, by repeated squaring. A negative one needs the inverse."""
    _check_square(a.type._replace(kind="real"), "matrix_power")
    n = read_whole_number(n, "The power of a matrix", least=-(2**48))
    if n == 0:
        (identity,) = a.apply(Eye(Wire("real", a.shape[-2:])), ())
        return identity.broadcast_to(a.shape)
    base = inv(a) if n < 0 else a
    result = base
    for digit in f"{abs(n):b}"[1:]:
        result = result @ result
        if digit == "1":
            result = result @ base
    return result


def numeric_inverse(a: Array) -> Array:
    """Return the inverse of floating-point matrices, or raise `InputError` if one is singular."""
    try:
        inverse = np.linalg.inv(a)
    except np.linalg.LinAlgError:
        raise _singular_error(a) from None
    if is_singular(np, a, inverse):
        raise _singular_error(a)
    return inverse


def numeric_solution(a: Array, b: Array) -> Array:
    """Solve floating-point systems, or raise `InputError` if a matrix is singular."""
    numeric_inverse(a)
    return np.linalg.solve(a, b)


def is_singular(numpy: Any, a: Any, inverse: Any) -> Any:
    """Return whether a few roundings of its entries could make some finite matrix of `a` singular.

    Changing each entry by a share ε changes the determinant by a share of up to ε Σ |Aᵢⱼ A⁻¹ⱼᵢ|.
    Unlike the usual condition number, that sum does not depend on the units of the rows and
    columns.

    Args:
        numpy: NumPy, or JAX's version of it.
        a: A stack of matrices.
        inverse: What elimination gave for their inverses.
    """
    sensitivity = abs(a * inverse.swapaxes(-1, -2)).sum((-1, -2))
    is_safe = sensitivity * numpy.finfo(inverse.dtype).eps * _SAFETY < 1
    return (numpy.isfinite(a).all((-1, -2)) & ~is_safe).any()


def _singular_error(a: Array) -> InputError:
    rows = a.shape[-1]
    return InputError(
        f"A {rows} × {rows} matrix is singular, or too nearly so for {a.dtype}, and has no "
        "inverse. inv, solve and the gradients of det and logdet need one. Remove rows or columns "
        "that depend on the others, or add a small multiple of ops.eye."
    )


def _apply(kind: type[MatrixFunction], a: Tracer) -> Tracer:
    a = a.as_real()
    return kind(a.type)(a)


def _check_square(wire: Wire, name: str) -> None:
    shape = require_concrete(wire, name).shape
    if wire.kind != "real" or len(shape) < 2 or shape[-1] != shape[-2] or shape[-1] == 0:
        raise InputError(
            f"{name} takes a square matrix of reals with at least one row, or a stack of them on "
            f"the last two axes, not {wire}."
        )


def _transpose(x: Tracer) -> Tracer:
    return x.transpose(*range(x.ndim - 2), x.ndim - 1, x.ndim - 2)


def _scale_transposed_inverse(factor: Tracer, a: Tracer) -> Tracer:
    """Return c·A⁻ᵀ, with one number c of `factor` for each matrix A."""
    return (factor[..., None, None] if factor.ndim else factor) * _transpose(inv(a))


def _map_matrices(function: Callable[[sp.Matrix], Any], stack: Array, shape: Shape) -> Array:
    """Apply a function to each matrix of an object array. The results fill an array of `shape`."""
    rows = stack.shape[-1]
    if rows > MOST_SYMBOLIC_ROWS and not all(entry.is_Rational for entry in stack.flat):
        raise LimitError(
            f"Inverses and determinants of formulas are limited to {MOST_SYMBOLIC_ROWS} rows, and "
            f"this matrix has {rows}. Pass fractions, or floats to compute numerically."
        )
    result = np.empty(shape, dtype=object)
    for place in np.ndindex(stack.shape[:-2]):
        result[place] = function(sp.Matrix(stack[place].tolist()))
    return result


def _exact_determinant(matrix: sp.Matrix) -> sp.Expr:
    if all(entry.is_Rational for entry in matrix):
        return matrix.to_DM().to_field().det() * sp.S.One
    if matrix.has(sp.nan, sp.zoo):
        return sp.nan
    value = matrix.det(method="laplace")
    # Irrational numbers may cancel in a way that sympy does not see by itself.
    return sp.S.Zero if value.is_number and value.equals(0) else value


def _exact_inverse(matrix: sp.Matrix) -> Any:
    """Return the rows of the inverse, or nan if there is none."""
    determinant = _exact_determinant(matrix)
    if determinant == 0 or determinant is sp.nan:
        return sp.nan
    if all(entry.is_Rational for entry in matrix):
        return matrix.to_DM().to_field().inv().to_Matrix().tolist()
    if matrix.rows == 1:
        return 1 / determinant
    return (matrix.adjugate(method="laplace") / determinant).tolist()
