"""``catlearn demo``: networks that are drawn, proved about and trained, and a page about them.

The work itself uses the public interface alone.
"""

from __future__ import annotations

import argparse
from typing import NamedTuple

import numpy as np
import sympy as sp

from catlearn import (
    Equation,
    Free,
    L,
    Learn,
    Para,
    R,
    Run,
    Ty,
    Verdict,
    datasets,
    dims,
    losses,
    nn,
    ops,
    prove,
    theories,
    train,
)
from catlearn._system import write_atomically
from catlearn.drawing.formats.html import as_page
from catlearn.drawing.formats.svg import as_image

STEP = sp.Rational(1, 10)
EPOCHS = 100


class Findings(NamedTuple):
    """The results of the demo. The last three fields count rows of the Iris data."""

    gpt2: Para
    equivariance: Verdict
    snake: Verdict
    net: Para
    functor: L
    theorem: Verdict
    mistake: Verdict
    run: Run
    trained_on: int
    held_out: int
    correct: int

    @property
    def accuracy(self) -> float:
        return self.correct / self.held_out

    @property
    def are_as_expected(self) -> bool:
        is_proved = all((self.equivariance, self.snake, self.theorem))
        return is_proved and self.mistake.status == "refuted" and self.accuracy >= 0.95


def run(args: argparse.Namespace) -> int:
    """Print a summary and write the page. Return 0 if every result is as expected, or else 1."""
    findings = _gather_findings()
    print(_format_summary(findings))
    write_atomically(args.output, _format_page(findings))
    print(f"Page      {args.output}")
    return 0 if findings.are_as_expected else 1


def _build_gpt2() -> Para:
    x = R(1024, 768)
    net = nn.embedding(50257, 768, 1024) >> nn.positional_embedding(x)
    for _ in range(12):
        net >>= nn.transformer_block(x, heads=12, causal=True)
    return net >> nn.layer_norm(x)


def _prove_equivariance() -> Verdict:
    """Prove that a transformer block commutes with any permutation of its tokens."""
    x = R(*dims("n d"))
    block, shuffle = nn.transformer_block(x), Para.from_callable(ops.shuffle, x)
    return prove(shuffle >> block, block >> shuffle)


def _prove_snake() -> Verdict:
    """Prove the snake equation from the laws of a Frobenius algebra."""
    x = Ty("X")
    frobenius = theories.frobenius(x)
    multiply, unit, comultiply, counit = frobenius.boxes.values()
    bent = (unit >> comultiply) @ x >> x @ (multiply >> counit)
    return prove(bent, Free.id(x), using=frobenius, names=("snake", "wire"))


def _gather_findings() -> Findings:
    """Build the networks, prove and refute the claims, and train on Iris."""
    hidden = nn.dense(4, 8, "tanh").named("hidden")
    output = nn.dense(8, 3, "sigmoid").named("output")
    net = hidden >> output
    F = L(STEP, losses.quadratic)

    # A tempting mistake: the request moves the hidden value by a small step, as an update would.
    damped = Learn.from_callable(
        "damp", implement=lambda a: a, request=lambda a, b: a + STEP * (b - a), dom=R(8)
    )
    theorem = prove(F(net), F(hidden) >> F(output))
    mistake = prove(F(net), F(hidden) >> damped >> F(output))

    measurements, species = datasets.iris()
    held = np.arange(len(species)) % 3 == 0
    xs = (measurements - measurements[~held].mean(0)) / measurements[~held].std(0)
    training = train(F(net), xs[~held], np.eye(3)[species[~held]], epochs=EPOCHS, seed=0)
    guesses = net.predict(training.params, xs[held]).argmax(1)
    correct = int((guesses == species[held]).sum())
    return Findings(
        gpt2=_build_gpt2(),
        equivariance=_prove_equivariance(),
        snake=_prove_snake(),
        net=net,
        functor=F,
        theorem=theorem,
        mistake=mistake,
        run=training,
        trained_on=int((~held).sum()),
        held_out=int(held.sum()),
        correct=correct,
    )


