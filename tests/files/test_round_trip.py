"""Save, then load."""

import importlib
import inspect
import json
import pkgutil
import random
import re
import subprocess
import sys
import typing
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import sympy as sp

import catlearn
from catlearn import CatlearnError, ErrorFunction, L, Learn, Lens, Para, R, Z, load, nn, save
from catlearn.build.layers import Layer
from catlearn.categories.morphism import Morphism
from catlearn.diagram.boxes import KINDS, Box
from catlearn.diagram.fusion.dots import Dot
from catlearn.diagram.fusion.graph import Boundary, ParameterPort, Strand
from catlearn.diagram.objects import Wire
from catlearn.diagram.terms import CATEGORIES
from catlearn.diagram.wiring import Block
from catlearn.drawing.sheet import Shown
from catlearn.files import container, fields, vocabulary
from catlearn.files.kinds import fields_of
from tests.files.samples import a, eps, p, samples, scale
from tests.support.random_diagrams import bare, coordinates, random_diagram, random_values

SAMPLES = samples()


@pytest.fixture(params=["f.json", "f.catlearn"])
def path(request, tmp_path):
    return tmp_path / request.param


def outline(wiring):
    """What equality ignores: blocks, the names of boxes and parameters, and starting values."""
    boxes = [
        (box.name, box.role, outline(box.inside) if type(box) is Block else None)
        for box, _, _ in wiring.steps
    ]
    return wiring.parameters, boxes


def bits(value):
    array = np.asarray(value)
    return (
        array.shape,
        array.tolist() if array.dtype == object else (array.dtype, array.tobytes()),
    )


def assert_same(loaded, f, params):
    g, values = loaded
    assert type(g) is type(f) and g == f and hash(g) == hash(f)
    assert outline(g._wiring) == outline(f._wiring)
    assert (values is None) == (params is None)
    for found, value in zip(values or (), params or (), strict=True):
        is_exact = isinstance(value, int | Fraction | sp.Expr)
        assert found == value if is_exact else bits(found) == bits(value)
        assert isinstance(found, sp.Expr if is_exact else type(value))


@pytest.mark.parametrize("name", SAMPLES)
def test_samples_come_back(name, path):
    save(path, *SAMPLES[name])
    assert_same(load(path), *SAMPLES[name])


@pytest.mark.parametrize("category", [Para, Lens, Learn])
@pytest.mark.parametrize("seed", range(10))
def test_random_diagrams_come_back_and_compute_the_same(category, seed, path):
    rng = random.Random(seed)
    inner = random_diagram(rng, category, smooth=True).named("inner")
    f = inner >> random_diagram(rng, category, inner.cod, layers=3)
    params = random_values(rng, f.params)
    save(path, f, params)
    g, values = load(path)
    assert g == f and outline(g._wiring) == outline(f._wiring)
    assert coordinates(values) == coordinates(params)
    x = bare(tuple(np.array(v, float) for v in random_values(rng, f.dom)))
    y = bare(tuple(np.array(v, float) for v in random_values(rng, f.cod)))
    run = {
        Para: lambda h: h.implement(params, x),
        Lens: lambda h: h.put(x, y),
        Learn: lambda h: h.update(params, x, y),
    }[category]
    assert coordinates(run(g)) == coordinates(run(f))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("count", [40, 3000])
def test_floats_keep_every_bit(dtype, count, path):
    noise = np.frombuffer(np.random.default_rng(0).bytes(count * 8), dtype)[:count]
    odd = np.array([-0.0, np.inf, -np.inf, np.nan, np.finfo(dtype).smallest_subnormal], dtype)
    params = noise, np.nan_to_num(noise), odd
    f = Para.box("f", R(), R(), R(count) @ R(count) @ R(5))
    save(path, f, params)
    assert_same(load(path), f, params)
    assert all(value.flags.writeable for value in load(path)[1])


