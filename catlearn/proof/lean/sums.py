"""Ring identities between arrays of every size, proved in Lean from lemmas on finite sums.

Each side is multiplied out. Then each term loses its Kronecker deltas and has its sums put in a
standard order, so that like terms are written alike and Lean's ring solver can collect them.

A *total* is a sum over an axis. A proof is the text of a Lean term, made of the lemmas in
`finite_sums.lean`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import permutations, product
from math import prod
from typing import final

import sympy as sp

from catlearn.diagram.dims import Dim
from catlearn.errors import InputError, LimitError, shorten
from catlearn.formulas import source_names
from catlearn.proof.kernel.claim import Order, Statement
from catlearn.proof.lean.indexed import Axis, Indexed, IndexReader, Node, common_axes, fold_nodes
from catlearn.proof.lean.source import comment, identifier

MAX_TERMS, MAX_NESTING = 200, 8
Proved = tuple[Node, str]  # what a node equals, and a proof of that


def lean_file_for_all_sizes(title: str, claim: Statement, order: Order) -> str:
    """Return a Lean file with a theorem for each output of each map.

    `order` pairs the parameters, wire by wire.
    """
    try:
        theorems = [
            f"{comment(f'{title}: {each.method}')}\n{_theorem(claim, order, k, output)}"
            for k, each in enumerate(claim.maps[0])
            for output in range(len(claim.output_types(k)))
        ]
    except InputError as failure:
        raise InputError(
            f"Cannot export {shorten(title)!r} to Lean for all sizes: {failure}. The export covers "
            "ring identities of products, transposes, sums, traces and concatenation, with opaque "
            "functions. For others, fix small sizes with .at(...)."
        ) from None
    except RecursionError:
        raise LimitError(
            f"Cannot export {shorten(title)!r} to Lean for all sizes: its formulas are nested too "
            "deeply. Export the same claim for a smaller network."
        ) from None
    lemmas = files(__package__).joinpath("finite_sums.lean").read_text(encoding="utf-8")
    return "\n".join([lemmas, *theorems])


def _theorem(claim: Statement, order: Order, k: int, output: int) -> str:
    """Return the theorem that the sides agree at each entry of one output of map `k`.

    It is stated with whole axes. Its proof has a case for each block of the joined axes.
    """
    method, _, wiring = claim.maps[0][k]
    given = source_names(claim.maps[0]).sources[: wiring.n_sources]
    names = [f"{identifier(name)}_{j + 1}" for j, name in enumerate(given)]
    whole, by_blocks = IndexReader(by_blocks=False), IndexReader(by_blocks=True)
    by_blocks.functions = whole.functions

    left, right = _read_output(whole, claim, order, names, k, output)
    axes = common_axes(left, right)
    place = [Node("variable", (f"i{j + 1}", axis)) for j, axis in enumerate(axes)]
    goal = f"({_write_node(left.at(place))} : α)\n    = {_write_node(right.at(place))}"

    left, right = _read_output(by_blocks, claim, order, names, k, output)
    parts, splits = [], []
    for index, axis in zip(place, axes, strict=True):
        if type(axis) is tuple:
            parts.append(list(by_blocks.blocks(axis)))
            splits.append(
                f"rcases {_write_node(index)} with {_rcases_pattern(axis, iter(parts[-1]))}"
            )
        else:
            parts.append([(index, index)])
    places = ([index for _, index in block] for block in product(*parts))
    proofs = [_prove_equal(left.at(at), right.at(at)) for at in places]

    binders = [f"({_write_length(dim)} : Nat)" for dim in claim.dims]
    binders += [f"({name} : {'α → ' * arity}α)" for (_, arity), name in whole.functions.items()]
    for name, wire in zip(names, wiring.source_types, strict=True):
        indices = "".join(f"{_lean_type(n)} → " for n in wire.shape if n != 1)
        binders.append(f"({name} : {indices}α)")
    binders += [f"({_write_node(index)} : {_type_of(index)})" for index in place]
    lines = [
        f"theorem {method}_{output + 1}",
        *(f"    {b}" for b in binders),
        f"    : {goal} := by",
    ]
    if splits:
        lines.append(f"  {' <;> '.join(splits)}")
    for proof in proofs:
        lines.append(f"  · have h : {proof}")
        lines.append("    (try simp only [total_blocks, Sum.elim_inl, Sum.elim_inr]) <;> exact h")
    return "\n".join(lines) + "\n"


def _read_output(
    reader: IndexReader, claim: Statement, order: Order, names: Sequence[str], k: int, output: int
) -> tuple[Indexed, Indexed]:
    """Return one output of map `k` on each side, in terms of the left side's named sources."""
    left_map, right_map = claim.maps[0][k], claim.maps[1][k]
    sources = list(map(reader.source, names, left_map.wiring.source_types))
    n_params = len(claim.params[0])
    params, rest = sources[:n_params], sources[n_params:]
    if claim.via is None:
        right_params = [params[order.index(j)] for j in range(len(order))]
    else:
        right_params = claim.via.flat.run(params, reader.apply)
    left = left_map.wiring.flat.run(sources, reader.apply)
    right = right_map.wiring.flat.run(right_params + rest, reader.apply)
    if left_map.method != "update":
        return left[output], right[output]
    if claim.via is None:
        return left[output], right[order[output]]
    return claim.via.flat.run(left, reader.apply)[output], right[output]


