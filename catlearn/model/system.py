"""A model's methods and data, composed as parametric lenses and handed to the training loop."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, final

from catlearn.build.train_mode import to_train_mode
from catlearn.categories.lens import Lens
from catlearn.categories.para import Para
from catlearn.compile.evaluate import evaluate
from catlearn.data.columns import check_alignment, remember_columns
from catlearn.data.entries import is_symbolic
from catlearn.data.rows import on_wire, same_length
from catlearn.data.tables import read_table
from catlearn.data.values import convert_values, python_entries
from catlearn.diagram.builder import Builder
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import InputError
from catlearn.lenses.batches import vectorise
from catlearn.lenses.step import Parts, compose, step_wiring
from catlearn.model import trees
from catlearn.model.loss import reshaping, trace_loss
from catlearn.model.methods import Method, PytreeType
from catlearn.model.prediction import trace_predict
from catlearn.model.rule import UpdateRule
from catlearn.model.values import Values, check_finite, precision, read_leaves, wire_of
from catlearn.training.batch_runner import Data
from catlearn.training.engine import Training
from catlearn.training.run import Position, Run
from catlearn.training.settings import Settings


@final
class TracedPredict:
    """`predict`, traced for parameters like `p` and for one example of `xs`."""

    def __init__(self, predict: Method, xs: Values, p: Any, skip: int) -> None:
        with predict.blamed():
            self.p = read_leaves(predict.read(1, p, trees.never))
        self.params = self.p.signature()
        trace, self.example = trace_predict(predict, xs, self.params, skip)
        self.output = trace.result
        names = [trees.label(leaf, "p") for leaf in self.p.tree.leaves]
        self.para = Para._from_wiring(trace.wiring).with_param_names(*names)


@final
class TracedModel:
    """A whole model, traced for some data. With `batched` unset, `xs` and `ys` are one example."""

    def __init__(
        self,
        methods: dict[str, Method],
        xs: Any,
        ys: Any,
        p: Any,
        *,
        batched: bool = True,
        exact: bool = False,
    ) -> None:
        self._methods, self._batched, self._exact = methods, batched, exact
        self.xs = self._data(methods["predict"], 0, xs, "xs" if batched else "x")
        self.ys = self._data(methods["loss"], 1, ys, "ys" if batched else "y")
        self.rows = same_length(self.xs.by_place + self.ys.by_place) if batched else 1
        self.net = TracedPredict(methods["predict"], self.xs, p, int(batched))
        check_finite(self.net.p)
        self.rule = UpdateRule(methods["update"], methods["inflate"], methods["deflate"])
        self._wires = self.net.params.wires
        self._losses: dict[int, Para] = {}

    def parts(self, rows: int) -> Parts:
        """The lenses of one step. The rate sends back 1, so `update` receives the gradient."""
        net, loss = self.net.para, self._loss(rows)
        if self._batched:
            net = vectorise(net, rows)
        else:
            loss = _on_one_row(loss)
        named = zip(self._wires, net.param_names, strict=True)
        state = [Parameter(name) for leaf in named for name in self.rule.names(*leaf)]
        labels = [
            trees.label(leaf, self.ys.tree.leaves[0].place[:1]) for leaf in self.ys.tree.leaves
        ]
        loss = loss.with_param_names(*labels).named("loss")
        return compose(net.named("predict"), loss, 1, self.rule.lens(self._wires), state)

    def train(self, settings: Settings, *, debug: bool) -> Run:
        self._loss(min(settings.batch_size or self.rows, self.rows))  # its annotations count too
        stated = set().union(*(method.number_types for method in self._methods.values()))
        dtype = precision(stated, [self.net.p, self.xs, self.ys])
        numbers = None if self._exact else dtype
        if not self._exact and any(map(is_symbolic, python_entries(self.net.p.arrays))):
            raise InputError("p holds a symbol, so it has no numeric value. Pass exact=True.")
        start = convert_values(self.net.p.arrays, self._wires, numbers)
        deflation = self.rule.deflation(self._wires)
        columns = check_alignment(self.net.p.arrays, xs=self.xs.tables, ys=self.ys.tables)

        def params(state: Sequence[Any]) -> Any:
            arrays = convert_values(state, deflation.source_types, numbers)
            leaves = evaluate(deflation, arrays)
            remember_columns(leaves, columns if settings.epochs else None)
            return self.net.params.structure.build(leaves)

        noisy, noise = to_train_mode(self.net.para._wiring)

        def step(rows: int) -> Wiring:
            net = vectorise(Para._from_wiring(noisy), rows)
            return _step(net, self._loss(rows), self.rule.lens(self._wires), debug)

        inflation = self.rule.inflation(self._wires)
        state = convert_values(evaluate(inflation, start), inflation.target_types, numbers)
        data: Data = [*self.xs.arrays, *noise, *self.ys.arrays]
        first = Position.first(settings.seed)
        run = Training(step, state, data, settings, dtype, params, first).run()
        if not run.steps:  # deflate need not undo inflate to the last bit
            same = Wiring.of_permutation(self._wires, range(len(self._wires)))
            run.params = self.net.params.structure.build(evaluate(same, start))
        return run

    def history(self, run: Run) -> Any:
        """For each leaf, its state before each update and the gradient that it then received."""
        count = len(run.state)
        states, gradients = iter(run._records[:count]), run._records[count:]
        pairs = zip(self._wires, gradients, strict=True)
        leaves = [(self.rule.structure(wire).build(states), stack) for wire, stack in pairs]
        return self.net.params.structure.build(leaves)

    def _data(self, method: Method, position: int, value: Any, what: str) -> Values:
        tree = method.read(position, value, trees.tables, what)
        if not tree.leaves:
            raise InputError(f"{what} holds no data.")
        if not self._batched:
            return read_leaves(tree)
        arrays = []
        for leaf in tree.leaves:
            table = read_table(leaf.value, leaf.place, exact=self._exact)
            arrays.append(on_wire(table, wire_of(leaf, table, 1), leaf.place, self._exact))
        return Values(tree, arrays)

    def _loss(self, rows: int) -> Para:
        if rows not in self._losses:
            method, outputs = self._methods["loss"], _rows_of(self.net.output, rows)
            wiring, _ = self.ys.traced(
                lambda one: trace_loss(method, outputs, _rows_of(one, rows)), int(self._batched)
            )
            self._losses[rows] = Para._from_wiring(wiring)
        return self._losses[rows]


@lru_cache(maxsize=16)
def _step(net: Para, loss: Para, optimiser: Lens, debug: bool) -> Wiring:
    """The step for the loop. To `debug`, it also gives the old state and the gradients."""
    step = step_wiring(compose(net, loss, 1, optimiser), changes=debug)
    if not debug:
        return step
    builder, count = Builder(share=True), step.n_params
    sources = builder.parameters_of(step) + builder.inputs(step.input_types)
    results = builder.inline(step, sources)
    return builder.finish([*results[: count + 1], *sources[:count], *results[count + 1 :]])


def _rows_of(one: PytreeType, rows: int) -> PytreeType:
    return one._replace(wires=tuple(wire.with_shape((rows, *wire.shape)) for wire in one.wires))


def _on_one_row(loss: Para) -> Para:
    """The loss of a batch of one, on wires without the batch's axis."""
    wiring = loss._wiring
    return Para._from_wiring(
        reshaping(wiring, [w.with_shape(w.shape[1:]) for w in wiring.source_types])
    )
