"""Answer Python's tests of a tensor's entries, as in ``if mask.any():``, which export cannot.

The module runs once on real tensors, and export is given the same answers. That is sound if the
tensor is a constant, which the graph shows afterwards, or if the test only checks an argument.
"""

from __future__ import annotations

import ast
import linecache
from collections import defaultdict, deque
from functools import cache
from traceback import FrameSummary
from typing import Any, NamedTuple, final

from catlearn.errors import InputError
from catlearn.interop.torch.source import (
    ADVICE_ON_DATA,
    Frames,
    calling_frames,
    describe_call_site,
    intercepting,
    is_user_file,
)
from catlearn.interop.torch.tensors import pytorch, tensors_in

_READERS = "__bool__ __contains__ __float__ __index__ __int__ allclose equal is_nonzero item tolist"
# PyTorch's transformers ask whether a mask is causal only to choose a faster kernel.
_SHORTCUTS = ("_detect_is_causal_mask",)


class Assumption(NamedTuple):
    """The graph is right only if `tensor` is a constant with this `value`.

    `refusal` is the error message for when it is not.
    """

    tensor: Any
    value: Any
    refusal: str


@final
class Branches:
    """Records what a module reads from its tensors in a real run, and replays that in an export."""

    def __init__(self, module: Any) -> None:
        torch, self._module = pytorch(), module
        self._readers = {
            getattr(owner, name)
            for name in _READERS.split()
            for owner in (torch.Tensor, torch)
            if name in dir(owner)
        }
        # By line of code, since some code runs only under export, or only outside it.
        self._answers: defaultdict[Any, list[tuple[Any, list[Any]]]] = defaultdict(list)

    def record(self, function: Any, args: Any, kwargs: Any) -> Any:
        """Make an intercepted call, and keep its answer if it reads entries into Python."""
        answer = function(*args, **kwargs)
        if function in self._readers:
            caller = calling_frames()[-1]
            if caller.name in _SHORTCUTS and not is_user_file(caller.filename):
                answer = False
            values = [x.detach().clone() for x in tensors_in([args, kwargs])]
            self._answers[function, caller.filename, caller.lineno].append((answer, values))
        return answer

    def replaying(self, assumptions: list[Assumption]) -> Any:
        """Return a context that gives the recorded answers, and lists their `assumptions`."""
        remaining = {line: deque(answers) for line, answers in self._answers.items()}

        def replay(function: Any, args: Any, kwargs: Any) -> Any:
            if function not in self._readers:
                return function(*args, **kwargs)
            frames = calling_frames()
            if not (answers := remaining.get((function, frames[-1].filename, frames[-1].lineno))):
                return function(*args, **kwargs)
            answer, values = answers.popleft()
            if refusal := self._refusal(frames):
                for tensor, value in zip(tensors_in([args, kwargs]), values, strict=True):
                    assumptions.append(Assumption(tensor.clone(), value, refusal))
            return answer

        return intercepting(replay, deep=True)

    def _refusal(self, frames: Frames) -> str | None:
        """Return the message for a test that turns out to read data, or None if it may do so."""
        caller, where = frames[-1], describe_call_site(self._module, frames)
        if not is_user_file(caller.filename):
            if caller.name in _SHORTCUTS or _only_checks(caller):
                return None
            where = f"PyTorch's own {caller.name}, called by {where},"
        return f"The control flow of {where} depends on data. {ADVICE_ON_DATA}"


def check_assumption(assumption: Assumption, found: Any, *, is_on_state: bool) -> None:
    """Refuse the module unless the tested tensor is the constant that was assumed.

    `found` is what the graph computes for it: a tracer, or a constant. `is_on_state` says whether
    it depends on a buffer that the module changes.
    """
    torch, value = pytorch(), assumption.value
    is_constant = isinstance(found, torch.Tensor) and found.shape == value.shape
    if is_constant and torch.allclose(found, value, rtol=0, atol=0, equal_nan=True):
        return
    message = assumption.refusal
    if is_on_state:
        message += " It tests a buffer that the module moves: state=False keeps that as it is now."
    raise InputError(message)


def _only_checks(frame: FrameSummary) -> bool:
    """Return whether a line does nothing with its answer but raise an error."""
    return frame.name.startswith(("_check", "_assert")) or frame.lineno in _checking_lines(
        frame.filename
    )


@cache
def _checking_lines(file: str) -> set[int | None]:
    """Return the lines of the condition of each `assert`, and of each `if` that ends in `raise`."""
    lines: set[int | None] = set()
    for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
        if isinstance(node, ast.Assert) or (
            isinstance(node, ast.If) and isinstance(node.body[-1], ast.Raise)
        ):
            lines.update(range(node.test.lineno, (node.test.end_lineno or 0) + 1))
    return lines
