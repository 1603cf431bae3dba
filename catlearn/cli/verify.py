"""``catlearn verify``: check Theorem III.2. The exit status is 0 only when it is proved."""

from __future__ import annotations

import argparse
import re

import sympy as sp

from catlearn import losses
from catlearn._deadline import OutOfTimeError, run_within
from catlearn._system import write_atomically
from catlearn.cli.formula_parser import parse
from catlearn.errors import InputError, LimitError, short_repr
from catlearn.hypothesis.error_function import ErrorFunction, require_admissible
from catlearn.laws.theorem import verify_theorem

_STATUS = {"proved": 0, "refuted": 1, "unknown": 3}  # 2 is for input that is refused
_SECONDS_TO_READ = 5


def run(args: argparse.Namespace) -> int:
    """Print the verdict, write the files that were asked for, and return the exit status."""
    try:
        error = run_within(_SECONDS_TO_READ, lambda: _read_error(args))
    except OutOfTimeError:
        raise LimitError(f"The formula took more than {_SECONDS_TO_READ} s to read.") from None
    verdict = verify_theorem(error, timeout=args.timeout)
    print(verdict, flush=True)
    if args.latex is not None:
        write_atomically(args.latex, verdict.to_latex())
    if args.lean is not None and verdict:
        verdict.to_lean(args.lean)
    return _STATUS[verdict.status]


def _read_error(args: argparse.Namespace) -> ErrorFunction | None:
    """Return the error function that the options describe, or None for an arbitrary one."""
    if args.error is None:
        if args.inverse is not None or args.domain is not None:
            raise InputError("--inverse and --domain describe an error. Give it with --error.")
        return None
    x, y, g = sp.symbols("x y g", real=True)
    return ErrorFunction(
        _read_formula(args.error, x, y),
        x,
        y,
        inverse=None if args.inverse is None else sp.Lambda((x, g), parse(args.inverse, [x, g])),
        domain=None if args.domain is None else _parse_interval(args.domain),
        name=" ".join(args.error.split()),
    )


def _read_formula(text: str, x: sp.Symbol, y: sp.Symbol) -> sp.Expr:
    """Return e(x, y), from a name in `catlearn.losses` or from a formula."""
    name = re.sub(r"[- ]", "_", text.strip().lower())
    if name not in losses.__all__:
        return parse(text, [x, y])
    loss = getattr(losses, name)
    if not isinstance(loss, ErrorFunction):
        # This refuses a loss that is not a sum over coordinates, and gives the reason.
        loss = require_admissible(loss)
    return loss(x, y)


def _parse_interval(text: str) -> sp.Set:
    """Return the interval that is written like "(0, 1)" or "[0, inf)"."""
    if match := re.fullmatch(r"([\[(])([^,]+),([^,]+)([])])", text.strip()):
        opening, low_text, high_text, closing = match.groups()
        low, high = _parse_endpoint(low_text), _parse_endpoint(high_text)
        if low < high:
            return sp.Interval(low, high, opening == "(", closing == ")")
    raise InputError(
        f'--domain is an interval such as "(0, 1)" or "[0, inf)", not {short_repr(text)}.'
    )


def _parse_endpoint(text: str) -> sp.Expr:
    if match := re.fullmatch(r"\s*(?:([-−])|\+)?\s*(?:inf|oo|∞)\s*", text):
        return -sp.oo if match[1] else sp.oo
    return parse(text, [])
