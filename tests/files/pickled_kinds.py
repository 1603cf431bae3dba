"""What `pickles/every kind.pickle` holds: each kind of thing that the second release can pickle.

The file maps a name to the bytes of one pickle. The first word of the name says how the thing is
used. Pickles name the functions and classes defined here, so these keep their names.

That release cannot pickle `Loss.of`, `ops.primitive`, an optimiser other than `sgd` at a fixed
rate, `lenses.reverse` or most array functions of `ops`, so the file has none of them.
"""

import inspect
import tempfile
import warnings
from functools import reduce
from pathlib import Path

import numpy as np
import sympy as sp

import catlearn
from catlearn import (
    Z2,
    Derivation,
    Equation,
    ErrorFunction,
    Free,
    Functor,
    L,
    Learn,
    Lens,
    Para,
    ParaLens,
    R,
    Rule,
    Ty,
    Z,
    dims,
    interop,
    laws,
    lenses,
    losses,
    model,
    nn,
    ops,
    optim,
    prove,
    teaching,
    theories,
    train,
)

p, a, b, x, y = sp.symbols("p a b x y", real=True)
eps = sp.Symbol("eps", positive=True)
X, (n, T) = Ty("X"), dims("n T")
M, U = Free.box("m", X @ X, X), Free.box("u", Ty(), X, dot="white")
ROWS = np.arange(8).reshape(4, 2) / 10


def scale():
    return Para.from_sympy("scale", p * a, params=[p], inputs=[a])


def net():
    return nn.dense(2, 1, "tanh")


def stack():
    first, second = (nn.activation("tanh", 2).named("layer") for _ in range(2))
    return first >> second >> nn.reshape(R(2), 1, 2) >> nn.activation("relu", R(1, 2)).named("head")


def towers():
    left, right = nn.activation("tanh").named("left"), Para.sum(R()).named("right")
    return left @ R() >> right


def odd():
    maps = {"implement": a + p, "update": p + a * b, "request": b - p}
    return Learn.from_sympy("odd", **maps, params=[p], inputs=[a], targets=[b])


def unit():
    return Rule("unit", U @ X >> M, Free.id(X))


def derivation():
    return Derivation(unit().lhs >> unit().lhs).by(unit())


def on(dom, *functions):
    return [Para.from_callable(function, dom) for function in functions]


def traced(function, dom):
    return lambda: Para.from_callable(function, dom)


def arrays(W, k):
    rows = ops.softmax(W @ W.T, 0)[::-1, 0] + W[k].max() + ops.logsumexp(W) + ops.log_softmax(W[0])
    left, right = ops.split(ops.concatenate([rows, np.array([0.1, -2.5])]), 2)
    return ops.broadcast_to(left * right, (3, 2)).reshape(6).sum()


def lookup(W, k):
    return W[k][1:]


def ordering(z):
    return ops.sort(ops.roll(z, 1)) + ops.one_hot(ops.argmax(z), 3) + ops.cumsum(z)


