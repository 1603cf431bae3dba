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
from catlearn.files.checks import Budget, Json
from catlearn.files.vocabulary import ASSUMPTIONS, CONSTANTS, OPERATIONS, SavedOperation, Sort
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
    """Builds the table of expressions, `entries`, in which each subexpression occurs once."""

    def __init__(self) -> None:
        self.entries: list[Json] = []
        self._positions: dict[tuple[type, sp.Basic], int] = {}

    def add(self, value: Any) -> int:
        """Add a number or expression after its operands, and return its position."""
        root = value if isinstance(value, sp.Basic) else exact_number(value)
        pending = [root]
        while pending:
            node = pending[-1]
            operands = _operands_of(node)
            missing = [each for each in operands if (type(each), each) not in self._positions]
            if missing:
                pending += reversed(missing)
                continue
            pending.pop()
            if (type(node), node) not in self._positions:
                self._positions[type(node), node] = len(self.entries)
                positions = [self._positions[type(each), each] for each in operands]
                self.entries.append([*_write_head(node), *positions])
        return self._positions[type(root), root]


def _operands_of(node: sp.Basic) -> Sequence[sp.Basic]:
    if isinstance(node, Applied):
        return node.arguments
    return node.args if type(node) in _OPERATION_NAMES else ()


def _write_head(node: sp.Basic) -> list[Json]:
    """Return the entry for `node` up to its operands: a name, and then any details."""
    if type(node) in _OPERATION_NAMES:
        name = _OPERATION_NAMES[type(node)]
        if OPERATIONS[name].repeats or len(node.args) == len(OPERATIONS[name].takes):
            return [name]
    if isinstance(node, sp.Rational):
        return ["rational", _write_integer(node.p), _write_integer(node.q)]
    if isinstance(node, sp.Float):
        negative, mantissa, exponent, _ = node._mpf_
        return [
            "float",
            _write_integer(-mantissa if negative else mantissa),
            int(exponent),
            node._prec,
        ]
    if isinstance(node, Slot):
        return ["argument", node.position]
    if isinstance(node, Dim):
        return ["dim", node.name]
    if isinstance(node, sp.Dummy) or type(node) is sp.Symbol:
        return _write_symbol(node)
    if isinstance(node, Applied):
        return ["arbitrary", node.head.label, node.head.key, node.head.partials]
    if node in _CONSTANT_NAMES:
        return [_CONSTANT_NAMES[node]]
    raise InputError(
        f"a file cannot hold sympy's {type(node).__name__}, as in {short_repr(node)}. Write it "
        "with the functions that docs/files.md lists."
    )


def _write_symbol(symbol: sp.Symbol) -> list[Json]:
    facts = _minimal_assumptions(symbol)
    if isinstance(symbol, sp.Dummy):
        return ["dummy", symbol.name, facts, _write_integer(symbol.dummy_index)]
    return ["symbol", symbol.name, facts]


def _write_integer(number: int) -> str:
    # Python refuses long decimals, which take quadratic time to read.
    return str(number) if abs(number) < 10**600 else hex(number)


def _minimal_assumptions(symbol: sp.Symbol) -> dict[str, bool]:
    """Return a few facts from which sympy deduces all that it knows of `symbol`."""
    known = symbol.assumptions0
    stated: dict[str, bool] = {}
    facts = [fact for fact in ASSUMPTIONS if fact in known]
    for fact in sorted(facts, key=lambda fact: not known[fact]):  # true ones first
        if fact not in sp.Symbol("x", **stated).assumptions0:
            stated[fact] = known[fact]
    return stated


class _Measured(NamedTuple):
    """An expression, with the measures that bound the cost of working with it."""

    expr: sp.Basic
    sort: Sort = "number"
    terms: int = 1  # once written out as a tree
    depth: int = 1
    bits: float = 1  # bounds the exact numbers that simplifying it could bring up
    is_constant: bool = False
    is_slow: bool = False  # whether it holds a constant that could take long to evaluate
    arguments: int = 0  # how many a box must have for the expression to make sense


