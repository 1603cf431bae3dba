"""Functor, into our categories and into others."""

import operator
import pickle
from functools import reduce
from random import Random

import numpy as np
import pytest

from catlearn import CatlearnError, Free, Functor, L, Learn, Para, R, Ty, lenses, nn
from tests.support.free_diagrams import GENERATORS, SIGNATURE, X, Y, diagram, with_blocks

f, m, d, u, *_ = GENERATORS


class Matrix:
    """Objects are dimensions, which have no @."""

    def __init__(self, array):
        self.array = np.asarray(array)
        self.dom, self.cod = self.array.shape

    @classmethod
    def id(cls, n):
        return cls(np.eye(n, dtype=int))

    @classmethod
    def swap(cls, a, b):
        return cls(np.eye(a * b, dtype=int).reshape(-1, a, b).transpose(0, 2, 1).reshape(a * b, -1))

    def __rshift__(self, other):
        return Matrix(self.array @ other.array)

    def __matmul__(self, other):
        return Matrix(np.kron(self.array, other.array))

    def __eq__(self, other):
        return np.array_equal(self.array, other.array)


def by_einsum(f, tensors, sizes):
    wiring, operands = f._wiring.flat, []
    for box, sources, targets in wiring.steps:
        operands += tensors[box.name], [*sources, *targets]
    ends = [len(wiring.types) + k for k in range(wiring.n_sources)]
    for k, end in enumerate(ends):
        operands += np.eye(sizes[wiring.types[k].name], dtype=int), [end, k]
    return np.einsum(*operands, 1, [], [*ends, *wiring.outputs], optimize="greedy").ravel()


def test_matrices_agree_with_einsum():
    random, sizes, draw = Random(0), {"X": 2, "Y": 3}, np.random.default_rng(0).integers
    shapes = {
        name: [[sizes[repr(w)[4]] for w in end] for end in ends] for name, ends in SIGNATURE.items()
    }
    tensors = {name: draw(-2, 3, dom + cod) for name, (dom, cod) in shapes.items()}
    boxes = {
        name: Matrix(tensors[name].reshape(int(np.prod(dom)), -1))
        for name, (dom, _) in shapes.items()
    }
    F = Functor({Ty(): 1, **sizes}, boxes, into=Matrix)
    assert (F(X), F(X @ Y @ X), F(Ty())) == (2, 12, 1)
    for _ in range(200):
        each = with_blocks(diagram(random, random.randint(0, 6), random.randint(0, 4)), random)
        if len(each.cod) < 8:
            assert F(each).array.ravel().tolist() == by_einsum(each, tensors, sizes).tolist()


def test_into_discopy():
    symmetric = pytest.importorskip("discopy.symmetric")
    x = symmetric.Ty("x")
    M, U = symmetric.Box("m", x @ x, x), symmetric.Box("u", symmetric.Ty(), x)
    F = Functor({X: x}, {m: M, u: U}, into=symmetric.Diagram)
    assert F(u @ X >> m) == U @ x >> M
    assert F(Free.swap(X, X) >> m) == symmetric.Diagram.swap(x, x) >> M
    assert (F(X @ X), F(Free.id(Ty()))) == (x @ x, symmetric.Id())
    with pytest.raises(CatlearnError, match="image of 'm' must be x @ x -> x"):
        Functor({X: x}, {m: U}, into=symmetric.Diagram)(m)


def test_functors_preserve_composition_and_products():
    random = Random(1)
    F = Functor({X: Y @ X, Y: Ty()}, lambda b: Free.box(b.name, F(b.dom), F(b.cod)))
    for _ in range(40):
        one = diagram(random, 5, 2)
        two = diagram(random, 5, 0) @ one.cod
        assert F(one >> two) == F(one) >> F(two) and F(one @ two) == F(one) @ F(two)
    assert F(Free.swap(X, X @ Y)) == Free.swap(Y @ X, Y @ X)


