"""Writing terms and theorems as Lean 4 text. No name or title of a user's can act as Lean code."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple, final

from catlearn.errors import shorten
from catlearn.proof.lean.forecast import congruence_lemmas, inverse_of
from catlearn.proof.lean.model import find_model
from catlearn.proof.lean.terms import RECIPROCAL, Opaque, RingTerm, subterms

# How tightly a piece of text binds.
_SUM, _PRODUCT, _CALL, _ATOM = range(4)
_LONGEST_INLINE = 60  # characters

Written = tuple[str, int]  # a piece of text, and how tightly it binds


def comment(text: str) -> str:
    """Return `text` as a Lean comment of one line."""
    return "-- " + shorten("".join(c if c.isprintable() else " " for c in text), 200)


def identifier(text: str) -> str:
    """Return a Lean identifier made of the ASCII letters and digits of `text`.

    >>> identifier("∂W[0,1] -/ x"), identifier("3")
    ('W_0_1_x', 'x3')
    """
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", text.replace("ε", "eps")))[:40]
    return stem if stem[:1].isalpha() else f"x{stem}"


class _Side(NamedTuple):
    """One side of a theorem as text. The sides share no lets, so Lean compares them in full."""

    lets: dict[str, str]  # by the name that is defined
    texts: dict[int, str]  # by the number of the term
    divisors: list[str]


@final
class LeanTheorem:
    """The statement that two lists of terms agree, with its proof.

    `lhs`, `rhs` and `reciprocals` are numbers of `terms`. The theorem assumes that each of the
    `reciprocals` cancels its divisor.
    """

    def __init__(
        self,
        terms: Sequence[RingTerm],
        lhs: Sequence[int],
        rhs: Sequence[int],
        reciprocals: Sequence[int],
    ) -> None:
        self._terms, self._sides, self._reciprocals = terms, (lhs, rhs), reciprocals
        self._used = [terms[k] for k in subterms(terms, [*lhs, *rhs])]
        functions = [term.value for term in self._used if isinstance(term.value, Opaque)]
        self._names = _choose_names([*functions, *filter(None, map(inverse_of, functions))])

    def lines(self, name: str) -> list[str]:
        """Return the lines of the theorem, under this name, with its proof and its example."""
        rules = list(self._inverse_rules())
        left, right = self._write_side("l", self._sides[0]), self._write_side("r", self._sides[1])
        lets = left.lets | right.lets
        divisors = dict.fromkeys([*left.divisors, *right.divisors])
        pairs = zip(*self._sides, strict=True)
        equations = [f"{left.texts[one]} = {right.texts[other]}" for one, other in pairs]
        binders = self._binders()
        if divisors:  # to cancel a fraction, Lean must know that 6x = 0 only when x = 0
            binders.insert(0, "[Lean.Grind.NoNatZeroDivisors α]")
        return [
            f"theorem {name}",
            *(f"    {binder}" for binder in binders),
            *(f"    (h{k} : {rule})" for k, rule in enumerate(rules, 1)),
            "    :",
            *(f"    let {defined} : α := {text};" for defined, text in lets.items()),
            *(f"    {divisor} * {self._names[RECIPROCAL]} {divisor} = 1 →" for divisor in divisors),
            "    " + " ∧\n    ".join(equations) + " := by",
            *self._proof(len(rules), [*lets] + ["_"] * len(divisors), right.texts | left.texts),
            *self._example(name, len(rules), len(divisors)),
        ]

    def _example(self, name: str, n_rules: int, n_divisors: int) -> list[str]:
        """Return the lines that apply the theorem to a model of its hypotheses, if it has any."""
        if not n_rules + n_divisors:
            return []
        model = find_model(self._terms, self._reciprocals)
        arguments = [model.text(symbol) for symbol in self._symbols()]
        proofs = ["(by grind)"] * n_rules + ["(by decide +kernel)"] * n_divisors
        lines = [f"example := {name} (α := Rat)", " ".join(arguments), " ".join(proofs)]
        return ["", "\n  ".join(lines)]

    def _proof(self, n_rules: int, introduced: list[str], texts: dict[int, str]) -> list[str]:
        """Return the lines of the proof. `introduced` names the theorem's lets and divisors."""
        lemmas = congruence_lemmas(self._terms, sorted(texts), self._reciprocals)
        if not lemmas:
            rules = ", ".join(f"h{k + 1}" for k in range(n_rules))
            return [f"  (try simp only [{rules}]) <;> intros <;> and_intros <;> grind"]
        return [
            f"  intros {' '.join(introduced)}".rstrip(),
            *(f"  have : {texts[one]} = {texts[other]} := by grind" for one, other in lemmas),
            "  and_intros <;> grind",
        ]

    def _symbols(self) -> list[Opaque | str]:
        """Return the functions, constants and variables, in the theorem's order."""
        variables = [str(term.value) for term in self._used if term.kind == "variable"]
        return [*sorted(self._names, key=_arity, reverse=True), *variables]

    def _binders(self) -> list[str]:
        """Return the declarations of the symbols, with one binder for each arity."""
        binders = []
        for arity, symbols in groupby(self._symbols(), _arity):
            names = (each if isinstance(each, str) else self._names[each] for each in symbols)
            binders.append(f"({' '.join(names)} : {' → '.join(['α'] * (arity + 1))})")
        return binders

    def _inverse_rules(self) -> Iterable[str]:
        """Yield the statement of each inverse rule that may be assumed."""
        for function, name in self._names.items():
            if (inverse := inverse_of(function)) is not None and function.role in function.rules:
                x = "x " * (function.arity - 1)
                last = "g" if function.role == "gradient" else "y"
                yield f"∀ {x}{last}, {name} {x}({self._names[inverse]} {x}{last}) = {last}"

    def _write_side(self, letter: str, roots: Sequence[int]) -> _Side:
        """Write the terms in `roots`. Long and shared parts become lets, named after `letter`."""
        order = subterms(self._terms, roots)
        uses = Counter([*roots, *(k for number in order for k in self._terms[number].operands)])
        written: dict[int, Written] = {}
        side = _Side({}, {}, [])
        for number in order:
            term = self._terms[number]
            text, binding = self._write_term(term, [written[k] for k in term.operands])
            if number in self._reciprocals:
                side.divisors.append(_bracket(written[term.operands[0]], _ATOM))
            if len(text) > _LONGEST_INLINE or (uses[number] > 1 and len(text) > 8):
                name = f"{letter}{len(side.lets) + 1}"
                side.lets[name], text, binding = text, name, _ATOM
            written[number] = text, binding
            # Numerals alone would be taken for natural numbers.
            side.texts[number] = text if re.search("[a-zA-Z]", text) else f"({text} : α)"
        return side

    def _write_term(self, term: RingTerm, operands: list[Written]) -> Written:
        """Return the text of one term, given that of its operands."""
        if isinstance(term.value, Opaque):
            arguments = [_bracket(operand, _ATOM) for operand in operands]
            return " ".join([self._names[term.value], *arguments]), _CALL if operands else _ATOM
        if term.kind == "power":
            return f"{_bracket(operands[0], _ATOM)} ^ {term.value}", _PRODUCT
        if term.kind == "product":
            factors = [_bracket(operand, _CALL) for operand in operands]
            if operands[0][0] == "-1":
                return "-" + " * ".join(factors[1:]), _PRODUCT
            return " * ".join(factors), _PRODUCT
        if term.kind == "sum":
            parts = [_bracket(operand, _PRODUCT) for operand in operands]
            parts.sort(key=lambda part: part[0] == "-")
            rest = (f" - {part[1:]}" if part[0] == "-" else f" + {part}" for part in parts[1:])
            return parts[0] + "".join(rest), _SUM
        text = str(term.value)
        return text, _PRODUCT if text[0] == "-" else _ATOM


def _arity(symbol: Opaque | str) -> int:
    return 0 if isinstance(symbol, str) else symbol.arity


def _bracket(operand: Written, binding: int) -> str:
    """Return the text of `operand`, in brackets if it binds less tightly than `binding`."""
    text, own_binding = operand
    return text if own_binding >= binding else f"({text})"


def _choose_names(functions: Iterable[Opaque]) -> dict[Opaque, str]:
    """Return a Lean name for each function.

    Users' names end in a number after an underscore, as no keyword and no other name does.
    """
    names: dict[Opaque, str] = {}
    seen: Counter[str] = Counter()
    for function in dict.fromkeys(functions):
        stem = identifier(function.label)
        seen[stem] += 1
        is_bare = function.role != "user" and seen[stem] == 1
        names[function] = stem if is_bare else f"{stem}_{seen[stem]}"
    return names
