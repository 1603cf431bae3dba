"""The demo's findings, as a short account and as a page that opens offline."""

from __future__ import annotations

from catlearn import Equation
from catlearn.cli.demo_findings import Findings
from catlearn.notation.printers import to_html

_STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; color: #1f2430; background: #fff;
       max-width: 58em; margin: 2.5em auto; padding: 0 1.2em }
h2 { margin-top: 2em; font-size: 1.25em }
figure { margin: 1.2em 0; overflow-x: auto; text-align: center }
svg { max-width: 100%; height: auto }
.formulas { font: 1.12em/1.7 'STIX Two Math', 'Cambria Math', 'Times New Roman', serif;
            margin-left: 1em }
footer { margin-top: 3em; color: #5c6470; font-size: .9em }
"""


def account(found: Findings) -> str:
    losses = found.run.losses
    return "\n".join(
        [
            f"Figure    GPT-2, with {len(found.gpt2.param_names)} arrays of weights",
            f"Any size  {found.equivariance.claim}: {found.equivariance.status}",
            f"Pictures  {found.snake.claim}, by {found.snake.method}: {found.snake.status}",
            f"Network   {found.net.dom} -> {found.net.cod}, a tanh layer and then a sigmoid layer",
            f"Theorem   L(network) = L(hidden) >> L(output): {found.theorem.status}",
            f"Mistake   the same with a request scaled by the step: {found.mistake.status}",
            f"Training  Iris, {len(losses)} epochs: loss {losses[0]:.3f} -> {losses[-1]:.3f}",
            f"Held out  {_score(found)}",
        ]
    )


def page(found: Findings) -> str:
    formulas = "<br>".join(map(to_html, str(found.functor(found.net).formulas()).splitlines()))
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>catlearn: one diagram that draws, proves and trains</title>
<style>{_STYLE}</style>
</head>
<body>
<h1>One diagram that draws, proves and trains</h1>

<h2>A real model</h2>
<p>GPT-2 at its published size. catlearn was given the room on the page, and chose what to fold,
open and leave out.</p>
<figure>{found.gpt2.figure("9in", "3in", show=["params"])._repr_svg_()}</figure>

<h2>A proof for every size</h2>
<p>Without a mask or positions, a transformer block does not care about the order of its tokens.
This holds for any number n of them, any width d, any weights and any permutation σ.</p>
<figure>{Equation(*found.equivariance.sides or ()).to_svg(params=False)}</figure>
{found.equivariance._repr_html_()}

<h2>A proof in pictures</h2>
<p>From the laws of a Frobenius algebra, catlearn finds the steps that pull a snake straight. Each
shaded part is the one that changes next.</p>
{found.snake._repr_html_()}

<h2>A network to train</h2>
<p>Four measurements of a flower come in on the left, and a score for each of three species leaves
on the right. The parameters come down from above.</p>
<figure>{found.net.to_svg(depth=1, types=True)}</figure>

<h2>Its learner</h2>
<p>The functor L, with step {found.functor.step} and {found.functor.error.name} error, makes a
learner of it. I is its output at the input a. Given a target y, U updates each parameter, and r
requests a better input.</p>
<p class="formulas">{formulas}</p>

<h2>Backpropagation is a functor</h2>
<p>The left side differentiates the error of the whole network. On the right each layer learns by
itself, and takes the next layer's request as its target.</p>
{found.theorem._repr_html_()}

<h2>A wrong request</h2>
<p>An update is scaled by the step, so it is tempting to scale the request too. The box
<i>damp</i> does that between the layers.</p>
{found.mistake._repr_html_()}

<h2>Training</h2>
<p>The learner trained on {found.trained_on} flowers. Of the others, every third row of the table,
it names <b>{_score(found)}</b>.</p>
<figure>{found.run.losses.to_svg()}</figure>

<footer>The theorem is III.2 of Fong, Spivak and Tuyéras, <i>Backprop as Functor</i>. Edgar Anderson
measured and named the flowers, and R. A. Fisher published the table in 1936.</footer>
</body>
</html>
"""


def _score(found: Findings) -> str:
    return f"{found.correct} of {found.held_out} correctly ({found.accuracy:.0%})"
