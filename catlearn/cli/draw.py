"""``catlearn draw``: a picture of an ONNX model or of a saved morphism."""

from __future__ import annotations

import argparse
from pathlib import Path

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
    dims = dict(map(_parse_dim, args.dim))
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


def _parse_dim(given: str) -> tuple[str, int]:
    """Return the name and the length in an option such as ``batch=8``."""
    name, _, length = given.rpartition("=")
    if not (name and length.isdecimal() and len(length) < 16):
        raise InputError(f"--dim takes a name and a length, as in --dim batch=8, not {given!r}.")
    return name, int(length)
