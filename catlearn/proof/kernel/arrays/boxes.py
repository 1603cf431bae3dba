"""What each array primitive does to entries. One that is not here gives an unknown array.

The form of an array is that of its general entry, in the variables that `axes` gives. A *lane* is a
set of entries that a reduction combines into one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from catlearn.diagram.dims import DimRange
from catlearn.diagram.objects import Shape
from catlearn.primitives.arange import Arange, Eye
from catlearn.primitives.base import Primitive
from catlearn.primitives.indexing import Pad, Scatter, Slice, Take
from catlearn.primitives.kronecker import Kronecker
from catlearn.primitives.layout import Concatenate, Reshape, Split, Transpose
from catlearn.primitives.linear import Constant, Contract
from catlearn.primitives.reductions import (
    LogSoftmax,
    LogSumExp,
    ReduceMax,
    ReduceSum,
    Reduction,
    Softmax,
)
from catlearn.primitives.roll import Roll
from catlearn.primitives.shuffle import Shuffle
from catlearn.primitives.windows import OverlapAdd, ReduceMaxFirst, Windows
from catlearn.proof.kernel.arrays.forms import (
    UNIT,
    Form,
    Forms,
    add_forms,
    free_in,
    subtract,
)
from catlearn.proof.kernel.arrays.indices import (
    ONE,
    ZERO,
    Index,
    Sizes,
    Symbol,
    index,
    polynomial,
    shuffle_index,
    variable,
)
from catlearn.proof.kernel.arrays.maxima import maximum
from catlearn.proof.kernel.arrays.scalars import (
    exp,
    form_power,
    log,
    nonzero,
    record_signs,
)
from catlearn.proof.kernel.arrays.tables import constant_entry
from catlearn.proof.kernel.rejection import require

Place = Callable[[list[Index]], list[Index]]  # from a position in a part to that in the whole


def axes(shape: Shape) -> list[Symbol]:
    """Return a variable for each axis. They are numbered from the last, as broadcasting aligns."""
    return [variable(len(shape) - 1 - k, index(length)) for k, length in enumerate(shape)]


def entry_at(forms: Forms, form: Form, shape: Shape, position: Sequence[Index]) -> Form:
    """Return the entry at this position of the array that has this form and shape."""
    values = dict(zip(axes(shape), position, strict=True))
    require(set(free_in(form)) <= set(values), "an array does not have the shape of its wire")
    return forms.substitute(form, values)


def unknown_array(forms: Forms, kind: str, label: object, variables: Sequence[Symbol]) -> Form:
    """Return an array of which nothing is known but that it depends only on these variables."""
    require(forms.sizes.inhabited(variables), "an array may be empty")
    used = [v for v in variables if index(v) is not ZERO]
    return forms.atom(forms.head(kind, label, tuple(v.parts[0] for v in used)), *map(index, used))


def box_entry(forms: Forms, box: Primitive, output: int, args: Sequence[Form]) -> Form | None:
    """Return the form of a box's output from those of its arguments, or None if it is unknown."""
    shape = box.targets[output].shape
    here = list(map(index, axes(shape)))
    shapes = [wire.shape for wire in box.sources]
    match box:
        case Constant():
            return constant_entry(forms, box, here)
        case Arange():
            return forms.number(here[0])
        case Eye():
            return forms.is_zero(here[0] - here[1])
        case Contract():
            left, right, result = box.letters
            inner = [letter for letter in left if letter not in result]
            summed = forms.fresh(index(box.lengths[letter]) for letter in inner)
            where = dict(zip([*result, *inner], [*here, *map(index, summed)], strict=True))
            positions = ([where[letter] for letter in letters] for letters in (left, right))
            factors = map(partial(entry_at, forms), args, shapes, positions)
            return forms.sum_over(forms.product(*factors), summed)
        case Kronecker():
            block = list(map(index, box.second.shape))
            outer = list(map(forms.sizes.floor, here, block))
            inside = [i - j * length for i, j, length in zip(here, outer, block, strict=True)]
            return forms.product(*map(partial(entry_at, forms), args, shapes, (outer, inside)))
        case Reduction():
            return _reduce(forms, box, args[0], {UNIT: 1})
        case Concatenate():
            pieces = (
                _scatter(
                    forms, args[k], shapes[k], here, partial(_position_in_concatenation, box, k)
                )
                for k in range(len(args))
            )
            return add_forms(pieces)
        case Pad() | Scatter() | OverlapAdd():
            return _scatter(
                forms, args[0], shapes[0], here, partial(_position_in_whole, forms, box, args)
            )
        case Split():
            return entry_at(
                forms, args[0], shapes[0], _position_in_concatenation(box, output, here)
            )
        case Reshape() | Transpose() | Slice() | Take() | Windows() | Roll() | Shuffle():
            return entry_at(forms, args[0], shapes[0], _position_in_whole(forms, box, args, here))
    return None


