"""Names for the nodes of a graph, their places in the user's code, and the interception of calls.

A file is the *user's* unless it belongs to PyTorch or to this package, or was generated.
"""

from __future__ import annotations

import inspect
import os
import re
import traceback
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from catlearn.errors import shorten
from catlearn.interop.torch.tensors import pytorch

# The module is exported as this attribute of a wrapper that takes and gives flat tuples.
ROOT = "module"

ADVICE_ON_DATA = (
    "A diagram has one fixed wiring and fixed shapes. Compute both sides and choose with "
    "torch.where, or multiply by a mask."
)

# Every frame of ours between the user's code and PyTorch's must be in this folder.
_PACKAGE = Path(__file__).parent

Frames = list[traceback.FrameSummary]


def operation_name(target: Any) -> str:
    """Return a name such as ``add.Tensor``, ``relu``, or ``mylib.op`` for one outside ATen."""
    name = target.__name__ if inspect.isroutine(target) else str(target)
    return name.removeprefix("aten.").removeprefix("catlearn.").removesuffix(".default")


def short_name(target: Any) -> str:
    """Return the name without namespace or overload: ``add`` for ``aten.add.Tensor``."""
    return str(target).split(".")[1] if "." in str(target) else operation_name(target)


def written_name(node: Any) -> str:
    """Return the name of the operation that the module's code called, before decomposition."""
    written = [str(origin.target) for origin in node.meta.get("from_node") or ()]
    name = next((each for each in written if each.startswith("aten.")), node.target)
    return short_name(name).strip("_").removeprefix("scaled_dot_product_")


def describe_place(node: Any) -> str:
    """Say where a node comes from, for a message: its submodule, and its line of user code."""
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    inside = paths[-1].removeprefix(ROOT).lstrip(".") if paths else ""
    submodule = [f"the submodule {inside!r}"] if inside else []
    return ", ".join(submodule + user_lines(node)[-1:]) or "the module"


def user_lines(node: Any) -> list[str]:
    """Return the lines of user code that led to a node, innermost last."""
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    return [f"{file}, line {line}" for file, line in frames if is_user_file(file)]


def describe_call_site(module: Any, frames: Iterable[traceback.FrameSummary]) -> str:
    """Name the module, and the innermost line of user code among `frames`, for a message."""
    users = [frame for frame in frames if is_user_file(frame.filename)]
    if not users:
        return type(module).__name__
    code = f" (`{shorten(users[-1].line, 80)}`)" if users[-1].line else ""
    return f"{type(module).__name__} at {users[-1].filename}, line {users[-1].lineno}{code}"


@cache
def is_user_file(file: str) -> bool:
    libraries = Path(str(pytorch().__file__)).parent, _PACKAGE
    generated = file.startswith("<eval_with_key>")
    return not generated and not any(map(Path(file).is_relative_to, libraries))


def calling_frames() -> Frames:
    """Return the frames from the module's `forward` to an intercepted call, innermost last."""
    frames: Frames = []
    plumbing = f"{_PACKAGE}{os.sep}", pytorch().overrides.__file__
    for frame in traceback.extract_stack():
        if not frame.filename.startswith(plumbing):
            frames.append(frame)
        elif frame.name == "forward":  # that of the wrapper, which calls the module
            frames.clear()
    return frames


def intercepting(handle: Callable[..., Any], *, deep: bool = False) -> Any:
    """Return a context in which ``handle(function, args, kwargs)`` answers each call of PyTorch.

    With `deep`, it also answers the calls that the Python code of ``torch.nn.functional`` makes.
    """
    torch = pytorch()

    def dispatch(mode: Any, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling():  # as in torch.cond, which would compile `handle`
            return function(*args, **kwargs)
        if deep and inspect.isfunction(function) and function in vars(torch.nn.functional).values():
            with mode:
                return torch.overrides.redispatch_function(function, types, args, kwargs)
        return handle(function, args, kwargs)

    return type("Mode", (torch.overrides.TorchFunctionMode,), {"__torch_function__": dispatch})()
