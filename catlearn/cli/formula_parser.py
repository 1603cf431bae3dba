"""Formulas as people type them. The text is read by this grammar alone, and is never run.

>>> x, y = sp.symbols("x y", real=True)
>>> parse("−y ln(x) − (1−y) ln(1−x)", [x, y]), parse("0.5|x−y|²", [x, y])
(-y*log(x) - (1 - y)*log(1 - x), (x - y)**2/2)

sympy's own parser is not used, because it passes text to ``eval`` and computes 9**9**9 on sight.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, final

import sympy as sp

from catlearn.errors import InputError, LimitError, shorten
from catlearn.primitives.scalar.functions import relu, sigmoid, softplus

MAX_LENGTH = 1_000
MAX_DEPTH = 40
MAX_DIGITS = 300
MAX_EXPONENT = 100

_UNARY = "exp log sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh erf sign"
_FUNCTIONS: dict[str, Callable[..., sp.Expr]] = {
    **{name: getattr(sp, name) for name in _UNARY.split()},
    **{"arc" + name[1:]: getattr(sp, name) for name in _UNARY.split() if name[0] == "a"},
    "ln": sp.log,
    "abs": sp.Abs,
    "sgn": sp.sign,
    "cbrt": lambda u: sp.sign(u) * sp.cbrt(abs(u)),
    "sigmoid": sigmoid,
    "σ": sigmoid,
    "softplus": softplus,
    "relu": relu,
    "max": sp.Max,
    "min": sp.Min,
}
_CONSTANTS = {"e": sp.E, "pi": sp.pi, "π": sp.pi}
_SPELLINGS = str.maketrans(
    {
        **dict.fromkeys("−–—‐", "-"),
        **dict.fromkeys("×·⋅∙∗", "*"),
        **dict.fromkeys("÷⁄∕", "/"),
        **dict(zip("[]{}", "()()", strict=True)),
    }
)
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻ˣʸ", "0123456789-xy")
_FRACTIONS = {"½": sp.S.Half, "⅓": sp.Rational(1, 3), "¼": sp.Rational(1, 4)}
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[½⅓¼])"
    r"|(?P<name>[A-Za-zσπ]+)"
    r"|(?P<superscript>⁻?(?:[⁰¹²³⁴⁵⁶⁷⁸⁹]+|[ˣʸ]))"
    r"|(?P<sign>\*\*|[-+*/^(),|√])"
    r"|(?P<stray>\S)"
)


class _Token(NamedTuple):
    kind: str
    text: str
    position: int


def parse(text: str, variables: Sequence[sp.Symbol]) -> sp.Expr:
    """Return the formula in `variables` that `text` spells. Decimals are read as fractions."""
    if len(text) > MAX_LENGTH:
        raise LimitError(f"A formula has at most {MAX_LENGTH:,} characters, not {len(text):,}.")
    return _Parser(text, {symbol.name: symbol for symbol in variables}).parse_formula()


def _tokenise(text: str, variables: set[str]) -> list[_Token]:
    """Split `text` into tokens, the last of which has the kind "end"."""
    tokens = []
    for match in _TOKEN.finditer(text.translate(_SPELLINGS)):
        # Variables side by side are a product, as in xy.
        is_product = match.lastgroup == "name" and set(match[0]) <= variables
        words = list(match[0]) if is_product else [match[0]]
        tokens += [_Token(str(match.lastgroup), word, match.start()) for word in words]
    return [*tokens, _Token("end", "", len(text))]


@final
class _Parser:
    """A recursive-descent parser, which checks the size of each part as it builds it."""

    def __init__(self, text: str, variables: dict[str, sp.Symbol]) -> None:
        self._text, self._variables = text, variables
        self._tokens = _tokenise(text, set(variables))[::-1]  # a stack, with the next one on top
        self._depth = 0
        self._in_bars = False  # whether a | here closes an absolute value

    def parse_formula(self) -> sp.Expr:
        expr = self._parse_sum()
        if self._next.kind != "end":
            raise self._unexpected_error("an operator or the end")
        return expr

    @property
    def _next(self) -> _Token:
        return self._tokens[-1]

    def _take(self, *signs: str) -> str | None:
        """Consume and return the next token if it is one of `signs`. Otherwise return None."""
        return self._tokens.pop().text if self._next.text in signs else None

    def _parse_sum(self) -> sp.Expr:
        total = self._parse_product()
        while sign := self._take("+", "-"):
            total = self._check(total + self._parse_product() * (1 if sign == "+" else -1))
        return total

    def _parse_product(self) -> sp.Expr:
        result, divided = self._parse_factor(), False
        while (sign := self._take("*", "/")) or self._starts_factor():
            if divided and not sign:
                raise self._syntax_error("a/b c may mean a/(b c) or (a/b) c. Add brackets or a *")
            divided = sign == "/"
            factor = self._parse_factor()
            result = self._check(result / factor if divided else result * factor)
        return result

    def _starts_factor(self) -> bool:
        """Whether the next token starts a factor that is multiplied without a sign, as in 2x."""
        opens = ("(", "√") if self._in_bars else ("(", "√", "|")
        return self._next.kind == "name" or self._next.text in opens

    def _parse_factor(self) -> sp.Expr:
        """Parse an atom, with any signs before it and any exponent after it."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise LimitError(f"A formula is nested at most {MAX_DEPTH} deep.")
        if sign := self._take("+", "-"):
            result = self._parse_factor() * (1 if sign == "+" else -1)
        else:
            result = self._parse_atom()
            if self._next.kind == "superscript":
                superscript = self._tokens.pop().text.translate(_SUPERSCRIPTS)
                result = self._power(result, _Parser(superscript, self._variables).parse_formula())
            elif self._take("^", "**"):
                result = self._power(result, self._parse_factor())
        self._depth -= 1
        return result

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        # Checked before it is formed: sympy would work the number out.
        self._check_exponent(exponent)
        return self._check(base**exponent)

    def _parse_atom(self) -> sp.Expr:
        if self._next.kind == "number":
            return self._parse_number(self._tokens.pop().text)
        if self._next.kind == "name":
            return self._parse_name()
        if self._take("√"):
            return self._apply(sp.sqrt, self._parse_factor())
        if self._take("("):
            return self._parse_until(")")[0]
        if self._take("|"):
            return self._apply(sp.Abs, *self._parse_until("|"))
        raise self._unexpected_error("a number, a variable, a function or (")

    def _parse_until(self, closing: str, several: bool = False) -> list[sp.Expr]:
        """Parse a formula, or `several` with commas between them, and then the sign `closing`."""
        outer, self._in_bars = self._in_bars, closing == "|"
        parts = [self._parse_sum()]
        while several and self._take(","):
            parts.append(self._parse_sum())
        if not self._take(closing):
            raise self._unexpected_error(f"a closing {closing}")
        self._in_bars = outer
        return parts

    def _parse_number(self, text: str) -> sp.Expr:
        if text in _FRACTIONS:
            return _FRACTIONS[text]
        if abs(int(text.lower().partition("e")[2] or 0)) > MAX_DIGITS:
            raise self._limit_error(f"a number has at most {MAX_DIGITS} digits")
        return self._check(sp.Rational(text))

    def _parse_name(self) -> sp.Expr:
        """Parse a variable, a constant, or a function with its arguments."""
        name = self._next.text
        value = self._variables.get(name, _CONSTANTS.get(name.lower()))
        if value is None and name.lower() not in _FUNCTIONS:
            raise self._syntax_error(
                f"{shorten(name, 20)} is not known. The variables are "
                f"{' and '.join(self._variables)}; functions such as exp, ln, sqrt, abs, max, tanh "
                "and sigmoid are known, and so are e and pi"
            )
        self._tokens.pop()
        if value is not None:
            return value
        function = _FUNCTIONS[name.lower()]
        if self._take("("):
            return self._apply(function, *self._parse_until(")", function in (sp.Max, sp.Min)))
        # Without brackets it takes another function's value or one variable: log cosh(x), log x.
        if self._next.text.lower() in _FUNCTIONS:
            return self._apply(function, self._parse_factor())
        if self._next.text in self._variables:
            argument = self._variables[self._tokens.pop().text]
            if self._next.kind in ("end", "sign") and self._next.text not in ("^", "**", "/"):
                return self._apply(function, argument)
        raise self._syntax_error(f"put the argument of {name} in brackets")

    def _apply(self, function: Callable[..., sp.Expr], *args: sp.Expr) -> sp.Expr:
        if function in (sp.exp, sp.sinh, sp.cosh, sigmoid, softplus):
            self._check_exponent(args[0])
        return self._check(function(*args))

    def _check_exponent(self, exponent: sp.Expr) -> None:
        # To sympy exp(n log 9) is 9**n, so the coefficients of logarithms count too.
        terms = (term.as_coeff_Mul() for term in sp.Add.make_args(exponent))
        sizes = [size for size, rest in terms if rest.has(sp.log)]
        sizes.append(exponent.as_independent(*self._variables.values(), as_Add=True)[0])
        if any(abs(size.evalf()) > MAX_EXPONENT for size in sizes):
            raise self._limit_error(f"an exponent is at most {MAX_EXPONENT}")

    def _check(self, expr: sp.Expr) -> sp.Expr:
        """Return `expr`, unless it holds too large a number or has no real value."""
        if any(max(abs(n.p), n.q) >= 10**MAX_DIGITS for n in expr.atoms(sp.Rational)):
            raise self._limit_error(f"a number has at most {MAX_DIGITS} digits")
        if any(p.exp.is_Number and abs(p.exp) > MAX_EXPONENT for p in expr.atoms(sp.Pow)):
            raise self._limit_error(f"an exponent is at most {MAX_EXPONENT}")
        if expr.has(sp.I, sp.nan, sp.zoo, sp.oo, -sp.oo) or expr.is_real is False:
            raise self._syntax_error("the part before this has no real value")
        return expr

    def _unexpected_error(self, wanted: str) -> InputError:
        found = "the end" if self._next.kind == "end" else repr(shorten(self._next.text, 20))
        return self._syntax_error(f"expected {wanted}, and found {found}")

    def _syntax_error(self, reason: str) -> InputError:
        where = f"at character {self._next.position + 1}"
        return InputError(f"Cannot read {shorten(self._text)!r} {where}: {reason}.")

    def _limit_error(self, limit: str) -> LimitError:
        return LimitError(f"{shorten(self._text)!r} is too large to work with: {limit}.")
