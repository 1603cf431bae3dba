"""The laws of inverses and determinants.

A *matrix* here is the form of its general entry, in the variables 1 for its row and 0 for its
column. Any other free variables number a stack of matrices. As 1/0 is 0, the inverse of a singular
matrix is taken to be 0. So these laws hold of all matrices:

    (Aᵀ)⁻¹ = (A⁻¹)ᵀ          det Aᵀ = det A       det AB = det A · det B     det cA = cⁿ det A
    (AB)⁻¹ = B⁻¹A⁻¹          det A⁻¹ = 1/det A    det A ⊗ B = detᵖA · detᵐB   det I = 1
    (A ⊗ B)⁻¹ = A⁻¹ ⊗ B⁻¹    (cA)⁻¹ = A⁻¹/c       det(I + AB) = det(I + BA)

The equations A·A⁻¹ = I and A⁻¹·A = I are recorded only where det A is known not to be 0.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, final

from catlearn.primitives.base import Primitive
from catlearn.primitives.kronecker import Kronecker
from catlearn.primitives.layout import Transpose
from catlearn.primitives.linear import Contract
from catlearn.primitives.square_matrices import (
    Determinant,
    Inverse,
    LogDeterminant,
    MatrixFunction,
    Solve,
)
from catlearn.proof.kernel.arrays.boxes import axes, box_entry, entry_at, unknown_array
from catlearn.proof.kernel.arrays.equations import record_equation
from catlearn.proof.kernel.arrays.forms import (
    UNIT,
    Form,
    Forms,
    Summand,
    add_forms,
    free_in,
    scale,
    subtract,
)
from catlearn.proof.kernel.arrays.indices import (
    ONE,
    Index,
    Symbol,
    index,
    length_of,
    variable,
    variables_in,
)
from catlearn.proof.kernel.arrays.moves import normalise
from catlearn.proof.kernel.arrays.scalars import (
    apply_uninterpreted,
    exp,
    form_power,
    log,
    nonzero,
    record_signs,
)
from catlearn.proof.kernel.rejection import require
from catlearn.proof.kernel.terms import Term


class Matrix(NamedTuple):
    """A square matrix with `n` rows, as the form of its general entry."""

    form: Form
    n: Index

    @property
    def row(self) -> Symbol:
        return variable(1, self.n)

    @property
    def column(self) -> Symbol:
        return variable(0, self.n)

    @property
    def stack(self) -> list[Symbol]:
        """Its other free variables."""
        return [v for v in free_in(self.form) if v not in (self.row, self.column)]

    def at(self, forms: Forms, row: Symbol, column: Symbol) -> Form:
        """Return its entry at these variables."""
        return forms.substitute(self.form, {self.row: index(row), self.column: index(column)})

    def transposed(self, forms: Forms) -> Matrix:
        return self._replace(form=self.at(forms, self.column, self.row))


@final
class MatrixForms:
    """The forms of inverses and determinants of terms. `form_of` gives the form of any term."""

    def __init__(self, forms: Forms, form_of: Callable[[Term], Form]) -> None:
        self._forms, self._form_of = forms, form_of
        # Each inverse is made once, so that equations about it apply wherever it is used.
        self._inverses: dict[tuple[Term, Index], Matrix] = {}
        self._invertible: set[tuple[Term, Index]] = set()  # whose equations are recorded

    @cached_property
    def _factorises(self) -> bool:
        """Whether the inverse or determinant of a product is written in those of its factors."""
        return bool(self._forms.ask("factorise"))

    def box_entry(self, box: MatrixFunction, args: tuple[Term, ...]) -> Form:
        """Return the form of a box's output."""
        forms, n = self._forms, index(box.wire.shape[-1])
        is_shaped = set(free_in(self._form_of(args[0]))) <= set(axes(box.wire.shape))
        require(is_shaped, "an array does not have the shape of its wire")
        here = list(map(index, axes(box.targets[0].shape)))
        if isinstance(box, Inverse):
            return forms.product(self._inverse(args[0], n).form)
        if isinstance(box, Solve):
            (k,) = forms.fresh([n])
            split = len(box.wire.shape) - 1  # the axes of the stack and the row, then any column
            inverse = self._inverse(args[0], n).form
            left = entry_at(forms, inverse, box.wire.shape, [*here[:split], index(k)])
            position = [*here[: split - 1], index(k), *here[split:]]
            right = entry_at(forms, self._form_of(args[1]), box.right.shape, position)
            return forms.sum_over(forms.product(left, right), [k])
        stack = dict(zip(axes(box.wire.shape), here, strict=False))
        value = forms.substitute(self._determinant(args[0], n), stack)
        if isinstance(box, Determinant):
            return value
        return log(forms, value) if isinstance(box, LogDeterminant) else _sign(forms, value)

    def record_invertible(self, determinant: Term) -> None:
        """Record A·A⁻¹ = I and A⁻¹·A = I. The caller knows that this term det A is nowhere 0."""
        forms = self._forms
        pending = [(determinant.args[0], index(determinant.label.box.wire.shape[-1]))]
        while pending:
            term, n = key = pending.pop()
            if key in self._invertible or n is ONE:
                continue
            self._invertible.add(key)
            if factors := self._factors_to_invert(term, n):
                pending += factors
                continue
            matrix, inverse = Matrix(self._form_of(term), n), self._inverse(term, n)
            for first, second in ((matrix, inverse), (inverse, matrix)):
                record_equation(forms, _product_less_identity(forms, first, second))
            forms.invertible.append((matrix.form, inverse.form, n))

    def _factors_to_invert(self, term: Term, n: Index) -> list[tuple[Term, Index]]:
        """Return the matrices, each with its rows, in a multiple or in a box that respects A⁻ᵀ.

        They are invertible wherever the term is.
        """
        if (
            self._factorises
            and term.op == "box"
            and isinstance(term.label.box, Contract | Transpose)
        ):
            return [(factor, n) for factor, _ in _matrix_factors(term, n)]
        if self._factorises and (scaled := _as_scaled(term)) is not None:
            return [(scaled[1], n)]
        return _kronecker_factors(term, n)

    def _inverse(self, term: Term, n: Index) -> Matrix:
        if (term, n) not in self._inverses:
            self._inverses[term, n] = self._new_inverse(term, n)
        return self._inverses[term, n]

    def _new_inverse(self, term: Term, n: Index) -> Matrix:
        forms = self._forms
        inverses = [self._inverse(*factor) for factor in self._factors_to_invert(term, n)]
        if not inverses:
            return _inverse(forms, Matrix(self._form_of(term), n))
        if (scaled := _as_scaled(term)) is not None:
            divisors = (form_power(forms, self._form_of(c), -1, True) for c in scaled[0])
            return Matrix(forms.product(inverses[0].form, *divisors), n)
        turned = box_entry(forms, term.label.box, 0, [x.transposed(forms).form for x in inverses])
        assert turned is not None
        return Matrix(normalise(forms, turned), n).transposed(forms)

    def _determinant(self, root: Term, n: Index) -> Form:
        """Return a term's determinant, as a product over the factors that it is written with."""
        forms = self._forms
        if not self._factorises:
            return _determinant(forms, Matrix(self._form_of(root), n))
        parts, pending = [], [(root, 1)]
        while pending:
            forms.spend(1)
            term, power = pending.pop()
            if factors := _matrix_factors(term, n):
                pending += [(factor, power * each) for factor, each in factors]
                continue
            value = self._determinant_of_scaled(term, n)
            if value is None:
                value = _determinant(forms, Matrix(self._form_of(term), n))
            parts.append(form_power(forms, value, power, True))
        return forms.product(*parts)

    def _determinant_of_scaled(self, term: Term, n: Index) -> Form | None:
        """Return the determinant of c·A or of A ⊗ B, or None if it is neither."""
        forms = self._forms
        if factors := _kronecker_factors(term, n):
            (first, m), (second, p) = factors
            powers = (
                _whole_power(forms, self._determinant(first, m), p),
                _whole_power(forms, self._determinant(second, p), m),
            )
        elif (scaled := _as_scaled(term)) is not None:
            factor = forms.product(*map(self._form_of, scaled[0]))
            powers = _whole_power(forms, factor, n), self._determinant(scaled[1], n)
        else:
            return None
        return forms.product(*powers)


