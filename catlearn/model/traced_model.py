"""A model's methods and data, composed as parametric lenses and handed to the training loop."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, final

import numpy as np

from catlearn.categories.lens import Lens
from catlearn.categories.para import Para
from catlearn.compile.evaluate import evaluate
from catlearn.data.columns import check_alignment
from catlearn.data.entries import is_symbolic
from catlearn.data.learnt import columns_of
from catlearn.data.rows import count_rows, fit_rows_to_wire
from catlearn.data.tables import read_table
from catlearn.data.values import convert_values, python_entries
from catlearn.diagram.builder import Builder
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import InputError
from catlearn.lenses.batches import vectorise
from catlearn.lenses.step import Parts, compose, step_wiring
from catlearn.lenses.step_cache import cached_step
from catlearn.model import trees
from catlearn.model.leaves import LeafArrays, check_finite, read_leaves, training_dtype, wire_of
from catlearn.model.loss import reshape_sources, trace_loss
from catlearn.model.methods import Method, PytreeType, intern_wiring
from catlearn.model.prediction import trace_predict
from catlearn.model.update_rule import UpdateRule
from catlearn.training.engine import Training
from catlearn.training.run import Position, Run
from catlearn.training.settings import Settings
from catlearn.training.task import training_task


@final
class TracedPredict:
    """`predict`, traced for parameters like `p`, and for `xs` without its first `skip` axes."""

    def __init__(self, predict: Method, xs: LeafArrays, p: Any, skip: int) -> None:
        with predict.name_in_errors():
            self.p = read_leaves(predict.read(1, p, trees.is_array_in_params))
        self.params_type = self.p.pytree_type()
        traced = trace_predict(predict, xs, self.params_type, skip)
        self.output_type = traced.result
        names = [trees.label_of(leaf, "p") for leaf in self.p.tree.leaves]
        self.para = Para._from_wiring(traced.wiring).with_param_names(*names)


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
        self._methods, self._batched, self._exact, self._p = methods, batched, exact, p
        self._xs = self._read_data(methods["predict"], 0, xs, "xs" if batched else "x")
        self._ys = self._read_data(methods["loss"], 1, ys, "ys" if batched else "y")
        tables = [(leaf.place, array) for leaf, array in self._xs.pairs + self._ys.pairs]
        self.n_rows = count_rows(tables) if batched else 1
        self._net = TracedPredict(methods["predict"], self._xs, p, int(batched))
        check_finite(self._net.p)
        self._rule = UpdateRule(methods["update"], methods["inflate"], methods["deflate"])
        self._structure, self._wires = self._net.params_type

    def parts(self, rows: int) -> Parts:
        """Return the lenses of one step. The rate sends back 1, so `update` gets the gradient."""
        net, loss = self._net.para, self._trace_loss(rows)
        if self._batched:
            net = vectorise(net, rows)
        else:
            loss = _without_batch_axis(loss)
        state: list[Parameter] = []
        for wire, name in zip(self._wires, net.param_names, strict=True):
            state += map(Parameter, self._rule.state_names(wire, name))
        labels = [trees.label_of(leaf, "y") for leaf in self._ys.tree.leaves]
        loss = loss.with_param_names(*labels).named("loss")
        return compose(net.named("predict"), loss, 1, self._rule.lens(self._wires), state)

    def train(self, settings: Settings, *, debug: bool) -> Run:
        """Train from the parameters `p`. With `debug`, the run records what `history` needs."""
        make_step, xs, ys = partial(self._make_step, debug=debug), self._xs, self._ys
        net, p = self._net.para._wiring, self._net.p
        task = training_task(net, make_step, xs.arrays, ys.arrays, settings.batch_size)

        # Every method has been traced by here, so all the annotations have been met.
        stated = set().union(*(method.number_types for method in self._methods.values()))
        dtype = training_dtype(stated, [p, xs, ys])
        numbers = None if self._exact else dtype
        if not self._exact and any(map(is_symbolic, python_entries(p.arrays))):
            raise InputError("p holds a symbol, so it has no numeric value. Pass exact=True.")
        weights = convert_values(p.arrays, self._wires, numbers)
        inflation = self._rule.inflation(self._wires)
        state = convert_values(evaluate(inflation, weights), inflation.target_types, numbers)

        columns = check_alignment(self._p, xs=xs.tables, ys=ys.tables)
        start = Position.first(settings.seed)._replace(columns=columns or None)
        params_of = partial(self._deflate, self._rule.deflation(self._wires), numbers)
        run = Training(task, state, start, settings, dtype, params_of).run()
        if not run.steps:  # deflate need not undo inflate to the last bit
            identity = Wiring.of_permutation(self._wires, range(len(self._wires)))
            run.params = self._structure.build(evaluate(identity, weights))
            run._attach_columns(columns_of(self._p))
        return run

    def history(self, run: Run) -> Any:
        """Return for each leaf its state before each update, and the gradient that it then got."""
        count = len(run.state)
        states, gradients = iter(run._records[:count]), run._records[count:]
        return self._structure.build(
            (self._rule.state_structure(wire).build(states), stack)
            for wire, stack in zip(self._wires, gradients, strict=True)
        )

    def _read_data(self, method: Method, position: int, value: Any, what: str) -> LeafArrays:
        """Read the data for the argument of `method` at `position`."""
        tree = method.read(position, value, trees.is_array_in_data, what)
        if not tree.leaves:
            raise InputError(f"{what} holds no data.")
        if not self._batched:
            return read_leaves(tree)
        arrays = []
        for leaf in tree.leaves:
            table = read_table(leaf.value, leaf.place, exact=self._exact)
            arrays.append(fit_rows_to_wire(table, wire_of(leaf, table, 1), leaf.place, self._exact))
        return LeafArrays(tree, arrays)

    def _trace_loss(self, rows: int) -> Para:
        """Return the loss of a batch of `rows`, with the labels as its parameters."""
        outputs = _with_batch_axis(self._net.output_type, rows)

        def trace(label: PytreeType) -> Wiring:
            return trace_loss(self._methods["loss"], outputs, _with_batch_axis(label, rows))

        return Para._from_wiring(self._ys.trace_with(trace, int(self._batched)))

    def _make_step(self, net: Wiring, rows: int, *, debug: bool) -> Wiring:
        loss, optimiser = self._trace_loss(rows), self._rule.lens(self._wires)
        key = rows, loss, optimiser, net.parameters, debug
        build = partial(_build_step, net, rows, loss, optimiser, debug)
        return cached_step(intern_wiring(net), key, build)

    def _deflate(self, deflation: Wiring, dtype: np.dtype[Any] | None, state: Sequence[Any]) -> Any:
        """Return the parameters that a state holds, in the containers of `p`."""
        arrays = convert_values(state, deflation.source_types, dtype)
        return self._structure.build(evaluate(deflation, arrays))


def _build_step(net: Wiring, rows: int, loss: Para, optimiser: Lens, debug: bool) -> Wiring:
    """Return the step for the loop. With `debug`, it also gives the old state and the gradients."""
    parts = compose(vectorise(Para._from_wiring(net), rows), loss, 1, optimiser)
    step = step_wiring(parts, changes=debug)
    if not debug:
        return step
    builder, count = Builder(share=True), step.n_params
    sources = builder.parameters_of(step) + builder.inputs(step.input_types)
    results = builder.inline(step, sources)
    state_and_loss, gradients = results[: count + 1], results[count + 1 :]
    return builder.finish([*state_and_loss, *sources[:count], *gradients])


def _with_batch_axis(one: PytreeType, rows: int) -> PytreeType:
    return one._replace(wires=tuple(wire.with_shape((rows, *wire.shape)) for wire in one.wires))


def _without_batch_axis(loss: Para) -> Para:
    """Return the loss of a batch of one, on wires without the batch's axis."""
    wires = [wire.with_shape(wire.shape[1:]) for wire in loss._wiring.source_types]
    return Para._from_wiring(reshape_sources(loss._wiring, wires))
