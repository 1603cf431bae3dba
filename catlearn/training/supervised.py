"""`train`, which reads a user's arguments as a task and a starting state, and runs it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from catlearn.categories.learn import Learn
from catlearn.categories.para import Para
from catlearn.categories.para_lens import ParaLens
from catlearn.data.arrays import Array
from catlearn.data.columns import check_alignment
from catlearn.data.learnt import Columns, columns_of
from catlearn.data.rows import count_rows, read_rows, row_shapes
from catlearn.data.tables import rows_of
from catlearn.data.values import choose_dtype, read_params
from catlearn.diagram.objects import Wires, check_fixed
from catlearn.diagram.wiring import Wiring
from catlearn.errors import CatlearnError, InputError, KindError, short_repr, shorten
from catlearn.lenses.loss import AnyLoss, as_loss
from catlearn.lenses.optimiser import AnyOptimizer
from catlearn.lenses.step import (
    assemble,
    check_labels,
    label_types,
    starting_state,
    trainable_wiring,
    training_step,
)
from catlearn.lenses.step_cache import cached_step
from catlearn.training.engine import Training
from catlearn.training.learners import check_batches, learner_step, output_error
from catlearn.training.run import Position, Run
from catlearn.training.settings import Settings
from catlearn.training.task import Task, training_task, validation_task


def train(
    learner: Learn | Para | ParaLens,
    xs: Any,
    ys: Any,
    *,
    loss: AnyLoss | None = None,
    optimizer: AnyOptimizer | None = None,
    params: Any = None,
    epochs: int = 1,
    batch_size: int | None = 1,
    shuffle: bool = True,
    seed: int = 0,
    backend: str = "numpy",
    exact: bool = False,
    resume: Run | None = None,
    callback: Callable[[Run], object] | None = None,
    progress: bool | None = None,
    devices: int | Sequence[Any] | None = None,
    validation: tuple[Any, Any] | None = None,
    reduction: Literal["sum", "mean"] = "sum",
    interrupt: Literal["return", "raise"] = "return",
) -> Run:
    """Train a learner, or a network with a `loss` and an `optimizer`, on rows of data.

    >>> from catlearn import L, nn
    >>> run = train(L(0.1)(nn.dense(1, 1)), [0, 1, 2], [1, 3, 5], epochs=200)
    >>> [round(p.item(), 3) for p in run.params]
    [2.0, 1.0]

    Args:
        learner: A `Learn`, or else a `Para` or a `ParaLens`, which needs `loss` and `optimizer`.
        xs: The inputs, a row for each example: a list, an array, a tensor or a table.
        ys: The targets, likewise.
        loss: What scores the outputs of a network, such as ``losses.quadratic``.
        optimizer: What moves the parameters of a network, such as ``optim.adam()``.
        params: Where to start, by default ``learner.init(seed)``.
        epochs: The number of passes over the rows.
        batch_size: Rows in a step. None is all of them.
        shuffle: Whether each epoch takes the rows in a fresh order.
        seed: Of that order, and of the noise in each step.
        backend: "numpy" or "jax".
        exact: Compute with fractions and symbols, for the few steps that they stay short.
        resume: A run to go on from, with its optimiser's state, its losses and its seed. An epoch
            that was cut short is completed, and counts as the first of `epochs`.
        callback: Called with the run so far after each epoch. Returning True stops training.
        progress: Whether to show a bar. By default a long run does, in a terminal or a notebook.
        devices: JAX devices, or how many, to spread each batch over.
        validation: Other rows ``(xs, ys)``, whose mean loss is taken after each epoch.
        reduction: Whether the gradients of a batch are added or averaged.
        interrupt: What Ctrl-C does: "return" the run so far with a warning, or "raise", so that a
            loop around `train` stops too. The run is then the exception's `run`. In a browser,
            where Stop does nothing, a run interrupts itself after 30 seconds.

    Returns:
        The run, with the learnt `params` and the `losses` of the epochs.

    Raises:
        InputError: The data, the parameters or an option do not fit the learner.
        KindError: An argument is the wrong kind of thing, or `loss` and `optimizer` are missing for
            a network or are given for a learner.
        DivergenceError: A parameter or the loss left the finite numbers. Its `run` holds the last
            finite parameters.
    """
    settings = Settings(
        epochs=epochs,
        batch_size=batch_size,
        shuffle=shuffle,
        seed=seed,
        backend=backend,
        exact=exact,
        progress=progress,
        callback=callback,
        devices=devices,
        reduction=reduction,
        interrupt=interrupt,
    )
    trainee = _read_trainee(learner, loss, optimizer, settings)
    net = trainee.net
    check_fixed(net.source_types, "Training")
    inputs, labels, label_wires = _read_examples(trainee, xs, ys, exact)
    task = training_task(net, partial(trainee.make_step, label_wires), inputs, labels, batch_size)

    optimiser_state = starting_state(task.step, net.n_params)
    if resume is None:
        weights = read_params(net, learner.init(seed) if params is None else params)
        state = [*weights, *optimiser_state.values()]
        start = Position.first(seed, tuple(optimiser_state))
    else:
        _check_resumes(resume, params, net, tuple(optimiser_state))
        state = read_params(task.step, resume.state)
        start, params = resume._position, resume.params
    columns = check_alignment(params, xs=xs, ys=ys)
    start = start._replace(columns=(start.columns or {}) | columns, param_names=net.param_names)

    params_of = itemgetter(slice(net.n_params))
    dtype = choose_dtype(params_of(state) + inputs + labels, net.source_types + label_wires)
    held_out = None
    if validation is not None:
        held_out = _read_validation(trainee, validation, columns, settings)
    run = Training(task, state, start, settings, dtype, params_of, held_out).run()
    if not run.steps:  # the parameters are those that were given
        run._attach_columns(columns_of(params))
    return run


class _Trainee(NamedTuple):
    """A learner, or a net with a loss and an optimiser, in the one form that `train` works with."""

    net: Wiring
    loss: AnyLoss
    # From the wires of the labels, the net in some mode, and the rows in a batch, to the step.
    make_step: Callable[[Wires, Wiring, int], Wiring]


def _read_trainee(
    learner: object, loss: AnyLoss | None, optimizer: AnyOptimizer | None, settings: Settings
) -> _Trainee:
    """Check that `learner` comes with a loss and an optimiser exactly if it needs them."""
    if isinstance(learner, Learn):
        if loss is not None or optimizer is not None:
            raise KindError(
                "A learner has its own error and step, so it takes no loss or optimizer. Leave "
                "them out, or pass the Para morphism itself."
            )
        return _learner_trainee(learner._wiring, settings)
    if not isinstance(learner, Para | ParaLens):
        raise KindError(f"train takes a learner or a Para morphism, not {short_repr(learner)}.")
    if loss is None or optimizer is None:
        raise KindError(
            "A network does not say how to learn. Give both a loss and an optimiser, as in "
            "train(net, xs, ys, loss=losses.quadratic, optimizer=optim.sgd(0.1)), or train "
            "the learner L(0.1, losses.quadratic)(net)."
        )
    return _net_trainee(learner, loss, optimizer, settings)


def _learner_trainee(learner: Wiring, settings: Settings) -> _Trainee:
    if settings.batch_size != 1:
        check_batches(learner)
    mean = settings.reduction == "mean"

    def make_step(_labels: Wires, wiring: Wiring, rows: int) -> Wiring:
        return cached_step(wiring, (rows, mean), lambda: learner_step(wiring, rows, mean))

    return _Trainee(learner, output_error(learner.flat), make_step)


def _net_trainee(
    net: Para | ParaLens, loss: AnyLoss, optimizer: AnyOptimizer, settings: Settings
) -> _Trainee:
    mean = settings.reduction == "mean"

    def make_step(labels: Wires, wiring: Wiring, rows: int) -> Wiring:
        parts = assemble(net._from_wiring(wiring), loss, optimizer, rows, labels, mean=mean)
        return training_step(wiring, rows, parts)

    return _Trainee(trainable_wiring(net), loss, make_step)


def _read_examples(
    trainee: _Trainee, xs: Any, ys: Any, exact: bool
) -> tuple[list[Array], list[Array], Wires]:
    """Return the rows of each input, the rows of each label, and the wires of the labels."""
    inputs = read_rows(xs, trainee.net.input_types, "xs", exact=exact)
    if ys is not None:
        ys = rows_of(ys, "ys")  # it may be read twice
    loss, outputs = as_loss(trainee.loss), trainee.net.target_types
    wires = label_types(outputs, loss, partial(row_shapes, ys, outputs, "ys", exact=exact))
    labels = read_rows(ys, wires, "ys", exact=exact)
    count_rows([("xs", x) for x in inputs] + [("ys", y) for y in labels])
    check_labels(outputs, loss, wires, labels)
    return inputs, labels, wires


def _read_validation(trainee: _Trainee, pair: Any, columns: Columns, settings: Settings) -> Task:
    """Return the task for the rows held out, which must have the `columns` of the training rows."""
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise KindError(f"validation is a pair (xs, ys) of rows held out, not {short_repr(pair)}.")
    xs, ys = pair
    try:
        inputs, labels, label_wires = _read_examples(trainee, xs, ys, settings.exact)
        check_alignment((), columns, xs=xs, ys=ys)
    except CatlearnError as error:
        error.args = (f"In validation: {error}",)
        raise
    make_step = partial(trainee.make_step, label_wires)
    return validation_task(trainee.net, make_step, inputs, labels, settings.batch_size)


def _check_resumes(run: object, params: object, net: Wiring, needed: tuple[str, ...]) -> None:
    """Refuse to go on from a run of another net, or whose optimiser state is not the `needed`."""
    if not isinstance(run, Run):
        raise KindError(f"resume takes a run that train returned, not {short_repr(run)}.")
    if params is not None:
        raise InputError("Give params or resume, not both: a run brings its own parameters.")
    names, kept = run._position.param_names, run._position.kept_names
    if names is not None and names != net.param_names:
        had, has = (shorten(", ".join(each), 120) or "none" for each in (names, net.param_names))
        raise InputError(
            f"That run's parameters are {had}, and this net's are {has}. Resume with the net that "
            "made the run, or pair them yourself and pass params=."
        )
    if kept != needed:
        had, needs = (shorten(", ".join(names)) or "nothing" for names in (kept, needed))
        raise InputError(
            f"That run's optimiser kept {had}, and this one keeps {needs}. To start a different "
            "optimiser where the run ended, pass params=run.params."
        )
    read_params(net, run.state[: len(run.state) - len(kept)])
