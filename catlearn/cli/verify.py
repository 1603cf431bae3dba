"""``catlearn verify``: check Theorem III.2. The exit status is 0 only when it is proved."""

from __future__ import annotations

import argparse
import re
from typing import TYPE_CHECKING

from catlearn._system import write_atomically
from catlearn.errors import InputError, LimitError, short_repr

if TYPE_CHECKING:
    import sympy as sp

    from catlearn.hypothesis.error_function import ErrorFunction

_STATUS = {"proved": 0, "refuted": 1, "unknown": 3}  # 2 is for input that is refused
_SECONDS_TO_READ = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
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


def run(args: argparse.Namespace) -> int:
    from catlearn._deadline import OutOfTimeError, run_within

    try:
        error = run_within(_SECONDS_TO_READ, lambda: _error(args))
    except OutOfTimeError:
        raise LimitError(f"The formula took more than {_SECONDS_TO_READ} s to read.") from None

    from catlearn.laws.theorem import verify_theorem

    verdict = verify_theorem(error, timeout=args.timeout)
    print(verdict, flush=True)
    if args.latex is not None:
        write_atomically(args.latex, verdict.to_latex())
    if args.lean is not None and verdict:
        verdict.to_lean(args.lean)
    return _STATUS[verdict.status]


def _error(args: argparse.Namespace) -> ErrorFunction | None:
    import sympy as sp

    from catlearn import losses
    from catlearn.cli.formula_parser import parse
    from catlearn.hypothesis.error_function import ErrorFunction, require_admissible

    if args.error is None:
        if args.inverse is not None or args.domain is not None:
            raise InputError("--inverse and --domain describe an error. Give it with --error.")
        return None
    x, y, g = sp.symbols("x y g", real=True)
    name = re.sub(r"[- ]", "_", args.error.strip().lower())
    if name in losses.__all__:
        shipped = getattr(losses, name)
        # A loss that is not a sum over coordinates is refused there, with the reason.
        expr = (shipped if isinstance(shipped, ErrorFunction) else require_admissible(shipped))(
            x, y
        )
    else:
        expr = parse(args.error, [x, y])
    stated = None if args.inverse is None else parse(args.inverse, [x, g])
    return ErrorFunction(
        expr,
        x,
        y,
        inverse=None if stated is None else sp.Lambda((x, g), stated),
        domain=None if args.domain is None else _interval(args.domain),
        name=" ".join(args.error.split()),
    )


def _interval(text: str) -> sp.Set:
    import sympy as sp

    from catlearn.cli.formula_parser import parse

    def end(number: str) -> sp.Expr:
        if match := re.fullmatch(r"\s*(?:([-−])|\+)?\s*(?:inf|oo|∞)\s*", number):
            return -sp.oo if match[1] else sp.oo
        return parse(number, [])

    match = re.fullmatch(r"([\[(])([^,]+),([^,]+)([])])", text.strip())
    if match is None or not end(match[2]) < end(match[3]):
        raise InputError(
            f'--domain is an interval such as "(0, 1)" or "[0, inf)", not {short_repr(text)}.'
        )
    return sp.Interval(end(match[2]), end(match[3]), match[1] == "(", match[4] == ")")