def test_parameters_in_other_forms(path):
    f = Para.box("f", R(), R(), R(2, 2) @ R(2) @ R(3) @ Z(2)).with_param_names(*"wxyz")
    given = {
        "z": np.array([2**62 + 1, -1]),
        "y": [Fraction(1, 3), 0.1, sp.Float("0.1", 40)],
        "x": [0.1, 0.2],
        "w": np.arange(4.0).reshape(2, 2).astype(">f8").T,
    }
    save(path, f, given)
    w, x, y, z = load(path)[1]
    assert w.tolist() == [[0, 2], [1, 3]] and x.tolist() == [0.1, 0.2] and x.dtype == np.float64
    assert list(y) == given["y"] and type(y[1]) is float and z.tolist() == [2**62 + 1, -1]


def test_exact_training_results_stay_exact(path):
    learner = L(Fraction(1, 10))(nn.dense(1, 2, "sigmoid") >> nn.dense(2, 1, "tanh"))
    params = learner.update(([[1], [2]], [0, 1], [[1, -1]], [0]), [1], [0])
    save(path, learner, params)
    assert coordinates(load(path)[1]) == coordinates(params)


def _operation(name):
    operation = vocabulary.OPERATIONS[name]
    if operation.gives == "condition":
        given = {"number": [a, p], "condition": [a > 0, p < 1, a < p]}[operation.takes[0]]
        operands = [sp.And(*given[:2])] if name == "not" else given[: len(operation.takes)]
        return sp.Piecewise((a, operation.kind(*operands)), (p, True))
    return operation.kind(*[sp.Symbol("c"), p][: len(operation.takes)])


@pytest.mark.parametrize(
    "name", sorted(vocabulary.OPERATIONS.keys() - {"piece", "piecewise", "interval", "union"})
)
def test_each_operation_of_a_formula(name, tmp_path):
    f = Para.from_sympy("f", _operation(name), inputs=[p, a], constants=[sp.Symbol("c")])
    save(tmp_path / "f.json", f)
    assert load(tmp_path / "f.json")[0] == f


def test_symbols_functions_and_errors(path):
    symbols = [sp.Symbol("n", integer=True, nonzero=True), sp.Dummy("d"), sp.Symbol("eps"), eps]
    expr = sp.Add(*symbols) + sp.Function("g")(a, a**2)
    f = Para.from_sympy('\ud800 "ü"\n', expr, inputs=[a], constants=symbols)
    split = ErrorFunction((a - p) ** 2, a, p, domain=sp.Interval(0, 1) | sp.Interval.open(2, 3))
    for each in (
        catlearn.lenses.reverse_derivative(f),
        L(eps, ErrorFunction.arbitrary())(scale),
        L(1, split)(scale),
    ):
        save(path, each)
        assert load(path)[0] == each


ERRORS = [getattr(catlearn.losses, name) for name in catlearn.losses.__all__]


@pytest.mark.parametrize("error", [e for e in ERRORS if isinstance(e, ErrorFunction)], ids=repr)
def test_every_shipped_error_comes_back(error, path):
    system = catlearn.lenses.System(scale, error, catlearn.optim.adam()).lens
    for f in [system, L(0.1, error)(scale)] if error.hypothesis else [system]:
        save(path, f)
        assert load(path)[0] == f


def test_an_unbounded_range_of_labels_comes_back(path):
    save(path, L(0.1, catlearn.losses.poisson)(scale))
    learner, _ = load(path)
    assert catlearn.train(learner, [1], [1e6], params=(1e6,)).params == (1e6,)
    with pytest.raises(CatlearnError, match="between 0 and inf"):
        catlearn.train(learner, [1], [-1])


def test_depth_and_length_do_not_recurse(path):
    deep = long = scale
    for _ in range(3000):
        deep, long = deep.named("block"), long >> scale
    for f in (deep, long, L(1)(deep)):
        save(path, f)
        assert load(path)[0] == f


def test_even_the_simplest_morphism_is_saved_in_the_newest_version(tmp_path):
    save(tmp_path / "f.json", scale)
    assert json.loads((tmp_path / "f.json").read_bytes())["version"] == 3


def test_equal_contents_give_equal_bytes(path):
    save(path, *SAMPLES["arrays"])
    first = path.read_bytes()
    save(path, *load(path))
    assert path.read_bytes() == first


def test_an_archive_is_about_as_large_as_its_weights(tmp_path):
    net = nn.dense(500, 400, "relu") >> nn.dense(400, 10)
    params = [value.astype(np.float32) for value in net.init()]
    save(tmp_path / "net.catlearn", net, params)
    assert (tmp_path / "net.catlearn").stat().st_size < 1.01 * sum(v.nbytes for v in params)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("indent", [None, 4, "\t"])