def test_what_is_not_mentioned_stays_and_so_do_blocks():
    image = Functor({}, {"f": d >> m})((f >> d).named("block") >> m)
    assert image == d >> m >> d >> m and image.paths("block.m") == ["block.m"]
    assert Functor({}, {"block": f})((d >> m).named("block")) == f


def test_each_occurrence_gets_its_own_parameters():
    layer = nn.dense(2, 2, "tanh")
    F = Functor({X: R(2)}, {f: layer, m: Para.sum(R(2))}, into=Para)
    assert F((f >> f).named("two") @ f >> m) == (layer >> layer) @ layer >> Para.sum(R(2))


def test_parameters_follow_their_wires():
    P = Ty("P")
    box = Para.box("layer", X, X, P).with_param_names("W")
    F = Functor(
        {X: R(2), P: R(2, 2)}, {"layer": Para.from_callable(lambda W, x: W @ x, R(2), R(2, 2))}
    )
    tied = (box >> Para.copy(X) >> box @ X >> Para.sum(X)).tie(0, 1)
    assert F(tied).param_names == tied.param_names
    assert F(tied).implement([[[1, 2], [0, 1]]], [1, 1]).tolist() == [8, 2]
    assert (
        Functor({}, lambda b: Free.box(b.name, b.params @ b.dom, b.cod), into=Free)(box).dom
        == P @ X
    )