def _matrix_factors(term: Term, n: Index) -> list[tuple[Term, int]]:
    """Return square matrices with powers ±1, whose determinants multiply to that of the term."""
    if term.op == "provided":
        return [(term.args[0], 1)]
    if term.op != "box":
        return []
    box: Primitive = term.label.box
    shapes = [tuple(map(index, wire.shape[-2:])) for wire in (*box.sources, *box.targets)]
    if any(shape != (n, n) for shape in shapes):
        return []
    if isinstance(box, Inverse | Solve):
        return list(zip(term.args, (-1, 1), strict=False))
    if isinstance(box, Transpose) and box.axes[:-2] == tuple(range(len(box.axes) - 2)):
        return [(term.args[0], 1)]
    if isinstance(box, Contract):
        left, right, result = box.letters
        is_stacked_alike = {left[:-2], right[:-2]} <= {"", result[:-2]}
        is_product = set(left[-2:]) ^ set(right[-2:]) == set(result[-2:])
        if is_stacked_alike and is_product and not set(left) <= set(result):
            return [(arg, 1) for arg in term.args]
    return []


def _as_scaled(term: Term) -> tuple[list[Term], Term] | None:
    """Return the numbers and the one array of which a term is the product, or else None."""
    arrays = [arg for arg in term.args if arg.wide]
    if term.op != "multiply" or len(arrays) != 1:
        return None
    return [arg for arg in term.args if not arg.wide], arrays[0]


