"""From a networkx graph to Graphviz's own picture, with no `dot` to call."""

from pathlib import Path

import pytest

from catlearn import Para, nn


@pytest.fixture
def graph(monkeypatch):
    monkeypatch.setenv("PATH", "")
    return Para.from_networkx(nn.dense(2, 2, "tanh").to_networkx()).to_graphviz()


def test_pipe_and_the_notebooks_display(graph):
    assert b"tanh" in graph.pipe(format="svg")
    assert "tanh" in graph._repr_mimebundle_()["image/svg+xml"]
    assert "<img" in graph._repr_mimebundle_()["text/html"]  # all that an untrusted notebook shows
    assert b"node" in graph.copy().pipe(format="plain")


def test_render(graph, tmp_path):
    written = graph.render(tmp_path / "net", format="svg", cleanup=True)
    assert list(tmp_path.iterdir()) == [Path(written)] == [tmp_path / "net.svg"]
    assert b"tanh" in Path(written).read_bytes()
