"""Names for the nodes of a graph, and their places in the user's code."""

from __future__ import annotations

import inspect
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

Frames = list[traceback.FrameSummary]


def operation_name(target: Any) -> str:
    """Such as ``add.Tensor``, ``relu``, or ``mylib.op`` for an operation outside ATen."""
    name = target.__name__ if inspect.isroutine(target) else str(target)
    return name.removeprefix("aten.").removeprefix("catlearn.").removesuffix(".default")


def short_name(target: Any) -> str:
    """Without namespace or overload: ``add`` for ``aten.add.Tensor``."""
    return str(target).split(".")[1] if "." in str(target) else operation_name(target)


def title(node: Any) -> str:
    """The name of the operation that the module's code called."""
    written = [str(origin.target) for origin in node.meta.get("from_node") or ()]
    name = next((each for each in written if each.startswith("aten.")), node.target)
    return short_name(name).strip("_").removeprefix("scaled_dot_product_")


def place(node: Any) -> str:
    """Where a node comes from: its submodule, and its line of the user's code."""
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    inside = paths[-1].removeprefix(ROOT).lstrip(".") if paths else ""
    submodule = [f"the submodule {inside!r}"] if inside else []
    return ", ".join(submodule + user_lines(node)[-1:]) or "the module"


def user_lines(node: Any) -> list[str]:
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    return [f"{file}, line {line}" for file, line in frames if is_users(file)]


def place_in(module: Any, frames: Iterable[traceback.FrameSummary]) -> str:
    """The module, and the innermost line of the user's among `frames`."""
    users = [frame for frame in frames if is_users(frame.filename)]
    if not users:
        return type(module).__name__
    code = f" (`{shorten(users[-1].line, 80)}`)" if users[-1].line else ""
    return f"{type(module).__name__} at {users[-1].filename}, line {users[-1].lineno}{code}"


@cache
def is_users(file: str) -> bool:
    libraries = Path(str(pytorch().__file__)).parent, Path(__file__).parent
    generated = file.startswith("<eval_with_key>")
    return not generated and not any(map(Path(file).is_relative_to, libraries))


def callers() -> Frames:
    """Inside `intercepting`, the frames from the module's `forward` to the call, innermost last."""
    frames: Frames = []
    plumbing = str(Path(__file__).parent), pytorch().overrides.__file__
    for frame in traceback.extract_stack():
        if not frame.filename.startswith(plumbing):
            frames.append(frame)
        elif frame.name == "forward":  # the wrapper's
            frames.clear()
    return frames


def intercepting(handle: Callable[..., Any], *, deep: bool = False) -> Any:
    """A context in which ``handle(function, args, kwargs)`` answers calls of PyTorch.

    With `deep`, also those that the Python code of ``torch.nn.functional`` makes in turn.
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
