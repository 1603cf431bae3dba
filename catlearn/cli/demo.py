"""``catlearn demo``: networks that are drawn, proved about and trained."""

from __future__ import annotations

import argparse

from catlearn._system import write_atomically


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        default="catlearn-demo.html",
        metavar="PAGE",
        help="the HTML page to write (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    from catlearn.cli.demo_findings import find_out
    from catlearn.cli.demo_report import account, page

    findings = find_out()
    print(account(findings))
    write_atomically(args.output, page(findings))
    print(f"Page      {args.output}")
    return 0 if findings.as_expected else 1
