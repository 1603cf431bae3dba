"""Arithmetic, comparisons, activations and casts. Booleans are 0 and 1 on integer wires."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np
import sympy as sp

from catlearn.interop.onnx.node import OnnxNode, Result, operator
from catlearn.interop.onnx.operators.constants import element_type
from catlearn.interop.onnx.tensors import OnnxValue
from catlearn.interop.shared import entrywise
from catlearn.interop.shared.entrywise import SCALAR_FUNCTIONS, combine, wrap_overflow
from catlearn.interop.shared.rule_table import UnsupportedError, require
from catlearn.primitives.linear import add_all
from catlearn.primitives.scalar.functions import sigmoid
from catlearn.primitives.tracer import Tracer

# Operators that are in catlearn's catalogue, with their names there.
_UNARY = {
    **{name.capitalize(): ours for name, ours in SCALAR_FUNCTIONS.items()},
    "Round": "rint",
    "Softplus": "softplus",
    "Not": "logical_not",
}
_ARITHMETIC = {
    "Abs": "absolute",
    "Add": "add",
    "Mul": "multiply",
    "Neg": "negative",
    "Sub": "subtract",
}
_TESTS = {
    "And": "logical_and",
    "Equal": "equal",
    "Greater": "greater",
    "GreaterOrEqual": "greater_equal",
    "IsNaN": "isnan",
    "Less": "less",
    "LessOrEqual": "less_equal",
    "Or": "logical_or",
    "Xor": "not_equal",
}


def _shrink(x: sp.Expr, bias: sp.Expr, threshold: sp.Expr) -> sp.Expr:
    return sp.Piecewise((x + bias, x < -threshold), (x - bias, x > threshold), (0, True))


# Each is a formula of the input and then of the attributes that are named after it.
_ACTIVATIONS: dict[str, tuple[Callable[..., sp.Expr], *tuple[str, ...]]] = {
    "Celu": (entrywise.celu, "alpha"),
    "Elu": (entrywise.elu, "alpha"),
    "HardSigmoid": (entrywise.hardsigmoid, "alpha", "beta"),
    "HardSwish": (entrywise.hardswish,),
    "LeakyRelu": (entrywise.leaky_relu, "alpha"),
    "Mish": (entrywise.mish,),
    "Selu": (entrywise.elu, "alpha", "gamma"),
    "Shrink": (_shrink, "bias", "lambd"),
    "Softsign": (lambda x: x / (1 + abs(x)),),
    "Swish": (lambda x, a: x * sigmoid(a * x), "alpha"),
    "ThresholdedRelu": (lambda x, a: sp.Piecewise((x, x > a), (0, True)), "alpha"),
}


def _operands(node: OnnxNode) -> list[Tracer | float]:
    return [node.operand(k) for k in range(len(node.inputs))]


@operator(*_UNARY)
def unary(node: OnnxNode) -> Tracer:
    return combine(_UNARY[node.op], node[0])


@operator(*_ARITHMETIC)
def arithmetic(node: OnnxNode) -> Tracer:
    return wrap_overflow(combine(_ARITHMETIC[node.op], *_operands(node)), node.out_type)


@operator(*_TESTS)
def comparison(node: OnnxNode) -> Tracer:
    node.out_type = np.dtype(bool)
    return combine(_TESTS[node.op], *_operands(node))


@operator(*_ACTIVATIONS)
def activation(node: OnnxNode) -> Tracer:
    formula, *names = _ACTIVATIONS[node.op]
    return entrywise.activate(node[0], node.op.lower(), formula, *map(node.finite_attribute, names))


@operator("Relu")
def relu(node: OnnxNode) -> Tracer:
    return combine("relu", node[0]) if node.out_type.kind == "f" else combine("maximum", node[0], 0)


@operator("Gelu")
def gelu(node: OnnxNode) -> Tracer:
    return entrywise.gelu(node[0], node.choice("approximate", "none", "tanh"))


@operator("PRelu")
def prelu(node: OnnxNode) -> Tracer:
    return combine("leaky_relu", *_operands(node))


@operator("Div")
def divide(node: OnnxNode) -> Tracer:
    if node.out_type.kind == "f":
        return entrywise.divide(*_operands(node))
    return entrywise.truncated_quotient(node[0], node[1])


@operator("Mod")
def remainder(node: OnnxNode) -> Tracer:
    return combine("fmod" if node.choice("fmod", 0, 1) else "remainder", node[0], node[1])


@operator("Pow")
def power(node: OnnxNode) -> Tracer:
    base, exponent = node[0], node.operand(1)
    if not isinstance(exponent, Tracer) and (abs(exponent) > 1024 or node.tensor(0).is_constant):
        exponent = node[1]
    if node.out_type.kind == "f":
        return base**exponent
    if isinstance(exponent, Tracer):
        # On reals, large powers of integers would lose their last digits.
        stored = node.tensor(1).stored
        if stored is None or stored.shape:
            raise UnsupportedError("of integers")
        exponent = node.number(1)
    require(0 <= exponent <= 64 and exponent == int(exponent), "of integers")
    return wrap_overflow(base ** int(exponent), node.out_type)


@operator("Max", "Min")
def extreme(node: OnnxNode) -> Tracer:
    name = "maximum" if node.op == "Max" else "minimum"
    operands = _operands(node) if len(node.inputs) == 2 else node.all_inputs()
    return reduce(lambda x, y: combine(name, x, y), operands)  # type: ignore[return-value]


@operator("Sum", "Mean")
def total(node: OnnxNode) -> Tracer:
    terms = node.all_inputs()
    shape = np.broadcast_shapes(*(term.shape for term in terms))
    added = add_all([term.broadcast_to(shape) for term in terms])
    return added / len(terms) if node.op == "Mean" else added


@operator("Clip")
def clip(node: OnnxNode) -> Tracer:
    x = node[0]
    for k, name, operation in ((1, "min", "maximum"), (2, "max", "minimum")):
        bound = node.scalar(k) if node.has(k) else node.attribute(name)
        x = x if bound is None else x.combine(operation, x, bound)
    return x


@operator("Where")
def where(node: OnnxNode) -> Tracer:
    node.out_type = node.dtype(1)
    return combine("where", node[0], node.operand(1), node.operand(2))


@operator("IsInf")
def is_infinite(node: OnnxNode) -> Tracer:
    node.out_type = np.dtype(bool)
    wanted = {np.inf: node.attribute("detect_positive"), -np.inf: node.attribute("detect_negative")}
    # Nothing equals nan, so it stands for an infinity that is not looked for.
    above, below = (node[0] == (end if wanted[end] else np.nan) for end in wanted)
    return above + below


@operator("Cast", "CastLike")
def cast(node: OnnxNode) -> Result:
    source = node.dtype(0)
    target = element_type(node.attribute("to")) if node.op == "Cast" else node.dtype(1)
    node.out_type = target
    tensor = node.tensor(0)
    if source == target:
        return tensor
    if tensor.is_constant and tensor.wire.size <= 256:
        return OnnxValue.of(node.array(0).astype(target))
    if target.kind == "b":
        return node[0] != 0
    if target.kind == "f" or np.can_cast(source, target) or source.kind == "f":
        return node[0]
    return wrap_overflow(node[0], target)


@operator("Dropout")
def dropout(node: OnnxNode) -> list[Result]:
    """Return the input and a mask of ones, for a dropout that drops nothing."""
    node.attribute("ratio")
    is_training = node.has(2) and node.number(2)
    if is_training and (not node.has(1) or node.number(1) != 0):  # input 1 is the ratio
        raise UnsupportedError("training")
    mask_type = bool if node.version >= 10 else node.out_type
    kept = np.broadcast_to(np.ones((), mask_type), node.shape(0))
    if node.n_outputs > 1:
        node.spend(kept.size)
    return [node.tensor(0), OnnxValue.of(kept)]
