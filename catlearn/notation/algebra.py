"""Simplifying a tree as a person would: cancel, collect, and take constants out.

A part that is used more than once will get a name, so it is opened only if something then cancels.
Each rule keeps the value wherever the tree had a finite one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction
from itertools import product as every_choice
from typing import final

from catlearn.notation import tree
from catlearn.notation.scalars import Namer, from_sympy, own_name
from catlearn.notation.tree import ONE, ZERO, Axes, Exponent, Node, Shape, core_of, unscale, unview

Powers = dict[Node, Exponent]  # the bases of a product, each with its exponent
Terms = dict[Node, Exponent]  # the terms of a sum, each with its coefficient

_MOST_OPERANDS = 10  # of a sum or a product that is merged into another
_MOST_EXPANDED = 24  # terms, of a sum that is multiplied out to see whether it gets shorter
_MOST_DISTRIBUTED = 4  # terms, of a sum that a factor or a Σ is taken into
_DEEPEST = 4  # levels that a search for cancelling factors goes down


def simplify(roots: Sequence[Node], namer: Namer = own_name, passes: int = 2) -> list[Node]:
    """Return `roots` simplified. A later pass opens what an earlier one has left with one use."""
    found = list(roots)
    for _ in range(passes):
        done = simplify_parts(found, namer)
        before, found = found, [done[root] for root in found]
        if before == found:
            break
    return found


def simplify_parts(roots: Sequence[Node], namer: Namer = own_name) -> dict[Node, Node]:
    """Return what one pass makes of each node under `roots`."""
    return _Simplifier(namer).run(roots)


def powers_of(x: Node) -> list[tuple[Node, Exponent]]:
    """Return the factors of a product, or of a view of one, each along the axes of `x`."""
    inner, axes = unview(x)
    if inner.op != "multiply":
        return [(x, 1)]
    return [(_along(b, axes, x.shape), e) for b, e in zip(inner.args, inner.label, strict=True)]


def terms_of(x: Node) -> list[Node]:
    """Return the terms of a sum, or of a view of one, each along the axes of `x`."""
    inner, axes = unview(x)
    return [_along(term, axes, x.shape) for term in inner.args] if inner.op == "add" else [x]


def _along(x: Node, axes: Axes, shape: Shape) -> Node:
    return tree.view(x, axes, shape) if x.shape else x


def _is_deviation(x: Node) -> bool:
    """Return whether `x` is a standard deviation, which is never negative."""
    inner = unview(x)[0]
    return inner.op == "named" and inner.label.letter == "σ"


def _merge(pairs: Iterable[tuple[Node, Exponent]]) -> dict[Node, Exponent]:
    """Add up the numbers of equal nodes, and drop those that come to zero."""
    merged: dict[Node, Exponent] = {}
    for node, amount in pairs:
        merged[node] = merged[node] + amount if node in merged else amount
    return {node: amount for node, amount in merged.items() if amount}


@final
class _Simplifier:
    """One pass over a tree, from its leaves up."""

    def __init__(self, namer: Namer) -> None:
        self._namer = namer
        self._shared: set[Node] = set()
        self._first_written: dict[Hashable, Node] = {}
        self._leaves: dict[Node, Powers] = {}

    def run(self, roots: Sequence[Node]) -> dict[Node, Node]:
        order = tree.walk(roots)
        uses = Counter([*roots, *(arg for node in order for arg in node.args)])
        done: dict[Node, Node] = {}
        for node in order:
            done[node] = self._rewrite(node, [done[arg] for arg in node.args])
            if uses[node] > 1:
                self._shared.add(core_of(done[node]))
        return done

    def _rewrite(self, node: Node, args: list[Node]) -> Node:
        match node.op:
            case "add":
                return tree.fill(self._add(args), node.shape)
            case "multiply":
                return tree.fill(self._multiply(zip(args, node.label, strict=True)), node.shape)
            case "total":
                return self._total(args[0], node.label)
            case "view":
                return self._view(args[0], node.label, node.shape)
            case "scale" if self._is_open(args[0], "cases"):
                return self._multiply([(tree.number(node.label), 1), (args[0], 1)])
            case "call" if node.label.name in ("inv", "det") and args[0].op == "view":
                if args[0].label == (1, 0):
                    plain = node.with_args(args[0].args)
                    return tree.view(plain, (1, 0), node.shape) if node.shape else plain
            case "function" if node.label == "log" and args[0].op == "function":
                if args[0].label == "exp":
                    return args[0].args[0]
        return tree.rebuild(node, args)

    def _is_open(self, x: Node, op: str) -> bool:
        """Return whether `x` is a short `op`, or a view of one, that has no other use."""
        inner = x.args[0] if x.op == "view" else x
        return inner.op == op and inner not in self._shared and len(inner.args) <= _MOST_OPERANDS

    def _unique(self, x: Node) -> Node:
        """Return a sum or a product in the order in which it was first written."""
        factor, rest = unscale(x)
        inner, axes = unview(rest)
        if inner.op not in ("add", "multiply"):
            return x
        amounts = inner.label or (1,) * len(inner.args)
        key = inner.op, len(amounts), frozenset(zip(inner.args, amounts, strict=True))
        if inner.op == "add" and key not in self._first_written:  # b − a is −(a − b)
            opposite = inner.op, len(amounts), frozenset((tree.scale(-1, t), 1) for t in inner.args)
            if opposite in self._first_written:
                key, factor = opposite, -factor
        first = self._first_written.setdefault(key, inner)
        if first is inner:
            return x
        return tree.scale(factor, tree.fill(tree.view(first, axes, rest.shape), x.shape))

    def _view(self, x: Node, axes: Axes, shape: Shape) -> Node:
        """Return a view. The transpose of a product is taken on its factors."""
        seen = tree.view(x, axes, shape)
        factor, rest = unscale(seen)
        inner, own = unview(rest)
        if rest.op != "view" or sorted(own) != list(range(len(shape))):
            return seen
        if self._is_open(rest, "multiply"):
            return tree.scale(factor, self._multiply([(rest, 1)]))
        if not self._is_open(rest, "total"):
            return seen
        body = inner.args[0]
        summed = range(len(shape), len(body.shape))
        turned = tree.view(body, (*own, *summed), shape + body.shape[len(shape) :])
        return tree.scale(factor, self._total(turned, inner.label))

    # Products

    def _flatten(self, pairs: Iterable[tuple[Node, Exponent]]) -> tuple[Exponent, Powers]:
        """Return the number and the factors of a product, with open products merged into it."""
        factor: Exponent = 1
        flat: list[tuple[Node, Exponent]] = []
        for base, exponent in pairs:
            own, rest = unscale(base)
            if own != 1 and not tree.can_raise(own, exponent):
                flat.append((base, exponent))
                continue
            if own != 1:
                factor *= Fraction(own) ** int(exponent)
            parts = powers_of(rest) if unview(rest)[0].op == "multiply" else [(rest, 1)]
            is_root = len(parts) == 1 and parts[0][1].denominator > 1
            is_whole = exponent.denominator == 1 and (is_root or self._is_open(rest, "multiply"))
            if is_whole or all(_is_deviation(part) for part, _ in parts):
                flat += [(part, power * exponent) for part, power in parts]
            elif rest is not ONE:
                flat.append((rest, exponent))
        return factor, _merge(flat)

    def _leaves_of(self, x: Node, depth: int = _DEEPEST) -> Powers:
        """Return the factors of `x`, looking inside shared products too."""
        if unview(x)[0].op != "multiply" or not depth:
            return {x: 1}
        if x not in self._leaves:
            found = self._open_all(powers_of(x), depth - 1)
            self._leaves[x] = found if len(found) <= _MOST_OPERANDS else {x: 1}
        return self._leaves[x]

    def _open_all(self, pairs: Iterable[tuple[Node, Exponent]], depth: int = _DEEPEST) -> Powers:
        return _merge(
            (leaf, power * exponent)
            for base, exponent in pairs
            for leaf, power in (
                self._leaves_of(base, depth) if exponent.denominator == 1 else {base: 1}
            ).items()
        )

    def _cancel(self, powers: Powers) -> Powers:
        """Return the factors, with shared products opened if something then cancels or collects."""
        if all(unview(base)[0].op not in ("multiply", "onehot") for base in powers):
            return powers
        signs = {
            (leaf, power * exponent > 0)
            for base, exponent in powers.items()
            for leaf, power in self._leaves_of(base).items()
        }
        opened = self._open_all(powers.items())
        picked = _cancel_picks(opened)
        does_cancel = any((leaf, not sign) in signs for leaf, sign in signs)
        n_leaves = sum(len(self._leaves_of(base)) for base in powers)
        does_collect = len(opened) < n_leaves and len(opened) <= len(powers)
        return picked if does_cancel or does_collect or len(picked) < len(opened) else powers

    def _multiply(self, pairs: Iterable[tuple[Node, Exponent]]) -> Node:
        factor, powers = self._flatten(pairs)
        powers = self._cancel(powers)
        has_others = len(powers) > 1 or factor != 1
        for base, exponent in powers.items():
            if has_others and exponent == 1 and unview(base)[0].op in ("add", "cases"):
                others = [(other, power) for other, power in powers.items() if other is not base]
                if (inside := self._take_inside(factor, others, base)) is not None:
                    return inside
        return tree.scale(factor, self._unique(tree.product(powers.items())))

    def _take_inside(
        self, factor: Exponent, others: list[tuple[Node, Exponent]], x: Node
    ) -> Node | None:
        """Return the product of `x` and `others`, taken term by term or case by case.

        Return None unless `x` is a sum in which something then cancels, or is 0 in one case.
        """
        inner, axes = unview(x)
        if inner.op == "cases":
            condition, yes, no = (_along(arg, axes, x.shape) for arg in inner.args)
            is_implied = _is_implied(condition, self._open_all(others))
            if not is_implied and (not tree.is_zero(no) or inner in self._shared):
                return None
            value = tree.scale(factor, self._multiply([*others, (yes, 1)]))
            shape = tree.joint_shape([x, *(other for other, _ in others)])
            if is_implied:
                return tree.fill(value, shape)
            return tree.fill(tree.cases(condition, value, ZERO), shape)
        if len(inner.args) > _MOST_DISTRIBUTED:
            return None
        terms, above = terms_of(x), self._open_all(others)
        for term in terms:
            leaves = self._leaves_of(unscale(term)[1])
            is_divided = any(power < 0 < above.get(leaf, 0) for leaf, power in leaves.items())
            if is_divided or len(_cancel_picks(leaves | above)) < len(leaves | above):
                parts = [self._multiply([*others, (each, 1)]) for each in terms]
                return tree.scale(factor, self._add(parts))
        return None

    # Sums

    def _add(self, args: Sequence[Node]) -> Node:
        terms = self._collect([self._without_guard(term, args) for term in args])
        if len(terms) > 1:
            terms = self._factor_totals(self._expand(terms))
        if len(terms) > 1 and (factored := self._factor(terms)) is not None:
            return factored
        if len(terms) > 2:
            terms = self._over_one_divisor(terms)
        sizes = {max(coefficient, -coefficient) for coefficient in terms.values()}
        content = min(sizes) if len(sizes) == 1 and len(terms) > 1 else 1
        if terms and max(terms.values()) < 0:
            content = -content
        parts = (tree.scale(Fraction(c, content), x) for x, c in terms.items())
        return tree.scale(content, self._unique(tree.add(*parts)))

    def _without_guard(self, term: Node, terms: Sequence[Node]) -> Node:
        """Return `term` without a case for a norm being 0, if another term divides by that norm."""
        factor, rest = unscale(term)
        if rest.op == "cases":
            divisors = (self._leaves_of(unscale(other)[1]) for other in terms)
            if any(_is_implied(rest.args[0], each) for each in divisors):
                return tree.scale(factor, tree.fill(rest.args[1], rest.shape))
        return term

    def _collect(self, args: Sequence[Node]) -> Terms:
        """Return like terms added up. A shared sum is opened if one of its terms then cancels."""
        given = [unscale(arg) for arg in args]
        outer = {rest: factor for factor, rest in given}
        flat: list[tuple[Node, Exponent]] = []
        for factor, rest in given:
            if unview(rest)[0].op != "add":
                flat.append((rest, factor))
                continue
            inner = [(x, own * factor) for own, x in map(unscale, terms_of(rest))]
            is_plain = abs(factor) == 1 or any(x in outer for x, _ in inner)
            does_cancel = any(outer.get(x) == -own for x, own in inner)
            is_merged = does_cancel or (is_plain and self._is_open(rest, "add"))
            flat += inner if is_merged else [(rest, factor)]
        return _merge(flat)

    def _expand(self, terms: Terms) -> Terms:
        """Return the sum multiplied out, if that makes it shorter."""
        if len(terms) > _MOST_DISTRIBUTED:
            return terms
        monomials = [each for x, c in terms.items() for each in self._monomials(x, c)]
        if not len(terms) < len(monomials) <= _MOST_EXPANDED:
            return terms
        collected: dict[Hashable, tuple[Exponent, Powers]] = {}
        for coefficient, powers in monomials:
            before, first = collected.get(key := frozenset(powers.items()), (0, powers))
            collected[key] = before + coefficient, first
        kept = [(coefficient, powers) for coefficient, powers in collected.values() if coefficient]
        if len(kept) > len(terms):
            return terms
        return self._collect([tree.scale(c, self._multiply(powers.items())) for c, powers in kept])

    def _monomials(self, x: Node, coefficient: Exponent) -> list[tuple[Exponent, Powers]]:
        """Return the terms of a product of short sums, multiplied out one level."""
        choices: list[list[tuple[Node, Exponent]]] = []
        count = 1
        for base, exponent in powers_of(x) if self._is_open(x, "multiply") else [(x, 1)]:
            is_sum = unview(base)[0].op == "add" and exponent in (1, 2, 3)
            if is_sum and count * len(terms := terms_of(base)) ** exponent <= _MOST_EXPANDED:
                choices += [[(term, 1) for term in terms]] * int(exponent)
                count *= len(terms) ** int(exponent)
            else:
                choices.append([(base, exponent)])
        flat = (self._flatten(choice) for choice in every_choice(*choices))
        return [(coefficient * factor, powers) for factor, powers in flat]

    def _split_common(self, products: Sequence[Node]) -> tuple[Powers, list[Node]]:
        """Return the factors that all the products have, and what is left of each."""
        each = [dict(powers_of(x)) if self._is_open(x, "multiply") else {x: 1} for x in products]
        common = {b: e for b, e in each[0].items() if all(own.get(b) == e for own in each[1:])}
        if not common:
            return {}, []
        rests = [[(b, e) for b, e in own.items() if b not in common] for own in each]
        return common, [self._unique(tree.product(rest)) for rest in rests]

    def _factor(self, terms: Terms) -> Node | None:
        """Return the sum with the factors that all its terms have taken out, if there are any."""
        common, rests = self._split_common(list(terms))
        if not common:
            return None
        inner = self._add(list(map(tree.scale, terms.values(), rests)))
        factor, powers = self._flatten([*common.items(), (inner, 1)])
        return tree.scale(factor, self._unique(tree.product(powers.items())))

    def _over_one_divisor(self, terms: Terms) -> Terms:
        """Return the sum with the terms that divide by the same σ as one quotient."""
        groups: dict[Node, Terms] = {}
        for x, coefficient in terms.items():
            if not self._is_open(x, "multiply"):
                continue
            for base, power in powers_of(x):
                if power == -1 and _is_deviation(base):
                    groups.setdefault(base, {})[x] = coefficient
        group = max(groups.values(), key=len, default={})
        if len(group) < 2 or (factored := self._factor(group)) is None:
            return terms
        factor, rest = unscale(factored)
        return _merge([(rest, factor), *((x, c) for x, c in terms.items() if x not in group)])

    def _factor_totals(self, terms: Terms) -> Terms:
        """Return the sum with matrix products that share a factor merged, as in (A + B)·x."""
        totals = [x for x in terms if x.op == "total" and x not in self._shared]
        if len(totals) < 2 or len({x.args[0].shape for x in totals}) > 1:
            return terms
        common, rests = self._split_common([x.args[0] for x in totals])
        if len({tree.used_axes(rest) for rest in rests}) != 1:
            return terms
        inner = self._add([tree.scale(terms[x], r) for x, r in zip(totals, rests, strict=True)])
        body = tree.fill(tree.product([(inner, 1), *common.items()]), totals[0].args[0].shape)
        factor, merged = unscale(self._total(body, totals[0].label))
        return _merge([(merged, factor), *((x, c) for x, c in terms.items() if x not in totals)])

    # Sums over axes

    def _total(self, body: Node, count: int) -> Node:
        """Return the sum over the last `count` axes, with what does not vary along them outside."""
        shape = body.shape[:-count]
        summed = range(len(shape), len(body.shape))
        factor, powers = self._flatten([(body, 1)])
        if len(powers) == 1 and any(
            not _varies(leaf, summed) for leaf in self._open_all(powers.items())
        ):
            powers = self._open_all(powers.items())
        kept = tree.every_axis(shape)
        inside = {base: power for base, power in powers.items() if _varies(base, summed)}
        outside = [
            (tree.restrict(base, kept, body.shape), power)
            for base, power in powers.items()
            if base not in inside
        ]
        used = {axis for base in inside for axis in tree.used_axes(base)}
        lengths = [body.shape[axis] for axis in summed if axis not in used]
        outside += [(from_sympy(length, namer=self._namer), 1) for length in lengths]
        if inside:
            axes = sorted(used)
            narrow = {tree.restrict(b, axes, body.shape): e for b, e in inside.items()}
            free = tuple(axis for axis in axes if axis not in summed)
            outside.append((_along(self._sum_of(narrow, len(free)), free, shape), 1))
        is_alone = len(outside) == 1 and outside[0][1] == 1
        return tree.scale(
            factor, tree.fill(outside[0][0] if is_alone else self._multiply(outside), shape)
        )

    def _sum_of(self, powers: Powers, rank: int) -> Node:
        """Return the sum of a product over all but its first `rank` axes."""
        body = self._unique(tree.product(powers.items()))
        summed = range(rank, len(body.shape))
        for base, power in powers.items():
            inner, axes = unview(base)
            if power == 1 and tree.is_identity(inner) and max(axes) in summed and len({*axes}) > 1:
                rest = tree.product((b, e) for b, e in powers.items() if b is not base)
                merged = _merge_axes(tree.fill(rest, body.shape), min(axes), max(axes))
                return self._total(merged, len(summed) - 1) if len(summed) > 1 else merged
        if (known := _known_total(body, summed)) is not None:
            return tree.fill(known, body.shape[:rank])
        terms = terms_of(body)
        if 1 < len(terms) <= _MOST_DISTRIBUTED and any(self._vanishes(x, summed) for x in terms):
            parts = [self._total(tree.fill(term, body.shape), len(summed)) for term in terms]
            return tree.fill(self._add(parts), body.shape[:rank])
        return tree.total(body, summed)

    def _vanishes(self, x: Node, summed: range) -> bool:
        """Return whether the sum of `x` over these axes is known to be zero."""
        leaves = self._leaves_of(unscale(x)[1])
        varying = [(leaf, power) for leaf, power in leaves.items() if _varies(leaf, summed)]
        is_single = len(varying) == 1 and varying[0][1] == 1
        return is_single and _known_total(varying[0][0], summed) is ZERO


def _is_implied(condition: Node, factors: Powers) -> bool:
    """Return whether this says that a root is positive, and one of the factors divides by it."""
    inner, axes = unview(condition)
    if inner.op != "relation" or inner.label != ">" or inner.args[1] is not ZERO:
        return False
    (base, power), *rest = powers_of(_along(inner.args[0], axes, condition.shape))
    return not rest and power.denominator == 2 and factors.get(base, 0) < 0


def _varies(x: Node, axes: range) -> bool:
    return any(axis in axes for axis in tree.used_axes(x))


def _merge_axes(x: Node, kept: int, dropped: int) -> Node:
    """Return the entries of `x` whose index on the axis `dropped` is that on the earlier `kept`."""
    axes = tuple(kept if k == dropped else k - (k > dropped) for k in tree.every_axis(x.shape))
    return tree.view(x, axes, x.shape[:dropped] + x.shape[dropped + 1 :])


def _known_total(x: Node, summed: range) -> Node | None:
    """Return 1 if `x` is a softmax or one-hot along the `summed` axes, and 0 if it is centred."""
    inner, axes = unview(x)
    own = tuple(k for k, axis in enumerate(axes) if axis in summed)
    if sorted(axes[k] for k in own) != list(summed):
        return None
    if inner.op == "onehot" and own == (len(axes) - 1,):
        return ONE
    if inner.op == "call" and inner.label.name == "softmax" and softmax_axes(inner) == own:
        return ONE
    return ZERO if inner.op == "named" and inner.label.centred == own else None


def softmax_axes(x: Node) -> Axes:
    """Return the axes along which a call of softmax works."""
    axis = dict(x.label.fields).get("axis", tree.every_axis(x.shape))
    return axis if isinstance(axis, tuple) else (axis,)


def _cancel_picks(powers: Powers) -> Powers:
    """Return the factors without x/x[y], which is 1 wherever a factor onehot(y) is not 0."""
    for base, exponent in powers.items():
        hot, axes = unview(base)
        if hot.op != "onehot" or exponent != 1:
            continue
        for other, power in powers.items():
            pick, own = unview(other)
            if pick.op == "pick" and pick.args[1] is hot.args[0] and own == axes[:-1]:
                whole = pick.args[0]
                if whole.shape != hot.shape:
                    continue
                whole = tree.view(whole, axes, base.shape)
                if powers.get(whole) == -power:
                    return {b: e for b, e in powers.items() if b not in (other, whole)}
    return powers
