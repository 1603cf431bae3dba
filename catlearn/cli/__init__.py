"""The ``catlearn`` command. `arguments` declares the options, and each command has a module."""

from __future__ import annotations

import argparse
import codecs
import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from catlearn.cli.arguments import parse_arguments
from catlearn.errors import CatlearnError
from catlearn.notation import tex

__all__ = ["main"]

_ERROR_HANDLER = "catlearn.spelled"  # the name under which `_spell_character` is registered


def main(argv: Sequence[str] | None = None) -> int:
    """Run the ``catlearn`` command, and return its exit status.

    Args:
        argv: The words after ``catlearn``, by default those of the command line.

    Returns:
        0 for success; 1 if a claim is refuted, two models differ or the demo goes wrong; 2 if the
        input is refused, with the reason on standard error, or a comparison is unknown; 3 if a
        claim is unknown; 130 after Ctrl-C; and 141 if the reader of the output has gone.

    Raises:
        SystemExit: For ``--help``, ``--version``, or options that cannot be parsed.
    """
    codecs.register_error(_ERROR_HANDLER, _spell_character)
    try:
        with _spell_unencodable(sys.stdout), _spell_unencodable(sys.stderr):
            return _run(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:  # as in `catlearn verify | head`. Python's status 1 would mean refuted.
        with suppress(OSError):
            sys.stdout.close()
        return 141


def _run(argv: Sequence[str]) -> int:
    args = parse_arguments(argv)
    try:
        return _run_command(args)
    except CatlearnError as error:
        print(f"catlearn {args.command}: {' '.join(str(error).split())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _run_command(args: argparse.Namespace) -> int:
    # Each command loads whole subsystems, so only the one that was asked for is imported.
    if args.command == "demo":
        from catlearn.cli.demo import run
    elif args.command == "verify":
        from catlearn.cli.verify import run
    elif args.command == "compare":
        from catlearn.cli.compare import run
    else:
        from catlearn.cli.draw import run
    return run(args)


@contextmanager
def _spell_unencodable(stream: object) -> Iterator[None]:
    """Inside the block, have `stream` spell out the characters that its encoding lacks."""
    if not isinstance(stream, io.TextIOWrapper):
        yield
        return
    errors = stream.errors
    stream.reconfigure(errors=_ERROR_HANDLER)
    try:
        yield
    finally:
        stream.reconfigure(errors=errors)


def _spell_character(error: Any) -> tuple[str, int]:
    """Handle an encoding error: write the character's name in TeX, or else its escape in Python."""
    character, end = error.object[error.start], error.start + 1
    spelling = tex.sign(character)
    if not spelling:
        return ascii(character)[1:-1], end
    runs_on = spelling[-1].isalpha() and error.object[end : end + 1].isalnum()
    return (spelling + " " if runs_on else spelling), end
