"""SVG, TikZ, PNG, PDF and DOT, and the programs that read them."""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import matplotlib.image
import pygraphviz
import pytest

from catlearn import Equation, L, Lens, Para, R, Ty, nn
from catlearn.drawing.picture import _as_graph
from catlearn.drawing.theme import THEMES
from tests.drawing import gallery

X = Ty("X")
SVG = "{http://www.w3.org/2000/svg}"
NET = nn.residual(nn.dense(2, 2, "tanh"))
AS_TYPED = ["f: A->B", "B::C", "<f,g>", "a&b", "50% & x", "layer_norm", 'say "hi"', "a\\N{b}~^#"]
AS_TYPED += ["$5 or $6", r"$\input{secret}$", "</text><script>", "[a]  --b", "WWWWWWWWWWWW"]
AS_TYPED += [r"$\text{\input{secret}}$", r"$x\text {\end}$", r"$\text{a^b}$"]
FANCY = [
    "σ",
    "w_1",
    "W_q_2",
    "x̂ ≤ é²",
    "ℝ→ℝ",
    "two\nlines",
    "注意",
    "\x00\t",
    r"a $\frac{x^2}{\sqrt{d_k}}$",
]
FANCY += [r"$\mathbb{R}\boldsymbol{x}\text{ if }\operatorname{tr}\mathcal{L}\leqslant 5\%σ$"]
FANCY += [r"$\text{50\% a\_b}$"]


def boxes(names):
    f = Para.id(Ty())
    for name in names:
        f @= Para.box(name, X, X)
    return f


def groups(svg, name):
    return [each for each in ElementTree.fromstring(svg).iter() if each.get("class") == name]


def figures():
    return [figure.drawing() for figure in gallery.FIGURES if not figure.needs]


def test_svg_structure():
    svg = NET.named("block").to_svg(depth=1)
    assert [[part.tag for part in box] for box in groups(svg, "box")] == [
        [f"{SVG}rect", f"{SVG}text"]
    ] * 2
    assert len(groups(svg, "frame")) == 1
    wires = groups(svg, "wire")
    assert len(wires) == len(NET._wiring.types)
    assert all(wire.tag == f"{SVG}path" and wire.get("d").count("M") == 1 for wire in wires)
    assert " id=" not in svg and "<style" not in svg


def test_text_appears_as_typed():
    assert ["".join(box.itertext()) for box in groups(boxes(AS_TYPED).to_svg(), "box")] == AS_TYPED


def test_subscripts_and_mathematics_are_text():
    weight, formula = groups(boxes(["w_12", r"$\alpha^2$"]).to_svg(), "label")
    assert weight.text == "w" and weight[0].text == "12" and float(weight[0].get("dy")) > 0
    alpha, two = formula
    assert (alpha.text, two.text) == ("α", "2") and float(two.get("y")) < float(alpha.get("y"))


def test_colours_keep_labels_readable():
    (box,) = groups(Para.box("f", X, X).to_svg(colors={"f": "navy"}), "box")
    assert [part.get("fill") for part in box] == ["#000080", "#ffffff"]


@pytest.mark.parametrize("theme", THEMES.values(), ids=THEMES)
def test_themes_have_the_contrast_that_wcag_asks_of_text(theme):
    def luminance(colour):
        channels = [value / 255 for value in bytes.fromhex(colour[1:])]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    pairs = [(theme.ink, fill) for fill in (theme.box, theme.learned)]
    for ink in theme.ink, theme.faint, theme.parameter, theme.backward:
        pairs += (ink, theme.paper), (ink, theme.frame)
    for pair in pairs:
        assert max(map(luminance, pair)) / min(map(luminance, pair)) >= 4.5, pair