def _kronecker_factors(term: Term, n: Index) -> list[tuple[Term, Index]]:
    """Return the two factors and their rows, if the term is A ⊗ B for square A and B, of n rows."""
    if term.op != "box" or not isinstance(term.label.box, Kronecker):
        return []
    first, second = (tuple(map(index, wire.shape)) for wire in term.label.box.sources)
    if first != (first[0],) * 2 or second != (second[0],) * 2 or first[0] * second[0] is not n:
        return []
    return list(zip(term.args, (first[0], second[0]), strict=True))


def _sign(forms: Forms, form: Form) -> Form:
    return form_power(forms, form, 0, True)


def _whole_power(forms: Forms, x: Form, n: Index) -> Form:
    """Return xⁿ. If n has dims, that is |x|ⁿ times a sign which depends on n and on that of x."""
    if n.number is not None:
        return form_power(forms, x, n.number, n.number % 2 == 1)
    size = exp(forms, forms.product(forms.number(n), log(forms, x)))
    if (sign := _sign(forms, x)) == {UNIT: 1}:
        return size
    raised = apply_uninterpreted(forms, ("power", n), sign)
    if nonzero(forms, x) == {UNIT: 1}:
        record_signs(forms, raised, [-1, 1])
    return forms.product(size, _sign(forms, raised))


def _identity(forms: Forms, like: Matrix) -> Form:
    return forms.is_zero(index(like.row) - index(like.column))


def _product(forms: Forms, first: Matrix, second: Matrix) -> Form:
    (k,) = forms.fresh([first.n])
    terms = forms.product(first.at(forms, first.row, k), second.at(forms, k, first.column))
    return forms.sum_over(terms, [k])


def _product_less_identity(forms: Forms, first: Matrix, second: Matrix) -> Form:
    return subtract(_product(forms, first, second), _identity(forms, first))


