"""Rules for complex tensors, as in rotary embeddings. Each is a real one with a last axis of 2."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from catlearn.interop.shared.entrywise import combine
from catlearn.interop.shared.rule_table import UnsupportedError, require
from catlearn.interop.torch.operations.rules import RULES, Call
from catlearn.primitives.numpy_api.operations import stack
from catlearn.primitives.tracer import Tracer

Parts = tuple[Any, Any]  # the real part and the imaginary part, each a tracer or a number

# These do the same to the pairs as to single numbers, once their axes count from the front.
_ON_PAIRS = "view _unsafe_view unsqueeze squeeze squeeze.dim squeeze.dims alias clone expand"
_SAME_PAIRS = "view_as_complex", "view_as_real", "view_as_complex_copy", "view_as_real_copy"
# These are linear over the reals in their first argument, so each part goes through by itself.
_ON_PARTS = """permute slice.Tensor select.int flip index.Tensor index_select gather repeat neg
    sum.dim_IntList mean.dim"""


class Complex:
    """A complex argument of a rule, as its wire of pairs."""

    def __init__(self, pairs: Tracer) -> None:
        self.pairs = pairs


def apply_complex(call: Call, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Tracer:
    """Return the result of an operation on or to complex numbers, or raise `UnsupportedError`."""
    first = args[0]
    if name in _SAME_PAIRS:
        return first.pairs if isinstance(first, Complex) else first
    if name in _ON_PAIRS.split():
        return RULES[name](call, first.pairs, *args[1:], **kwargs)
    if name == "abs":
        return combine("hypot", *_parts_of(first))
    single = call._replace(shape=call.shape[:-1])
    parts = _apply_to_parts(single, name, args, kwargs)
    anchor = next(part for part in parts if isinstance(part, Tracer))
    traced = (x if isinstance(x, Tracer) else anchor.constant(x) for x in parts)
    return stack([x.broadcast_to(single.shape) for x in traced], -1)


def _apply_to_parts(call: Call, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Parts:
    if name == "cat":
        a, b = (RULES[name](call, x, *args[1:]) for x in zip(*map(_parts_of, args[0]), strict=True))
        return a, b
    a, b = _parts_of(args[0])
    if name in _ON_PARTS.split() and isinstance(args[0], Complex):
        return RULES[name](call, a, *args[1:], **kwargs), RULES[name](call, b, *args[1:], **kwargs)
    if name == "_to_copy":
        require(kwargs.get("dtype") is None or kwargs["dtype"].is_complex, "to a real type")
        return a, b
    require(not kwargs, "options")
    match name.partition(".")[0], args[1:]:
        case "complex", [imaginary]:
            return a, imaginary
        case "polar", [angle]:
            return a * combine("cos", angle), a * combine("sin", angle)
        case "exp", []:
            return a.exp() * combine("cos", b), a.exp() * combine("sin", b)
        case (("_conj" | "conj_physical" | "_conj_physical"), []):
            return a, -b
        case "add", [other]:
            return a + _parts_of(other)[0], b + _parts_of(other)[1]
        case "sub", [other]:
            return a - _parts_of(other)[0], b - _parts_of(other)[1]
        case "mul", [other]:
            return _multiply((a, b), _parts_of(other))
    raise UnsupportedError("complex numbers")


def _parts_of(value: Any) -> Parts:
    if isinstance(value, Complex):
        return value.pairs[..., 0], value.pairs[..., 1]
    return (value.real, value.imag) if isinstance(value, complex) else (value, 0)


def _multiply(first: Parts, second: Parts) -> Parts:
    (a, b), (c, d) = first, second
    if not isinstance(d, Tracer) and d == 0:
        return a * c, b * c
    if not isinstance(b, Tracer) and b == 0:
        return a * c, a * d
    return a * c - b * d, a * d + b * c
