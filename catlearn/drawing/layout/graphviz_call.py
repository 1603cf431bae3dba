"""The call into Graphviz: through pygraphviz, or in a browser through viz.js."""

from __future__ import annotations

import json
import sys
import threading
from functools import lru_cache
from importlib import import_module

from catlearn.errors import MissingExtraError

_ONE_AT_A_TIME = threading.Lock()  # Graphviz has global state


@lru_cache(maxsize=64)
def run_dot(source: str, attribute: str) -> tuple[int, ...]:
    """The first number of that attribute, for each of the nodes n0, n1, ... after layout."""
    lay_out = _with_viz if sys.platform == "emscripten" else _with_pygraphviz
    with _ONE_AT_A_TIME:
        values = lay_out(source, attribute)
    return tuple(round(float(values[f"n{k}"].partition(",")[0])) for k in range(len(values)))


def _with_pygraphviz(source: str, attribute: str) -> dict[str, str]:
    import pygraphviz

    graph = pygraphviz.AGraph(string=source)
    try:
        graph.layout(prog="dot")
        return {str(node): node.attr[attribute] for node in graph}
    finally:
        graph.close()


def _with_viz(source: str, attribute: str) -> dict[str, str]:
    try:
        viz = import_module("viz")
    except ImportError:
        raise MissingExtraError(
            "In Pyodide, drawing needs Graphviz from the npm package @viz-js/viz. Before you draw, "
            'run this JavaScript: pyodide.registerJsModule("viz", await Viz.instance())'
        ) from None
    options = import_module("js").JSON.parse('{"format": "json0"}')
    parts = json.loads(viz.renderString(source, options)).get("objects", [])
    return {part["name"]: part[attribute] for part in parts if attribute in part}
