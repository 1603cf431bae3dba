"""Find out whether a module that was given a batch of one row would mix the rows of a larger batch.

`train` runs such a net on each row apart, which is right only if the module does not.
"""

from __future__ import annotations

from copy import deepcopy
from typing import Any

from catlearn.interop.torch.arguments import call_arguments, map_tensors
from catlearn.interop.torch.graph import Graph
from catlearn.interop.torch.side_effects import restoring, silencing
from catlearn.interop.torch.source import intercepting
from catlearn.interop.torch.tensors import is_on_meta, pytorch, tensors_in


def mixes_rows(module: Any, example: Any, graph: Graph) -> bool:
    """Return whether the outputs for the example depend on a second row that is put beside it.

    The graph cannot tell, since a mean over one row is that row, so the module is run. Batch norms
    do not count, because `train` gives them their batch.
    """
    if is_on_meta(module) or not any(_is_one_row(node.meta["val"]) for node in graph.inputs):
        return False
    torch = pytorch()
    moved = {id(graph.stored[node].tensor) for node in graph.next_values}
    shared = {id(x): x for x in module.parameters() if id(x) not in moved}

    def first_rows(second_row: Any) -> list[Any]:
        """Run a copy of the module on two rows, and return the first row of each output."""

        def with_second_row(x: Any) -> Any:
            return torch.cat([x, second_row(x)]) if _is_one_row(x) else x.clone()

        args, kwargs = map_tensors(with_second_row, call_arguments(example))
        copy = deepcopy(module, dict(shared))
        with torch.random.fork_rng([]), intercepting(_without_batch_norm):
            outputs = tensors_in(copy(*args, **kwargs))
        pairs = zip(outputs, graph.outputs, strict=True)
        return [y[0] for y, end in pairs if _is_one_row(end.meta["val"]) and len(y) == 2]

    try:
        with silencing(), restoring(module), torch.no_grad():
            alone = first_rows(torch.clone)
            if not _differ(alone, first_rows(_other_row)):
                return False
            return not _differ(alone, first_rows(torch.clone))  # or else it was a device's noise
    except Exception:  # whatever the module raises, that first axis is not a batch
        return False


def _is_one_row(x: Any) -> bool:
    return bool(x.shape[:1] == (1,))


def _other_row(x: Any) -> Any:
    """Return a row that differs from `x`. Integers may be indices, so they are rolled or zeroed."""
    if not x.is_floating_point():
        moved = x.roll(1)
        return x.new_zeros(x.shape) if moved.equal(x) else moved
    return 2 * x.roll(1) + pytorch().linspace(0.5, 1.5, x.numel()).to(x).reshape(x.shape)


def _without_batch_norm(function: Any, args: Any, kwargs: Any) -> Any:
    is_norm = function in (pytorch().batch_norm, pytorch().nn.functional.batch_norm)
    return args[0].clone() if is_norm else function(*args, **kwargs)


def _differ(first: list[Any], second: list[Any]) -> bool:
    """Return whether some floats differ by more than rounding explains."""
    return any(
        (x - y).abs().max() > pytorch().finfo(x.dtype).eps ** 0.5 * (1 + x.abs().max())
        for x, y in zip(first, second, strict=True)
        if x.is_floating_point() and x.numel()
    )
