"""State: parameters that the forward pass moves, such as a running mean, and no optimiser does."""

from __future__ import annotations

from catlearn.build.train_mode import boxes_in
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.two_way import forward_map
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.errors import InputError
from catlearn.primitives.stated import NextState, OneRow, StatedReverse
from catlearn.primitives.statistic import Statistic
from catlearn.primitives.tracer import Tracer, finish, tracers, wires_in

_WHOLE_BATCH = (
    "Import it with a whole batch as the example, and give train one such batch in each row, with "
    "batch_size=1."
)


@memoised
def state_wires(wiring: Wiring, *, two_way: bool) -> set[int]:
    """Return the positions of the parameters that are state. Learners and lenses are `two_way`."""
    if not any(box.moves_state for box in boxes_in(wiring)):
        return set()
    plain = forward_map(wiring) if two_way else wiring
    builder = Builder(share=True)
    steps = builder.live_steps(builder.inline(plain, builder.inputs(plain.source_types)))
    read = {sources[0] for box, sources, _ in steps if box.moves_state}
    return read.intersection(range(plain.n_params))


def add_state_updates(step: Wiring, n_outputs: int) -> Wiring:
    """Return a training step that also gives the state among its parameters their next values.

    The first outputs of `step` are its new parameters. A step with state may have outputs past
    `n_outputs`, which are dropped. They keep those parts of the forward pass alive that the loss
    does not read.
    """
    _check_rows_are_apart(step)
    if not any(box.moves_state for box, _, _ in step.flat.steps):
        return step
    builder = Builder(share=True)
    sources = tracers(builder, builder.parameters_of(step) + builder.inputs(step.input_types))
    moved: dict[int, Tracer] = {}  # the next value of each parameter that is state
    done: set[tuple[Box, tuple[int, ...]]] = set()  # the way back runs the forward pass again

    def apply(box: Box, args: list[Tracer]) -> list[Tracer]:
        wires = tuple(wires_in(builder, args))
        if type(box) is StatedReverse:
            return box.forward.flat.run(args, apply)
        if not box.moves_state:
            return tracers(builder, builder.apply(box, wires))
        is_new = (box, wires) not in done and wires[0] < step.n_params
        done.add((box, wires))
        if type(box) is Statistic:
            if is_new and box.training:
                moved[wires[0]] = box.moved(moved.get(wires[0], args[0]), args[1])
            return [args[box.chosen]]
        assert type(box) is NextState
        if is_new:
            _check_has_one_value(box, step.param_names[wires[0]], is_repeated=wires[0] in moved)
            moved[wires[0]] = args[1]
        return [args[2]]

    outputs = step.flat.run(sources, apply)[:n_outputs]
    return finish(builder, [moved.get(k, output) for k, output in enumerate(outputs)])


def _check_rows_are_apart(step: Wiring) -> None:
    if any(type(box) is OneRow and box.is_batched for box in boxes_in(step)):
        raise InputError(
            "The module mixes the rows of a batch, as x.mean(0) does, and it was imported with one "
            f"row, so this net would take each row alone. {_WHOLE_BATCH}"
        )


def _check_has_one_value(box: NextState, name: str, *, is_repeated: bool) -> None:
    if box.ambiguous:
        raise InputError(
            f"The module computes the next value of {name} from its input, and nothing says how to "
            f"combine the rows of a batch. {_WHOLE_BATCH}"
        )
    if is_repeated:
        raise InputError(
            f"Two parts of this net each give {name} its next value. Import one module that makes "
            "both calls, so that they come in order."
        )
