"""Giving each name one meaning, and choosing which parts of a formula get names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, MutableSet, Sequence
from functools import lru_cache
from itertools import count
from typing import final

from catlearn.notation import tree
from catlearn.notation.layers import Layers, Role
from catlearn.notation.tex import greek_letter, latex_name
from catlearn.notation.tree import Node

# What the notation itself uses, which therefore names nothing of a user's.
RESERVED = frozenset(
    """Σ … π ∞ nan 𝐈 𝟏 if else and or for abs floor ceil power exp log sin cos tan tanh sigmoid relu
    softplus softmax log_softmax logsumexp max maximum minimum mod sign erf gelu silu tr diag eye
    onehot reshape concatenate stack scatter pad scan inv det kron""".split()  # noqa: SIM905
)
_WRAPPERS = ("view", "scale", "squeeze")
_ALWAYS_NAMED = {"map": "F", "given": "c"}
_LEAST_SAVING = 3  # symbols and operations, that naming a repeated part must spare the reader
_SHORT_RESULT = 4
_MOST_INLINE_ENTRIES = 4


@lru_cache(maxsize=1 << 16)
def _look(name: str) -> str:
    """Return what a reader sees of a name once it is typeset."""
    return latex_name(name).replace("{", "").replace("}", "").replace("varepsilon", "epsilon")


@final
class NameSet(MutableSet[str]):
    """A set of names, in which those that are typeset alike count as one.

    >>> "μ" in NameSet(["mu"]), "W1" in NameSet(["W_1"]), "w" in NameSet(["W"])
    (True, True, False)
    """

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._by_look = {_look(name): name for name in names}

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and _look(name) in self._by_look

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_look.values())

    def __len__(self) -> int:
        return len(self._by_look)

    def add(self, value: str) -> None:
        self._by_look.setdefault(_look(value), value)

    def discard(self, value: str) -> None:
        self._by_look.pop(_look(value), None)


@final
class Alphabet:
    """Gives names to constants and functions. Different things get different names.

    Args:
        taken: The names of the wires.
        stems: The letters for values and for changes that have no customary name.
    """

    def __init__(self, taken: Iterable[str] = (), stems: str = "zδ") -> None:
        self.taken, self.stems = NameSet(taken), stems
        self._given: dict[Hashable, str] = {}

    def __call__(self, name: str, key: Hashable) -> str:
        """Return the name of what `key` identifies: `name`, with primes if that is in use."""
        if key not in self._given:
            name = greek_letter(name)
            while name in self.taken or name in RESERVED:
                name += "'"
            self.taken.add(name)
            self._given[key] = name
        return self._given[key]

    def fresh(self, letters: str) -> str:
        """Return a name that is not in use: one of `letters`, or the first with a number."""
        numbered = (f"{letters[0]}_{k}" for k in count(1))
        name = next((each for each in letters if each not in self.taken), None)
        name = name or next(each for each in numbered if each not in self.taken)
        self.taken.add(name)
        return name


def _inner(x: Node) -> Node:
    while x.op in _WRAPPERS and (x.op != "squeeze" or not x.args[0].args):
        x = x.args[0]
    return x


def choose_parts(
    order: Sequence[Node], roots: Sequence[Node], longest: int, least_saving: int = _LEAST_SAVING
) -> set[Node]:
    """Return the nodes that need names: those that repeat, and those that would make a line long.

    Args:
        order: Every node under `roots`, each after its parts.
        roots: The formulas that will be printed.
        longest: How many symbols and operations a line may have.
        least_saving: How many of them the name of a repeated part must save.
    """
    parents = (node for node in order if _inner(node) is node)
    uses = Counter(_inner(arg) for node in parents for arg in node.args)
    results = Counter(map(_inner, roots))
    chosen: set[Node] = set()
    sizes: dict[Node, int] = {}

    def size_of(node: Node) -> int:
        parts = sum(1 if part in chosen else sizes[part] for part in map(_inner, node.args))
        is_norm = node.op == "multiply" and [arg.op for arg in node.args] == ["total"]
        return parts + (node.op not in ("total", "squeeze") and not is_norm)

    for node in order:
        if _inner(node) is not node:
            continue
        while size_of(node) > longest and (parts := _nameable_parts(node, chosen, sizes)):
            chosen.add(max(parts, key=sizes.__getitem__))
        size = sizes[node] = size_of(node)
        is_table = node.op == "literal" and len(node.args) > _MOST_INLINE_ENTRIES
        # A short result reads better written out again than as a reference to another line.
        uses[node] += results[node] if size > _SHORT_RESULT or not uses[node] else 0
        is_repeated = (uses[node] - 1) * (size - 1) >= least_saving and size > 2
        is_repeated = is_repeated and not _is_pattern(node) and 1 not in node.shape
        if node.op == "named" or node.op in _ALWAYS_NAMED or is_table or is_repeated:
            chosen.add(node)
    return chosen


def _is_pattern(x: Node) -> bool:
    """Return whether `x` only says where entries are, as a mask or the windows of an image do."""
    is_mask = x.op == "relation" and all(_inner(arg).op == "position" for arg in x.args)
    return is_mask or x.op == "windows"


def _nameable_parts(x: Node, chosen: set[Node], sizes: Mapping[Node, int]) -> list[Node]:
    """Return the parts that may get a name. Those of a matrix product are its factors."""
    parts = [_inner(arg) for arg in x.args]
    if x.op == "total" and parts[0].op == "multiply" and parts[0] not in chosen:
        return []
    return [part for part in parts if part not in chosen and sizes[part] > 2]


def name_parts(
    order: Sequence[Node], chosen: Collection[Node], roles: Mapping[str, Role], alphabet: Alphabet
) -> dict[Node, str]:
    """Return a name for each chosen node, and add them to `alphabet`.

    A part with a customary letter gets that. Other values are z and changes δ, numbered by layer.
    """
    by_letter: dict[str, list[Node]] = {}
    layers, taken = Layers[Node](), alphabet.taken
    for node in order:
        if node.op == "symbol":
            layers.add(node, roles.get(node.label, "other"))
        elif node.op == "total" and node.args[0].op == "multiply":
            layers.add(node, "product", node.args[0].args)
        else:
            layers.add(node, "other", node.args)
        if node in chosen:
            by_letter.setdefault(_letter_of(node), []).append(node)
    others = by_letter.pop("", [])
    names: dict[Node, str] = {}
    for letter, nodes in by_letter.items():
        numbered = (name for k in count(1) if (name := f"{letter}_{k}") not in taken)
        is_alone = len(nodes) == 1 and letter not in taken
        names.update(zip(nodes, [letter] if is_alone else numbered, strict=False))
        taken |= set(names.values())
    names |= layers.names(others, taken, alphabet.stems)
    taken |= set(names.values())
    return names


def _letter_of(x: Node) -> str:
    if x.op == "named":
        return str(x.label.letter)
    if x.op == "given":
        return str(x.label[0])
    if x.op == "call" and x.label.name == "softmax":
        return "P" if len(x.shape) > 1 else "p"
    return "c" if x.op == "literal" else _ALWAYS_NAMED.get(x.op, "")


def is_single_letters(names: Iterable[str]) -> bool:
    """Return whether each name is one letter, perhaps with primes."""
    return all(len(name.rstrip("'")) == 1 for name in names)


def symbols_in(order: Iterable[Node]) -> set[str]:
    """Return the names of the symbols among these nodes, but for the notation's own."""
    return {node.label for node in order if node.op == "symbol"} - RESERVED


def stand_in(name: str, x: Node) -> Node:
    """Return the symbol that is printed for `x`."""
    return tree.make("symbol", name, (), x.shape)
