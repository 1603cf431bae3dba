"""Losses on whole outputs, for training with parametric lenses.

As a morphism, a loss goes from a net's outputs to a scalar, and its parameter is the label. Unlike
the error function of `L`, it needs no inverse.

>>> from catlearn import R
>>> Loss("absolute", lambda x, y: abs(x - y).sum()).to_para(R(2)).implement(([1, 1],), [3, 0])
3
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, final

import numpy as np
import sympy as sp

from catlearn.build.custom_learners import trace_map
from catlearn.categories.para import Para
from catlearn.categories.para_lens import ParaLens, differentiate
from catlearn.data.arrays import Array
from catlearn.data.entries import is_symbolic, read_entries
from catlearn.data.values import read_wire
from catlearn.diagram.dims import is_less
from catlearn.diagram.objects import SCALAR, Shape, Ty, Wire, Wires, read_wires, ty_of
from catlearn.errors import (
    CompositionError,
    InputError,
    KindError,
    pluralise,
    read_text,
    short_repr,
)
from catlearn.hypothesis.error_function import ErrorFunction
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import index_grids
from catlearn.primitives.numpy_api.operations import logsumexp
from catlearn.primitives.tracer import Tracer, first_tracer

# A test of labels. Given an output wire and rows of labels, it returns a phrase that says what a
# label must be, and a mask that is true where a label is not so.
Check: TypeAlias = Callable[[Wire, Array], tuple[str, Array]]


@final
class Loss:
    """A named loss of one example, for ``train(net, ..., loss=)``.

    On a net with several output wires, the losses of the wires are added.

    Args:
        name: What pictures and messages call the loss.
        function: A function of one output wire and its label, which returns a scalar. It is traced,
            so write it with operators and `catlearn.ops`.
        classes: Whether a label may also be class numbers, on an integer wire that lacks the
            output's last axis. `function` must then handle both kinds of label.

    Raises:
        KindError: `function` cannot be called.

    >>> Loss("absolute", lambda x, y: abs(x - y).sum())([3, 0], [1, 1])
    3
    """

    def __init__(
        self, name: str, function: Callable[[Any, Any], Any], *, classes: bool = False
    ) -> None:
        self._name = read_text(name, "The name of a loss")
        if not callable(function):
            raise KindError(
                f"A loss is a function of an output and a label, not {short_repr(function)}."
            )
        self._function = function
        self._classes = bool(classes)
        self._check: Check | None = None
        self._is_entrywise = False  # whether it is a sum over coordinates, which needs no shape
        self._objection = "this loss is a function of whole outputs"  # why L refuses it

    @classmethod
    def of(cls, error: ErrorFunction) -> Loss:
        """Return the loss that adds an error function e(x, y) over all coordinates.

        `train` and `lenses.System` do this themselves. Call it to get `to_para` or `to_lens` of an
        error function.

        Args:
            error: Any `ErrorFunction`, whether or not `L` takes it.

        Returns:
            A `Loss` with the name of `error`.

        Raises:
            KindError: `error` is not an `ErrorFunction`.
        """
        if not isinstance(error, ErrorFunction):
            raise KindError(f"Loss.of takes an ErrorFunction, not {short_repr(error)}.")

        def total(x: Tracer, y: Tracer) -> Tracer:
            if x.type.kind == "bit":
                raise InputError(f"The {error.name} loss is for real outputs. Use losses.xor.")
            errors = Formula(error.name, [error._value], (x.type, y.type), real=True)(x, y)
            return errors.sum() if errors.ndim else errors

        loss = cls(error.name, total)
        loss._is_entrywise = True
        if error._label_range:
            low, high = error._label_range
            wanted = f"between {low:g} and {high:g}"
            loss._check = lambda _, ys: (wanted, (ys < low) | (ys > high))
        return loss

    @property
    def name(self) -> str:
        """The name of the loss in pictures and messages."""
        return self._name

    def __call__(self, output: Any, label: Any) -> Any:
        """Compute the loss of one example, on plain values or inside a traced function.

        Args:
            output: What the net gave on one wire.
            label: The label for that output.

        Returns:
            The loss, which is traced if either argument is.

        >>> SOFTMAX_CROSS_ENTROPY([0, 0], 1)
        log(2)
        """
        tracer = first_tracer([output, label])
        if tracer is None:
            return self._evaluate(output, label)
        output = tracer.constant(output)
        if first_tracer(label) is None:
            shape = read_entries(label, "The label").shape
            is_class_number = self._label_type(output.type, shape) != output.type
            label = output.constant(label, whole=is_class_number)
        label = output.constant(label)
        self._check_types((output.type,), (label.type,))
        return self._function(output, label)

    def _evaluate(self, output: Any, label: Any) -> Any:
        """Return the loss of plain values, whose shapes decide the wires."""
        x = Wire("bit" if self is XOR else "real", read_entries(output, "The output").shape)
        y = self._label_type(x, read_entries(label, "The label").shape)
        self._check_labels(x, y, read_wire(label, y, "The label")[None])
        return self.to_para(ty_of([x]), ty_of([y])).implement((label,), output)

    def to_para(self, outputs: Ty, labels: Ty | None = None) -> Para:
        """Return the loss as a `Para` morphism whose parameters are the labels.

        Args:
            outputs: The net's output wires, ``net.cod``.
            labels: A wire for the label of each output, such as ``Z()`` for a class number. By
                default the labels are like `outputs`.

        Returns:
            A morphism ``outputs -> R()``. On bits and on abstract wires nothing is added up, and
            there is a loss for each coordinate.

        Raises:
            CompositionError: The labels do not fit the outputs.
            InputError: The function does not return a scalar, or needs the shape of an abstract
                wire.
        """
        xs = read_wires(outputs, "The outputs")
        ys = xs if labels is None else read_wires(labels, "The labels")
        self._check_types(xs, ys)

        def total(*wires: Tracer) -> Any:
            terms = list(map(self._function, wires[len(ys) :], wires[: len(ys)]))
            for term in terms:
                self._check_result(term)
            if any(term.type.kind in ("bit", "abstract") for term in terms):
                return terms
            return sum(terms[1:], terms[0]).as_real()

        wiring = trace_map(total, f"the loss {self.name!r}", ys, xs)
        return Para._from_wiring(wiring).with_param_names(*["y"] * len(ys)).named(self.name)

    def to_lens(self, outputs: Ty, labels: Ty | None = None) -> ParaLens:
        """Return the loss as a `ParaLens`, whose put is the reverse derivative of `to_para`.

        Args:
            outputs: The net's output wires, ``net.cod``.
            labels: A wire for the label of each output. By default the labels are like `outputs`.

        Returns:
            A parametric lens with the type and the parameters of ``to_para(outputs, labels)``.
        """
        return differentiate(self.to_para(outputs, labels)._wiring)

    def _check_types(self, xs: Wires, ys: Wires) -> None:
        """Refuse label wires `ys` that this loss cannot compare with the output wires `xs`."""
        if not xs or len(xs) != len(ys):
            raise CompositionError(
                f"A loss takes one or more outputs and a label for each, not "
                f"{pluralise(len(xs), 'output')} and {pluralise(len(ys), 'label')}."
            )
        for x, y in zip(xs, ys, strict=True):
            if x.kind == "abstract" and not self._is_entrywise:
                raise InputError(
                    f"The loss {self.name!r} needs a shape, and {x} is abstract. Use a wire such "
                    f'as R(3), or the arbitrary loss Para.box("loss", {x}, R(), params={x}).'
                )
            allowed = [x, _class_number_wire(x)] if self._classes and x.shape else [x]
            if y not in allowed:
                raise CompositionError(
                    f"The loss {self.name!r} compares {x} with labels on "
                    f"{' or '.join(map(repr, allowed))}, not {y}."
                )

    def _check_result(self, term: object) -> None:
        """Refuse a result of the user's function that is neither a traced scalar nor bits."""
        if not isinstance(term, Tracer) or (term.shape and term.type.kind != "bit"):
            given = term.type if isinstance(term, Tracer) else short_repr(term)
            raise InputError(
                f"The loss {self.name!r} must return one scalar computed from its arguments, and "
                f"returns {given}. Add up the entries with .sum()."
            )

    def _label_type(self, output: Wire, row: Shape | None) -> Wire:
        """Return the wire for labels of the shape `row`: class numbers, or else `output` itself."""
        numbers = _class_number_wire(output)
        if self._classes and output.shape and row is not None and math.prod(row) == numbers.size:
            return numbers
        return output

    def _check_labels(self, output: Wire, label: Wire, ys: Array) -> None:
        """Refuse the first row of `ys` that this loss has no meaning for."""
        check = self._check if label == output else _find_bad_class_numbers
        if check is None or (ys.dtype == object and any(map(is_symbolic, ys.flat))):
            return
        wanted, wrong = check(output, np.asarray(ys, float) if ys.dtype == object else ys)
        if wrong.any():
            row = np.argwhere(wrong)[0, 0]
            raise InputError(
                f"The label in row {row} (counting from 0) is {short_repr(ys[row, ...].tolist())}, "
                f"and the loss {self.name!r} on {output} needs labels {wanted}."
            )

    @property
    def _why_not_in_l(self) -> str:
        """The message with which `L` refuses this loss as an error function."""
        return (
            f"L cannot use the loss {self.name!r}. Theorem III.2 needs an error e(x, y) of one "
            f"coordinate, added over the outputs, and {self._objection}. Train with it as a "
            "parametric lens: train(net, xs, ys, loss=..., optimizer=optim.sgd(step))."
        )

    def __repr__(self) -> str:
        return f"<Loss {self.name}>"


