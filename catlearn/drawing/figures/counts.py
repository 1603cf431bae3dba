"""The weights that a part uses, and its counts of parameters and of FLOPs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from catlearn.diagram.boxes import Box
from catlearn.diagram.dims import Length
from catlearn.drawing.figures.parts import Part, Tree, Weight
from catlearn.primitives.linear import Contract
from catlearn.primitives.scan import Scan


def weights_of(tree: Tree, part: Part) -> set[Weight]:
    """Return the weights of `part`. State, such as a running mean, is no weight.

    As in PyTorch, a module does not own the weights behind a value that it is handed.
    """
    used = [wire for leaf in part.leaves for wire in leaf.sources]
    if part.class_name:
        weights = {tree.stored[wire] for wire in used if wire in tree.stored}
    else:
        weights = {weight for wire in used for weight in tree.fixed.get(wire, ())}
    whole = {weight.name for weight in weights if weight.piece is None}
    return {weight for weight in weights if weight.piece is None or weight.name not in whole}


def total_size(weights: Iterable[Weight]) -> Length:
    return sum(weight.size for weight in weights)


def count_parameters(tree: Tree, part: Part) -> Length:
    """Return how many numbers are in the weights of `part`, frozen or not, each counted once."""
    return total_size(weights_of(tree, part))


def count_flops(boxes: Sequence[Box]) -> int:
    """Count two FLOPs for each multiplication in a product of arrays, as PyTorch does."""
    total = 0
    for box in boxes:
        if type(box) is Scan:
            total += box.steps * count_flops([step.box for step in box.cell.flat.steps])
        elif type(box) is Contract:
            total += 2 * box.multiplications
    return total


def format_counts(tree: Tree, part: Part, shown: Iterable[str]) -> list[str]:
    """Return a note for each of "params" and "flops" in `shown`, unless its count is zero."""
    notes = []
    for what in shown:
        if what == "params" and (weights := weights_of(tree, part)):
            notes.append(format_weights(weights))
        elif what == "flops" and (flops := count_flops([leaf.box for leaf in part.leaves])):
            notes.append(format_count(flops, "FLOP"))
    return notes


def format_weights(weights: Iterable[Weight]) -> str:
    """Return the number of parameters in `weights`, and how many of them are frozen.

    >>> format_weights([Weight("a", 10_100, is_frozen=True), Weight("b", 202)])
    '10.3 k params, 10.1 k frozen'
    """
    weights = list(weights)
    total, frozen = total_size(weights), total_size(x for x in weights if x.is_frozen)
    text = format_count(total)
    if not frozen:
        return f"{text} params" if text.isdigit() else text
    share = "" if frozen == total else f"{format_count(frozen)} "
    return f"{text} params, {share}frozen"


def format_count(count: int, unit: str = "") -> str:
    """Return `count` rounded, with a prefix such as k or M. A symbolic count is left whole.

    >>> format_count(7_087_872), format_count(640), format_count(23_400)
    ('7.1 M', '640', '23.4 k')
    >>> format_count(999_999, "FLOP")
    '1.0 MFLOP'
    """
    if not isinstance(count, int):
        return f"{count} {unit}".strip()
    value, prefixes = float(count), iter("kMGTPE" if unit else "kMBTPE")
    prefix = ""
    while value >= 999.5 and prefix != "E":
        value, prefix = value / 1000, next(prefixes)
    decimals = 1 if prefix and value < (9.95 if unit else 99.95) else 0
    return f"{value:.{decimals}f} {prefix}{unit}".strip()
