"""Ring identities between arrays of every size, proved in Lean from lemmas on finite sums.

Each side is multiplied out. Then each term loses its deltas and has its sums put in a standard
order, so that like terms are written alike and Lean's ring solver can collect them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import permutations, product
from math import prod

import sympy as sp

from catlearn.diagram.dims import Dim
from catlearn.errors import InputError, LimitError, shorten
from catlearn.formulas import source_names
from catlearn.proof.kernel.claim import Order, Statement
from catlearn.proof.lean.indexed import Axis, Indexed, IndexReader, Node, common_axes, folded
from catlearn.proof.lean.source import comment, identifier

MAX_TERMS, MAX_NESTING = 200, 8
Proved = tuple[Node, str]  # what a node equals, and a proof of that


def for_all_sizes(title: str, claim: Statement, order: Order) -> str:
    """A theorem for each output of each map. `order` matches the parameters, wire by wire."""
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
    lemmas = files(__package__).joinpath("finite_sums.lean").read_text(encoding="utf-8")
    return "\n".join([lemmas, *theorems])


def _theorem(claim: Statement, order: Order, k: int, output: int) -> str:
    wires = claim.maps[0][k].wiring.source_types
    given = source_names(claim.maps[0]).sources
    names = [f"{identifier(name)}_{j + 1}" for j, name in enumerate(given[: len(wires)])]
    stated, by_blocks = IndexReader(by_blocks=False), IndexReader(by_blocks=True)
    by_blocks.functions = stated.functions

    def sides(reader: IndexReader) -> tuple[Indexed, Indexed]:
        sources = list(map(reader.source, names, wires))
        params, rest = sources[: len(claim.params[0])], sources[len(claim.params[0]) :]
        placed = [params[order.index(j)] for j in range(len(order))]
        theirs = placed if claim.via is None else claim.via.flat.run(params, reader.apply)
        left = claim.maps[0][k].wiring.flat.run(sources, reader.apply)
        right = claim.maps[1][k].wiring.flat.run(theirs + rest, reader.apply)
        if claim.maps[0][k].method != "update":
            return left[output], right[output]
        if claim.via is None:
            return left[output], right[order[output]]
        return claim.via.flat.run(left, reader.apply)[output], right[output]

    left, right = sides(stated)
    axes = common_axes(left, right)
    place = [Node("variable", (f"i{j + 1}", axis)) for j, axis in enumerate(axes)]
    goal = f"({_text(left.at(place))} : α)\n    = {_text(right.at(place))}"
    left, right = sides(by_blocks)
    parts = [
        list(by_blocks.blocks(axis)) if type(axis) is tuple else [(index, index)]
        for index, axis in zip(place, axes, strict=True)
    ]
    places = ([index for _, index in block] for block in product(*parts))
    proofs = [_equation(left.at(at), right.at(at)) for at in places]
    binders = [f"({_length(dim)} : Nat)" for dim in claim.dims]
    binders += [f"({name} : {'α → ' * arity}α)" for (_, arity), name in stated.functions.items()]
    for name, wire in zip(names, wires, strict=True):
        binders.append(f"({name} : {''.join(f'{_type(n)} → ' for n in wire.shape if n != 1)}α)")
    binders += [f"({_text(index)} : {_type(index.label[1])})" for index in place]
    split = [
        f"rcases {_text(index)} with {_pattern(axis, iter(own))}"
        for index, axis, own in zip(place, axes, parts, strict=True)
        if type(axis) is tuple
    ]
    lines = [f"theorem {claim.maps[0][k].method}_{output + 1}", *(f"    {b}" for b in binders)]
    lines += [f"    : {goal} := by"]
    lines += [f"  {' <;> '.join(split)}"] if split else []
    for proof in proofs:
        lines += [f"  · have h : {proof}"]
        lines += ["    (try simp only [total_blocks, Sum.elim_inl, Sum.elim_inr]) <;> exact h"]
    return "\n".join(lines) + "\n"


def _pattern(axis: Axis, parts: Iterator[tuple[Node, Node]]) -> str:
    if type(axis) is tuple:
        return f"({_pattern(axis[0], parts)} | {_pattern(axis[1], parts)})"
    return _text(next(parts)[0])


def _equation(left: Node, right: Node) -> str:
    balance: Counter[str] = Counter()
    proofs = []
    for side, sign in ((left, 1), (right, -1)):
        expanded, proof = _expanded(side)
        proofs.append(f"(Eq.trans {proof} {_collected(expanded, balance, sign)})")
    if any(balance.values()):
        raise InputError("the sides do not multiply out to the same terms")
    lines = [f"({_text(left)} : α) = {_text(right)} := agree", *proofs, "(by grind)"]
    return "\n      ".join(lines)


def _expanded(node: Node) -> Proved:
    """A sum of terms, each some totals of a product."""
    if node.op == "total":
        body, inside = _expanded(node.args[1])
        found, proof = _totalled(node.args[0], body)
        return found, f"(Eq.trans {_under(node.args[:1], inside)} {proof})"
    if node.op not in ("+", "*"):
        return node, "rfl"
    (a, p), (b, q) = map(_expanded, node.args)
    if node.op == "+":
        return Node("+", args=(a, b)), f"(in_add {p} {q})"
    if _count(a) * _count(b) > MAX_TERMS:
        raise LimitError(f"Lean would multiply this claim out, into over {MAX_TERMS} terms.")
    found, proof = _multiplied(a, b)
    return found, f"(in_mul {p} {q} {proof})"


def _count(node: Node) -> int:
    return sum(map(_count, node.args)) if node.op == "+" else 1


def _added(lemma: str, first: Proved, second: Proved) -> Proved:
    return Node("+", args=(first[0], second[0])), f"({lemma} {first[1]} {second[1]})"


def _totalled(variable: Node, body: Node) -> Proved:
    if body.op == "+":
        return _added("total_add", *(_totalled(variable, part) for part in body.args))
    return Node("total", args=(variable, body)), "rfl"


def _multiplied(a: Node, b: Node) -> Proved:
    if a.op == "+":
        return _added("add_times", *(_multiplied(part, b) for part in a.args))
    if b.op == "+":
        return _added("times_add", *(_multiplied(a, part) for part in b.args))
    if "total" not in (a.op, b.op):
        return Node("*", args=(a, b)), "rfl"
    variable, body = (a if a.op == "total" else b).args
    found, proof = _multiplied(body, b) if a.op == "total" else _multiplied(a, body)
    lemma = "total_times" if a.op == "total" else "times_total"
    return Node("total", args=(variable, found)), _under([variable], proof, lemma)


def _collected(node: Node, balance: Counter[str], sign: int) -> str:
    """A proof that each term is a number times a standard one, which is counted in `balance`."""
    if node.op == "+":
        return f"(in_add {' '.join(_collected(part, balance, sign) for part in node.args)})"
    bound, steps = [], []
    while node.op == "total":
        bound.append(node.args[0])
        node = node.args[1]
    factors = list(_factors(node))
    number = prod(factor.label for factor in factors if factor.op == "number")
    factors = [factor for factor in factors if factor.op != "number"]
    scalar = Node("number", number)

    def reorder(wanted: Sequence[Node]) -> None:
        for place, variable in enumerate(wanted):
            for k in range(bound.index(variable), place, -1):
                steps.append(_under(bound[: k - 1], "total_swap"))
                bound[k - 1 : k + 1] = bound[k], bound[k - 1]

    while (found := _delta_in(factors, bound)) is not None:
        delta, variable, other = found
        reorder([each for each in bound if each != variable])
        factors.remove(delta)
        bound.pop()
        lemma = "total_delta" if delta.args[0] == variable else "total_delta'"
        rest = f"(fun {_text(variable)} => {_text(folded('*', [scalar, *factors]))})"
        steps.append(_under(bound, f"({lemma} {_text(other)} {rest} fun _ => by grind)"))
        factors = [_renamed(factor, {variable: other}) for factor in factors]
    if len(bound) > MAX_NESTING:
        raise LimitError(f"A term for Lean has more than {MAX_NESTING} sums, one in another.")

    def standard(order: Sequence[Node]) -> list[tuple[str, Node]]:
        names = {v: Node("variable", (f"#{k}",)) for k, v in enumerate(order)}
        return sorted(((_text(_renamed(f, names), {}), f) for f in factors), key=lambda p: p[0])

    types = sorted(_type(v.label[1]) for v in bound)
    orders = (o for o in permutations(bound) if [_type(v.label[1]) for v in o] == types)
    best = min(orders, key=lambda order: [text for text, _ in standard(order)])
    reorder(best)
    keys, ordered = [key for key, _ in standard(best)], [factor for _, factor in standard(best)]
    balance[repr((types, keys))] += sign * number
    last = f"(show _ = {_text(scalar)} * {_text(folded('*', ordered))} by grind)"
    proof = _under(bound, last, "total_scaled")
    for step in reversed(steps):
        proof = f"(Eq.trans {step} {proof})"
    return proof


def _factors(node: Node) -> Iterator[Node]:
    yield from (f for arg in node.args for f in _factors(arg)) if node.op == "*" else [node]


def _delta_in(factors: Sequence[Node], bound: Sequence[Node]) -> tuple[Node, Node, Node] | None:
    pairs = ((f, *pair) for f in factors if f.label == "δ" for pair in permutations(f.args))
    return next(((f, v, other) for f, v, other in pairs if v in bound and v != other), None)


def _under(bound: Sequence[Node], proof: str, lemma: str = "total_congr") -> str:
    return "".join(f"({lemma} fun {_text(v)} => " for v in bound) + proof + ")" * len(bound)


def _renamed(node: Node, names: Mapping[Node, Node]) -> Node:
    if node.op == "variable":
        return names.get(node, node)
    return node._replace(args=tuple(_renamed(arg, names) for arg in node.args))


def _text(node: Node, local: dict[Node, str] | None = None) -> str:
    """With `local`, bound variables are numbered as they come, so that their names do not count."""
    if node.op == "variable":
        return (local or {}).get(node, node.label[0])
    if node.op == "total" and local is not None:
        local = {**local, node.args[0]: f"${len(local)}"}
    args = [_text(arg, local) for arg in node.args]
    match node.op:
        case "number":
            return f"({node.label} : α)"
        case "+" | "*":
            return f"({args[0]} {node.op} {args[1]})"
        case "total":
            return f"(total fun {args[0]} : {_type(node.args[0].label[1])} => {args[1]})"
        case "cases":
            return "(Sum.elim (fun {} => {}) (fun {} => {}) {})".format(*args)
    head = "δ (α := α)" if node.label == "δ" else node.label or f"Sum.{node.op}"
    return f"({' '.join([head, *args])})" if args else head


def _type(axis: Axis) -> str:
    return f"({' ⊕ '.join(map(_type, axis))})" if type(axis) is tuple else f"Fin {_length(axis)}"


def _length(n: sp.Expr | int) -> str:
    if isinstance(n, Dim):
        return f"«dim {''.join(c if c.isalnum() else f'#{ord(c)}' for c in n.name)}»"
    if (n := sp.S(n)).is_Add or n.is_Mul:
        return f"({(' + ' if n.is_Add else ' * ').join(map(_length, n.args))})"
    if n.is_Pow:
        return f"({_length(n.base)} ^ {n.exp})"
    if n < 0:
        raise InputError("a length has a subtraction")
    return str(n)