def test_l_and_the_bridges_are_functors_and_compose():
    F, descend = Functor({X: R()}, {f: nn.scale()}, into=Para), L(0.1)
    assert isinstance(descend, Functor) and isinstance(lenses.reverse, Functor)
    assert (F >> descend)(f >> f) == descend(nn.scale() >> nn.scale())
    assert (F >> descend)(X) == R()
    whole = F >> lenses.reverse >> lenses.para_lens_to_learn >> Functor({}, {})
    assert type(whole(f)) is Learn
    assert pickle.loads(pickle.dumps(F >> descend))(f) == (F >> descend)(f)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Functor({}, {m: f})(m), "image of 'm' must be"),
        (lambda: Functor({X: Y}, {})(m), "no image for the box 'm'.*wires change"),
        (lambda: Functor({X: R()}, {}, into=Para)(m), "no image for the box 'm'"),
        (lambda: Functor({X: R()}, {m: Para.sum(R())})(m), "Pass into=Para"),
        (lambda: Functor({X @ X: X}, {}), "one wire"),
        (lambda: Functor({}, {f >> f: f}), "use a Rule"),
        (lambda: Functor({}, {}, into=int), "class with id"),
        (lambda: Functor({X: 2}, {})(f), "into="),
        (lambda: Functor({}, {f: Matrix.id(2)}, into=Matrix)(f), "no image for Ty"),
        (lambda: Functor({X: 3}, {f: Matrix.id(2)}, into=Matrix)(f), "must be 3 -> 3"),
        (lambda: Functor({X: 2}, {f: 5}, into=Matrix)(f), "must be a Matrix"),
        (lambda: Functor({}, {}) >> f, r"F\(f\)"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(CatlearnError, match=message):
        call()


def test_long_and_wide_diagrams_nest_no_function_deeply():
    class Function:
        def __init__(self, call, arity):
            self.call, self.arity = call, arity

        id = classmethod(lambda cls, _: cls(lambda a: a, 1))
        swap = classmethod(lambda cls, *_: cls(lambda a: a[::-1], 2))

        def __rshift__(self, other):
            return Function(lambda a: other.call(self.call(a)), self.arity)

        def __matmul__(self, other):
            n = self.arity
            return Function(lambda a: self.call(a[:n]) + other.call(a[n:]), n + other.arity)

    F = Functor({X: int}, {f: Function(lambda a: (a[0] + 1,), 1)}, into=Function)
    assert F(reduce(operator.rshift, [f] * 5000)).call((0,)) == (5000,)
    assert F(reduce(operator.matmul, [f] * 5000)).call((0,) * 5000) == (1,) * 5000
    order = Random(0).sample(range(200), 200)
    assert F(Free.permutation(X**200, order)).call(tuple(range(200))) == tuple(order)


def test_an_older_pickle_finds_the_class_in_the_diagram_package():
    assert pickle.loads(b"ccatlearn.diagram.functors\nFunctor\n.") is Functor


def test_structure_is_kept_within_free():
    A, B = Ty("A"), Ty("B")
    g = Free.box("g", A @ B, A @ B)
    for boxes in ({f: g}, lambda box: {"f": g}[box.name]):
        F = Functor({X: A @ B}, boxes)
        assert F(X.dual) == B.dual @ A.dual
        for build in (
            Free.cup, Free.cap, Free.copy, Free.zero, lambda x: Free.cup(x.dual),
            lambda x: Free.spider(x, 0, 0), lambda x: Free.spider(x.dual, 2, 3, "red"),
        ):  # fmt: skip
            assert F(build(X)) == build(A @ B)
        assert F(f.dagger()) == g.dagger() and F(f.trace(X)) == g.trace(A @ B)
        assert F(f.transpose()) == g.transpose()
    assert Functor({}, {f: f >> f})(f.dagger() >> d) == f.dagger() >> f.dagger() >> d
    assert Functor({}, {Free.sum(X): m})(Free.sum(X, 3)) == m @ X >> m


def test_structure_is_kept_into_para():
    layer = Free.box("layer", X, X, params=Y)
    scale = Para.from_callable(lambda p, a: p * a, R(), params=R())
    F = Functor({X: R(), Y: R()}, {"layer": scale}, into=Para)
    net = F((Free.copy(X, 3) >> layer @ layer @ X >> Free.sum(X, 3)).tie(0, 1))
    assert net.params == R() and net.implement((5,), 2) == 22
    with pytest.raises(CatlearnError, match="Para has no dual wires"):
        F(Free.cup(X))
    with pytest.raises(CatlearnError, match="no image for the box 'black spider'"):
        F(Free.spider(X, 2, 1))


def test_structure_is_kept_into_discopy():
    pytest.importorskip("discopy")
    from discopy import compact, frobenius, markov

    x = compact.Ty("x")
    box = compact.Box("f", x, x)
    F = Functor({X: x}, {f: box}, into=compact.Diagram)
    assert (F(X.dual), F(Free.cap(X)), F(Free.cup(X))) == (
        x.r,
        compact.Cup(x, x.r),
        compact.Cap(x.r, x),
    )
    assert F(f.dagger().trace(X)).to_hypergraph() == box.dagger().trace().to_hypergraph()
    y, z = frobenius.Ty("y"), markov.Ty("z")
    assert Functor({X: y}, {}, into=frobenius.Diagram)(Free.spider(X, 2, 3)) == frobenius.Spider(
        2, 3, y
    )
    G = Functor({X: z}, {}, into=markov.Diagram)
    assert G(Free.copy(X, 3) >> Free.sum(X, 3)) == markov.Copy(z, 3) >> markov.Merge(z, 3)
    with pytest.raises(CatlearnError, match="no image for the box 'red spider'"):
        Functor({X: y}, {}, into=frobenius.Diagram)(Free.spider(X, 2, 1, "red"))


def test_structure_is_kept_into_a_class_that_has_it():
    class WithCopies(Matrix):
        copy = classmethod(lambda cls, x, n: cls(np.eye(x**n, dtype=int)[[0, -1]]))

    F = Functor({X: 2}, {}, into=WithCopies)
    assert F(Free.copy(X)).array.tolist() == [[1, 0, 0, 0], [0, 0, 0, 1]]
    with pytest.raises(CatlearnError, match="no image for the box 'sum'"):
        F(Free.sum(X))
