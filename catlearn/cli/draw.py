"""``catlearn draw``: a picture of an ONNX model or of a saved morphism."""

from __future__ import annotations

import argparse
from pathlib import Path

from catlearn.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a .onnx model, or a file from catlearn.save")
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        required=True,
        help="the picture to write: .svg, .png, .pdf, .tex, .dot, .html or .drawio",
    )
    parser.add_argument("--depth", metavar="N", type=int, help="how many levels of blocks to open")
    parser.add_argument("--width", metavar="W", help="make a figure this wide, such as 3.3in")
    parser.add_argument("--height", metavar="H", help="and at most this high; it needs --width")
    parser.add_argument(
        "--dim",
        metavar="NAME=N",
        action="append",
        default=[],
        help="the length of a dim, which in an ONNX model is 1 by default; may be repeated",
    )


def run(args: argparse.Namespace) -> int:
    from catlearn.files import load
    from catlearn.interop.onnx import from_onnx

    source, output = Path(args.file), Path(args.output)
    if source.exists() and output.exists() and source.samefile(output):
        raise InputError(f"The picture would overwrite {source}. Give -o another name.")
    if args.height is not None and args.width is None:
        raise InputError("--height needs --width too, as in --width 3.3in --height 9in.")
    dims = dict(map(_dimension, args.dim))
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


def _dimension(given: str) -> tuple[str, int]:
    name, _, length = given.rpartition("=")
    if not (name and length.isdecimal() and len(length) < 16):
        raise InputError(f"--dim takes a name and a length, as in --dim batch=8, not {given!r}.")
    return name, int(length)
