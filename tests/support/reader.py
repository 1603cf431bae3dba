"""Reads printed formulas by the rules in docs/notation.md. It shares no code with the printer.

It is strict where the notation is: nothing but a number broadcasts, and every index needs a range.
"""

import math
import re
from collections import ChainMap
from functools import reduce

import numpy as np

INDEX = r"[ijklmpqrstuv](?:_\d+)?"
NUMBER = re.compile(r"≈?(\d+(?:\.\d+)?(?:e-?\d+)?)", re.ASCII)
LEFT = re.compile(r"(U\[[^\]]*\]|[^\[(]+)(?:\[(.*)\]|\((.*)\))?")
RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
RELATIONS = {"<": np.less, "≤": np.less_equal, ">": np.greater, "≥": np.greater_equal}
RELATIONS |= {"=": np.equal, "≠": np.not_equal}


class Ones:
    """A matrix with 𝟏 in it. Its `open` axes take the length that their place needs."""

    def __init__(self, array, open):
        self.array, self.open = array, open

    def sized(self, shape):
        shape = (*shape, 1)[:2]
        assert all(
            is_open or n == m
            for is_open, n, m in zip(self.open, self.array.shape, shape, strict=True)
        )
        return tidy(np.broadcast_to(self.array, shape))


class Identity:
    def __init__(self, factor):
        self.factor = factor

    def sized(self, shape):
        assert shape[0] == shape[1]
        return self.factor * np.eye(shape[0])


def tidy(x):
    """A column is a vector, and a 1×1 matrix is a number."""
    if not isinstance(x, np.ndarray) or x.ndim > 2:
        return x
    return x.reshape(()) if x.size == 1 else x[:, 0] if x.shape[1:] == (1,) else x


def is_number(x):
    return not isinstance(x, Ones | Identity) and np.ndim(x) == 0


def matrix(x):
    assert x.ndim in (1, 2), x.shape
    return x if x.ndim == 2 else x[:, None]


def entrywise(function, *args):
    args = list(map(tidy, args))
    shapes = {x.shape for x in args if isinstance(x, np.ndarray) and x.ndim}
    assert len(shapes) <= 1, f"The shapes {shapes} do not fit."
    args = [x.sized(*shapes) if isinstance(x, Ones | Identity) else x for x in args]
    return np.asarray(function(*(np.asarray(x, float) for x in args)), float)


def times(a, b):
    a, b = tidy(a), tidy(b)
    if is_number(b):
        a, b = b, a
    if is_number(a):
        if isinstance(b, Ones):
            return Ones(a * b.array, b.open)
        return Identity(a * b.factor) if isinstance(b, Identity) else np.asarray(a * b)
    a, b = (x if isinstance(x, Ones) else Ones(matrix(x), (False, False)) for x in (a, b))
    assert not (a.open[1] and b.open[0])
    inner = b.array.shape[0] if a.open[1] else a.array.shape[1]
    left = np.repeat(a.array, inner, 1) if a.open[1] else a.array
    right = np.repeat(b.array, inner, 0) if b.open[0] else b.array
    result = Ones(left @ right, (a.open[0], b.open[1]))
    return result if any(result.open) else tidy(result.array)


def transpose(x):
    if isinstance(x, Ones):
        return Ones(x.array.T, x.open[::-1])
    return x if is_number(x := tidy(x)) else tidy(matrix(x).T)


def divide(a, b):
    if isinstance(a, Ones | Identity):
        return times(a, 1 / tidy(b))
    return entrywise(np.divide, a, b)


def power(base, exponent, is_marked):
    result = entrywise(np.power, base, exponent)
    assert is_marked == (result.ndim == 2 and result.shape[0] == result.shape[1])
    return result


def logsumexp(x, axis=None, keepdims=False):
    return np.log(np.exp(x).sum(axis, keepdims=keepdims))


def whole(x):
    return np.asarray(x).astype(int)


def pad(x, shape, at):
    result = np.zeros(shape)
    result[at] = x
    return result


def scatter(x, *indices, shape):
    result = np.zeros(shape)
    np.add.at(result, tuple(map(whole, indices)), x)
    return result


