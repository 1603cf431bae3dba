"""The values of a formula written as Python text, worked out with nothing from catlearn.

A value is an extended real number, or nan where there is none. Everything is strict in nan but the
untaken branch of `where`, and the entries that indexing leaves out. There are two arithmetics:
floating point, to screen hundreds of points at once, and 2,000 bits, to confirm a single one.

>>> PRECISE.values("where(x > 0, log(x), x + row(1, -inf))", {"x": [[1, -2]]}).astype(float)
array([[  0., -inf]])
"""

import operator
from fractions import Fraction
from functools import lru_cache

import mpmath
import numpy as np
from numpy import inf, nan

mp = mpmath.mp.clone()
mp.prec = 2000
_NOISE = mp.ldexp(1, -1300)
_RELATIONS = "lt", "le", "gt", "ge", "eq", "ne"
_KEEP_BOOLEANS = "mul", "abs", "maximum", "minimum", "largest", "where"


class Unsure(Exception):
    """A number is too large or too small for rounding noise to be told from it."""


class Values:
    """An array with a row for each point and a column for each entry, under Python's operators."""

    def __init__(self, arithmetic, array, is_boolean=False):
        self.arithmetic, self.array, self.is_boolean = arithmetic, array, is_boolean


def _define(name, *, flipped=False):
    def method(self, *others):
        operands = (*others, self) if flipped else (self, *others)
        return self.arithmetic.names[name](*operands)

    setattr(Values, f"__r{name}__" if flipped else f"__{name}__", method)


for _name in ("neg", "lt", "le", "gt", "ge", "eq", "ne", "getitem"):
    _define(_name)
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    _define(_name)
    _define(_name, flipped=True)


class Arithmetic:
    """`number` reads a constant, `f` finds an elementary function, `snap` removes rounding."""

    def __init__(self, number, f, snap):
        self.number, self.snap = number, snap
        self.counts = np.ones(1, int)  # how many equal entries each column stands for
        table = _scalar_functions(f, snap, number(1)) | self._array_functions(f)
        self.names = {name: self._lifted(name, function) for name, function in table.items()}
        self.names |= {
            "getitem": lambda u, k: Values(self, u.array[:, [k]], u.is_boolean),
            "inf": inf,
        }

    def values(self, text, point, counts=None):
        """`point` has an array for each variable. The result has their shape."""
        arrays = {name: self.number(np.asarray(array)) for name, array in point.items()}
        shape = arrays["x"].shape
        self.counts = np.ones(shape[1], int) if counts is None else np.array(counts)
        variables = {name: Values(self, array) for name, array in arrays.items()}
        with np.errstate(all="ignore"):
            return np.broadcast_to(eval(compiled(text), self.names, variables).array, shape)

    def _lifted(self, name, function):
        def lifted(*args):
            arrays = (a.array if type(a) is Values else self.number(np.array([[a]])) for a in args)
            operands = args[1:] if name == "where" else args
            are_boolean = all(type(a) is Values and a.is_boolean for a in operands)
            if name == "add" and are_boolean:  # to NumPy, True + True is True
                return self.names["maximum"](*args)
            is_boolean = name in _RELATIONS or (are_boolean and name in _KEEP_BOOLEANS)
            return Values(self, function(*arrays), is_boolean)

        return lifted

    def _array_functions(self, f):
        def total(u):
            return (u * self.counts.astype(u.dtype)).sum(1, keepdims=True)

        def largest(u):
            return np.where((u != u).any(1, keepdims=True), nan, u.max(1, keepdims=True))

        def softmax(u):
            powers = f("exp")(u - largest(u))
            return powers / total(powers)

        def row(first, last):
            return np.hstack([first] * (len(self.counts) - 1) + [last])

        return {"total": total, "largest": largest, "softmax": softmax, "row": row}


@lru_cache(maxsize=64)
def compiled(text):
    return compile(text, "<claim>", "eval")


