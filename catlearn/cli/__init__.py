"""The ``catlearn`` command."""

from __future__ import annotations

import argparse
import codecs
import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from catlearn import __version__
from catlearn.errors import CatlearnError
from catlearn.notation import tex

__all__ = ["main"]

_SPELLED = "catlearn.spelled"
_COMMANDS = {
    "demo": "draw a network, prove the theorem for it and train it; write a page about it",
    "verify": "check Theorem III.2, for an arbitrary error function or a given one",
    "draw": "draw an ONNX model or a saved diagram",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    codecs.register_error(_SPELLED, _spelled)
    try:
        with _spelling(sys.stdout), _spelling(sys.stderr):
            return _run(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:  # as in `catlearn verify | head`. Python's status 1 would mean refuted.
        with suppress(OSError):
            sys.stdout.close()
        return 141


def _spelled(error: Any) -> tuple[str, int]:
    """A letter that the encoding lacks: a sign by its name in TeX, and any other by its number."""
    letter, after = error.object[error.start], error.object[error.start + 1 : error.start + 2]
    spelling = tex.sign(letter) or ascii(letter)[1:-1]
    needs_gap = tex.sign(letter) and spelling[-1].isalpha() and after.isalnum()
    return spelling + (" " if needs_gap else ""), error.start + 1


@contextmanager
def _spelling(stream: object) -> Iterator[None]:
    """Formulas have letters that a narrow encoding lacks. A caller's stream is left as it was."""
    if not isinstance(stream, io.TextIOWrapper):
        yield
        return
    errors = stream.errors
    stream.reconfigure(errors=_SPELLED)
    try:
        yield
    finally:
        stream.reconfigure(errors=errors)


def _run(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="catlearn", description="String diagrams that are drawn, proved about and trained."
    )
    parser.add_argument("--version", action="version", version=f"catlearn {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="command")
    for name, summary in _COMMANDS.items():
        module = import_module(f"catlearn.cli.{name}")
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(_with_formulas_attached(argv))
    try:
        return args.run(args)
    except CatlearnError as error:
        print(f"catlearn {args.command}: {' '.join(str(error).split())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _with_formulas_attached(argv: Sequence[str]) -> list[str]:
    """Cross entropy starts with a minus, and on its own argparse would take it for an option."""
    words: list[str] = []
    for word in argv:
        if words[-1:] in (["--error"], ["--inverse"]) and not word.startswith("--"):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words