def _both_ways(forms: Forms, matrix: Matrix) -> list[tuple[tuple[Summand, Fraction], ...]]:
    """Return keys for a matrix and for its transpose. Equal keys mean equal matrices."""
    ways = matrix.form, matrix.transposed(forms).form
    return [
        tuple(sorted((s, Fraction(c)) for s, c in normalise(forms, forms.product(way)).items()))
        for way in ways
    ]


def _inverse(forms: Forms, matrix: Matrix) -> Matrix:
    """Return the inverse as an unknown array. A matrix and its transpose share that array."""
    if matrix.n is ONE:
        return matrix._replace(form=form_power(forms, matrix.form, -1, True))
    straight, turned = _both_ways(forms, matrix)
    ends = [matrix.column, matrix.row] if turned < straight else [matrix.row, matrix.column]
    label = "inverse", min(straight, turned), tuple(matrix.stack)
    entry = unknown_array(forms, "reals", label, [*matrix.stack, *ends])
    if straight == turned:
        record_equation(forms, subtract(entry, Matrix(entry, matrix.n).transposed(forms).form))
    return matrix._replace(form=forms.product(entry))


def _determinant(forms: Forms, matrix: Matrix) -> Form:
    """Return a determinant as a product of unknown numbers, one for each square factor."""
    matrix = matrix._replace(form=normalise(forms, matrix.form))
    if matrix.n is ONE or not matrix.form:
        return matrix.form
    if (pair := _split_product(forms, matrix)) is not None:
        return forms.product(*(_determinant(forms, factor) for factor in pair))
    factor, matrix = _take_out_invertible(forms, matrix)
    update = matrix._replace(form=normalise(forms, subtract(matrix.form, _identity(forms, matrix))))
    if not update.form:
        return factor
    # By Sylvester's identity, I + P·R may become I + R·P. The least of all those stands for each.
    equals = [matrix, *(_turn_round(forms, update, *cut) for cut in _iter_cuts(forms, update))]
    keys = [(each.n is not ONE, min(_both_ways(forms, each)), each.n) for each in equals]
    least = equals[keys.index(min(keys))]
    if least.n is ONE:
        return forms.product(factor, least.form)
    label = "determinant", min(keys), tuple(least.stack)
    return forms.product(factor, unknown_array(forms, "reals", label, least.stack))


def _take_out_invertible(forms: Forms, matrix: Matrix) -> tuple[Form, Matrix]:
    """Return det B and I + B⁻¹·X if the matrix is B + X, for an invertible B, or else 1 and it.

    B is a positive multiple of I, or an array with a known inverse, and X is one summand.
    """
    n = matrix.n
    if len(matrix.form) != 2:
        return {UNIT: 1}, matrix
    ((delta,),) = (summand.factors for summand in _identity(forms, matrix))
    for summand, c in matrix.form.items():
        others = tuple(factor for factor in summand.factors if factor != delta)
        multiple = forms.of_factors(others, c)
        is_multiple = not summand.lengths and delta in summand.factors and not free_in(multiple)
        if is_multiple and _sign(forms, multiple) == {UNIT: 1}:
            divided = forms.product(matrix.form, form_power(forms, multiple, -1, True))
            return _whole_power(forms, multiple, n), Matrix(divided, n)
    for form, inverse, rows in forms.invertible:
        if rows is not n or len(form) != 1:
            continue
        for each in (matrix, matrix.transposed(forms)):
            if form.items() <= each.form.items():
                divided = _product(forms, Matrix(inverse, n), each)
                return _determinant(forms, Matrix(form, n)), Matrix(divided, n)
    return {UNIT: 1}, matrix


