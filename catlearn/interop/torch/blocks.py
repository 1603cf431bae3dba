"""Decide which block of the diagram each node of a graph belongs in."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from catlearn.interop.shared.scopes import BlockScope
from catlearn.interop.torch.operations import MOVES
from catlearn.interop.torch.source import ROOT, operation_name, written_name

# Operations that are a box of their own even where they are all that a submodule does. Their
# insides then wait for one more level of depth.
_LAYERS = ("conv", "pool", "norm", "embedding", "attention", "upsample")


def assign_scopes(nodes: Sequence[Any]) -> dict[Any, list[BlockScope]]:
    """Return the scopes of each operation: the running submodules, then the call as written.

    A run of reshapes and transposes is one block, which lies inside attention if it feeds that.
    """
    operations = [node for node in nodes if node.op == "call_function"]
    computing = {_origin_of(node) for node in operations if not _only_rearranges(node)}
    found: dict[Any, list[BlockScope]] = {}
    for node in reversed(operations):
        modules = _submodule_scopes(node)
        if _origin_of(node) in computing:
            is_layer = any(word in written_name(node) for word in _LAYERS)
            call = BlockScope(written_name(node), _origin_of(node), not is_layer)
            found[node] = [*modules, call]
            continue
        run = BlockScope("reshape", node.name, optional=True)
        found[node] = [*modules, run]
        user = next(iter(node.users), None)
        if len(node.users) == 1 and user in found and _submodule_scopes(user) == modules:
            if _origin_of(user) not in computing:
                found[node] = found[user]
            elif written_name(user) == "attention":
                found[node] = [*found[user], run]
    return found


def _only_rearranges(node: Any) -> bool:
    """Return whether a node only moves entries about."""
    if operation_name(node.target) == "cat":  # as when keys join an empty cache
        sizes = [piece.meta["val"].numel() for piece in node.args[0]]
        return sum(not isinstance(size, int) or size > 0 for size in sizes) < 2
    return operation_name(node.target) in MOVES


def _submodule_scopes(node: Any) -> list[BlockScope]:
    """Return a scope for each submodule that a node is in, outermost first.

    Each is named as its parent calls it. A bare number says little, so it gains its class.
    """
    path, outer = [], ROOT
    for call, (inner, kind) in node.meta.get("nn_module_stack", {}).items():
        if inner.startswith(ROOT + "."):
            own = inner.removeprefix((outer if inner.startswith(outer + ".") else ROOT) + ".")
            class_name = kind.rpartition(".")[2]
            name = f"{own}: {class_name}" if own.isdigit() else own
            path.append(BlockScope(name, call, False, class_name))
            outer = inner
    return path


def _origin_of(node: Any) -> Hashable:
    """Return a key that is equal for the nodes that one operation was decomposed into."""
    origins = node.meta.get("from_node")
    return origins[0].name if origins else node.name