def overlap_add(x, whole, extent, stride, dilation):
    result, rank = np.zeros(whole), len(extent)
    for index in np.ndindex(x.shape):
        offsets, starts = np.array(index[-2 * rank : -rank]), np.array(index[-rank:])
        result[(*index[: -2 * rank], *(offsets * dilation + starts * stride))] += x[index]
    return result


def scan(cell, *args, steps, n_state, backwards=False):
    params, state, rows = args[: cell.n_params], [], {}
    state, sequences = args[len(params) :][:n_state], args[len(params) + n_state :]
    for k in sorted(range(steps), reverse=backwards):
        results = cell(*params, *state, *(x[k] for x in sequences))
        state, rows[k] = results[:n_state], results[n_state:]
    return (*state, *map(np.stack, zip(*(rows[k] for k in range(steps)), strict=True)))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


ERF = np.vectorize(math.erf, otypes=[float])
ON_REALS = """exp log sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh
arctan2 sign log1p expm1 trunc mod heaviside isnan isinf isfinite"""
ON_INTEGERS = "bitwise_and bitwise_or bitwise_xor left_shift right_shift gcd lcm"
ENTRYWISE = {
    **{name: getattr(np, name) for name in ON_REALS.split()},
    **{
        name: lambda *xs, name=name: getattr(np, name)(*map(whole, xs))
        for name in ON_INTEGERS.split()
    },
    "σ": sigmoid,
    "sigmoid": sigmoid,
    "relu": lambda x: np.maximum(x, 0),
    "softplus": lambda x: np.logaddexp(0, x),
    "silu": lambda x: x * sigmoid(x),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "erf": ERF,
    "gelu": lambda x: x * (1 + ERF(x / 2**0.5)) / 2,
    "maximum": lambda *xs: reduce(np.maximum, xs),
    "minimum": lambda *xs: reduce(np.minimum, xs),
}
OF_ARRAYS = {
    "softmax": lambda x, axis=0: np.exp(x - logsumexp(x, axis, True)),
    "log_softmax": lambda x, axis=0: x - logsumexp(x, axis, True),
    "logsumexp": logsumexp,
    "max": np.max,
    "tr": np.trace,
    "det": np.linalg.det,
    "diag": lambda x: np.diag(tidy(x)),
    "eye": lambda n: np.eye(int(n)),
    "onehot": lambda k, classes: np.eye(classes)[whole(k)],
    "reshape": lambda x, shape: np.reshape(x, tuple(whole(shape).flat)),
    "concatenate": lambda *xs, axis=0: np.concatenate(xs, axis),
    "stack": lambda *xs, axis: np.stack(xs, axis),
    "roll": np.roll,
    "argsort": lambda x: np.argsort(x, kind="stable"),
    "inverse": np.linalg.inv,
    "solve": np.linalg.solve,
    "determinant": np.linalg.det,
    "log_determinant": lambda x: np.linalg.slogdet(x)[1],
    "determinant_sign": lambda x: np.linalg.slogdet(x)[0],
    "pad": pad,
    "scatter": scatter,
    "overlap_add": overlap_add,
    "scan": scan,
}


