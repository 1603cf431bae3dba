"""What a call of a module does beside computing with tensors, which export does not record."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from catlearn.errors import InputError
from catlearn.interop.torch_import.tensors import submodules


@contextmanager
def restoring(module: Any) -> Iterator[None]:
    """Put back the attributes and the buffers of a module, and drop those that it has gained."""
    tables = [table for part in submodules(module) for table in (vars(part), part._buffers)]
    before = list(map(dict, tables))
    try:
        yield
    finally:
        for table, entries in zip(tables, before, strict=True):
            table.clear()
            table.update(entries)


@contextmanager
def refusing_other_noise() -> Iterator[None]:
    """A number from Python's or NumPy's generator would be one constant for ever."""

    def states() -> tuple[Any, ...]:
        _, key, position, *_ = np.random.get_state()
        return random.getstate(), bytes(np.asarray(key)), position

    before = states()
    yield
    if states() != before:
        raise InputError(
            "The module draws from Python's or NumPy's random numbers, which a trace would fix at "
            "one value. Draw with torch.rand and choose with torch.where, or call .eval() first."
        )


def assigned_buffers(before: list[tuple[Any, dict[str, Any]]]) -> Iterator[tuple[Any, Any]]:
    """Each buffer that a call has replaced, and its replacement."""
    for part, buffers in before:
        for name, old in buffers.items():
            new = part._buffers.get(name)
            if old is None or new is None or new is old:
                continue
            if new.shape != old.shape:
                raise InputError(
                    f"The buffer {name} of {type(part).__name__} changes its shape in a call, and "
                    "a net's state has one shape. If it is only a cache, pass state=False."
                )
            part._buffers[name] = old
            yield old, new


def check_no_attribute_is_state(program: Any, assigned: Sequence[tuple[Any, str]]) -> None:
    """Refuse a plain tensor attribute that a call both reads and replaces."""
    described = zip(program.graph.nodes, program.graph_signature.input_specs, strict=False)
    read = [program.constants.get(spec.target) for node, spec in described if node.users]
    for part, name in assigned:
        if any(tensor is vars(part)[name] for tensor in read):
            raise InputError(
                f"{type(part).__name__} reads its tensor {name} and gives it a new value, and only "
                "a buffer can be state. Use register_buffer, or pass state=False to fix it."
            )
