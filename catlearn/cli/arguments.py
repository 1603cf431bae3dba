"""The commands and their options, apart from the code that runs them, so that --help is quick."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from catlearn import __version__
from catlearn.errors import InputError


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """Return the options in `argv`, with the name of the command as `command`."""
    parser = argparse.ArgumentParser(
        prog="catlearn", description="String diagrams that are drawn, proved about and trained."
    )
    parser.add_argument("--version", action="version", version=f"catlearn {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="command")
    for name, (summary, add_arguments) in _COMMANDS.items():
        add_arguments(commands.add_parser(name, help=summary, description=summary))
    return parser.parse_args(_attach_formulas(argv))


def parse_dim(given: str) -> tuple[str, int]:
    """Return the name and the length in an option such as ``batch=8``."""
    name, _, length = given.rpartition("=")
    if not (name and length.isdecimal() and len(length) < 16):
        raise InputError(f"--dim takes a name and a length, as in --dim batch=8, not {given!r}.")
    return name, int(length)


def _attach_formulas(argv: Sequence[str]) -> list[str]:
    """Rewrite ``--error F`` as ``--error=F``, and likewise for ``--inverse``.

    A formula such as cross entropy starts with a minus, and argparse would take it for an option.
    """
    words: list[str] = []
    for word in argv:
        if words and words[-1] in ("--error", "--inverse") and not word.startswith("--"):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def _add_demo_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        default="catlearn-demo.html",
        metavar="PAGE",
        help="the HTML page to write (default: %(default)s)",
    )


def _add_verify_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 proved, 1 refuted, 2 input refused, 3 unknown."
    parser.add_argument(
        "--error",
        metavar="FORMULA",
        help='e(x, y) for an output x and a target y, such as "(x-y)^2/2", or a name from '
        "catlearn.losses such as cross_entropy (default: an arbitrary error)",
    )
    parser.add_argument("--inverse", metavar="FORMULA", help="f(x, g), to be checked")
    parser.add_argument(
        "--domain", metavar="INTERVAL", help='the outputs x, such as "(0, 1)" or "[0, inf)"'
    )
    parser.add_argument("--lean", metavar="FILE", help="if proved, write the proof for Lean 4")
    parser.add_argument("--latex", metavar="FILE", help="write the verdict as LaTeX")
    parser.add_argument(
        "--timeout", type=float, default=120, metavar="SECONDS", help="(default: %(default)s)"
    )


def _add_draw_arguments(parser: argparse.ArgumentParser) -> None:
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


def _add_compare_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 proved or close, 1 different, 2 unknown or input refused."
    parser.add_argument("reference", metavar="REFERENCE", help="a .onnx model")
    parser.add_argument(
        "candidate", metavar="CANDIDATE", help="the .onnx model to check against it"
    )
    parser.add_argument(
        "--dim",
        metavar="NAME=N",
        action="append",
        default=[],
        help="the length of a symbolic dimension, by default a small one; may be repeated",
    )
    parser.add_argument(
        "--rtol", type=float, default=1e-5, help="the relative tolerance (default: %(default)s)"
    )
    parser.add_argument(
        "--timeout", type=float, default=60, metavar="SECONDS", help="(default: %(default)s)"
    )
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="draw both models, with the place where they part"
    )
    parser.add_argument(
        "--inputs", metavar="NPZ", help="if they differ, write the inputs that show it, for NumPy"
    )


_COMMANDS = {
    "demo": (
        "draw a network, prove the theorem for it and train it; write a page about it",
        _add_demo_arguments,
    ),
    "verify": (
        "check Theorem III.2, for an arbitrary error function or a given one",
        _add_verify_arguments,
    ),
    "draw": ("draw an ONNX model or a saved diagram", _add_draw_arguments),
    "compare": (
        "say whether two ONNX models are the same, and if not, where they part",
        _add_compare_arguments,
    ),
}