class Parser:
    """Parses a formula into nested tuples. Where a name could end early, the longest is meant."""

    def __init__(self, text, names, functions):
        self.text, self.at, self.functions = text, 0, functions
        self.names = sorted(names, key=len, reverse=True)

    def take(self, *options):
        found = next((each for each in options if self.text.startswith(each, self.at)), None)
        self.at += len(found or "")
        return found

    def match(self, pattern):
        if found := re.compile(pattern).match(self.text, self.at):
            self.at = found.end()
        return found

    def closed(self, result, end):
        assert self.take(end), f"{end!r} is missing at {self.text[self.at :]!r} in {self.text!r}"
        return result

    def formula(self):
        value = self.sum()
        while self.take(" ⊗ "):
            value = "kron", value, self.sum()
        if self.take(" if "):
            return "cases", self.closed(self.condition(), " else "), value, self.formula()
        return value

    def condition(self):
        result = self.comparison()
        while word := self.take(" and ", " or "):
            result = word.strip(), result, self.comparison()
        return result

    def comparison(self):
        start = self.at
        try:
            left = self.sum()
            sign = self.take(*(f" {sign} " for sign in RELATIONS))
            assert sign
            return "relation", sign.strip(), left, self.sum()
        except AssertionError:
            self.at = start
            return self.closed(None, "(") or self.closed(self.condition(), ")")

    def sum(self):
        value = ("times", ("number", -1.0), self.term()) if self.take("−") else self.term()
        while sign := self.take(" + ", " − "):
            value = "add" if sign == " + " else "subtract", value, self.term()
        return value

    def term(self):
        value = self.product()
        while self.take(" ⊙ "):
            value = "entrywise", value, self.product()
        return value

    def product(self):
        value = self.factor()
        while True:
            if self.take("/"):
                value = "divide", value, self.factor()
            elif self.take("·") or re.compile(rf"[(𝟏]|[^\W\d_ᵀ{RAISED}]").match(self.text, self.at):
                value = "times", value, self.factor()
            else:
                return value

    def factor(self):
        if found := self.match(r"Σ_(?:\{(.*?)\}|(\w)) "):
            ranges = dict(read_ranges(found[1] or found[2]))
            self.names = sorted([*self.names, *ranges], key=len, reverse=True)
            return "sigma", ranges, self.product()
        if self.match("Σ ?"):
            return "total", self.subscripted()
        if self.take("√"):
            return "power", self.subscripted(), ("number", 0.5), False
        value = self.subscripted()
        if sign := self.take("ᵀ", "⁻¹", "⁻ᵀ"):
            value = value if sign == "ᵀ" else ("inverse", value)
            return value if sign == "⁻¹" else ("transpose", value)
        if found := self.match(f"[{RAISED}]+"):
            digits = "".join(str(RAISED.index(each)) for each in found[0])
            return "power", value, ("number", float(digits)), False
        if found := self.match(r"\^(⊙?)"):
            return "power", value, self.subscripted(), bool(found[1])
        return value

    def subscripted(self):
        value = self.atom()
        while self.take("["):
            value = "entry", value, self.places()
        return value

    def places(self):
        places = []
        while not places or self.take(","):
            found = self.match(r"([^,\[\]():]*:[^,\[\]]*)")
            places.append(("slice", found[1]) if found else self.formula())
        return self.closed(places, "]")

    def atom(self):
        if found := self.match(NUMBER):
            return "number", float(found[1])
        if self.take("("):
            items = [self.formula()]
            while self.take(", "):
                items.append(self.formula())
            is_list = self.take(",") or len(items) > 1
            return self.closed(("list", items) if is_list else items[0], ")")
        if self.take("["):
            return self.closed(self.condition(), "]")
        for start, end, kind in ("‖", "‖", "norm"), "||a", "⌊⌋f", "⌈⌉c":
            if self.take(start):
                inside = self.closed(self.formula(), end)
                return (
                    {"a": "abs", "f": "floor", "c": "ceil"}.get(kind, kind),
                    inside,
                    self.take("_F"),
                )
        return self.named()

    def named(self):
        for name in sorted(self.functions, key=len, reverse=True):
            if found := self.match(re.escape(name) + r"(?:_(\d+))?\("):
                return self.call(name, found[1])
        if name := self.take(*self.names):
            return "name", name
        name = self.match("“(.*?)”")
        assert name, f"Cannot read {self.text[self.at :]!r} in {self.text!r}"
        return "name", name[1]

    def call(self, name, output):
        args, fields = [], {}
        while not (args or fields) or self.take(", "):
            if self.take("at=["):
                fields["at"] = "key", self.places()
            elif found := self.match(r"(\w+)="):
                fields[found[1]] = ("number", True) if self.take("True") else self.formula()
            elif self.take("()"):
                args.append(("list", []))
            else:
                args.append(self.formula())
        return self.closed(("call", name, args, fields, output), ")")


def read_ranges(text):
    for item in re.split(r", ?", text):
        name, _, bound = item.partition("<")
        yield name, bound