def _iter_cuts(forms: Forms, matrix: Matrix) -> Iterator[tuple[Form, Form, Symbol]]:
    """Yield each P, R and k for which a matrix of one summand is Σₖ P(row, k)·R(k, column).

    For an outer product, k has just one value.
    """
    if len(matrix.form) != 1:
        return
    ((summand, c),) = matrix.form.items()
    bound, factors = forms.open_sum(summand)
    uses = [variables_in(factor.args) for factor in factors]
    for k in [*bound, *forms.fresh([ONE])]:
        # The left factor is all that is joined to the row by sums other than that over k.
        joined = {matrix.row}
        for _ in factors:
            joined |= {v for used in uses if used & joined for v in used if v in bound and v != k}
        left = [factor for factor, used in zip(factors, uses, strict=True) if used & joined]
        right = [factor for factor in factors if factor not in left]
        if left and right and all(matrix.column not in variables_in(f.args) for f in left):
            first = forms.sum_over(forms.of_factors(left, c), [v for v in bound if v in joined])
            others = [v for v in bound if v not in joined and v != k]
            yield first, forms.sum_over(forms.of_factors(right), others), k


def _turn_round(forms: Forms, product: Matrix, first: Form, second: Form, k: Symbol) -> Matrix:
    """Return I + R·P, for a cut of the product into P and R along k."""
    turned = Matrix({}, length_of(k))
    (inner,) = forms.fresh([product.n])
    left = forms.substitute(second, {k: index(turned.row), product.column: index(inner)})
    right = forms.substitute(first, {product.row: index(inner), k: index(turned.column)})
    total = add_forms(
        [_identity(forms, turned), forms.sum_over(forms.product(left, right), [inner])]
    )
    return turned._replace(form=normalise(forms, total))


def _split_product(forms: Forms, matrix: Matrix) -> tuple[Matrix, Matrix] | None:
    """Write a matrix of one summand as a product of two square ones, or return None."""
    for first, second, k in _iter_cuts(forms, matrix):
        if length_of(k) is matrix.n:
            return (
                Matrix(forms.substitute(first, {k: index(matrix.column)}), matrix.n),
                Matrix(forms.substitute(second, {k: index(matrix.row)}), matrix.n),
            )
    return None


def commute_inverses(forms: Forms, number: int, lead: int) -> None:
    """From an equation P·R = I between square matrices, record R·P = I and det P · det R = 1.

    The equation is the head of this `number`, and P·R is a multiple of the summand `lead` of it.
    Nothing is recorded if the equation is not of that kind.
    """
    head = forms.heads[number]
    require(head.kind == "named" and len(head.lengths) == 2, "not an equation of matrices")
    (summand, a), *others = sorted(
        head.bodies[0].items(), key=lambda item: item[0] != list(head.bodies[0])[lead]
    )
    ((_, b),) = others
    pair = _split_product(forms, Matrix(scale({summand: a}, Fraction(-1) / b), head.lengths[0]))
    if pair is None or head.lengths[0] is not head.lengths[1]:
        return
    if not normalise(forms, _product_less_identity(forms, *pair)):
        record_equation(forms, _product_less_identity(forms, *pair[::-1]))
        both = forms.product(*(_determinant(forms, matrix) for matrix in pair))
        record_signs(forms, both, [1])
        record_equation(forms, subtract(both, {UNIT: 1}))


def multiply_by_invertible(forms: Forms, goal: Form, which: int, place: int, side: str) -> Form:
    """Return M·G or G·M, which is zero only if G is, for a matrix M that is known invertible.

    M is ``forms.invertible[which]``, and acts on the free variable of G at this `place`.
    """
    form, _, n = forms.invertible[which]
    matrix, v = Matrix(form, n), free_in(goal)[place]
    require(length_of(v) is n and v not in matrix.stack, "the matrix does not fit this axis")
    (k,) = forms.fresh([n])
    entry = matrix.at(forms, v, k) if side == "left" else matrix.at(forms, k, v)
    return forms.sum_over(forms.product(entry, forms.substitute(goal, {v: index(k)})), [k])