AnyLoss: TypeAlias = Loss | ErrorFunction | Para | ParaLens | Callable[[Any, Any], Any]


def as_loss(loss: AnyLoss) -> Loss | Para | ParaLens:
    """Wrap an error function or a plain function in a `Loss`, and leave a morphism as it is."""
    if isinstance(loss, Loss | Para | ParaLens):
        return loss
    if isinstance(loss, ErrorFunction):
        return Loss.of(loss)
    if not callable(loss):
        raise KindError(
            "A loss is one of catlearn.losses, such as losses.quadratic, or a function of an "
            f"output and a label, not {short_repr(loss)}."
        )
    name = getattr(loss, "__name__", "")
    return Loss(name if name.isidentifier() else "loss", loss)


def loss_map(loss: AnyLoss, outputs: Wires, labels: Sequence[Wire] | None) -> Para | ParaLens:
    """Return any kind of loss as a parametric map or lens from `outputs`.

    Its parameters are the `labels`. With None, they are the loss's default ones.
    """
    loss = as_loss(loss)
    if isinstance(loss, Loss):
        return loss.to_para(ty_of(outputs), None if labels is None else ty_of(labels))
    results = loss._wiring.target_types
    scalar = results == (SCALAR,) or {wire.kind for wire in results} == {"bit"}
    if loss.dom != ty_of(outputs) or not scalar:
        raise CompositionError(
            f"A morphism used as a loss goes from the net's outputs, {ty_of(outputs)}, to R(), "
            f"with the labels as its parameters, unlike {loss}."
        )
    if labels is not None and loss.params != ty_of(labels):
        raise CompositionError(f"The labels of this loss are {loss.params}, not {ty_of(labels)}.")
    return loss