class Reader:
    """Gives the value of each line of a printout.

    Args:
        values: The sources and the dims, by name.
        definitions: The lines that define other names.
        shapes: The shape of each result, by name. Results may refer to each other.
        functions: The meanings of arbitrary functions.
    """

    def __init__(self, values, definitions=(), shapes=None, functions=None):
        constants = {"π": np.pi, "∞": np.inf, "nan": np.nan, "𝐈": Identity(1.0)}
        self.given = {name: np.asarray(x, float) for name, x in values.items()} | constants
        self.given["𝟏"] = Ones(np.ones((1, 1)), (True, False))
        self.shapes, self.functions, self.lines = shapes or {}, OF_ARRAYS | (functions or {}), {}
        self.variables = set()
        for line in definitions:
            left, right = line.split(" = ", 1)
            name, places, variables = LEFT.fullmatch(left).groups()
            assert name not in self.lines, f"{name} has two meanings."
            assert name not in self.given, f"{name} has two meanings."
            self.lines[name] = places, variables and variables.split(", "), right
            self.variables.update(self.lines[name][1] or ())
        self.top = ChainMap({}, self.given)

    def parse(self, text, indices=(), method=Parser.formula):
        called = [name for name, line in self.lines.items() if line[1]]
        plain = [name for name in ENTRYWISE if name not in self.lines and name not in self.given]
        names = [*self.given, *self.lines, *self.variables, *indices]
        parser = Parser(text, names, [*self.functions, *plain, *called])
        parsed = method(parser)
        assert parser.at == len(text), f"Cannot read {text[parser.at :]!r} in {text!r}"
        return parsed

    def lookup(self, name, scope=None):
        scope = self.top if scope is None else scope
        if name not in scope:
            places, variables, right = self.lines[name]
            if variables:
                return self.function(variables, self.parse(right), scope)
            # What does not depend on an index is kept with the innermost call of a function.
            home = ChainMap(*(each for each in scope.maps if "index" not in each))
            home[name] = self.line(places, right, self.shapes.get(name), home)
            return home[name]
        return scope[name]

    def function(self, variables, body, scope):
        def apply(*args):
            inner = ChainMap(dict(zip(variables, args, strict=True)), self.given)
            return [self.value(x, inner) for x in (body[1] if body[0] == "list" else [body])]

        apply.variables = variables
        return apply

    def line(self, places, right, shape=None, scope=None):
        """The value of a right side. `places` is what stands in brackets on the left."""
        scope = self.top if scope is None else scope
        places = places.split(",") if places else []
        if not (indices := [each for each in places if re.fullmatch(INDEX, each)]):
            result = self.value(self.parse(right), scope)
            return result if shape is None else fit(result, shape)
        formula, _, bounds = right.partition(" for ")
        ranges = dict.fromkeys(indices, "") | dict(read_ranges(bounds) if bounds else ())
        entries = self.entries(ranges, self.parse(formula, indices), scope)
        lengths = iter(entries.shape)
        result = entries.reshape([next(lengths) if each in indices else 1 for each in places])
        assert shape in (None, result.shape), (shape, result.shape)
        return result

    def entries(self, ranges, body, scope):
        lengths = [
            int(self.value(self.parse(bound), scope)) if bound else self.length(name, body, scope)
            for name, bound in ranges.items()
        ]
        assert None not in lengths, f"An index of {list(ranges)} has no range."
        result = np.empty(lengths)
        for index in np.ndindex(*lengths):
            entry = self.value(
                body, scope.new_child({"index": 0, **dict(zip(ranges, index, strict=True))})
            )
            assert is_number(entry), "An entry is a number."
            result[index] = entry
        return result

    def length(self, index, x, scope):
        """The length of the axes that `index` runs along in `x`."""
        if not isinstance(x, tuple | list) or (x[:1] == ("sigma",) and index in x[1]):
            return None
        found = {self.length(index, part, scope) for part in x}
        if x[:1] == ("entry",) and ("name", index) in x[2]:
            array = x[1]
            if array[:2] == ("call", "onehot"):
                shape = [self.setting(array[3]["classes"], scope)]
            else:
                shape = np.shape(self.value(array, scope))
            found |= {n for n, place in zip(shape, x[2], strict=True) if place == ("name", index)}
        found.discard(None)
        assert len(found) <= 1, f"{index} runs along axes of the lengths {found}."
        return min(found, default=None)

    def setting(self, x, scope):
        if x[0] == "key":
            return self.key(x[1], scope)
        if x[0] == "list":
            return tuple(self.setting(each, scope) for each in x[1])
        return int(self.value(x, scope))

    def key(self, places, scope):
        def end(text):
            text = re.sub(r"(?<=\S)([+−])", r" \1 ", text.replace(" ", ""))
            return int(self.value(self.parse(text), scope)) if text else None

        return tuple(
            slice(*map(end, x[1].split(":"))) if x[0] == "slice" else whole(self.value(x, scope))
            for x in places
        )

    def value(self, x, scope):
        kind, *parts = x
        if kind == "number":
            return np.asarray(float(parts[0]))
        if kind == "name":
            return self.lookup(parts[0], scope)
        if kind == "sigma":
            return np.asarray(self.entries(*parts, scope).sum())
        if kind == "entry":
            return np.asarray(self.value(parts[0], scope)[self.key(parts[1], scope)])
        if kind == "call":
            return self.call(*parts, scope)
        if kind == "list":
            return np.array([tidy(self.value(each, scope)) for each in parts[0]])
        args = [self.value(part, scope) if isinstance(part, tuple) else part for part in parts]
        if kind == "relation":
            return entrywise(RELATIONS[args[0]], *args[1:])
        if kind == "norm":
            assert (tidy(args[0]).ndim > 1 and 1 not in args[0].shape) == bool(args[1])
            return np.asarray(np.sqrt((args[0] ** 2).sum()))
        if kind in ("abs", "floor", "ceil"):
            return entrywise(getattr(np, kind), args[0])
        return OPERATORS[kind](*args)

    def call(self, name, args, fields, output, scope):
        values = [self.value(arg, scope) for arg in args]
        if name in self.lines:
            (result,) = self.lookup(name, scope)(*values)
            return result
        if name not in self.functions:
            return entrywise(ENTRYWISE[name], *values)
        settings = {key: self.setting(value, scope) for key, value in fields.items()}
        if name == "scan":
            values[0].n_params = settings.pop("n_params", 0)
        result = self.functions[name](*values, **settings)
        if isinstance(result, tuple):
            assert bool(output) == (len(result) > 1)
            result = result[int(output or 1) - 1]
        return np.asarray(result, float)