def _scalar_functions(f, snap, one):
    exp, where = f("exp"), np.where

    def within(name, domain):
        return lambda u: f(name)(where(domain(snap(u)), snap(u), nan))

    def strict(value, *operands):
        for u in operands:
            value = where(u != u, nan, value)
        return value

    def compare(relation):
        def indicator(u, v):
            gap = where(u == v, 0 * one, snap(u - v))
            return strict(where(relation(gap, 0), one, 0 * one), u, v)

        return indicator

    def divide(u, v):
        return u / where(snap(v) == 0, nan, v)

    def floor(u):
        return f("floor")(snap(u))

    def power(u, v):
        u, v = snap(u), snap(v)
        has_value = (u > 0) | ((u == 0) & (v >= 0)) | ((u < 0) & (floor(v) == v))
        has_value &= (v == v) & (abs(v) != inf)
        return where(has_value, f("power")(where(has_value, u, one), where(has_value, v, one)), nan)

    def maximum(u, v):
        return strict(where(u > v, u, v), u, v)

    def minimum(u, v):
        return -maximum(-u, -v)

    def step(u):
        return compare(operator.gt)(u, 0 * one)

    total = ("exp", "sin", "cos", "sinh", "cosh", "tanh", "arctan", "arcsinh")
    return {
        **{name: getattr(operator, name) for name in ("neg", "add", "sub", "mul", "abs")},
        **{name: compare(getattr(operator, name)) for name in _RELATIONS},
        **{name: f(name) for name in total},
        "truediv": divide,
        "floordiv": lambda u, v: floor(divide(u, v)),
        "mod": lambda u, v: u - v * floor(divide(u, v)),
        "pow": power,
        "floor": floor,
        "ceil": lambda u: -floor(-u),
        "log": within("log", lambda u: u > 0),
        "sqrt": within("sqrt", lambda u: u >= 0),
        "arcsin": within("arcsin", lambda u: abs(u) <= 1),
        "arccos": within("arccos", lambda u: abs(u) <= 1),
        "arctanh": within("arctanh", lambda u: abs(u) < 1),
        "arccosh": within("arccosh", lambda u: u >= 1),
        "tan": lambda u: divide(f("sin")(u), f("cos")(u)),
        "sigmoid": lambda u: 1 / (1 + exp(-u)),
        "softplus": lambda u: f("log")(1 + exp(u)),
        "maximum": maximum,
        "minimum": minimum,
        "relu": lambda u: maximum(u, 0 * one),
        "clip": lambda u, low, high: minimum(maximum(u, low), high),
        "step": step,
        "sign": lambda u: step(u) - step(-u),
        "where": lambda c, u, v: strict(where(snap(c) != 0, u, v), c),
    }


def _precise_number(value):
    if isinstance(value, mp.mpf) or value in (inf, -inf):
        return mp.mpf(value)
    fraction = Fraction(str(value))  # as in catlearn, a float means its decimal
    return mp.mpf(fraction.numerator) / fraction.denominator


def _precise_function(name):
    function = getattr(mp, name.replace("arc", "a"))
    grows = name in ("exp", "sinh", "cosh", "tanh", "power", "sin", "cos")

    def entry(*args):
        if any(map(mp.isnan, args)) or (name in ("sin", "cos") and mp.isinf(args[0])):
            return mp.nan
        if grows and 150 < abs(args[-1]) < inf:
            raise Unsure
        value = function(*args)
        if name == "power" and mp.isnormal(value) and abs(mp.mag(value)) > 450:
            raise Unsure
        return value

    return np.frompyfunc(entry, 2 if name == "power" else 1, 1)


def _snapped(value):
    if not mp.isfinite(value):
        return value
    whole = mp.nint(value)
    if _NOISE <= abs(value - whole) < mp.sqrt(_NOISE):
        raise Unsure
    return whole if abs(value - whole) < _NOISE else value


FLOAT = Arithmetic(lambda a: np.asarray(a, float), lambda name: getattr(np, name), lambda u: u)
PRECISE = Arithmetic(
    np.frompyfunc(_precise_number, 1, 1), _precise_function, np.frompyfunc(_snapped, 1, 1)
)