def test_png_is_the_scene(tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight"}):
        scene = NET.draw(tmp_path / "net.PNG", dpi=144, colors={"tanh": "#ff0000"})._laid_out()
    image = matplotlib.image.imread(tmp_path / "net.PNG")
    assert image.shape[:2] == pytest.approx((2 * scene.extent.imag, 2 * scene.extent.real), abs=1)
    (box,) = (shape for shape in scene.shapes if shape.fill == "#ff0000")
    pixel = 2 * (box.corner + 3 + 3j)
    assert list(image[int(pixel.imag), int(pixel.real)]) == [1, 0, 0, 1]


def test_pdf_has_real_text(tmp_path):
    program = shutil.which("pdftotext") or pytest.skip("needs pdftotext")
    boxes(AS_TYPED + FANCY).draw(tmp_path / "boxes.pdf")
    read = subprocess.run([program, tmp_path / "boxes.pdf", "-"], capture_output=True, check=True)
    assert {"f: A->B", "50% & x", "σ", "$5 or $6"} <= set(read.stdout.decode().splitlines())


def test_the_same_bytes_in_any_process_with_an_empty_path(tmp_path):
    script = (
        "from catlearn import R, nn\n"
        "net = nn.unroll(nn.rnn_cell(2, 2), 2)\n"
        "for suffix in 'svg', 'png', 'pdf', 'tex', 'dot':\n"
        "    net.draw('net.' + suffix, depth=1, types=True, dpi=30)\n"
    )
    written = []
    for seed in "12":
        (folder := tmp_path / seed).mkdir()
        settings = {"PATH": "", "PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)}
        subprocess.run(
            [sys.executable, "-c", script], cwd=folder, env=os.environ | settings, check=True
        )
        written.append({file.name: file.read_bytes() for file in folder.iterdir()})
    assert len(written[0]) == 5 and written[0] == written[1]


def test_graphviz_draws_every_wire_and_frames_in_a_row():
    net = nn.dense(2, 2).named("a") >> nn.dense(2, 2).named("b")
    graph = pygraphviz.AGraph(string=net.to_dot(depth=1))
    graph.layout("dot")
    for edge in graph.edges():
        xs = [float(point.split(",")[0]) for point in edge.attr["pos"].split()]
        assert xs[-1] - xs[0] > 10, edge


@pytest.mark.parametrize("direction", ["right", "down"])
def test_dot_stands_alone(direction, capfd):
    drawn = boxes(AS_TYPED).to_dot(direction=direction)
    svg = pygraphviz.AGraph(string=drawn).draw(format="svg", prog="dot")
    shown = {
        text.text.replace("\xa0", " ") for text in ElementTree.fromstring(svg).iter(f"{SVG}text")
    }
    assert shown == set(AS_TYPED)
    others = [boxes(FANCY).draw(), L(0.1)(NET).draw(types=True, depth=None)]
    for drawing in figures() + others:
        graph = _as_graph(drawing._subject, drawing._style.replace(direction=direction))
        assert pygraphviz.AGraph(string=graph.source).draw(format="plain", prog="dot")
    assert [line for line in capfd.readouterr().err.splitlines() if "Fontconfig" not in line] == []


def test_dot_has_the_ports():
    source = (Para.box("f", X, X @ X) >> Para.swap(X, X) >> Para.box("g", X @ X, X)).to_dot()
    assert "n0:out0:e -> n1:in1:w" in source and "n0:out1:e -> n1:in0:w" in source


def test_tikz_has_named_nodes_and_styles():
    tikz = NET.to_tikz()
    assert "(dense-1.east) -- (tanh-1.west)" in tikz and "learned box/.style" in tikz


def test_pdflatex_compiles_every_figure(tmp_path):
    program = shutil.which("pdflatex") or pytest.skip("needs pdflatex")
    drawings = [*figures(), boxes(AS_TYPED + FANCY).draw(), Lens.id(R(2)).draw(types=True)]
    for k, drawing in enumerate(drawings):
        drawing.save(tmp_path / f"figure{k}.tex")
    pages = "".join(rf"\shipout\hbox{{\input{{figure{k}}}}}" + "\n" for k in range(len(drawings)))
    document = (
        rf"\documentclass{{article}}\usepackage{{tikz}}\begin{{document}}{pages}\end{{document}}"
    )
    (tmp_path / "all.tex").write_text(document)
    command = [program, "-interaction=batchmode", "-halt-on-error", "-no-shell-escape", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=300)
    log = (tmp_path / "all.log").read_text(errors="replace")
    assert done.returncode == 0, log[-1500:]
    assert f"({len(drawings)} pages" in log and "Missing character" not in log


def test_chromium_shows_each_label_inside_its_box(browser):
    drawings = [*figures(), Equation(boxes(AS_TYPED), boxes(FANCY)).draw()]
    page = browser.new_page()
    page.set_content("".join(drawing._repr_svg_() for drawing in drawings))
    measured = page.evaluate(
        """() => [...document.querySelectorAll('text')].map(text => {
            const holder = text.parentNode.tagName == 'g' ? text.previousSibling : text.parentNode;
            const a = text.getBoundingClientRect(), b = holder.getBoundingClientRect();
            const room = [a.left - b.left, b.right - a.right, a.top - b.top, b.bottom - a.bottom];
            return [text.textContent, Math.min(...room)];
        })"""
    )
    assert len(measured) > 150
    assert [label for label, room in measured if room < 0] == []


def test_the_gallery_page_is_up_to_date():
    assert (gallery.DOCS / "gallery.md").read_text(encoding="utf-8") == gallery.page()
