"""``catlearn draw``: a picture of an ONNX model or of a saved morphism."""

from __future__ import annotations

import argparse
from pathlib import Path

from catlearn.cli.arguments import parse_dim
from catlearn.errors import InputError
from catlearn.files import load
from catlearn.interop.onnx import from_onnx


def run(args: argparse.Namespace) -> int:
    """Draw ``args.file`` into ``args.output``, and return the exit status."""
    source, output = Path(args.file), Path(args.output)
    if source.exists() and output.exists() and source.samefile(output):
        raise InputError(f"The picture would overwrite {source}. Give -o another name.")
    if args.height is not None and args.width is None:
        raise InputError("--height needs --width too, as in --width 3.3in --height 9in.")
    dims = dict(map(parse_dim, args.dim))
    if source.suffix.lower() == ".onnx":
        f, _ = from_onnx(source, dims or None)
    else:
        f, _ = load(source)
        f = f.at(**dims) if dims else f
    style = {} if args.depth is None else {"depth": args.depth}
    if args.width is None:
        f.draw(output, **style)
    else:
        f.figure(args.width, args.height, **style).save(output)
    return 0
