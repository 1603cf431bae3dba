"""The gallery's figures. ``python -m tests.drawing.gallery`` writes docs/gallery.md from them."""

import ast
import contextlib
import tempfile
import textwrap
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from tests.drawing.architectures import ARCHITECTURES
from tests.drawing.derivations import DERIVATIONS
from tests.drawing.textbook import TEXTBOOK

DOCS = Path(__file__).parents[2] / "docs"
IMPORTS = """\
from catlearn import Derivation, Equation, Free, L, Learn, Lens, Para, R, Rule, Ty
from catlearn import lenses, losses, nn, ops, optim, prove, theories
"""


class Figure(NamedTuple):
    title: str
    about: str
    source: str  # its last line draws the figure into a file
    needs: tuple[str, ...] = ()

    @property
    def is_available(self):
        return all(map(find_spec, self.needs))

    @property
    def code(self):
        return textwrap.dedent(self.source).strip("\n")

    @property
    def name(self):
        return Path(ast.parse(self.code).body[-1].value.args[0].value).stem

    @cache  # noqa: B019  (the figures live as long as the program)
    def drawing(self):
        *body, last = ast.parse(IMPORTS + self.code).body
        names = {}
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            exec(compile(ast.Module(body, []), self.name, "exec"), names)
            is_saved = getattr(last.value.func, "attr", "") == "save"
            drawn = last.value.func.value if is_saved else last.value
            return eval(compile(ast.Expression(drawn), self.name, "eval"), names)