def functions(z):
    named = (ops.sigmoid, ops.softplus, ops.relu, ops.step, ops.log1p, ops.expm1, ops.floor)
    return [f(z) for f in (*named, ops.gelu, ops.sign)] + [ops.where(z > 0, z % 2, z // 2)]


def wires(_):
    return R()


def boxes(box):
    return Para.sum(R()) if box.name == "m" else Para.zero(R())


def functor():
    return Functor({X: R()}, {M: Para.sum(R()), U: Para.zero(R())}, into=Para)


def distance(output, label):
    return ((output - label) ** 2).sum()


def descend(p, d):
    return p + d


def drift(p, s, d):
    return p + s + d, d


def halving(t):
    return 1 / (1 + t)


def as_it_is(f):
    return f


class Line(model.Model):
    def predict(x, p):
        return p[0] * x + p[1]

    def loss(ys_pred, ys):
        return ((ys_pred - ys) ** 2).sum(0)

    def update(p, g):
        return p - 0.01 * g


@model.op
def doubled(z: float) -> float:
    return 2 * z


def system():
    return lenses.System(net(), losses.quadratic, optim.momentum(0.1))


def trace():
    return L(0.1)(scale()).trace((2,), 1, 5)


def run_of(**options):
    options |= {"loss": losses.quadratic, "optimizer": optim.adam(0.1), "batch_size": 2}
    return train(net(), ROWS, ROWS[:, :1], validation=(ROWS, ROWS[:, 1:]), **options)


TRAININGS = {
    "run of a net": run_of,
    "run of a learner": lambda **more: train(L(0.1)(scale()), [1, 2], [3, 5], **more),
    "run in fractions": lambda **more: train(L(0.1)(scale()), [1, 2], [3, 5], exact=True, **more),
}


def raised(action):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            action()
    except Exception as error:
        return error
    raise AssertionError("Nothing was raised.")


def interrupt(*_):
    raise KeyboardInterrupt


def used(value, *uses):
    """`value`, with whatever it keeps from those uses."""
    for use in uses:
        use(value)
    return value


def used_morphism(f):
    f.predict(f.init(), ROWS)
    return used(f, hash, repr, lambda f: (f.to_svg(), f.formulas(), f.isomorphic(f), f.boxes))


def refuted():
    return prove(scale(), scale() >> nn.activation("square"))


def composed(F):
    return prove(F(scale() >> scale()), F(scale()) >> F(scale()))


def undone():
    return prove(*on(R(), lambda z: ops.exp(ops.log(z)), lambda z: z))


def from_torch():
    import torch

    layers = torch.nn.Linear(2, 1), torch.nn.ReLU(), torch.nn.Dropout()
    return interop.from_torch(torch.nn.Sequential(*layers).eval(), torch.zeros(1, 2))[0]


def bits_from_torch():
    import torch

    class Bits(torch.nn.Module):
        def forward(self, k):
            return (k ^ 6 | k) & (k ^ 6)

    return interop.from_torch(Bits(), torch.tensor([5, 3]))[0]


def from_onnx(signature, body):
    import onnx

    text = f'<ir_version: 9, opset_import: ["": 18]> g {signature} {{ {body} }}'
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        onnx.save(onnx.parser.parse_model(text), path := Path(folder, "g.onnx"))
        return interop.from_onnx(path)[0]


# Only making these needs an extra. Each has its parameters, an input, and the output there.
IMPORTS = {
    "import from torch": (from_torch, (([[1.0, 2.0]], [3.0]), [[1.0, 1.0]], [[6.0]])),
    "import from onnx": (
        lambda: from_onnx(
            "(float[2] x) => (int64[2] y)",
            "k = Cast<to=7>(x) c = Constant<value=int64 {2}>() y = Div(k, c)",
        ),
        ((), [5.5, 9.0], [2, 4]),
    ),
    "import with bitwise operations": (bits_from_torch, ((), [5, 3], [3, 5])),
    "import with an opaque box": (
        lambda: from_onnx("(float[2] x) => (float[2] y)", "y = RandomNormalLike(x)"),
        None,
    ),
}

SAMPLES = {
    "morphism from sympy": scale,
    "morphism with a constant": lambda: Para.from_sympy(
        "kink",
        sp.Piecewise((eps * a, a > 0), (sp.Function("g")(a), True)),
        inputs=[a],
        constants=[eps],
    ),
    "morphism on arrays": traced(arrays, R(2, 2) @ Z()),
    "morphism that scatters": lambda: lenses.reverse_derivative(traced(lookup, R(2, 2) @ Z())()),
    "morphism that orders": traced(ordering, R(3)),
    "morphism of functions": traced(functions, R()),
    "morphism of a primitive": traced(lambda z: ops.primitive("cube", x**3, x)(z), R()),
    "morphism that pools": lambda: lenses.reverse_derivative(nn.max_pool(R(1, 2, 2), 2)),
    "morphism that convolves": lambda: nn.conv1d(R(1, 3), 1, 2, padding=1),
    "morphism with dims": traced(lambda z: ops.eye(n) @ ops.shuffle(z), R(n)),
    "morphism that counts": traced(lambda z: ops.cumsum(z) + ops.one_hot(ops.argmax(z), n), R(n)),
    "morphism causal": lambda: nn.attention(R(T, 1), causal=True),
    "value remainders": lambda: traced(lambda k: 2 * (k % 3) % 5, Z())().formulas().implement,
    "morphism that loops": lambda: traced(lambda h, z: h * z, R() @ R())().scan(T),
    "morphism with noise": lambda: nn.dropout(2, 0.5),
    "morphism in training": lambda: nn.in_training(nn.dropout(2, 0.5)),
    "morphism with statistics": lambda: nn.batch_norm(2),
    "morphism on bits": lambda: Para.copy(Z2(2)) >> Para.sum(Z2(2)),
    "morphism tied": lambda: (scale() >> scale().named("inner")).tie(0, 1),
    "morphism arbitrary": lambda: lenses.reverse_derivative(Para.box("f", X, X, Ty("P"))),
    "morphism that learns": lambda: L(0.1)(scale()) >> odd(),
    "morphism of any error": lambda: L(eps, ErrorFunction.arbitrary())(scale()),
    "morphism perceptron": lambda: lenses.perceptron(2, 1),
    "morphism arbitrary learner": lambda: Learn.box("A", X, X, Ty("P")),
    "morphism lens": lambda: (
        odd().to_lens() @ scale().reverse() @ Lens.copy(lenses.pair(R(2), R()))
    ),
    "morphism parametric lens": lambda: ParaLens.from_lens(scale().reverse(), R()),
    "morphism span": lambda: lenses.learn_to_span(odd()),
    "morphism free": lambda: (U @ X >> M).named("block"),
    "morphism of a model": lambda: Line.to_learner(1.0, 3.0, (0.0, 0.0)),
    "morphism after use": lambda: used_morphism(net()),
    "morphism learner after use": lambda: used_morphism(L(0.1)(net())),
    "value object": lambda: R(2, n) @ Z() @ Z2(2) @ X @ lenses.forward(R()) @ lenses.backward(R()),
    "value unit object": Ty,
    "value dims": lambda: (n, 2 * T + 1),
    "value tensor": lambda: model.Tensor([1.0, 2.0]),
    "value dataset": lambda: [each[:2] for each in catlearn.datasets.iris()],
    "value learnt by a model": lambda: Line.learn([1, 2], [3, 5], (0.0, 0.0), 1, debug=True),
    "value state of a system": lambda: system().init(),
    "value row": lambda: trace().table()[0],
    "value expressions": lambda: traced(functions, R())().formulas().implement,
    "rule": unit,
    "rule reversed": lambda: unit().reverse(),
    "rule from a derivation": lambda: derivation().to_rule("lemma"),
    "match": lambda: derivation().start.matches(unit())[1],
    "match after use": lambda: used(
        derivation().start.matches(unit())[0], lambda match: (match.result, match.to_svg())
    ),
    "derivation": derivation,
    "steps of a derivation": lambda: derivation().steps,
    "theory": lambda: theories.monoid(X),
    "functor of tables": functor,
    "functor of functions": lambda: Functor(wires, boxes, into=Para),
    "functor after use": lambda: used(functor(), lambda F: F(M)),
    "functor composite": lambda: functor() >> L(0.1),
    "descent": lambda: L(0.1, losses.cross_entropy),
    "descent after use": lambda: used(L(0.1), lambda F: F(scale())),
    "descent then a bridge": lambda: L(0.1) >> lenses.learn_to_span,
    "bridge": lambda: lenses.Bridge("same", Para, Para, as_it_is),
    "picture equation": lambda: Equation(scale(), scale() >> scale(), symbol="≠"),
    "picture of laws": lambda: laws.picture(undone()),
    "neurons": lambda: nn.NNet([2, 1]),
    "drawing of a net": lambda: net().draw(depth=1, types=True, theme="dark"),
    "drawing after use": lambda: used(scale().draw(), lambda drawing: drawing._repr_svg_()),
    "drawing of an open learner": lambda: L(0.1)(scale()).draw(opened=True),
    "drawing folded": lambda: stack().draw(fold=True, hide="plumbing"),
    "drawing grouped": lambda: stack().draw(group={"body": "layer*"}, highlight="head"),
    "drawing of towers": lambda: towers().draw(beside=("left", "right")),
    "drawing of an equation": lambda: Equation(M, M).draw(),
    "drawing of a rule": lambda: unit().draw(),
    "drawing of a match": lambda: unit().lhs.matches(unit())[0].draw(),
    "drawing of a derivation": lambda: derivation().draw(),
    "drawing of a theory": lambda: theories.monoid(X).table().draw(),
    "drawing of neurons": lambda: nn.NNet([2, 1]).draw(),
    "drawing of a frame": lambda: trace().frames()[1].draw(),
    "drawing of losses": lambda: run_of(epochs=2).losses.draw(),
    "drawing of a run": lambda: run_of(epochs=2).draw(),
    "drawing of a plot": lambda: teaching.plot({"rise": ([0, 1], [1, 2])}, "t", "h", dots=["rise"]),
    "drawing of images": lambda: teaching.images([np.eye(2)], ["eye"]),
    "figure of a net": lambda: net().figure("4in", show=["params"], legend=True),
    "figure with mathematics": lambda: scale().figure("4in", labels={"scale": "$x^2$"}),
    "figure folded": lambda: stack().figure("4in", "9in"),
    "figure grouped": lambda: stack().figure("6in", group={"body": "layer*"}, hide="head"),
    "figure of towers": lambda: towers().figure("4in", beside=("left", "right")),
    "figure of an equation": lambda: Equation(M, M).figure("4in"),
    "figure of neurons": lambda: nn.NNet([2, 1]).figure("4in"),
    "figure of a frame": lambda: trace().frames()[1].figure("6in"),
    "figure with skips": lambda: nn.residual(
        nn.residual(nn.residual(net() >> nn.dense(1, 2)))
    ).figure("6in", depth=3),
    "figure of a learner": lambda: L(0.1)(scale()).figure("6in", opened=True),
    "figure of a derivation": lambda: derivation().figure("6in"),
    "page": lambda: scale().draw().explore(),
    "trace": trace,
    "trace of blocks after use": lambda: used(
        L(0.1).layerwise(scale().named("inner")).trace((2,), 1, 5, depth=1),
        lambda trace: trace.to_html(),
    ),
    "frame after use": lambda: used(trace().frames()[1], lambda frame: frame.to_svg()),
    "frame": lambda: trace().frames(gradients=True)[-1],
    "table": lambda: trace().table(),
    "formulas": lambda: L(0.1)(scale()).formulas(),
    "formulas after use": lambda: used(
        L(0.1)(net()).formulas(), repr, lambda each: (each.to_latex(), each.update)
    ),
    "formulas of functions after use": lambda: used(
        lenses.reverse_derivative(traced(lambda W: ops.softmax(W.T @ W[0]), R(2, 2))()).formulas(),
        repr,
    ),
    "formulas of matrices after use": lambda: used(
        traced(lambda z: (ops.diag(z), ops.broadcast_to(z.sum(), (2,))), R(2))().formulas(), repr
    ),
    "formulas of a model": Line.formulas,
    "verdict by structure": lambda: prove(M, M),
    "verdict by algebra": lambda: prove(*on(R(), lambda z: z + z, lambda z: 2 * z)),
    "verdict with a condition": undone,
    "verdict relabelled": lambda: prove(
        scale() @ scale() >> Para.swap(R(), R()), Para.swap(R(), R()) >> scale() @ scale()
    ),
    "verdict on all sizes": lambda: prove(
        *on(R(n), lambda z: z[1:].sum() + z[0], lambda z: z.sum())
    ),
    "verdict with a tolerance": lambda: prove(
        *on(R(), lambda z: 1.0000001 * z, lambda z: 1.0000002 * z), constant_tolerance=1e-6
    ),
    "verdict by rules": lambda: prove(derivation().start, Free.id(X), using=[unit()]),
    "verdict in parts": lambda: functor().respects([unit()]),
    "verdict of a law": lambda: lenses.learn_to_span.preserves_composition(),
    "verdict after use": lambda: used(undone(), lambda each: (each.check(), each.to_html())),
    "verdict of an exercise": lambda: teaching.check(*on(R(), lambda z: z * z, lambda z: z**2)),
    "verdict on learners": lambda: composed(L(0.1)),
    "verdict on any error": lambda: composed(L(eps, ErrorFunction.arbitrary())),
    "verdict refuted": refuted,
    "verdict refuted at a size": lambda: prove(*on(R(n), lambda z: z[0], lambda z: z.sum())),
    "verdict refuted by functions": lambda: prove(Para.box("f", X, X), Para.box("g", X, X)),
    "verdict unknown": lambda: prove(
        *on(R(), lambda z: ops.abs(z) + ops.erf(z) ** 2 > -1, lambda z: ops.exp(z) > z)
    ),
    "certificate": lambda: undone().certificate,
    "counterexample": lambda: refuted().counterexample,
    "hypothesis proved": lambda: losses.cross_entropy.hypothesis,
    "hypothesis refuted": lambda: losses.hinge.hypothesis,
    "error of a formula": lambda: ErrorFunction((x - y) ** 4, x, y, name="fourth power"),
    "error with an inverse": lambda: ErrorFunction(
        x - y * sp.log(x), x, y, inverse=lambda x, g: x * (1 - g), domain=sp.Interval.open(0, sp.oo)
    ),
    "error after use": lambda: used(
        ErrorFunction((x - y) ** 2, x, y), lambda error: (error.hypothesis, error.inverse())
    ),
    "implicit inverse after use": lambda: used(
        ErrorFunction((x - y) ** 6 + (x - y) ** 2, x, y), lambda error: error.inverse()
    ),
    "loss of a function": lambda: losses.Loss("distance", distance),
    "optimiser of a function": lambda: optim.Optimizer("descend", descend, rate=0.1),
    "optimiser with state": lambda: optim.Optimizer("drift", drift, state={"s": 0}, rate=0.1),
    "optimiser sgd": lambda: optim.sgd(0.1, weight_decay=0.1),
    "optimiser ascent": lambda: optim.sgd(0.1).ascent(),
    "schedule of a function": lambda: optim.Schedule(0.1, halving),
    "schedule cosine": lambda: optim.cosine(0.1, 9),
    "schedule in steps": lambda: optim.step_decay(0.1, 2),
    "schedule with a warmup": lambda: optim.warmup(0.1, 2),
    "initialiser constant": lambda: nn.constant(2),
    "initialiser normal": lambda: nn.normal(0.5),
    "initialiser uniform": lambda: nn.uniform(0.5, 1),
    "system": system,
    "system after use": lambda: used(system(), lambda each: each.step(each.init(), ROWS[1], [1])),
    **TRAININGS,
    "run of a model": lambda: Line.train([1, 2], [3, 5], (0.0, 0.0), 2),
    "run after use": lambda: used(run_of(), repr, lambda run: (run.losses, run.draw())),
    "losses": lambda: run_of(epochs=2).losses,
    "model": Line,
    "model class": lambda: Line,
    "annotation": lambda: model.Tensor[model.float32][[2]],
    "annotation without a shape": lambda: model.Tensor[float],
    "elementwise helper": lambda: doubled,
    "method implement": lambda: scale().implement,
    "method predict": lambda: scale().predict,
    "networkx of a net": lambda: net().to_networkx(),
    "networkx of a learner": lambda: (L(0.1)(scale()) >> odd()).to_networkx(),
    "discopy": lambda: interop.to_discopy(scale()),
    "graphviz": lambda: scale().to_graphviz(),
    "exception of composition": lambda: raised(lambda: M >> M),
    "exception of the hypothesis": lambda: raised(lambda: L(0.1, losses.hinge)),
    "exception of a kind": lambda: raised(lambda: Ty(3)),
    "exception of an input": lambda: raised(lambda: R(-1)),
    "exception of a limit": lambda: raised(lambda: nn.dense(9000, 9000).formulas().implement),
    "exception of a position": lambda: raised(lambda: R()[3]),
    "exception of a file": lambda: raised(lambda: catlearn.load("no such file.json")),
    "exception of a method": lambda: raised(lambda: scale().update),
    "exception of a map": lambda: raised(lambda: scale().formulas().update),
    "exception of a part": lambda: raised(lambda: functor().respects([unit()])["absent"]),
    "exception of sympy": lambda: raised(traced(sp.sin, R())),
    "exception of tracing": lambda: raised(traced(lambda z: z.tolist(), R(2))),
    "exception of divergence": lambda: raised(
        lambda: train(L(1e100)(scale()), [1e100], [1], epochs=5)
    ),
    "exception of an interruption": lambda: raised(
        lambda: train(L(0.1)(scale()), [1], [1], epochs=2, callback=interrupt)
    ),
}


def public(path):
    """What a name such as ``nn.dense`` or ``Para.from_sympy`` stands for."""
    return reduce(getattr, path.split("."), catlearn)


def public_paths(module=catlearn, prefix=""):
    """Every public name, and every public method of a public class."""
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from public_paths(value, f"{name}.")
            continue
        yield prefix + name
        if inspect.isclass(value) and value.__module__.startswith("catlearn"):
            for method, _ in inspect.getmembers(value, inspect.isroutine):
                if not method.startswith("_") and not hasattr(Exception, method):
                    yield f"{prefix}{name}.{method}"
