"""NumPy calls that write into buffers made before the loop, and the sharing of those buffers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, final

from catlearn.compile.program import Source
from catlearn.diagram.objects import Wire

# "entrywise" and "into" write to a buffer, and the first may also read that buffer. A "view" looks
# at the memory of its operand. An "expression" makes a new object, which may be such a view.
Mode = Literal["entrywise", "into", "view", "expression"]


@final
@dataclass(eq=False, slots=True)
class Value:
    """A variable of the generated loop, with the operation that computes it."""

    name: str
    wire: Wire
    constant: bool = False  # whether it holds the same numbers in every step
    fixed: bool = False  # whether it is the same array object in every step, whatever it holds
    contiguous: bool = False  # whether reshaping it is known to give a view
    buffers: frozenset[Value] = frozenset()  # the buffers whose memory it may share
    code: str = ""  # if it has a buffer of its own, this call lacks its closing ``out)``
    mode: Mode = "expression"
    operands: Sequence[Value] = ()


def new_buffer(name: str, wire: Wire) -> Value:
    """Return a value that has memory of its own, which is allocated before the loop."""
    value = Value(name, wire, fixed=True, contiguous=True)
    value.buffers = frozenset([value])
    return value


@final
class ArrayCode:
    """A growing list of array operations, in which none occurs twice."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._values: dict[str, Value] = {}

    def expression(
        self, code: str, wire: Wire, operands: Sequence[Value], *, new: bool = False, name: str = ""
    ) -> Value:
        """Return the value of `code`, which reads `operands`.

        `new` says that it shares no memory with them. `name` is for a variable that other code
        already refers to, and such a value is never merged with an equal one.
        """
        key = name or code
        if name or key not in self._values:
            constant = all(operand.constant for operand in operands)
            shared: frozenset[Value] = frozenset()
            if not new:
                shared = shared.union(*(operand.buffers for operand in operands))
            self._values[key] = Value(
                name or self.source.fresh_name(),
                wire,
                constant=constant,
                fixed=constant,
                buffers=shared,
                code=code,
                operands=operands,
            )
        return self._values[key]

    def view(self, code: str, wire: Wire, of: Value, *, contiguous: bool = False) -> Value:
        """Return the value of `code`, which is always a view of the memory of `of`."""
        value = self.expression(code, wire, [of])
        value.mode, value.fixed, value.contiguous = "view", of.fixed, contiguous
        return value

    def into(self, call: str, wire: Wire, operands: Sequence[Value], mode: Mode) -> Value:
        """Return the result of `call`, which is completed later with the buffer to write to."""
        if call not in self._values:
            value = self._values[call] = new_buffer(self.source.fresh_name(), wire)
            value.code, value.mode, value.operands = call, mode, operands
            value.constant = all(operand.constant for operand in operands)
        return self._values[call]

    def write_loop(
        self, state: Sequence[Value], updated: Sequence[Value], reports: Sequence[Value]
    ) -> tuple[list[str], list[str]]:
        """Return the lines before a loop and those inside it.

        Each turn appends report k to the list ``rk``, and leaves the values `updated` in `state`.
        """
        values = self._live_values([*updated, *reports])
        hosts = _share_buffers(values, state, updated, reports)
        before: list[str] = []
        inside: list[str] = []
        for value in values:
            if value.mode in ("view", "expression"):
                lines = before if value.fixed else inside
                lines.append(f"{value.name} = {value.code}")
            else:
                memory = hosts[value].name if value in hosts else self.allocation(value.wire)
                before.append(f"{value.name} = {memory}")
                lines = before if value.constant else inside
                lines.append(f"{value.code}{value.name})")
        inside += [f"r{k}.append({_snapshot(report)})" for k, report in enumerate(reports)]
        return before, inside + _write_state_update(state, updated, hosts)

    def allocation(self, wire: Wire) -> str:
        """Return the code that allocates a buffer for `wire`."""
        return f"np.empty({wire.shape}, {self.source.dtype(wire)})"

    def _live_values(self, results: Sequence[Value]) -> list[Value]:
        """Return the values that `results` depend on, in the order in which they were made."""
        live = set(results)
        for value in reversed(self._values.values()):
            if value in live:
                live.update(value.operands)
        return [value for value in self._values.values() if value in live]


def _write_state_update(
    state: Sequence[Value], updated: Sequence[Value], hosts: dict[Value, Value]
) -> list[str]:
    """Return the one assignment, if any, of the new state that was not computed in place."""
    moves = [
        (old, new)
        for old, new in zip(state, updated, strict=True)
        if new is not old and hosts.get(new) is not old
    ]
    if not moves:
        return []
    overwritten = {old for old, _ in moves}
    places, values = [], []
    for old, new in moves:
        places.append(f"{old.name}[...]" if old.fixed else old.name)
        needs_snapshot = not old.fixed or not overwritten.isdisjoint(new.buffers)
        values.append(_snapshot(new) if needs_snapshot else new.name)
    return [f"{', '.join(places)} = {', '.join(values)}"]


def _snapshot(value: Value) -> str:
    """Return code for the present contents of `value`, which later writes do not change."""
    if not value.buffers:
        return value.name
    return f"{value.name}.copy()" if value.wire.shape else f"{value.name}[()]"


def _share_buffers(
    values: list[Value], state: Sequence[Value], updated: Sequence[Value], reports: Sequence[Value]
) -> dict[Value, Value]:
    """Return, for each result that needs no new memory, its *host*, whose buffer it takes over.

    The best host is the state that the result replaces, then an operand that is read for the last
    time, and then any buffer of the same type that is no longer read.
    """
    last_read = _find_last_reads(values, [*updated, *reports])
    replaces = {new: old for old, new in zip(state, updated, strict=True) if old.fixed}
    hosts: dict[Value, Value] = {}
    free: defaultdict[Wire, list[Value]] = defaultdict(list)
    expiring: defaultdict[int, list[Value]] = defaultdict(list)  # by the position of the last read
    for k, value in enumerate(values):
        if value.mode in ("entrywise", "into") and not value.constant:
            # Only an entrywise call may write over one of its own operands.
            reusable = value.operands if value.mode == "entrywise" else ()
            old = replaces.get(value)
            if old is not None and last_read.get(old, -1) < (k + 1 if old in reusable else k):
                hosts[value] = old
            else:
                spent = [x for x in reusable if x in expiring[k] and x.wire == value.wire]
                if spent:
                    expiring[k].remove(spent[0])
                    hosts[value] = spent[0]
                elif free[value.wire]:
                    hosts[value] = free[value.wire].pop()
                expiring[last_read.get(value, k)].append(value)
        for expired in expiring.pop(k, ()):
            free[expired.wire].append(expired)
    return hosts


def _find_last_reads(values: list[Value], results: list[Value]) -> dict[Value, int]:
    """Return the position of the last value that reads each buffer. `results` are read last."""
    last_read: dict[Value, int] = {}
    for k, operands in enumerate([*(value.operands for value in values), results]):
        for operand in operands:
            last_read.update(dict.fromkeys(operand.buffers, k))
    return last_read
