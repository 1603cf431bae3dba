"""Three designs beyond supervised descent: deep dreaming, a GAN, and the perceptron."""

from __future__ import annotations

from typing import Any

from catlearn import ops
from catlearn.categories.learn import Learn
from catlearn.categories.para import Para
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import R
from catlearn.diagram.wiring import Parameter, Start, Wiring
from catlearn.errors import CompositionError, KindError, read_whole_number, short_repr
from catlearn.lenses.batches import batch
from catlearn.lenses.schedules import read_hyperparameter


def dreaming(net: Para) -> Para:
    """Return `net` with its inputs and parameters exchanged, for deep dreaming.

    An optimiser then changes the input, and leaves the weights as they are.

    Args:
        net: A `Para` morphism.

    Returns:
        A `Para` morphism ``net.params -> net.cod``, whose parameters are ``net.dom``.

    Raises:
        KindError: `net` is not a `Para` morphism.

    >>> from catlearn import nn
    >>> dreaming(nn.dense(4, 2))
    <Para dense: R(2, 4) @ R(2) -> R(2), params R(4)>
    """
    wiring, builder = _wiring_of_net(net, "dreaming"), Builder()
    inputs = [builder.parameter(wire, Parameter("a")) for wire in wiring.input_types]
    weights = builder.inputs(wiring.param_types)
    return Para._from_wiring(builder.finish(builder.inline(wiring, weights + inputs)))


def gan(generator: Para, discriminator: Para) -> Para:
    """Return a generative adversarial network, which scores a fake sample and a real one.

    Train it with `losses.dot` and the labels (1, −1), with optimisers that descend for the
    generator and ascend for the discriminator.

    Args:
        generator: A `Para` morphism from noise to a sample.
        discriminator: A `Para` morphism from a sample to a score. It is used twice, with its
            parameters tied.

    Returns:
        A `Para` morphism from the noise and a real sample to the scores of the fake and of the real
        one. Its parameters are the generator's and then the discriminator's.

    Raises:
        CompositionError: The discriminator does not take what the generator makes.
    """
    if (
        _wiring_of_net(generator, "gan").target_types
        != _wiring_of_net(discriminator, "gan").input_types
    ):
        raise CompositionError(
            f"The generator makes {generator.cod}, and the discriminator judges "
            f"{discriminator.dom}. Make the two types agree."
        )
    return generator @ discriminator.dom >> batch(discriminator, 2)


def perceptron(m: int, n: int, step: Any = 1) -> Learn:
    """Return Rosenblatt's perceptron, a learner that takes no derivative.

    It outputs 1 where W·a + b > 0, and 0 elsewhere. With the mistake δ = target − output, it adds
    step·δ·aᵀ to W and step·δ to b, and requests a + Wᵀ·δ.

    Args:
        m: The number of inputs.
        n: The number of outputs.
        step: The learning rate, a positive number or a symbol.

    Returns:
        A `Learn` morphism ``R(m) -> R(n)`` with the parameters ``W: R(n, m)`` and ``b: R(n)``.

    >>> perceptron(2, 1).update(([[0, 0]], [0]), [3, 4], [1])
    (array([[3, 4]], dtype=object), array([1], dtype=object))
    """
    m = read_whole_number(m, "The number of inputs")
    n = read_whole_number(n, "The number of outputs")
    step = read_hyperparameter(step, "The step", zero=False)

    def implement(W: Any, b: Any, a: Any) -> Any:
        return ops.step(W @ a + b)

    def update(W: Any, b: Any, a: Any, target: Any) -> Any:
        mistake = step * (target - implement(W, b, a))
        return W + ops.outer(mistake, a), b + mistake

    def request(W: Any, b: Any, a: Any, target: Any) -> Any:
        return a + (target - implement(W, b, a)) @ W

    learner = Learn.from_callable(
        "perceptron",
        implement=implement,
        update=update,
        request=request,
        dom=R(m),
        params=R(n, m) @ R(n),
    )
    parameters = Parameter("W"), Parameter("b", Start("uniform", 0.0))
    return Learn._from_wiring(learner._wiring.with_parameters(parameters))


def _wiring_of_net(net: object, what: str) -> Wiring:
    if not isinstance(net, Para):
        raise KindError(f"{what} takes Para morphisms, not {short_repr(net)}.")
    return net._wiring
