"""Recover what exporters record of a network's source: its modules, and which arrays are trained.

A *path* names the modules that a node is in, outermost first.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from catlearn.errors import shorten
from catlearn.interop.onnx.tensors import OnnxValue

MAX_SCOPES = 24

Path = tuple[str, ...]

_QUOTED = re.compile(r"'([^']*)'")
_MADE_UP = re.compile(r"val_\d+$|_v_\d+$|\d+$|.*[/:]")
_SIGNATURE = "pkg.torch.export.ExportedProgram.graph_signature"
_WEIGHTED = frozenset({"Conv", "ConvTranspose", "Gemm", "MatMul", "GRU", "LSTM", "RNN"})


def module_paths(nodes: Sequence[Any]) -> list[Path]:
    """Return the path of each of some sorted nodes.

    An optimiser's new nodes record none. They go in the innermost module that holds both their
    sources and their users.
    """
    recorded = list(map(_recorded_path, nodes))
    paths = _paths_from_users(nodes, recorded, _paths_from_sources(nodes, recorded))
    # A wrapper around the whole network would make its overview a single box.
    known = [path for path in recorded if path is not None] or [()]
    deepest = max(map(len, known))
    n_wrappers = min(len(_common_prefix(known)), max(deepest - 1, 0))
    return [path[n_wrappers:] for path in paths]


def _paths_from_sources(nodes: Sequence[Any], recorded: list[Path | None]) -> list[Path | None]:
    """Fill in each missing path with what the node's sources share, if any of them has one."""
    paths: list[Path | None] = []
    made_in: dict[str, Path | None] = {}
    for node, path in zip(nodes, recorded, strict=True):
        sources = [source for source in map(made_in.get, node.input) if source is not None]
        if path is None and sources:
            path = _common_prefix(sources)
        paths.append(path)
        made_in.update(dict.fromkeys(filter(None, node.output), path))
    return paths


def _paths_from_users(
    nodes: Sequence[Any], recorded: list[Path | None], from_sources: list[Path | None]
) -> list[Path]:
    """Fill in each missing path with what the node's users and `from_sources` share."""
    paths: list[Path] = []
    used_in: dict[str, Path] = {}
    for node, path, source in reversed(list(zip(nodes, recorded, from_sources, strict=True))):
        if path is None:
            users = [used_in[name] for name in node.output if name and name in used_in] or [()]
            path = _common_prefix(users if source is None else [*users, source])
        for name in node.input:
            used_in[name] = _common_prefix([path, used_in.get(name, path)])
        paths.append(path)
    return paths[::-1]


def weight_names(graph: Any, stored: dict[str, OnnxValue]) -> set[str]:
    """Return the names of the trained initializers, as opposed to masks, buffers and numbers."""
    floats = {
        name
        for name, tensor in stored.items()
        if tensor.stored is not None and tensor.wire.kind == "real"
        if np.isfinite(tensor.stored).all()
    }
    signature = _metadata(graph).get(_SIGNATURE)
    if signature is None:
        return {
            name
            for name in floats
            if (stored[name].shape or not is_made_up(name)) and "Constant_output" not in name
        }
    # torch.export lists its parameters, and its optimiser notes what it has made from them.
    listed = set(re.findall(r"PARAMETER target='([^']*)'", signature))
    fixed = set(re.findall(r"(?:BUFFER|CONSTANT_TENSOR) target='([^']*)'", signature))
    derived = {info.name for info in graph.value_info if listed.intersection(_folded_from(info))}
    applied = {name for node in graph.node if node.op_type in _WEIGHTED for name in node.input[1:4]}
    return floats & (listed | derived | (applied - fixed))


def is_made_up(name: str) -> bool:
    """Return whether an exporter, rather than the network's author, named a value."""
    return bool(_MADE_UP.match(name))


def _folded_from(info: Any) -> list[str]:
    """Return the names of the values from which an optimiser computed this one."""
    return _QUOTED.findall(_metadata(info).get("pkg.onnxscript.optimizer.folded_from", ""))


def _recorded_path(node: Any) -> Path | None:
    """Return the path in a node's metadata, or else in its name, or None if neither has one."""
    scopes = _metadata(node).get("pkg.torch.onnx.name_scopes")
    if scopes is None:
        names = node.name.partition(";")[0].split("/", MAX_SCOPES)[:-1]
        return tuple(map(shorten, filter(None, names))) if names else None
    *modules, operation = _QUOTED.findall(scopes)[:MAX_SCOPES] or [""]
    modules = list(filter(None, modules))
    if modules and node.op_type.startswith("Conv") and "batch_norm" in operation:
        # A convolution that has absorbed a normalisation is filed under the normalisation.
        weights = [name for name in node.input[1:2] if name.endswith(".weight")]
        modules[-1] = weights[0].removesuffix(".weight") if weights else modules[-1]
    return tuple(map(_relative_name, ["", *modules], modules))


def _relative_name(parent: str, module: str) -> str:
    """Return a module's name within its parent. A number keeps the name of its list.

    >>> _relative_name("encoder", "encoder.norm")
    'norm'
    >>> _relative_name("encoder.layers", "encoder.layers.0")
    'layers.0'
    """
    name = module.removeprefix(parent + ".")
    if parent and name != module and name[:1].isdigit():
        name = f"{parent.rpartition('.')[2]}.{name}"
    return shorten(name or module)


def _common_prefix(paths: Sequence[Path]) -> Path:
    pairs = zip(min(paths), max(paths), strict=False)
    return tuple(one for one, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _metadata(proto: Any) -> dict[str, str]:
    return {entry.key: entry.value for entry in proto.metadata_props}
