"""A `graphviz.Digraph` that renders with the Graphviz library, and so needs no `dot` program."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, final

import graphviz

from catlearn._system import write_atomically
from catlearn.drawing.formats.svg import as_image
from catlearn.drawing.layout.graphviz_call import render
from catlearn.errors import InputError


@final
class Digraph(graphviz.Digraph):
    """A graph whose `pipe`, `render`, `view` and notebook display run Graphviz in this process.

    The base class sends all of them through the three private hooks that are replaced here.
    """

    @property
    def _pipe_lines(self) -> Callable[..., bytes]:
        return _pipe

    @property
    def _pipe_lines_string(self) -> Callable[..., str]:
        return lambda *args, encoding, **options: _pipe(*args, **options).decode(encoding)

    @property
    def _render(self) -> Callable[..., str]:
        return _render_file

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        # JupyterLab shows saved SVG only in a trusted notebook, and HTML in any.
        svg = self.pipe(format="svg", encoding="utf-8")
        return {"image/svg+xml": svg, "text/html": as_image(svg, "String diagram")}

    def __repr__(self) -> str:
        return "<Digraph: a notebook shows it, and .source is its DOT text>"


def _pipe(
    engine: str,
    format: str,
    lines: Iterable[str],
    renderer: str | None = None,
    formatter: str | None = None,
    neato_no_op: int | None = None,
    **_: Any,
) -> bytes:
    """Return the rendered graph. This replaces `graphviz.pipe_lines`."""
    if neato_no_op:
        engine = "nop2" if neato_no_op == 2 else "nop"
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
    """Render the DOT file `source`, and return the new path. This replaces `graphviz.render`."""
    suffixes = filter(None, [options["formatter"], options["renderer"], format])
    target = Path(outfile or ".".join([os.fspath(source), *suffixes]))
    if raise_if_result_exists and target.exists():
        raise graphviz.FileExistsError(f"output file exists: {os.fspath(target)!r}")
    if target.resolve() == Path(source).resolve() and not overwrite_filepath:
        raise InputError(f"The picture would overwrite its source, {source}. Give another outfile.")
    write_atomically(target, _pipe(engine, format, [Path(source).read_text("utf-8")], **options))
    return os.fspath(target)
