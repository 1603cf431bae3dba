"""Arithmetic, comparisons, activations and casts. Booleans are 0 and 1 on integer wires."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from catlearn.interop.onnx_import.node import Node, Result, UnsupportedError, operator
from catlearn.interop.onnx_import.operators.constants import element_type
from catlearn.interop.onnx_import.tensors import DType, Tensor
from catlearn.primitives.integers import as_integer, quotient
from catlearn.primitives.linear import add_all
from catlearn.primitives.scalar.functions import exact_number, expm1, sigmoid, softplus
from catlearn.primitives.tracer import Tracer, first_tracer

# Operators that are in catlearn's catalogue, with their names there.
_UNARY = {
    **{n: n.lower() for n in ("Ceil", "Cos", "Cosh", "Erf", "Exp", "Expm1", "Floor", "Log")},
    **{n: n.lower() for n in ("Log1p", "Reciprocal", "Sigmoid", "Sign", "Sin", "Sinh")},
    **{n: n.lower() for n in ("Softplus", "Sqrt", "Tan", "Tanh")},
    **{"A" + n: "arc" + n for n in ("cos", "cosh", "sin", "sinh", "tan", "tanh")},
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
    "Less": "less",
    "LessOrEqual": "less_equal",
    "Or": "logical_or",
    "Xor": "not_equal",
}


def _pieces(*pieces: tuple[Any, Any]) -> sp.Expr:
    return sp.Piecewise(*pieces)


def _unit_clip(x: sp.Expr) -> sp.Expr:
    return sp.Min(sp.Max(x, 0), 1)


def _nearest_even(x: sp.Expr) -> sp.Expr:
    low, rest = sp.floor(x), x - sp.floor(x)
    return _pieces(
        (low + 1, rest > sp.S.Half), (low + sp.Mod(low, 2), rest >= sp.S.Half), (low, True)
    )


# Each is a formula of the input and then of the attributes that are named after it.
_ACTIVATIONS: dict[str, tuple[Callable[..., sp.Expr], *tuple[str, ...]]] = {
    "Celu": (lambda x, a: _pieces((x, x > 0), (a * expm1(x / a), True)), "alpha"),
    "Elu": (lambda x, a: _pieces((x, x > 0), (a * expm1(x), True)), "alpha"),
    "HardSigmoid": (lambda x, a, b: _unit_clip(a * x + b), "alpha", "beta"),
    "HardSwish": (lambda x: x * _unit_clip(x / 6 + sp.S.Half),),
    "LeakyRelu": (lambda x, a: _pieces((x, x > 0), (a * x, True)), "alpha"),
    "Mish": (lambda x: x * sp.tanh(softplus(x)),),
    "Round": (_nearest_even,),
    "Selu": (lambda x, a, g: g * _pieces((x, x > 0), (a * expm1(x), True)), "alpha", "gamma"),
    "Shrink": (
        lambda x, b, l: _pieces((x + b, x < -l), (x - b, x > l), (0, True)),
        "bias",
        "lambd",
    ),
    "Softsign": (lambda x: x / (1 + abs(x)),),
    "Swish": (lambda x, a: x * sigmoid(a * x), "alpha"),
    "ThresholdedRelu": (lambda x, a: _pieces((x, x > a), (0, True)), "alpha"),
}


def finite(node: Node, name: str) -> float:
    """A float attribute that is to become part of a formula."""
    value = node.attribute(name)
    if not np.isfinite(value):
        raise UnsupportedError(f"{name}={value}")
    return value


def combine(name: str, *operands: Any) -> Tracer:
    anchor = first_tracer(operands)
    assert anchor is not None
    return anchor.combine(name, *operands)


def wrapped(x: Tracer, dtype: DType) -> Tracer:
    """`x`, overflowing as the integers of a narrow type do."""
    if dtype.kind not in "iu" or dtype.itemsize == 8:
        return x
    least, count = int(np.iinfo(dtype).min), 2 ** (8 * dtype.itemsize)
    return x.formula(dtype.name, lambda n: sp.Mod(n - least, count) + least, as_integer(x))


def _operands(node: Node) -> list[Tracer | float]:
    return [node.operand(k) for k in range(len(node.inputs))]


@operator(*_UNARY)
def unary(node: Node) -> Tracer:
    return combine(_UNARY[node.op], node[0])


@operator(*_ARITHMETIC)
def arithmetic(node: Node) -> Tracer:
    return wrapped(combine(_ARITHMETIC[node.op], *_operands(node)), node.gives)


@operator(*_TESTS)
def comparison(node: Node) -> Tracer:
    node.gives = np.dtype(bool)
    return combine(_TESTS[node.op], *_operands(node))


@operator(*_ACTIVATIONS)
def activation(node: Node) -> Tracer:
    formula, *names = _ACTIVATIONS[node.op]
    settings = [exact_number(finite(node, name)) for name in names]
    return node[0].formula(node.op.lower(), lambda x: formula(x, *settings), node[0])


@operator("Relu")
def relu(node: Node) -> Tracer:
    return combine("relu", node[0]) if node.gives.kind == "f" else combine("maximum", node[0], 0)


@operator("Gelu")
def gelu(node: Node) -> Tracer:
    def approximate(x: sp.Expr) -> sp.Expr:
        return x * (1 + sp.tanh(sp.sqrt(2 / sp.pi) * (x + sp.Rational("0.044715") * x**3))) / 2

    if node.choice("approximate", "none", "tanh") == "none":
        return combine("gelu", node[0])
    return node[0].formula("gelu", approximate, node[0])


@operator("PRelu")
def prelu(node: Node) -> Tracer:
    return combine("leaky_relu", *_operands(node))


@operator("Div")
def divide(node: Node) -> Tracer:
    if node.gives.kind == "f":
        return combine("divide", node.operand(0), _divisor(node))
    x, y = node[0], node[1]
    return quotient(abs(x), abs(y)) * (combine("sign", x) * combine("sign", y))  # towards zero


@operator("Mod")
def remainder(node: Node) -> Tracer:
    x, y = node[0], node[1]
    return combine("sign", x) * (abs(x) % abs(y)) if node.choice("fmod", 0, 1) else x % y


def _divisor(node: Node) -> Tracer | float:
    """Input 2. A zero stays on a wire, where dividing by it gives infinities as floats do."""
    divisor = node.operand(1)
    return divisor if isinstance(divisor, Tracer) or divisor else node[1]


@operator("Pow")
def power(node: Node) -> Tracer:
    base, exponent = node[0], node.operand(1)
    if not isinstance(exponent, Tracer) and (abs(exponent) > 1024 or node.tensor(0).is_constant):
        exponent = node[1]
    if node.gives.kind == "f":
        return base**exponent
    if isinstance(exponent, Tracer):
        # On reals, large powers of integers would lose their last digits.
        stored = node.tensor(1).stored
        if stored is None or stored.shape:
            raise UnsupportedError("of integers")
        exponent = node.number(1)
    if not (0 <= exponent <= 64 and exponent == int(exponent)):
        raise UnsupportedError("of integers")
    return wrapped(base ** int(exponent), node.gives)


@operator("Max", "Min")
def extreme(node: Node) -> Tracer:
    name = "maximum" if node.op == "Max" else "minimum"
    operands = _operands(node) if len(node.inputs) == 2 else node.every()
    return reduce(lambda x, y: combine(name, x, y), operands)  # type: ignore[return-value]


@operator("Sum", "Mean")
def total(node: Node) -> Tracer:
    terms = node.every()
    shape = np.broadcast_shapes(*(term.shape for term in terms))
    added = add_all([term.broadcast_to(shape) for term in terms])
    return added / len(terms) if node.op == "Mean" else added


@operator("Clip")
def clip(node: Node) -> Tracer:
    x = node[0]
    for k, name, operation in ((1, "min", "maximum"), (2, "max", "minimum")):
        bound = node.attribute(name)
        if node.has(k):
            known = node.tensor(k).stored is not None
            bound = node.number(k) if known else node[k].reshape(())
        x = x if bound is None else x.combine(operation, x, bound)
    return x


@operator("Where")
def where(node: Node) -> Tracer:
    node.gives = node.dtype(1)
    return combine("where", node[0], node.operand(1), node.operand(2))


@operator("IsNaN")
def is_nan(node: Node) -> Tracer:
    node.gives = np.dtype(bool)
    # As one formula, sympy would see that every real passes one of the two tests.
    return as_integer(node[0] >= 0) == as_integer(node[0] < 0)


@operator("IsInf")
def is_infinite(node: Node) -> Tracer:
    node.gives = np.dtype(bool)
    wanted = {np.inf: node.attribute("detect_positive"), -np.inf: node.attribute("detect_negative")}
    # Nothing equals nan, so it stands for an infinity that is not looked for.
    above, below = (node[0] == (end if wanted[end] else np.nan) for end in wanted)
    return above + below


@operator("Cast", "CastLike")
def cast(node: Node) -> Result:
    source = node.dtype(0)
    node.gives = target = element_type(node.attribute("to")) if node.op == "Cast" else node.dtype(1)
    tensor = node.tensor(0)
    if source == target:
        return tensor
    if tensor.is_constant and tensor.wire.size <= 256:
        return Tensor.of(node.array(0).astype(target))
    if target.kind == "b":
        return node[0] != 0
    if target.kind == "f" or np.can_cast(source, target) or source.kind == "f":
        return node[0]
    return wrapped(node[0], target)


@operator("Dropout")
def dropout(node: Node) -> list[Result]:
    node.attribute("ratio")
    if node.has(2) and node.number(2) and (not node.has(1) or node.number(1)):
        raise UnsupportedError("training")
    kept = np.broadcast_to(np.ones((), bool if node.version >= 10 else node.gives), node.shape(0))
    if node.n_outputs > 1:
        node.spend(kept.size)
    return [node.tensor(0), Tensor.of(kept)]
