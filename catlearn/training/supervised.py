"""`train`: from what a user passes to a step, a starting state and checked data."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from operator import itemgetter
from typing import Any, Literal

from catlearn.build.train_mode import to_train_mode
from catlearn.categories.learn import Learn
from catlearn.categories.para import Para
from catlearn.categories.para_lens import ParaLens
from catlearn.data.arrays import Array
from catlearn.data.columns import check_alignment
from catlearn.data.rows import read_rows, row_shapes, same_length
from catlearn.data.tables import rows_of
from catlearn.data.values import choose_dtype, read_params
from catlearn.diagram.objects import Wires, check_fixed
from catlearn.diagram.wiring import Wiring
from catlearn.errors import CatlearnError, InputError, KindError, short_repr, shorten
from catlearn.lenses.loss import AnyLoss, as_loss
from catlearn.lenses.optimiser import AnyOptimizer
from catlearn.lenses.step import check_labels, label_types, starting_state, trainable, training_step
from catlearn.training.batch_runner import Data, validator
from catlearn.training.engine import Training
from catlearn.training.learners import check_batches, learner_step, output_error
from catlearn.training.run import Position, Run
from catlearn.training.settings import Settings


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
        xs, ys: Inputs and targets, a row for each example: lists, arrays, tensors or tables.
        params: Where to start, by default ``learner.init(seed)``.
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
            loop around `train` stops too. The run is then the exception's `run`.

    Raises:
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
    wiring, loss, step_on = _stepping(learner, loss, optimizer, settings)
    check_fixed(wiring.source_types, "Training")
    data, labels = _examples(wiring, loss, xs, ys, exact)
    noisy, noise = to_train_mode(wiring)
    step, count = cache(partial(step_on, noisy, labels)), len(data[0])
    first = step(min(batch_size or count, count))
    kept = starting_state(first, wiring.n_params)
    if resume is None:
        state = read_params(wiring, learner.init(seed) if params is None else params)
        state, start = [*state, *kept.values()], Position.first(seed, tuple(kept))
    else:
        _check_resumes(resume, params, wiring, tuple(kept))
        state, start = read_params(first, resume.state), resume._position
    weights_in = itemgetter(slice(wiring.n_params))
    columns = check_alignment(weights_in(state), xs=xs, ys=ys)
    start = start._replace(
        columns={**(start.columns or {}), **columns}, param_names=wiring.param_names
    )
    dtype = choose_dtype(weights_in(state) + data, wiring.source_types + labels)
    validate = None
    if validation is not None:
        held_out, own_labels = _held_out(wiring, loss, validation, exact)
        with _in_validation():
            check_alignment((), columns, xs=validation[0], ys=validation[1])
        validate = validator(partial(step_on, wiring, own_labels), held_out, settings, dtype)
    fed: Data = [*data[: wiring.n_inputs], *noise, *data[wiring.n_inputs :]]
    return Training(step, state, fed, settings, dtype, weights_in, start, validate).run()


def _stepping(
    learner: object, loss: AnyLoss | None, optimizer: AnyOptimizer | None, settings: Settings
) -> tuple[Wiring, AnyLoss, Callable[[Wiring, Wires, int], Wiring]]:
    """The diagram, its loss, and the step for a form of that diagram, labels and so many rows."""
    mean = settings.reduction == "mean"
    if isinstance(learner, Learn):
        if loss is not None or optimizer is not None:
            raise KindError(
                "A learner has its own error and step, so it takes no loss or optimizer. Leave "
                "them out, or pass the Para morphism itself."
            )
        wiring = learner._wiring
        if settings.batch_size != 1:
            check_batches(wiring)
        return wiring, output_error(wiring.flat), lambda f, _, rows: learner_step(f, rows, mean)
    if not isinstance(learner, Para | ParaLens):
        raise KindError(f"train takes a learner or a Para morphism, not {short_repr(learner)}.")
    if loss is None or optimizer is None:
        raise KindError(
            "A network does not say how to learn. Give both a loss and an optimiser, as in "
            "train(net, xs, ys, loss=losses.quadratic, optimizer=optim.sgd(0.1)), or train "
            "the learner L(0.1, losses.quadratic)(net)."
        )

    def step(form: Wiring, labels: Wires, rows: int) -> Wiring:
        return training_step(learner._from_wiring(form), loss, optimizer, labels, rows, mean)

    return trainable(learner), loss, step


def _held_out(net: Wiring, loss: AnyLoss, rows: Any, exact: bool) -> tuple[list[Array], Wires]:
    if not isinstance(rows, tuple | list) or len(rows) != 2:
        raise KindError(f"validation is a pair (xs, ys) of rows held out, not {short_repr(rows)}.")
    with _in_validation():
        return _examples(net, loss, rows[0], rows[1], exact)


@contextmanager
def _in_validation() -> Iterator[None]:
    try:
        yield
    except CatlearnError as error:
        error.args = (f"In validation: {error}",)
        raise


def _examples(
    net: Wiring, loss: AnyLoss, xs: Any, ys: Any, exact: bool
) -> tuple[list[Array], Wires]:
    """An array of rows for each input and then for each label, and the wires of the labels."""
    inputs, outputs = read_rows(xs, net.input_types, "xs", exact=exact), net.target_types
    ys = ys if ys is None else rows_of(ys, "ys")  # it may be read twice
    loss = as_loss(loss)
    types = label_types(outputs, loss, partial(row_shapes, ys, outputs, "ys", exact=exact))
    labels = read_rows(ys, types, "ys", exact=exact)
    same_length([("xs", x) for x in inputs] + [("ys", y) for y in labels])
    check_labels(outputs, loss, types, labels)
    return inputs + labels, types


def _check_resumes(run: object, params: object, net: Wiring, needed: tuple[str, ...]) -> None:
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