def _class_number_wire(output: Wire) -> Wire:
    """Return the wire of the class numbers for `output`, whose last axis is the classes."""
    return Wire("integer", output.shape[:-1])


def _find_bad_class_numbers(output: Wire, ys: Array) -> tuple[str, Array]:
    """Mark the labels that are not class numbers of `output`. This is a `Check`."""
    count = output.shape[-1]
    return f"that are class numbers from 0 to {count - 1}", (ys < 0) | (ys >= count) | (ys % 1 != 0)


def _is_distribution(_: Wire, ys: Array) -> tuple[str, Array]:
    """Mark the rows of labels that are not probability distributions. This is a `Check`."""
    # The slack lets through probabilities that were rounded to a few digits.
    wrong = (ys < 0).any(-1) | (abs(ys.sum(-1) - 1) > 1e-2)
    return "that are one-hot rows, or probabilities that add up to 1", wrong


def _is_bit(_: Wire, ys: Array) -> tuple[str, Array]:
    """Mark the labels that are neither 0 nor 1. This is a `Check`."""
    return "that are 0 or 1", (ys != 0) & (ys != 1)


def _softmax_cross_entropy(logits: Tracer, label: Tracer) -> Tracer:
    """Trace the cross entropy for a label that is probabilities, or else class numbers."""
    if not logits.ndim or is_less(logits.shape[-1], 2):
        raise InputError(
            f"Softmax cross entropy needs a logit for each of two or more classes, not "
            f"{logits.type}. For one logit, use losses.logit_cross_entropy."
        )
    if label.type == logits.type:
        return (label * (logsumexp(logits, -1, keepdims=True) - logits)).sum()
    # A negative class would count from the end. Moved further down, it is refused.
    count = logits.shape[-1]
    index = label.formula("class", lambda k: sp.Piecewise((k - count, k < 0), (k, True)), label)
    surprise = logsumexp(logits, -1) - logits[(*index_grids(label, label.shape), index)]
    return surprise.sum() if surprise.ndim else surprise


def _dot(output: Tracer, label: Tracer) -> Tracer:
    return (output * label).sum()


def _xor(output: Tracer, label: Tracer) -> Tracer:
    if output.type.kind != "bit":
        raise InputError(f"The xor loss is for outputs on Z2(...) wires, not {output.type}.")
    return output + label


SOFTMAX_CROSS_ENTROPY = Loss("softmax cross entropy", _softmax_cross_entropy, classes=True)
SOFTMAX_CROSS_ENTROPY.__doc__ = """\
The cross entropy of the softmax of logits, for classification.

It is a `Loss` for ``train(net, ..., loss=)``. The net's output holds a logit for each class on its
last axis, so the net must not end in a softmax. A label is a class number, a one-hot row, or
probabilities that add up to 1. `L` refuses it, since it is not a sum over coordinates.
"""
SOFTMAX_CROSS_ENTROPY._check = _is_distribution
SOFTMAX_CROSS_ENTROPY._objection = "softmax couples all the logits"

DOT = Loss("dot", _dot)
DOT.__doc__ = """\
The dot product of the output and the label, whose gradient is the label itself.

It is a `Loss` for ``train(net, ..., loss=)``, as in `lenses.gan`. For `L`, use `losses.product`.
"""
DOT._objection = "for the dot product that error is losses.product"

XOR = Loss("xor", _xor)
XOR.__doc__ = """\
The exclusive or of output bits and label bits, which is 1 where they differ.

It is a `Loss` for ``train(net, ..., loss=)`` on `Z2` wires, with the optimiser ``optim.flip()``.
The loss that a run reports is the number of wrong bits.
"""
XOR._check = _is_bit
