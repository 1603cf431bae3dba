"""Formulas as a table in which each entry is an operation on earlier ones.

Entries are rebuilt just as they were written, without simplifying. Each is measured before sympy
sees it, because a few bytes such as 9 ** 9 ** 9 can stand for years of arithmetic.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, final

import sympy as sp

from catlearn.data.arrays import exact_number
from catlearn.diagram.dims import Dim
from catlearn.errors import InputError, LimitError, short_repr
from catlearn.files import checks
from catlearn.files.checks import Allowance, Json
from catlearn.files.vocabulary import ASSUMPTIONS, CONSTANTS, OPERATIONS, Sort
from catlearn.primitives.formula import MAX_DIGITS
from catlearn.primitives.scalar.discrete import Mod
from catlearn.primitives.scalar.symbols import Applied, Head, Slot, slot

MAX_DEPTH = 150
MAX_TERMS = 1_000_000
_MAX_BITS = MAX_DIGITS * 10 // 3

_OPERATION_NAMES = {operation.kind: name for name, operation in OPERATIONS.items()}
_OPERATION_NAMES[Mod] = "mod"
_CONSTANT_NAMES = {value: name for name, (value, _) in CONSTANTS.items()}
# sympy sorts the operands of these, and evaluates the constants among them to do so.
_SORTED = {"max", "min", "and", "or", "if", "piece", "interval", "union"}


@final
class ExpressionWriter:
    def __init__(self) -> None:
        self.entries: list[Json] = []
        self._places: dict[tuple[type, sp.Basic], int] = {}

    @property
    def version(self) -> int:
        """The oldest that has every operation used."""
        used = {name for name, *_ in self.entries}
        since = (OPERATIONS[name].since for name in used & OPERATIONS.keys())
        return max([2 if "dim" in used else 1, *since])

    def add(self, value: Any) -> int:
        """The position of a number or expression, which is added after its operands."""
        root = value if isinstance(value, sp.Basic) else exact_number(value)
        pending = [root]
        while pending:
            node = pending[-1]
            operands = _operands(node)
            missing = [each for each in operands if (type(each), each) not in self._places]
            if missing:
                pending += reversed(missing)
            elif (type(pending.pop()), node) not in self._places:
                self._places[type(node), node] = len(self.entries)
                places = [self._places[type(each), each] for each in operands]
                self.entries.append([*_heading(node), *places])
        return self._places[type(root), root]


def _operands(node: sp.Basic) -> Sequence[sp.Basic]:
    if isinstance(node, Applied):
        return node.arguments
    return node.args if type(node) in _OPERATION_NAMES else ()


def _heading(node: sp.Basic) -> list[Json]:
    if type(node) in _OPERATION_NAMES:
        name = _OPERATION_NAMES[type(node)]
        if OPERATIONS[name].repeats or len(node.args) == len(OPERATIONS[name].takes):
            return [name]
    if isinstance(node, sp.Rational):
        return ["rational", _digits(node.p), _digits(node.q)]
    if isinstance(node, sp.Float):
        negative, mantissa, exponent, _ = node._mpf_
        return ["float", _digits(-mantissa if negative else mantissa), int(exponent), node._prec]
    if isinstance(node, Slot):
        return ["argument", node.position]
    if isinstance(node, Dim):
        return ["dim", node.name]
    if isinstance(node, sp.Dummy):
        return ["dummy", node.name, _assumptions(node), _digits(node.dummy_index)]
    if type(node) is sp.Symbol:
        return ["symbol", node.name, _assumptions(node)]
    if isinstance(node, Applied):
        return ["arbitrary", node.head.label, node.head.key, node.head.partials]
    if node in _CONSTANT_NAMES:
        return [_CONSTANT_NAMES[node]]
    raise InputError(
        f"a file cannot hold sympy's {type(node).__name__}, as in {short_repr(node)}. Write it "
        "with the functions that docs/files.md lists."
    )


def _digits(number: int) -> str:
    # Python refuses long decimals, which take quadratic time to read.
    return str(number) if abs(number) < 10**600 else hex(number)


def _assumptions(symbol: sp.Symbol) -> dict[str, bool]:
    """Few facts from which sympy deduces all that it knows of `symbol`."""
    known = symbol.assumptions0
    stated: dict[str, bool] = {}
    for fact in sorted(filter(known.__contains__, ASSUMPTIONS), key=lambda fact: not known[fact]):
        if fact not in sp.Symbol("x", **stated).assumptions0:
            stated[fact] = known[fact]
    return stated


class _Measured(NamedTuple):
    expr: sp.Basic
    sort: Sort = "number"
    terms: int = 1  # once written out as a tree
    depth: int = 1
    bits: float = 1  # bounds the exact numbers that simplifying it could bring up
    is_constant: bool = False
    is_slow: bool = False  # whether it holds a constant that could take long to evaluate
    arguments: int = 0  # that a box must have for it to make sense


@final
class ExpressionReader:
    def __init__(self, entries: Json, allowance: Allowance) -> None:
        self._allowance = allowance
        self._nodes: list[_Measured] = []
        # Equal entries become one object, so sympy never compares them term by term.
        distinct: dict[str, _Measured] = {}
        for position, entry in enumerate(checks.row(entries)):
            with checks.reading(f"expression {position}"):
                name, *rest = checks.row(entry)
                start = 3 if name == "arbitrary" else 0 if name in OPERATIONS else len(rest)
                operands = [
                    checks.earlier(each, self._nodes, "expression") for each in rest[start:]
                ]
                key = repr((name, rest[:start], list(map(id, operands))))
                if key not in distinct:
                    distinct[key] = self._build(name, rest[:start], operands)
                self._nodes.append(distinct[key])

    def take(self, position: Json, arguments: int = 0, sort: Sort = "number") -> sp.Basic:
        """An expression that may mention the first so many `arguments` of a box."""
        node = checks.earlier(position, self._nodes, "expression")
        if node.sort != sort or node.arguments > arguments:
            raise InputError(f"expression {position} is not a {sort} in {arguments} arguments.")
        self._allowance.spend(node.terms if arguments or sort == "set" else 1)
        return node.expr

    def _build(self, name: str, details: list[Json], operands: list[_Measured]) -> _Measured:
        if name not in OPERATIONS and name != "arbitrary":
            node = _leaf(name, details)
            self._allowance.spend(int(node.bits**2) // 10**6)
            return node
        measured = _measure(name, operands)
        exprs = [operand.expr for operand in operands]
        if name == "arbitrary":
            label, key, partials = checks.row(details, 3)
            positions = sorted(checks.earlier(k, range(len(exprs)), "operand") for k in partials)
            expr = Applied(Head(checks.text(label), checks.text(key), tuple(positions)), *exprs)
        elif name in _SORTED:
            self._allowance.spend(20 * measured.terms)
            expr = _sorted_operation(name, measured, exprs)
        else:
            kind = Mod if name == "mod" and exprs[0].has(sp.Mod) else OPERATIONS[name].kind
            expr = kind(*exprs, evaluate=False)
        hash(expr)  # kept by sympy, which would otherwise recurse for it later
        return measured._replace(expr=expr)


def _sorted_operation(name: str, measured: _Measured, exprs: list[sp.Basic]) -> sp.Basic:
    if measured.is_slow:
        raise LimitError(
            f"{name} is applied to a constant such as exp(exp(9)), which could take too long to "
            "evaluate. Write the constant as a decimal."
        )
    if name == "piece" and exprs[1].has(sp.Piecewise):
        raise InputError("a condition holds a piecewise formula.")
    if name == "interval" and measured.depth > 8:
        raise LimitError("the ends of an interval are nested too deeply.")
    options = {} if name in ("piece", "interval") else {"evaluate": False}
    return OPERATIONS[name].kind(*exprs, **options)


def _leaf(name: str, details: list[Json]) -> _Measured:
    if name == "argument":
        position = checks.integer(*checks.row(details, 1))
        return _Measured(slot(position), arguments=position + 1)
    if name == "dim":
        return _Measured(Dim(checks.text(*checks.row(details, 1))))
    if name in ("symbol", "dummy"):
        label, facts, *index = checks.row(details, 3 if name == "dummy" else 2)
        stated = {checks.one_of(f, ASSUMPTIONS, "assumption"): checks.flag(facts[f]) for f in facts}
        if index:
            return _Measured(sp.Dummy(checks.text(label), _integer(*index), **stated))
        return _Measured(sp.Symbol(checks.text(label), **stated))
    if name == "rational":
        top, bottom = map(_integer, checks.row(details, 2))
        if bottom < 1:
            raise checks.unexpected("a positive denominator", details[1])
        return _constant(sp.Rational(top, bottom), max(abs(top), bottom).bit_length())
    if name == "float":
        digits, exponent, precision = checks.row(details, 3)
        mantissa, exponent = _integer(digits), checks.integer(exponent, -checks.MAX_ENTRIES)
        bits = _checked_bits(max(abs(exponent), checks.integer(precision, 1)))
        return _constant(sp.Float(mantissa * sp.Integer(2) ** exponent, precision=precision), bits)
    value, sort = CONSTANTS[checks.one_of(name, CONSTANTS, "operation")]
    checks.row(details, 0)
    return _constant(value, 2) if sort == "number" else _Measured(value, sort)


def _constant(value: sp.Expr, bits: float) -> _Measured:
    return _Measured(value, bits=bits, is_constant=True)


def _integer(digits: Json) -> int:
    number = int(checks.text(digits), 0)
    _checked_bits(number.bit_length())
    return number


def _checked_bits(bits: float) -> float:
    if not bits <= _MAX_BITS:
        raise LimitError(f"a formula holds a number or a power of over {MAX_DIGITS:,} digits.")
    return bits


def _measure(name: str, operands: list[_Measured]) -> _Measured:
    """All that is known of an operation before it is built."""
    operation = OPERATIONS.get(name)
    takes = ["number"] * len(operands) if operation is None else list(operation.takes)
    if operation is not None and operation.repeats:
        takes += takes[-1:] * (len(operands) - len(takes))
    if [operand.sort for operand in operands] != takes:
        raise InputError(f"{name} has the wrong operands.")
    terms = 1 + sum(operand.terms for operand in operands)
    depth = 1 + max((operand.depth for operand in operands), default=0)
    if terms > MAX_TERMS or depth > MAX_DEPTH:
        raise LimitError(f"a formula has at most {MAX_TERMS:,} terms, nested {MAX_DEPTH} deep.")
    sort = "number" if operation is None else operation.gives
    is_constant = operation is not None and all(operand.is_constant for operand in operands)
    bits = max((operand.bits for operand in operands), default=1)
    if name == "pow":
        bits = _checked_bits(max(bits, operands[0].bits * _magnitude(operands[1])))
    is_slow = any(operand.is_slow for operand in operands)
    if is_constant and sort == "number":
        inner = operands[1:] if name == "pow" else [] if name in ("add", "mul") else operands
        is_slow |= depth > 8 or any(
            each.depth > 1 or (name != "log" and _magnitude(each) > 1000) for each in inner
        )
    arguments = max((operand.arguments for operand in operands), default=0)
    return _Measured(sp.nan, sort, terms, depth, bits, is_constant, is_slow, arguments)


def _magnitude(node: _Measured) -> float:
    """About how large a constant can be. What varies counts as 1."""
    if not node.is_constant:
        return 1
    return abs(float(node.expr)) if node.depth == 1 else 2.0 ** min(node.bits, 100)
