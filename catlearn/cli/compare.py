"""``catlearn compare``: whether two ONNX models are the same, and if not, where they part."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from catlearn.cli.arguments import parse_dim
from catlearn.comparison import compare
from catlearn.errors import FileError, InputError
from catlearn.interop.onnx.running import OnnxFile, draw_example

_STATUSES = {"proved": 0, "close": 0, "different": 1, "unknown": 2}


def run(args: argparse.Namespace) -> int:
    """Compare the two files, print the result, and return the exit status."""
    models = Path(args.reference), Path(args.candidate)
    for output in map(Path, filter(None, (args.output, args.inputs))):
        if output.exists() and any(model.exists() and model.samefile(output) for model in models):
            raise InputError(f"That would overwrite the model {output}. Give it another name.")
    dims = dict(map(parse_dim, args.dim))
    example = draw_example(list(map(OnnxFile, models)), dims)[0] if dims else None
    result = compare(*models, example, rtol=args.rtol, timeout=args.timeout)
    print(result)
    if args.output:
        result.figure().save(args.output)
    if args.inputs and result.counterexample:
        _save_inputs(args.inputs, result.counterexample.inputs)
    return _STATUSES[result.status]


def _save_inputs(path: str, inputs: object) -> None:
    """Write the inputs in the model's order, as ``arr_0``, ``arr_1`` and so on."""
    arrays = tuple(inputs.values()) if isinstance(inputs, dict) else inputs
    try:
        with Path(path).open("wb") as file:
            np.savez(file, *(arrays if isinstance(arrays, tuple) else (np.asarray(arrays),)))
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror}.") from None
