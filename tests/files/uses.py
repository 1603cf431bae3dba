"""For each first word of a name in `pickled_kinds`, what a user does with such a thing.

Each function takes the one that was unpickled and a new one, and may write to the current folder.
"""

import re
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from catlearn import (
    Z2,
    CatlearnError,
    ErrorFunction,
    Free,
    L,
    Learn,
    Lens,
    Para,
    R,
    Run,
    interop,
    lenses,
    load,
    nn,
    optim,
    save,
    train,
)
from catlearn.formulas import Formulas
from catlearn.losses import quadratic
from tests.files import pickled_kinds as kinds
from tests.files.pickled_kinds import ROWS, M, U, X


def close(old, new):
    if isinstance(new, dict):
        assert old.keys() == new.keys()
        close([old[key] for key in new], list(new.values()))
    elif isinstance(new, tuple | list):
        for pair in zip(old, new, strict=True):
            close(*pair)
    elif isinstance(new, np.ndarray) and new.dtype == object:
        close(old.tolist(), new.tolist())
    elif isinstance(new, float | np.ndarray):
        np.testing.assert_allclose(np.array(old, float), np.array(new, float), 1e-9, 1e-12)
    else:
        assert old == new


def alike(old, new, *views):
    """Each view, an attribute's name or a function, gives the same of both."""
    for view in views:
        close(
            *(getattr(each, view) if isinstance(view, str) else view(each) for each in (old, new))
        )


def words(svg):
    """The text of a picture, wherever it is placed and however its lines break."""
    assert "<svg" in svg
    return sorted("".join("".join(re.findall(r">([^<]*)</(?:text|tspan)>", svg)).split()))


def picture(old, new):
    alike(old, new, lambda each: words(each.to_svg()))
    assert "tikzpicture" in old.to_tikz() and "digraph" in old.to_dot()


def maps(f):
    """The values of the maps of `f` at one point, or the refusal if they have none."""

    def ones(wires):
        values = tuple(np.ones(wire.shape, int) for wire in wires)
        return values[0] if len(values) == 1 else values

    try:
        f = f.at(**{str(dim): 2 for dim in f.dims}) if f.dims else f
        p, a = f.init(), ones(f.dom)
        if isinstance(f, Learn):
            return f.implement(p, a), f.update(p, a, ones(f.cod)), f.request(p, a, ones(f.cod))
        if isinstance(f, Para):
            return p, f.implement(p, a)
        return f.to_python() if isinstance(f, Lens | lenses.Span) else f.get(p, a)
    except CatlearnError as error:
        return type(error)


def morphism(old, new):
    assert old == new and hash(old) == hash(new) and old.isomorphic(new)
    alike(old, new, "dom", "cod", "params", "param_names", "name", lambda f: f.paths())
    if not isinstance(new, Free):
        alike(old, new, maps)
    assert "<svg" in (old @ new).to_svg()
    save("f.json", old)
    assert load("f.json")[0] == new


value = losses = close


def rule(old, new):
    assert old == new and old.reverse() == new.reverse()
    assert old.lhs.rewrite(old).isomorphic(new.rhs)
    picture(old, new)


def match(old, new):
    alike(old, new, "diagram", "rule", "result", "paths", repr)
    assert old.diagram.rewrite(old.rule, old) == new.result
    picture(old, new)


def steps(old, new):
    alike(old, new, lambda steps: [(each.rule, each.source, each.target) for each in steps])


def derivation(old, new):
    alike(old, new, "start", "end", lambda each: each.by(kinds.unit()).to_lean())
    steps(old.steps, new.steps)
    picture(old, new)


def theory(old, new):
    alike(old, new, "name", "boxes", "rules", list)
    assert all(each.lhs.matches(each) for each in old)
    picture(old.table(), new.table())


def functor(old, new):
    alike(old, new, lambda F: F(U @ X >> M), lambda F: F(X @ X))


def descent(old, new):
    alike(old, new, repr, lambda F: F(kinds.net()))


def bridge(old, new):
    f = Lens.id(R()) if new.source is Lens else new.source.box("f", X, X)
    alike(old, new, "source", "target", repr, lambda F: F(f))


def neurons(old, new):
    assert old == new and old.to_para("tanh") == new.to_para("tanh")
    picture(old, new)


def drawing(old, new):
    def saved(picture, suffix):
        try:
            picture.save(path := Path(f"picture.{suffix}"))
        except CatlearnError as error:  # not every picture has every format
            return type(error)
        text = path.read_text(encoding="utf-8")
        return words(text) if suffix == "svg" else bool(text)

    for suffix in ("svg", "tex", "dot", "drawio", "html"):
        assert saved(old, suffix) == saved(new, suffix), suffix
    assert "<svg" in old._repr_svg_()


def figure(old, new):
    drawing(old, new)
    old.save("picture.pdf")
    assert Path("picture.pdf").read_bytes().startswith(b"%PDF")