OPERATORS = {
    "add": lambda a, b: entrywise(np.add, a, b),
    "subtract": lambda a, b: entrywise(np.subtract, a, b),
    "entrywise": lambda a, b: entrywise(np.multiply, a, b),
    "and": lambda a, b: entrywise(np.logical_and, a, b),
    "or": lambda a, b: entrywise(np.logical_or, a, b),
    "cases": lambda *args: entrywise(np.where, *args),
    "total": lambda x: np.asarray(x.sum()),
    "times": times,
    "divide": divide,
    "power": power,
    "transpose": transpose,
    "inverse": np.linalg.inv,
    "kron": np.kron,
}


def fit(x, shape):
    """A result in its wire's shape. Only 0 fills it unasked."""
    plain = shape if len(shape) <= 2 else tuple(n for n in shape if n != 1)
    if isinstance(x, Ones | Identity):
        x = x.sized(plain)
    if np.shape(x) == () and x == 0:
        return np.zeros(shape)
    assert tidy(np.asarray(x)).shape == tidy(np.empty(plain)).shape, (np.shape(x), shape)
    return np.reshape(x, shape)


def read_formulas(text, values, shapes, functions=None):
    """The value of each result of a printout. Its first lines are the results, of these shapes."""
    lines = [line for line in text.split("\n") if line != "where"]
    names = [LEFT.fullmatch(line.split(" = ")[0])[1] for line in lines[: len(shapes)]]
    reader = Reader(values, lines, dict(zip(names, shapes, strict=True)), functions)
    with np.errstate(all="ignore"):
        return [reader.lookup(name) for name in names]