def _rcases_pattern(axis: Axis, parts: Iterator[tuple[Node, Node]]) -> str:
    """Return the pattern that splits an index on `axis` into the variables of its `parts`."""
    if type(axis) is tuple:
        return f"({_rcases_pattern(axis[0], parts)} | {_rcases_pattern(axis[1], parts)})"
    return _write_node(next(parts)[0])


def _prove_equal(left: Node, right: Node) -> str:
    """Return the statement and the proof that two scalars are equal, or raise InputError."""
    balance: Counter[str] = Counter()
    proofs = []
    for side, sign in ((left, 1), (right, -1)):
        expanded, proof = _expand(side)
        proofs.append(f"(Eq.trans {proof} {_standardise(expanded, balance, sign)})")
    if any(balance.values()):
        raise InputError("the sides do not multiply out to the same terms")
    lines = [f"({_write_node(left)} : α) = {_write_node(right)} := agree", *proofs, "(by grind)"]
    return "\n      ".join(lines)


def _expand(node: Node) -> Proved:
    """Multiply a node out, into a sum of terms that are each some totals of a product."""
    if node.op == "total":
        body, inside = _expand(node.args[1])
        found, proof = _distribute_total(node.args[0], body)
        return found, f"(Eq.trans {_under_totals(node.args[:1], inside)} {proof})"
    if node.op not in ("+", "*"):
        return node, "rfl"
    (a, p), (b, q) = map(_expand, node.args)
    if node.op == "+":
        return Node("+", args=(a, b)), f"(in_add {p} {q})"
    if _count_terms(a) * _count_terms(b) > MAX_TERMS:
        raise LimitError(f"Lean would multiply this claim out, into over {MAX_TERMS} terms.")
    found, proof = _multiply_out(a, b)
    return found, f"(in_mul {p} {q} {proof})"


def _count_terms(node: Node) -> int:
    return sum(map(_count_terms, node.args)) if node.op == "+" else 1


def _add_proved(lemma: str, first: Proved, second: Proved) -> Proved:
    """Return the sum of two results, with the proof that `lemma` makes of their proofs."""
    return Node("+", args=(first[0], second[0])), f"({lemma} {first[1]} {second[1]})"


def _distribute_total(variable: Node, body: Node) -> Proved:
    """Return the total of an expanded `body` as a sum of totals, one for each term."""
    if body.op == "+":
        return _add_proved("total_add", *(_distribute_total(variable, part) for part in body.args))
    return Node("total", args=(variable, body)), "rfl"


def _multiply_out(a: Node, b: Node) -> Proved:
    """Return the expanded product of two expanded nodes."""
    if a.op == "+":
        return _add_proved("add_times", *(_multiply_out(part, b) for part in a.args))
    if b.op == "+":
        return _add_proved("times_add", *(_multiply_out(a, part) for part in b.args))
    if a.op == "total":
        variable, body = a.args
        lemma, (found, proof) = "total_times", _multiply_out(body, b)
    elif b.op == "total":
        variable, body = b.args
        lemma, (found, proof) = "times_total", _multiply_out(a, body)
    else:
        return Node("*", args=(a, b)), "rfl"
    return Node("total", args=(variable, found)), _under_totals([variable], proof, lemma)


def _standardise(node: Node, balance: Counter[str], sign: int) -> str:
    """Return a proof that each term of an expanded node is a number times a standard term.

    Each number, times `sign`, is added to that standard term's entry in `balance`.
    """
    if node.op == "+":
        return f"(in_add {' '.join(_standardise(part, balance, sign) for part in node.args)})"
    term = _Term(node)
    term.remove_deltas()
    key = term.sort()
    balance[key] += sign * term.coefficient
    return term.proof()