def page(old, new):
    assert "scale" in old._repr_html_() and repr(old) == repr(new)


def table(old, new):
    alike(old, new, list, repr, lambda rows: [row.wire for row in rows])
    assert "<table" in old._repr_html_()


def frame(old, new):
    alike(old, new, "caption", lambda each: words(each.to_svg()))
    assert "tikzpicture" in old.to_tikz()


def trace(old, new):
    table(old.table(), new.table())
    alike(old, new, lambda each: [frame.caption for frame in each.frames()])
    frame(old.frames(gradients=True)[-1], new.frames(gradients=True)[-1])
    old.save("trace.html")
    assert all(each.caption in old.to_html() for each in new.frames())
    assert "scale" in Path("trace.html").read_text(encoding="utf-8")


def formulas(old, new):
    # Formulas that were stored without the traced names of their inputs print with a for those.
    plain = Formulas(list(new._maps.values()))
    alike(old, plain, repr, lambda each: each.to_latex())
    alike(old, new, "params", "inputs")
    for name in ("implement", "update", "request"):
        close(getattr(old, name, None), getattr(new, name, None))


def verdict(old, new):
    alike(old, new, "status", "relabelled", "sides", lambda v: list(v.parts))
    # A verdict keeps the text that it was stored with.
    assert bool(old.claim) == bool(new.claim) and len(old.conditions) == len(new.conditions)
    assert old.status in str(old).lower() and old.to_html() and old.to_latex()
    assert bool(old.check()) == bool(new.check())
    assert (old.counterexample is None) == (new.counterexample is None)


def certificate(old, _):
    assert kinds.undone().check(old)


def counterexample(old, _):
    left, right = kinds.refuted().sides
    assert left.implement(old.params, old.inputs) == old.lhs != old.rhs
    assert right.implement(old.rhs_params, old.inputs) == old.rhs and repr(old) == old.description


def hypothesis(old, new):
    alike(old, new, bool, "status", "exceptions", "one_to_one", "onto")
    assert old.reason and repr(old) and old._repr_html_()


def error(old, new):
    assert old == new and old.hypothesis
    alike(old, new, "name", "domain", lambda e: (e.gradient(), e.inverse()))
    alike(old, new, lambda e: L(0.1, e)(kinds.scale()).update((0.5,), 1.0, 2.0))


def trained(loss=quadratic, optimizer=None):
    optimizer = optimizer or optim.sgd(0.1)
    return train(kinds.net(), ROWS, ROWS[:, :1], loss=loss, optimizer=optimizer).params


def implicit(old, new):
    assert float(old.inverse(1, 2)) == pytest.approx(float(new.inverse(1, 2)))


def loss(old, new):
    alike(old, new, "name", trained)


def constant(old, new):
    if isinstance(new, lenses.Bridge):
        bridge(old, new)
    elif isinstance(new, ErrorFunction):
        assert old == new and old.gradient() == new.gradient()
    else:
        alike(old, new, "name", lambda each: each.to_para(Z2(2) if "xor" in new.name else R(2)))


def optimiser(old, new):
    alike(old, new, "name", "rate", lambda each: trained(optimizer=each))


def schedule(old, new):
    alike(old, new, lambda each: (each.at(3), trained(optimizer=optim.sgd(each))))


def initialiser(old, new):
    alike(old, new, lambda start: nn.with_init(kinds.scale(), p=start).init())


def system(old, new):
    alike(old, new, "lens", "state_names", lambda each: each.step(each.init(), ROWS[1], [1]))
    assert old.to_learner() == new.to_learner() and "<svg" in old.draw()._repr_svg_()


def run(old, new):
    alike(old, new, "params", "state", "status", "steps", "epochs", "losses", "validation_losses")
    assert "<svg" in old.draw()._repr_svg_() and "<svg" in old.losses.to_svg()
    old.save("run.json")
    close(Run.load("run.json").losses, new.losses)


def model(old, new):
    alike(old, new, lambda each: each.learn([1, 2], [3, 5], (0.0, 0.0), 2))


def annotation(old, new):
    assert repr(old) == repr(new)


def elementwise(old, _):
    assert old(np.ones(2)).tolist() == [2, 2]


def method(old, new):
    alike(old, new, lambda call: call((2.0,), [3.0] if new.__name__ == "predict" else 3.0))


def networkx(old, new):
    assert nx.is_isomorphic(old, new)
    category = Learn if "odd" in str(new.nodes(data=True)) else Para
    assert category.from_networkx(old) == category.from_networkx(new)


def discopy(old, _):
    assert interop.from_discopy(old).implement((2,), 3) == 6


def graphviz(old, _):
    old.node("added")
    assert "scale" in old.source and "added" in old.source


def exception(old, new):
    with pytest.raises(type(new)) as caught:
        raise old
    assert str(caught.value)
    if isinstance(getattr(new, "run", None), Run):
        alike(old.run, new.run, "params", "status", "steps")
