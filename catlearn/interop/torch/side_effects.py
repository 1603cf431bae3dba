"""Hide, undo or refuse the side effects of calling a module, which export does not record."""

from __future__ import annotations

import io
import logging
import random
import threading
import warnings
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from typing import Any

import numpy as np

from catlearn.errors import InputError
from catlearn.interop.torch.tensors import pytorch, submodules

# Export, and our silencing of it, both swap settings of the whole process and put them back.
_ONE_AT_A_TIME = threading.RLock()
_CONTAINERS = (list, deque, dict, defaultdict, OrderedDict)  # buffers are in a dict too


@contextmanager
def silencing() -> Iterator[None]:
    """Silence PyTorch, which logs and prints the failures that it raises, and warns of itself."""
    with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
        level = logging.root.manager.disable
        logging.disable(logging.ERROR)
        try:
            yield
        finally:
            logging.disable(level)


@contextmanager
def restoring(module: Any) -> Iterator[None]:
    """On leaving, put back a module's attributes, and the contents of its lists and dicts."""
    attributes = [vars(part) for part in submodules(module)]
    held = [x for table in attributes for x in table.values() if type(x) in _CONTAINERS]
    before = [(container, container.copy()) for container in attributes + held]
    try:
        yield
    finally:
        for container, entries in before:
            container.clear()
            if isinstance(container, dict):
                container.update(entries)
            else:
                container.extend(entries)


@contextmanager
def refusing_other_noise() -> Iterator[None]:
    """Refuse a draw from Python's or NumPy's generator, which would become a constant."""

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


def undo_buffer_assignments(before: list[tuple[Any, dict[str, Any]]]) -> Iterator[tuple[Any, Any]]:
    """Put back each buffer that a call has replaced, and yield it with its replacement.

    `before` pairs each submodule with the buffers that it had before the call.
    """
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


def find_assigned_attributes(before: list[tuple[Any, dict[str, Any]]]) -> Iterator[tuple[Any, str]]:
    """Yield the submodule and the name of each plain tensor attribute that a call has replaced.

    `before` pairs each submodule with the attributes that it had before the call.
    """
    for part, attributes in before:
        for name, old in attributes.items():
            if isinstance(old, pytorch().Tensor) and vars(part).get(name) is not old:
                yield part, name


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
