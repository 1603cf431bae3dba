"""What exporters leave behind of a network's source: its modules, and which arrays are trained."""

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
    """For each node, the names of the modules that it is in, outermost first."""
    stated = list(map(_stated_path, nodes))
    # An optimiser's new nodes state nothing, and go where both their neighbours are.
    before: list[Path | None] = []
    made: dict[str, Path | None] = {}
    for node, path in zip(nodes, stated, strict=True):
        sources = [source for source in map(made.get, node.input) if source is not None]
        before.append(_common_prefix(sources) if path is None and sources else path)
        made.update(dict.fromkeys(filter(None, node.output), before[-1]))
    paths: list[Path] = []
    wanted: dict[str, Path] = {}
    for node, path, source in reversed(list(zip(nodes, stated, before, strict=True))):
        if path is None:
            users = [wanted[name] for name in node.output if name and name in wanted] or [()]
            path = _common_prefix(users if source is None else [*users, source])
        for name in node.input:
            wanted[name] = _common_prefix([path, wanted.get(name, path)])
        paths.append(path)
    # A wrapper around the whole network would make its overview a single box.
    modules = [path for path in stated if path is not None] or [()]
    wrappers = min(len(_common_prefix(modules)), max(max(map(len, modules)) - 1, 0))
    return [path[wrappers:] for path in reversed(paths)]


def weight_names(graph: Any, stored: dict[str, OnnxValue]) -> set[str]:
    """The initializers that are trained, as opposed to masks, buffers and plain numbers."""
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
    derived = {
        info.name
        for info in graph.value_info
        if listed.intersection(
            _QUOTED.findall(_metadata(info).get("pkg.onnxscript.optimizer.folded_from", ""))
        )
    }
    applied = {name for node in graph.node if node.op_type in _WEIGHTED for name in node.input[1:4]}
    return floats & (listed | derived | (applied - fixed))


def is_made_up(name: str) -> bool:
    """Whether an exporter, rather than the network's author, named a value."""
    return bool(_MADE_UP.match(name))


def _stated_path(node: Any) -> Path | None:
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
    return tuple(map(_relative, ["", *modules], modules))


def _relative(parent: str, module: str) -> str:
    """
    >>> _relative("encoder", "encoder.norm"), _relative("encoder.layers", "encoder.layers.0")
    ('norm', 'layers.0')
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