def as_index(forms: Forms, form: Form) -> Index | None:
    """Return the index e for which the form is ``forms.number(e)``, or None if there is none."""
    total = ZERO
    for summand, c in form.items():
        product = polynomial([((), int(c))])
        for number, args, power, odd in summand.factors:
            head = forms.heads[number]
            is_plain = power.denominator == 1 and 0 < power < 9
            if not is_plain or (odd != power % 2 and -1 in head.signs):
                return None
            if head.kind == "size":
                base = index(Symbol("size", head.label))
            elif head.kind == "value":
                base = args[0]
            elif head.kind == "integers":
                base = index(Symbol("entry", number, args))
            else:
                return None
            product *= math.prod([base] * int(power))
        if summand.lengths or c.denominator != 1:
            return None
        total += product
    return total


def _position_in_whole(
    forms: Forms, box: Primitive, args: Sequence[Form], here: list[Index]
) -> list[Index]:
    """Return where in the whole array the entry `here` of the part is.

    A box that reads a part, such as `Slice`, shares this with its transpose, such as `Pad`.
    """
    sizes = forms.sizes
    match box:
        case Reshape():
            return _position_before_reshape(sizes, box, here)
        case Transpose():
            return [here[box.axes.index(axis)] for axis in range(len(here))]
        case Slice() | Pad():
            kept = iter(here)
            return [
                index(part.start) + index(part.step) * next(kept)
                if isinstance(part, range | DimRange)
                else index(part)
                for part in box.window
            ]
        case Windows() | OverlapAdd():
            rank = len(box.extent)
            offsets, windows = here[-2 * rank : -rank], here[-rank:]
            slid = (
                k * index(gap) + i * index(step)
                for k, gap, i, step in zip(offsets, box.dilation, windows, box.stride, strict=True)
            )
            return [*here[: -2 * rank], *slid]
        case Roll():
            here, length = list(here), index(box.wire.shape[box.axis])
            here[box.axis] = sizes.mod(here[box.axis] - index(box.shift), length)
            return here
        case Shuffle():
            here, length = list(here), index(box.wire.shape[box.axis])
            direction = -1 if box.inverse else 1
            here[box.axis] = shuffle_index(f"any {box.label}", direction, here[box.axis], length)
            return here
    assert isinstance(box, Take | Scatter)
    return _position_by_lookup(forms, box, args[1:], here)


def _position_before_reshape(sizes: Sizes, box: Reshape, here: list[Index]) -> list[Index]:
    """Flatten a position in row-major order, and unflatten it in the shape of the source."""
    flat = ZERO
    for i, length in zip(here, box.shape, strict=True):
        flat = flat * index(length) + i
    lengths, position = list(map(index, box.sources[0].shape)), []
    for k, length in enumerate(lengths):
        stride = math.prod(lengths[k + 1 :], start=ONE)
        position.append(ZERO if length is ONE else sizes.floor(flat, stride))
        flat -= position[-1] * stride
    return position


