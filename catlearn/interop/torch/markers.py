"""Operations of our own, which keep in the graph what export drops: the mode, and the way back."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from catlearn.interop.torch.tensors import pytorch


def if_training(then: Any, otherwise: Any) -> Any:
    """The target of a node that chooses by the mode."""
    return otherwise


def stop_operation() -> Any:
    """A copy that passes no gradient. Unlike a `detach` it is no view, so export leaves it be."""
    _library()
    return pytorch().ops.catlearn.stop.default


def change_of(value: Any) -> Any:
    """A stand-in for the gradient that will come back to `value`."""
    _library()
    return pytorch().ops.catlearn.change(value.detach())


def with_reverse(
    name: str,
    values: Sequence[Any],
    changes: Sequence[Any],
    sent: Sequence[tuple[Any, Any]],
    *,
    is_hook: bool = False,
) -> list[Any]:
    """`values`, from which these `changes` go back as `sent` says: by pairs of input and gradient.

    The values of a hook are clones, each of a tensor whose every use the hook comes after.
    """
    _library()
    inputs, gradients = ([pair[k] for pair in sent] for k in (0, 1))
    return list(pytorch().ops.catlearn.stated(values, changes, inputs, gradients, name, is_hook))


@cache
def _library() -> Any:
    """Its operations last as long as it does."""
    library = pytorch().library.Library("catlearn", "FRAGMENT")
    library.define("stop(Tensor value) -> Tensor")
    library.impl("stop", pytorch().clone, "CompositeExplicitAutograd")
    library.define("change(Tensor value) -> Tensor")
    library.impl("change", pytorch().zeros_like, "CompositeExplicitAutograd")
    library.define(
        "stated(Tensor[] values, Tensor[] changes, Tensor[] inputs, Tensor[] gradients, str name, "
        "bool is_hook) -> Tensor[]"
    )
    library.impl(
        "stated", lambda values, *_: [x.clone() for x in values], "CompositeExplicitAutograd"
    )
    return library