@final
class ExpressionReader:
    """Reads and checks the whole table of expressions, and then hands out its entries."""

    def __init__(self, entries: Json, budget: Budget) -> None:
        self._budget = budget
        self._nodes: list[_Measured] = []
        # Equal entries become one object, so sympy never compares them term by term.
        distinct: dict[str, _Measured] = {}
        for position, entry in enumerate(checks.row(entries)):
            with checks.reading(f"expression {position}"):
                name, *rest = checks.row(entry)
                start = _count_details(name, rest)
                operands = [
                    checks.earlier_entry(each, self._nodes, "expression") for each in rest[start:]
                ]
                key = repr((name, rest[:start], list(map(id, operands))))
                if key not in distinct:
                    distinct[key] = self._build(name, rest[:start], operands)
                self._nodes.append(distinct[key])

    def take(self, position: Json, arguments: int = 0, sort: Sort = "number") -> sp.Basic:
        """Return the expression at `position`, which must be of this `sort`.

        `arguments` is how many of a box's arguments the expression may mention.
        """
        node = checks.earlier_entry(position, self._nodes, "expression")
        if node.sort != sort or node.arguments > arguments:
            raise InputError(f"expression {position} is not a {sort} in {arguments} arguments.")
        self._budget.spend(node.terms if arguments or sort == "set" else 1)
        return node.expr

    def _build(self, name: str, details: list[Json], operands: list[_Measured]) -> _Measured:
        """Return the expression of one entry, whose `operands` have been built already."""
        if name not in OPERATIONS and name != "arbitrary":
            node = _read_leaf(name, details)
            self._budget.spend(int(node.bits**2) // 10**6)
            return node
        measured = _measure(name, operands)
        exprs = [operand.expr for operand in operands]
        if name == "arbitrary":
            label, key, partials = checks.row(details, 3)
            positions = sorted(
                checks.earlier_entry(k, range(len(exprs)), "operand") for k in partials
            )
            expr = Applied(Head(checks.text(label), checks.text(key), tuple(positions)), *exprs)
        elif name in _SORTED:
            self._budget.spend(20 * measured.terms)
            expr = _build_sorted_operation(name, measured, exprs)
        else:
            kind = Mod if name == "mod" and exprs[0].has(sp.Mod) else OPERATIONS[name].kind
            expr = kind(*exprs, evaluate=False)
        hash(expr)  # kept by sympy, which would otherwise recurse for it later
        return measured._replace(expr=expr)


def _count_details(name: str, items: list[Json]) -> int:
    """Return how many of the `items` after an entry's name come before its operands."""
    if name == "arbitrary":
        return 3
    return 0 if name in OPERATIONS else len(items)


def _build_sorted_operation(name: str, measured: _Measured, exprs: list[sp.Basic]) -> sp.Basic:
    """Build one of the operations in `_SORTED`, unless sympy could take too long over it."""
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


def _read_leaf(name: str, details: list[Json]) -> _Measured:
    """Return the expression of an entry without operands: a symbol, a number or a constant."""
    if name == "argument":
        position = checks.integer(*checks.row(details, 1))
        return _Measured(slot(position), arguments=position + 1)
    if name == "dim":
        return _Measured(Dim(checks.text(*checks.row(details, 1))))
    if name in ("symbol", "dummy"):
        return _Measured(_read_symbol(name, details))
    if name == "rational":
        top, bottom = map(_read_integer, checks.row(details, 2))
        if bottom < 1:
            raise checks.unexpected("a positive denominator", details[1])
        return _constant(sp.Rational(top, bottom), max(abs(top), bottom).bit_length())
    if name == "float":
        digits, exponent, precision = checks.row(details, 3)
        mantissa, exponent = _read_integer(digits), checks.integer(exponent, -checks.MAX_ENTRIES)
        bits = _check_bits(max(abs(exponent), checks.integer(precision, 1)))
        return _constant(sp.Float(mantissa * sp.Integer(2) ** exponent, precision=precision), bits)
    value, sort = CONSTANTS[checks.one_of(name, CONSTANTS, "operation")]
    checks.row(details, 0)
    return _constant(value, 2) if sort == "number" else _Measured(value, sort)


def _read_symbol(name: str, details: list[Json]) -> sp.Symbol:
    label, facts, *index = checks.row(details, 3 if name == "dummy" else 2)
    stated = {checks.one_of(f, ASSUMPTIONS, "assumption"): checks.flag(facts[f]) for f in facts}
    if name == "dummy":
        return sp.Dummy(checks.text(label), _read_integer(*index), **stated)
    return sp.Symbol(checks.text(label), **stated)


def _constant(value: sp.Expr, bits: float) -> _Measured:
    return _Measured(value, bits=bits, is_constant=True)


def _read_integer(digits: Json) -> int:
    number = int(checks.text(digits), 0)
    _check_bits(number.bit_length())
    return number


def _check_bits(bits: float) -> float:
    if not bits <= _MAX_BITS:
        raise LimitError(f"a formula holds a number or a power of over {MAX_DIGITS:,} digits.")
    return bits


def _measure(name: str, operands: list[_Measured]) -> _Measured:
    """Check and measure an operation before it is built. The result's `expr` is a placeholder."""
    operation = OPERATIONS.get(name)  # None for an arbitrary function
    if [operand.sort for operand in operands] != _operand_sorts(operation, len(operands)):
        raise InputError(f"{name} has the wrong operands.")
    terms = 1 + sum(operand.terms for operand in operands)
    depth = 1 + max((operand.depth for operand in operands), default=0)
    if terms > MAX_TERMS or depth > MAX_DEPTH:
        raise LimitError(f"a formula has at most {MAX_TERMS:,} terms, nested {MAX_DEPTH} deep.")
    sort = "number" if operation is None else operation.gives
    is_constant = operation is not None and all(operand.is_constant for operand in operands)
    bits = max((operand.bits for operand in operands), default=1)
    if name == "pow":
        bits = _check_bits(max(bits, operands[0].bits * _magnitude(operands[1])))
    is_slow = any(operand.is_slow for operand in operands)
    if is_constant and sort == "number":
        is_slow |= _is_slow_constant(name, operands, depth)
    arguments = max((operand.arguments for operand in operands), default=0)
    return _Measured(sp.nan, sort, terms, depth, bits, is_constant, is_slow, arguments)


def _operand_sorts(operation: SavedOperation | None, count: int) -> list[Sort]:
    """Return the sorts that an operation takes, with as near `count` operands as it allows."""
    if operation is None:
        return ["number"] * count
    sorts = list(operation.takes)
    if operation.repeats:
        sorts += [sorts[-1]] * (count - len(sorts))
    return sorts


def _is_slow_constant(name: str, operands: list[_Measured], depth: int) -> bool:
    """Whether an operation on constants is deep, or is a function of a compound or large one."""
    if depth > 8:
        return True
    if name in ("add", "mul"):
        return False
    arguments = operands[1:] if name == "pow" else operands  # of a power, only the exponent counts
    return any(each.depth > 1 or (name != "log" and _magnitude(each) > 1000) for each in arguments)


def _magnitude(node: _Measured) -> float:
    """Estimate how large a constant can be. An expression that varies counts as 1."""
    if not node.is_constant:
        return 1
    return float(abs(node.expr)) if node.depth == 1 else 2.0 ** min(node.bits, 100)