@final
class _Term:
    """Totals of a product, being brought to standard form, with a proof of each change."""

    def __init__(self, node: Node) -> None:
        self._bound: list[Node] = []  # the variables of the totals, the outermost first
        while node.op == "total":
            variable, node = node.args
            self._bound.append(variable)
        factors = list(_factors(node))
        self.coefficient: int = prod(f.label for f in factors if f.op == "number")
        self._scalar = Node("number", self.coefficient)
        self._factors = [factor for factor in factors if factor.op != "number"]
        self._steps: list[str] = []

    def remove_deltas(self) -> None:
        """Replace each total over an index of a delta by the one summand that is not zero."""
        while (found := _find_delta(self._factors, self._bound)) is not None:
            delta, variable, other = found
            self._reorder([each for each in self._bound if each != variable])
            self._bound.pop()  # which is `variable`, left innermost by that
            self._factors.remove(delta)
            lemma = "total_delta" if delta.args[0] == variable else "total_delta'"
            summand = fold_nodes("*", [self._scalar, *self._factors])
            rest = f"(fun {_write_node(variable)} => {_write_node(summand)})"
            step = f"({lemma} {_write_node(other)} {rest} fun _ => by grind)"
            self._steps.append(_under_totals(self._bound, step))
            self._factors = [_substitute(factor, {variable: other}) for factor in self._factors]

    def sort(self) -> str:
        """Put the totals and the factors in standard order. Return a key that like terms share."""
        if len(self._bound) > MAX_NESTING:
            raise LimitError(f"A term for Lean has more than {MAX_NESTING} sums, one in another.")
        types = sorted(map(_type_of, self._bound))
        orders = (
            order for order in permutations(self._bound) if list(map(_type_of, order)) == types
        )
        best = min(orders, key=lambda order: [text for text, _ in self._keyed_factors(order)])
        self._reorder(best)
        keyed = self._keyed_factors(best)
        self._factors = [factor for _, factor in keyed]
        return repr((types, [text for text, _ in keyed]))

    def proof(self) -> str:
        """Return the proof that the original term is the coefficient times the present one."""
        scaled = f"{_write_node(self._scalar)} * {_write_node(fold_nodes('*', self._factors))}"
        proof = _under_totals(self._bound, f"(show _ = {scaled} by grind)", "total_scaled")
        for step in reversed(self._steps):
            proof = f"(Eq.trans {step} {proof})"
        return proof

    def _reorder(self, wanted: Sequence[Node]) -> None:
        """Swap neighbouring totals until those over `wanted` come first, in that order."""
        bound = self._bound
        for place, variable in enumerate(wanted):
            for k in range(bound.index(variable), place, -1):
                self._steps.append(_under_totals(bound[: k - 1], "total_swap"))
                bound[k - 1], bound[k] = bound[k], bound[k - 1]

    def _keyed_factors(self, order: Sequence[Node]) -> list[tuple[str, Node]]:
        """Return the factors, sorted by their text with the variables numbered in `order`."""
        names = {variable: Node("variable", (f"#{k}",)) for k, variable in enumerate(order)}
        keyed = [(_write_node(_substitute(factor, names), {}), factor) for factor in self._factors]
        return sorted(keyed, key=lambda pair: pair[0])


def _factors(node: Node) -> Iterator[Node]:
    if node.op == "*":
        for arg in node.args:
            yield from _factors(arg)
    else:
        yield node


def _find_delta(factors: Sequence[Node], bound: Sequence[Node]) -> tuple[Node, Node, Node] | None:
    """Return a delta, a bound variable in it, and its other index, if there is such a delta."""
    for factor in factors:
        if factor.label == "δ":
            for variable, other in permutations(factor.args):
                if variable in bound and variable != other:
                    return factor, variable, other
    return None


def _under_totals(bound: Sequence[Node], proof: str, lemma: str = "total_congr") -> str:
    """Return `proof` carried under the totals over `bound`, by one use of `lemma` for each."""
    return "".join(f"({lemma} fun {_write_node(v)} => " for v in bound) + proof + ")" * len(bound)


def _substitute(node: Node, names: Mapping[Node, Node]) -> Node:
    if node.op == "variable":
        return names.get(node, node)
    return node._replace(args=tuple(_substitute(arg, names) for arg in node.args))


def _write_node(node: Node, local: dict[Node, str] | None = None) -> str:
    """Return a node as Lean text.

    With `local`, bound variables are numbered as they come, so that their own names do not count.
    """
    if node.op == "variable":
        return (local or {}).get(node, node.label[0])
    if node.op == "total" and local is not None:
        local = {**local, node.args[0]: f"${len(local)}"}
    args = [_write_node(arg, local) for arg in node.args]
    match node.op:
        case "number":
            return f"({node.label} : α)"
        case "+" | "*":
            return f"({args[0]} {node.op} {args[1]})"
        case "total":
            return f"(total fun {args[0]} : {_type_of(node.args[0])} => {args[1]})"
        case "cases":
            return "(Sum.elim (fun {} => {}) (fun {} => {}) {})".format(*args)
        case "inl" | "inr":
            return f"(Sum.{node.op} {args[0]})"
    head = "δ (α := α)" if node.label == "δ" else node.label
    return f"({' '.join([head, *args])})" if args else head


def _type_of(variable: Node) -> str:
    _, axis = variable.label
    return _lean_type(axis)


def _lean_type(axis: Axis) -> str:
    """Return the Lean type of the indices on an axis."""
    return (
        f"({' ⊕ '.join(map(_lean_type, axis))})"
        if type(axis) is tuple
        else f"Fin {_write_length(axis)}"
    )


def _write_length(n: sp.Expr | int) -> str:
    """Return a length as a Lean natural number, with each dim's name escaped."""
    if isinstance(n, Dim):
        return f"«dim {''.join(c if c.isalnum() else f'#{ord(c)}' for c in n.name)}»"
    if (n := sp.S(n)).is_Add or n.is_Mul:
        return f"({(' + ' if n.is_Add else ' * ').join(map(_write_length, n.args))})"
    if n.is_Pow:
        return f"({_write_length(n.base)} ^ {n.exp})"
    if n < 0:
        raise InputError("a length has a subtraction")
    return str(n)