FIGURES = [
    Figure(
        "A neuron",
        "A weight is a box with its name on it. The hollow dot adds.",
        """
        neuron = nn.NNet([3, 1]).to_para("sigmoid")
        neuron.draw("neuron.svg", inputs=["x_1", "x_2", "x_3"], labels={"sigmoid": "σ"})
        """,
    ),
    Figure(
        "A 2-3-1 net, neuron by neuron",
        "A filled dot copies. No drawing of this net has fewer than these three crossings.",
        """
        nn.NNet([2, 3, 1]).to_para("tanh").draw("neurons.svg", inputs=["x_1", "x_2"], outputs=["y"])
        """,
    ),
    Figure(
        "Circles and edges",
        "An `NNet` draws itself in the classic way.",
        """
        net = nn.NNet([3, 5, 4, 2])
        net.draw("circles.svg", inputs=["x_1", "x_2", "x_3"], outputs=["y_1", "y_2"])
        """,
    ),
    Figure(
        "A residual block",
        "Parameters come down from above. Here each wire also shows its type.",
        """
        block = nn.residual(nn.dense(4, 16, "relu") >> nn.dense(16, 4))
        block.draw("residual.svg", types=True)
        """,
    ),
    Figure(
        "A tied autoencoder",
        "One matrix is copied, and reaches the decoder transposed.",
        """
        def autoencoder(W, b, c, x):
            code = ops.tanh(W @ x + b)
            return ops.sigmoid(W.T @ code + c)


        tied = Para.from_callable(autoencoder, R(8), params=R(3, 8) @ R(3) @ R(8))
        tied.draw("autoencoder.svg", inputs=["$x$"], outputs=[r"$\\hat{x}$"])
        """,
    ),
    Figure(
        "An unrolled RNN",
        "Every step shares the same two parameters.",
        """
        rnn = nn.unroll(nn.rnn_cell(3, 8), 3)
        rnn.draw("rnn.svg", inputs=["h_0", "x_1", "x_2", "x_3"], outputs=["h_3"])
        """,
    ),
    Figure(
        "Attention",
        "`depth=1` opens the block, and `labels` puts mathematics on a box.",
        """
        attention = nn.attention(R(8, 16), causal=True)
        labels = {"scale": r"$\\div\\sqrt{d_k}$"}
        attention.draw("attention.svg", depth=1, inputs=["Q", "K", "V"], labels=labels)
        """,
    ),
    Figure(
        "A transformer block, closed",
        "A box with many parameters takes them as one thick wire.",
        """
        transformer = nn.transformer_block(R(8, 16), 4)
        transformer.draw("transformer.svg", types=True)
        """,
    ),
    Figure(
        "A transformer block, opened",
        "One level open, with two boxes coloured.",
        """
        transformer = nn.transformer_block(R(8, 16), 4)
        colors = {"multi-head attention": "#f6c98b", "feed forward": "#a9dcc8"}
        transformer.draw("transformer-opened.svg", depth=1, colors=colors)
        """,
    ),
    Figure(
        "A transformer block, from top to bottom",
        "Two levels open, with the parameters hidden, in the dark theme.",
        """
        block = nn.transformer_block(R(8, 16), 4)
        block.draw("transformer-down.svg", depth=2, direction="down", params=False, theme="dark")
        """,
    ),
    Figure(
        "An LSTM cell",
        "The cell is opened, and its gates stay closed.",
        """
        cell = nn.lstm_cell(3, 8)
        cell.draw("lstm.svg", depth=1, params=False, inputs=["h", "c", "x"], outputs=["h′", "c′"])
        """,
    ),
    Figure(
        "A U-Net",
        "`Para.box` is a box with no formula, which is all that a figure needs.",
        """
        X = Ty("X")
        conv, pool, up = (Para.box(name, X, X) for name in ("conv", "pool", "up"))
        join = Para.box("concat", X @ X, X)

        unet = conv
        for _ in range(2):
            unet = conv >> Para.copy(X) >> X @ (pool >> unet >> up) >> join >> conv
        unet.draw("unet.svg", colors={"conv": "#dbebf8", "pool": "#f6c98b", "up": "#a9dcc8"})
        """,
    ),
    Figure(
        "A composite lens",
        "Each wire has a strand that goes forward and one that comes back.",
        """
        A, B, C = Ty("A"), Ty("B"), Ty("C")
        lens = Lens.box("f", A, B) >> Lens.box("g", B, C)
        lens.draw("lens.svg", types=True)
        """,
    ),
    Figure(
        "A composite lens, opened",
        "Each put reads a copy of what its get read.",
        """
        A, B, C = Ty("A"), Ty("B"), Ty("C")
        lens = Lens.box("f", A, B) >> Lens.box("g", B, C)
        lens.draw("lens-opened.svg", opened=True)
        """,
    ),
    Figure(
        "A composite learner",
        "Parameters go in, and come back updated.",
        """
        A, B, C, P, Q = map(Ty, "ABCPQ")
        learner = Learn.box("f", A, B, params=P) >> Learn.box("g", B, C, params=Q)
        learner.draw("learner.svg", types=True)
        """,
    ),
    Figure(
        "A composite learner, opened",
        "The composition law: what g requests is the target of f's update and request.",
        """
        A, B, C, P, Q = map(Ty, "ABCPQ")
        learner = Learn.box("f", A, B, params=P) >> Learn.box("g", B, C, params=Q)
        learner.draw("learner-opened.svg", opened=True)
        """,
    ),
    Figure(
        "The bimonoid laws",
        "An equation between dots keeps each as it was written. The last law equates two scalars.",
        """
        X = Ty("X")
        copy, discard, add, zero = Para.copy(X), Para.discard(X), Para.sum(X), Para.zero(X)
        wire, swap = Para.id(X), Para.swap(X, X)
        laws = [
            Equation(copy >> copy @ X, copy >> X @ copy),
            Equation(add @ X >> add, X @ add >> add),
            Equation(copy >> swap, copy),
            Equation(swap >> add, add),
            Equation(copy >> discard @ X, wire),
            Equation(zero @ X >> add, wire),
            Equation(add >> discard, discard @ discard),
            Equation(zero >> copy, zero @ zero),
            Equation(add >> copy, copy @ copy >> X @ swap @ X >> add @ add),
            Equation(zero >> discard, Para.id(Ty())),
        ]
        Equation(*laws, symbol="").draw("bimonoid.svg", wrap=560, theme="print")
        """,
    ),
    Figure(
        "Theorem III.2",
        "L of a composite is the composite of the learners. A frame shows what L was applied to.",
        """
        A, B, C, P, Q = map(Ty, "ABCPQ")
        f, g = Para.box("I", A, B, params=P), Para.box("J", B, C, params=Q)
        F = L(0.1, losses.quadratic)
        Equation(F(f >> g), F(f) >> F(g)).draw("theorem.svg", depth=1, inputs=["A"], outputs=["C"])
        """,
    ),
    Figure(
        "A training system",
        "A net, a loss and a learning rate, with an optimiser on each parameter wire.",
        """
        system = lenses.System(nn.dense(2, 3), losses.quadratic, optim.momentum(0.1))
        system.draw("system.svg")
        """,
    ),
]
FIGURES[:0] = (Figure(*each) for each in ARCHITECTURES)
FIGURES += (Figure(*each) for each in TEXTBOOK + DERIVATIONS)


def page():
    parts = [
        "# Gallery\n",
        "Each picture is made by the lines above it, after this import. [Drawing](drawing.md) "
        "lists the\noptions. "
        "`python -m tests.drawing.gallery` writes this page and its pictures.\n",
        f"```python\n{IMPORTS}```\n",
    ]
    for figure in FIGURES:
        # The manual's tests run `python` blocks, and would need the extras for the others.
        language = "py" if figure.needs else "python"
        parts += [
            f"## {figure.title}\n",
            textwrap.fill(figure.about, 100) + "\n",
            f"```{language}\n{figure.code}\n```\n",
            f"![{figure.title}](gallery/{figure.name}.svg)\n",
        ]
    return "\n".join(parts)


def main():
    (DOCS / "gallery").mkdir(exist_ok=True)
    for figure in FIGURES:
        figure.drawing().save(DOCS / "gallery" / f"{figure.name}.svg")
    (DOCS / "gallery.md").write_text(page(), encoding="utf-8")


if __name__ == "__main__":
    main()