def test_text_saved_again_by_an_editor(encoding, indent, tmp_path):
    for name in ("curved", "learner", "arrays"):
        save(tmp_path / "f.json", *SAMPLES[name])
        document = json.loads((tmp_path / "f.json").read_text())
        text = json.dumps(document, indent=indent, sort_keys=True, ensure_ascii=False)
        # JavaScript's tools write 2.0 as 2.
        text = re.sub(r"\.0\b", "", text).replace("\n", "\r\n")
        (tmp_path / "renamed.txt").write_bytes(text.encode(encoding))
        assert_same(load(tmp_path / "renamed.txt"), *SAMPLES[name])


def test_whole_numbers_written_with_a_point(tmp_path):
    save(path := tmp_path / "f.json", *SAMPLES["learner"])
    path.write_text(json.dumps(json.loads(path.read_text(), parse_int=float)))
    assert_same(load(path), *SAMPLES["learner"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Para.from_sympy("f", sp.zeta(a), inputs=[a]),), "Cannot save .* zeta"),
        ((Para.from_sympy("f", a**10**9, inputs=[a]),), "Cannot save .* digits"),
        ((scale, (1, 2)), "Expected 1 parameter"),
        ((scale, ([1, 2],)), "single number"),
        (("net",), "save.path, f, params."),
    ],
)
def test_a_refused_save_leaves_the_old_file(arguments, message, path):
    save(path, scale, (7,))
    with pytest.raises(CatlearnError, match=message):
        save(path, *arguments)
    assert load(path) == (scale, (7,)) and list(path.parent.iterdir()) == [path]


def test_a_save_that_fails_while_writing_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "f.catlearn"
    save(path, scale, (7,))
    monkeypatch.setattr(container, "MAX_ARCHIVE_BYTES", 2000)
    with pytest.raises(CatlearnError, match="an archive may take 2,000"):
        save(path, *SAMPLES["arrays"])
    assert load(path) == (scale, (7,)) and list(tmp_path.iterdir()) == [path]


def _import_every_module():
    for module in pkgutil.walk_packages(catlearn.__path__, "catlearn."):
        if not module.name.endswith("__main__"):
            try:
                importlib.import_module(module.name)
            except ModuleNotFoundError:  # it needs an extra
                continue


def _concrete(base):
    _import_every_module()
    found, pending = set(), [base]
    while pending:
        cls = pending.pop()
        pending += cls.__subclasses__()
        is_leaf = not cls.__subclasses__() and not inspect.isabstract(cls)
        if cls.__module__.startswith("catlearn.") and is_leaf:
            found.add(cls)
    return found


def test_the_format_has_a_name_for_everything_in_the_library():
    passing = {Layer, Shown, Boundary, Dot, ParameterPort, Strand}  # of L, pictures, fused graphs
    assert _concrete(Box) == {*KINDS.values(), *passing}
    assert _concrete(Morphism) == set(CATEGORIES.values())
    assert Wire._fields == ("kind", "shape", "name", "flow", "is_dual")
    assert set(typing.get_args(typing.get_type_hints(Wire)["kind"])) == set(fields.WIRE_KINDS)


def test_a_fresh_process_that_only_loads_knows_every_kind_of_box_and_category():
    code = (
        "from catlearn import load\n"
        "from catlearn.diagram import boxes, terms\n"
        "print(*boxes.KINDS, *terms.CATEGORIES, sep=',', end='')"
    )
    root = Path(catlearn.__file__).parents[1]
    known = subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).split(",")
    _import_every_module()
    assert sorted(known) == sorted([*KINDS, *CATEGORIES])


def test_the_manual_names_every_kind_field_and_operation():
    manual = (Path(__file__).parents[2] / "docs" / "files.md").read_text(encoding="utf-8")
    keys = {key for kind in KINDS for key in fields_of(kind)}
    names = {*KINDS, *keys, *CATEGORIES, *vocabulary.OPERATIONS, *vocabulary.CONSTANTS}
    assert not {name for name in names if f"`{name}`" not in manual}
