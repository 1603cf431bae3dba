"""Calls into the Graphviz library: through pygraphviz, or in a browser through viz.js."""

from __future__ import annotations

import json
import sys
import threading
from contextlib import closing
from functools import lru_cache
from importlib import import_module
from typing import Any

from catlearn.errors import InputError, MissingExtraError

_ONE_AT_A_TIME = threading.Lock()  # Graphviz has global state


@lru_cache(maxsize=64)
def run_dot(source: str, attribute: str) -> tuple[int, ...]:
    """Lay out DOT `source`, and return an `attribute` of each of its nodes n0, n1, ...

    The value is rounded, and of a point such as "pos" only x is returned.
    """
    lay_out = _lay_out_with_viz if sys.platform == "emscripten" else _lay_out_with_pygraphviz
    with _ONE_AT_A_TIME:
        values = lay_out(source, attribute)
    return tuple(round(float(values[f"n{k}"].partition(",")[0])) for k in range(len(values)))


def render(source: str, engine: str, format: str) -> bytes:
    """Return the picture that Graphviz itself draws of DOT `source`, in the given format."""
    with _ONE_AT_A_TIME:
        if sys.platform == "emscripten":
            return _render_with_viz(source, engine, format).encode()
        with _parse(source) as graph:
            try:
                return graph.draw(format=format, prog=engine)
            except ValueError as error:
                raise InputError(
                    f"The Graphviz that comes with catlearn cannot make {format} with {engine}. "
                    "Try svg, or use f.draw(path)."
                ) from error


def _parse(source: str) -> closing[Any]:
    import pygraphviz

    return closing(pygraphviz.AGraph(string=source))


def _lay_out_with_pygraphviz(source: str, attribute: str) -> dict[str, str]:
    with _parse(source) as graph:
        graph.layout(prog="dot")
        return {str(node): node.attr[attribute] for node in graph}


def _lay_out_with_viz(source: str, attribute: str) -> dict[str, str]:
    parts = json.loads(_render_with_viz(source, "dot", "json0")).get("objects", [])
    return {part["name"]: part[attribute] for part in parts if attribute in part}


def _render_with_viz(source: str, engine: str, format: str) -> str:
    try:
        viz = import_module("viz")
    except ImportError:
        raise MissingExtraError(
            "In Pyodide, drawing needs Graphviz from the npm package @viz-js/viz. Before you draw, "
            'run this JavaScript: pyodide.registerJsModule("viz", await Viz.instance())'
        ) from None
    options = import_module("js").JSON.parse(json.dumps({"engine": engine, "format": format}))
    return viz.renderString(source, options)