def _position_by_lookup(
    forms: Forms, box: Take | Scatter, indices: Sequence[Form], here: list[Index]
) -> list[Index]:
    """Return the position that the arrays of `indices` name for the entry `here`."""
    if type(box) is Take:
        whole, part = box.sources[0], box.targets[0]
    else:
        whole, part = box.targets[0], box.sources[0]
    rank = len(here) - len(whole.shape) + len(box.indices)  # of the arrays of indices
    looked_up = []
    for form, length in zip(indices, whole.shape, strict=False):
        if as_index(forms, form) is None:  # it is an integer all the same, by the type of its wire
            form = unknown_array(forms, "integers", frozenset(form.items()), free_in(form))
        row = as_index(forms, entry_at(forms, form, part.shape[:rank], here[:rank]))
        assert row is not None
        looked_up.append(forms.sizes.mod(row, index(length)))  # since −1 is the last
    return [*looked_up, *here[rank:]]


def _position_in_concatenation(
    box: Concatenate | Split, piece: int, here: list[Index]
) -> list[Index]:
    """Return where in the concatenated or stacked array the entry `here` of a piece is."""
    position = list(here)
    if len(position) < box.rank:
        position.insert(box.axis, ZERO)
    position[box.axis] += index(box.ends[piece])
    return position


def _scatter(forms: Forms, form: Form, shape: Shape, here: list[Index], place: Place) -> Form:
    """Return Σⱼ [here = place(j)] xⱼ, where x is the array of this form and shape."""
    summed = forms.fresh(map(index, shape))
    there = list(map(index, summed))
    deltas = [forms.is_zero(i - j) for i, j in zip(here, place(there), strict=True)]
    return forms.sum_over(forms.product(*deltas, entry_at(forms, form, shape, there)), summed)


def masked_reduction(
    forms: Forms, box: Reduction, x: Form, order: Form, *, is_finite: bool
) -> Form:
    """Reduce x over only those entries of each lane that have the highest `order`.

    `is_finite` says that the highest order is 0 in every lane.
    """
    if type(box) in (ReduceMax, ReduceMaxFirst):
        label = box, frozenset(x.items()), frozenset(order.items())
        return unknown_array(forms, "reals", label, axes(box.targets[0].shape))
    if not is_finite:  # subtract each lane's highest order, so that 0 marks what counts
        shape = box.wire.shape
        lane = {axes(shape)[k]: forms.fresh([index(shape[k])])[0] for k in box.axes}
        there = entry_at(forms, order, shape, [index(lane.get(v, v)) for v in axes(shape)])
        order = subtract(order, maximum(forms, there, list(lane.values())))
    found = _reduce(forms, box, x, subtract({UNIT: 1}, nonzero(forms, order)))
    assert found is not None
    return found


def _reduce(forms: Forms, box: Reduction, x: Form, counts: Form) -> Form | None:
    """Return the form of a reduction of x, or None if this one is unknown.

    `counts` is 1 at the entries that count and 0 at the others, and is 1 somewhere in each lane.
    Only a softmax, a log softmax and a log-sum-exp use it.
    """
    shape, here = box.wire.shape, map(index, axes(box.targets[0].shape))
    kept = iter(i for k, i in enumerate(here) if box.drops_axes or k not in box.axes)
    lane = dict(zip(box.axes, forms.fresh(index(shape[k]) for k in box.axes), strict=True))
    position = [index(lane[k]) if k in lane else next(kept) for k in range(len(shape))]
    summed = list(lane.values())
    if type(box) is ReduceSum:
        return forms.sum_over(entry_at(forms, x, shape, position), summed)
    if type(box) in (ReduceMax, ReduceMaxFirst):
        return maximum(forms, entry_at(forms, x, shape, position), summed)
    if type(box) not in (Softmax, LogSoftmax, LogSumExp):
        return None
    powers = forms.product(exp(forms, x), counts)
    total = forms.sum_over(entry_at(forms, powers, shape, position), summed)
    record_signs(forms, total, [1])
    if type(box) is Softmax:
        return forms.product(powers, form_power(forms, total, -1, True))
    return log(forms, total) if type(box) is LogSumExp else subtract(x, log(forms, total))
