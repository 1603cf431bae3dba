"""NumPy calls that write into buffers made before the loop, and the sharing of those buffers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, final

from catlearn.compile.source import Source
from catlearn.diagram.objects import Wire

# "entrywise" and "into" write to a buffer, and the first may also read that buffer. A "view" looks
# at the memory of its operand. An "expression" makes a new object, which may be such a view.
Mode = Literal["entrywise", "into", "view", "expression"]


@final
@dataclass(eq=False, slots=True)
class Value:
    name: str
    wire: Wire
    constant: bool = False
    fixed: bool = False  # the same array object in every step, whatever it holds
    contiguous: bool = False
    buffers: frozenset[Value] = frozenset()  # those whose memory it may share
    code: str = ""  # for a value with its own buffer, a call that lacks its closing ``out)``
    mode: Mode = "expression"
    operands: Sequence[Value] = ()


def buffer(name: str, wire: Wire) -> Value:
    value = Value(name, wire, fixed=True, contiguous=True)
    value.buffers = frozenset([value])
    return value


@final
class Arrays:
    """A growing list of array operations, in which none occurs twice."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._made: dict[str, Value] = {}

    def expression(
        self, code: str, wire: Wire, operands: Sequence[Value], *, new: bool = False, name: str = ""
    ) -> Value:
        """The value of `code`. With `new` it is known not to share memory with its operands."""
        if name or code not in self._made:
            constant = all(operand.constant for operand in operands)
            shared = frozenset[Value]().union(*(() if new else x.buffers for x in operands))
            self._made[name or code] = Value(
                name or self.source.fresh(), wire, constant, constant, False, shared, code,
                operands=operands,
            )  # fmt: skip
        return self._made[name or code]

    def view(self, code: str, wire: Wire, of: Value, *, contiguous: bool = False) -> Value:
        value = self.expression(code, wire, [of])
        value.mode, value.fixed, value.contiguous = "view", of.fixed, contiguous
        return value

    def into(self, call: str, wire: Wire, operands: Sequence[Value], mode: Mode) -> Value:
        """The result of `call`, which is completed with the buffer to write to."""
        if call not in self._made:
            value = self._made[call] = buffer(self.source.fresh(), wire)
            value.code, value.mode, value.operands = call, mode, operands
            value.constant = all(operand.constant for operand in operands)
        return self._made[call]

    def written(
        self, state: Sequence[Value], updated: Sequence[Value], reports: Sequence[Value]
    ) -> tuple[list[str], list[str]]:
        """The lines before a loop and inside it. Report k is appended to the list ``rk``."""
        live = {*updated, *reports}
        for value in reversed(self._made.values()):
            if value in live:
                live.update(value.operands)
        values = [value for value in self._made.values() if value in live]
        homes = _homes(values, state, updated, reports)

        before: list[str] = []
        inside: list[str] = []
        for value in values:
            if value.mode in ("view", "expression"):
                (before if value.fixed else inside).append(f"{value.name} = {value.code}")
                continue
            new = f"np.empty({value.wire.shape}, {self.source.dtype(value.wire)})"
            before.append(f"{value.name} = {homes[value].name if value in homes else new}")
            (before if value.constant else inside).append(f"{value.code}{value.name})")
        inside += [f"r{k}.append({_kept(report)})" for k, report in enumerate(reports)]

        moves = [pair for pair in zip(state, updated, strict=True) if _must_move(*pair, homes)]
        if moves:
            overwritten = {old for old, _ in moves}
            places = (f"{old.name}[...]" if old.fixed else old.name for old, _ in moves)
            news = (
                new.name if old.fixed and overwritten.isdisjoint(new.buffers) else _kept(new)
                for old, new in moves
            )
            inside.append(f"{', '.join(places)} = {', '.join(news)}")
        return before, inside


def _must_move(old: Value, new: Value, homes: dict[Value, Value]) -> bool:
    return new is not old and homes.get(new) is not old


def _kept(value: Value) -> str:
    """The code for a value that later writes to buffers do not change."""
    if not value.buffers:
        return value.name
    return f"{value.name}.copy()" if value.wire.shape else f"{value.name}[()]"


def _homes(
    values: list[Value], state: Sequence[Value], updated: Sequence[Value], reports: Sequence[Value]
) -> dict[Value, Value]:
    """For each result that needs no buffer of its own, the buffer that it takes over."""
    last_read: dict[Value, int] = {}
    for k, operands in enumerate([*(value.operands for value in values), [*updated, *reports]]):
        for operand in operands:
            last_read.update(dict.fromkeys(operand.buffers, k))

    replaces = {new: old for old, new in zip(state, updated, strict=True) if old.fixed}
    homes: dict[Value, Value] = {}
    free: defaultdict[Wire, list[Value]] = defaultdict(list)
    ending: defaultdict[int, list[Value]] = defaultdict(list)
    for k, value in enumerate(values):
        if value.mode in ("entrywise", "into") and not value.constant:
            # An entrywise call may overwrite an operand that nothing reads afterwards.
            spent = value.operands if value.mode == "entrywise" else ()
            own = [x for x in spent if x in ending[k] and x.wire == value.wire]
            old = replaces.get(value)
            if old is not None and last_read.get(old, -1) < (k + 1 if old in spent else k):
                homes[value] = old
            else:
                if own:
                    ending[k].remove(own[0])
                    homes[value] = own[0]
                elif free[value.wire]:
                    homes[value] = free[value.wire].pop()
                ending[last_read.get(value, k)].append(value)
        for done in ending.pop(k, ()):
            free[done.wire].append(done)
    return homes