def _format_summary(findings: Findings) -> str:
    curve = findings.run.losses
    return "\n".join(
        [
            f"Figure    GPT-2, with {len(findings.gpt2.param_names)} arrays of weights",
            f"Any size  {findings.equivariance.claim}: {findings.equivariance.status}",
            f"Pictures  {findings.snake.claim}, by {findings.snake.method}: "
            f"{findings.snake.status}",
            f"Network   {findings.net.dom} -> {findings.net.cod}, a tanh layer and then a sigmoid "
            "layer",
            f"Theorem   L(network) = L(hidden) >> L(output): {findings.theorem.status}",
            f"Mistake   the same with a request scaled by the step: {findings.mistake.status}",
            f"Training  Iris, {len(curve)} epochs: loss {curve[0]:.3f} -> {curve[-1]:.3f}",
            f"Held out  {_format_score(findings)}",
        ]
    )


def _format_page(findings: Findings) -> str:
    """Return the findings as an HTML page that opens offline."""
    functor, trained_on = findings.functor, findings.trained_on
    pictures = {
        "GPT-2": findings.gpt2.figure("9in", "3in", show=["params"])._repr_svg_(),
        "The two sides": Equation(*findings.equivariance.sides or ()).to_svg(params=False),
        "The network": findings.net.to_svg(depth=1, types=True),
        "The loss at each epoch": findings.run.losses.to_svg(),
    }
    gpt2, sides, network, curve = (as_image(svg, alt) for alt, svg in pictures.items())
    body = f"""
<h1>One diagram that draws, proves and trains</h1>

<h2>A real model</h2>
<p>GPT-2 at its published size. catlearn was given the room on the page, and chose what to fold,
open and leave out.</p>
<figure>{gpt2}</figure>

<h2>A proof for every size</h2>
<p>Without a mask or positions, a transformer block does not care about the order of its tokens.
This holds for any number n of them, any width d, any weights and any permutation σ.</p>
<figure>{sides}</figure>
{findings.equivariance._repr_html_()}

<h2>A proof in pictures</h2>
<p>From the laws of a Frobenius algebra, catlearn finds the steps that pull a snake straight. Each
shaded part is the one that changes next.</p>
{findings.snake._repr_html_()}

<h2>A network to train</h2>
<p>Four measurements of a flower come in on the left, and a score for each of three species leaves
on the right. The parameters come down from above.</p>
<figure>{network}</figure>

<h2>Its learner</h2>
<p>The functor L, with step {functor.step} and {functor.error.name} error, makes a
learner of it. I is its output at the input a. Given a target y, U updates each parameter, and r
requests a better input.</p>
{functor(findings.net).formulas().to_html()}

<h2>Backpropagation is a functor</h2>
<p>The left side differentiates the error of the whole network. On the right each layer learns by
itself, and takes the next layer's request as its target.</p>
{findings.theorem._repr_html_()}

<h2>A wrong request</h2>
<p>An update is scaled by the step, so it is tempting to scale the request too. The box
<i>damp</i> does that between the layers.</p>
{findings.mistake._repr_html_()}

<h2>Training</h2>
<p>The learner trained on {trained_on} flowers. Of the others, every third row of the table,
it names <b>{_format_score(findings)}</b>.</p>
<figure>{curve}</figure>

<footer>The theorem is III.2 of Fong, Spivak and Tuyéras, <i>Backprop as Functor</i>. Edgar Anderson
measured and named the flowers, and R. A. Fisher published the table in 1936.</footer>
"""
    return as_page("catlearn: one diagram that draws, proves and trains", body, _STYLE)


def _format_score(findings: Findings) -> str:
    return f"{findings.correct} of {findings.held_out} correctly ({findings.accuracy:.0%})"


_STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; overflow-wrap: break-word;
       max-width: 58em; margin: 2.5em auto; padding: 0 1.2em }
h2 { margin-top: 2em; font-size: 1.25em }
h1 { line-height: 1.2 }
figure { margin: 1.2em 0; text-align: center }
.catlearn-formulas { font: 1.12em/1.7 'STIX Two Math', 'Cambria Math', 'Times New Roman', serif;
                     margin-left: 1em }
footer { margin-top: 3em; opacity: .75; font-size: .9em }
"""
