"""A `graphviz.Digraph` that is rendered by the Graphviz installed with catlearn, not by a `dot`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, final

import graphviz

from catlearn._system import write_atomically
from catlearn.drawing.layout.graphviz_call import render
from catlearn.errors import InputError


@final
class Digraph(graphviz.Digraph):
    """`pipe`, `render`, `view` and the notebook's display all end in one of these three hooks."""

    @property
    def _pipe_lines(self) -> Callable[..., bytes]:
        return _pipe

    @property
    def _pipe_lines_string(self) -> Callable[..., str]:
        return lambda *args, encoding, **options: _pipe(*args, **options).decode(encoding)

    @property
    def _render(self) -> Callable[..., str]:
        return _render_file


def _pipe(
    engine: str,
    format: str,
    lines: Iterable[str],
    renderer: str | None = None,
    formatter: str | None = None,
    neato_no_op: int | None = None,
    **_: Any,
) -> bytes:
    engine = ("nop2" if neato_no_op == 2 else "nop") if neato_no_op else engine
    return render("".join(lines), engine, ":".join(filter(None, [format, renderer, formatter])))


def _render_file(
    engine: str,
    format: str,
    source: str,
    outfile: str | None = None,
    raise_if_result_exists: bool = False,
    overwrite_filepath: bool = False,
    **options: Any,
) -> str:
    suffixes = filter(None, [options["formatter"], options["renderer"], format])
    target = Path(outfile or ".".join([os.fspath(source), *suffixes]))
    if raise_if_result_exists and target.exists():
        raise graphviz.FileExistsError(f"output file exists: {os.fspath(target)!r}")
    if target.resolve() == Path(source).resolve() and not overwrite_filepath:
        raise InputError(f"The picture would overwrite its source, {source}. Give another outfile.")
    write_atomically(target, _pipe(engine, format, [Path(source).read_text("utf-8")], **options))
    return os.fspath(target)
