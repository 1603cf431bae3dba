"""An imported operation that has no definition is dashed, in every view and format."""

import re

import matplotlib.image
import pytest

from catlearn import L, Para, R, nn
from catlearn.diagram.wiring import Wiring
from catlearn.primitives.arbitrary import Arbitrary

WIRES = Para.id(R(2))._wiring.input_types
FFT = Para._from_wiring(Wiring.of_box(Arbitrary("fft", WIRES, WIRES, role="opaque")))
INNER = (nn.dense(2, 2) >> FFT).named("inner")
NET = INNER.named("outer") >> nn.dense(2, 2).named("head") >> Para.box("g", R(2), R(2))


def opaque_labels(f, **style):
    """Return the labels of the boxes that the SVG marks as opaque, and check their dashes."""
    boxes = re.findall(r'<g class="\w+"[^>]* data-opaque="true">(.*?)</g>', f.to_svg(**style))
    assert all("stroke-dasharray" in box for box in boxes)
    return [re.sub("<.*?>", "", box) for box in boxes]


@pytest.mark.parametrize(("depth", "name"), [(0, "outer"), (1, "inner"), (None, "fft")])
def test_the_box_that_is_or_hides_it_is_marked(depth, name):
    assert opaque_labels(NET, depth=depth) == [name]
    for written, mark in (
        (NET.to_tikz(depth=depth), "opaque box,"),
        (NET.to_dot(depth=depth), "dash"),
    ):
        (line,) = (line for line in written.splitlines() if mark in line)
        assert name in line


@pytest.mark.parametrize("opened", [True, "flat"])
def test_learners_and_lenses(opened):
    learner = L(0.1)(FFT) >> L(0.1)(nn.dense(2, 2))
    assert opaque_labels(learner) == ["L(fft)"]
    assert opaque_labels(learner, opened=opened) == ["IL(fft)", "rL(fft)"]
    assert len(opaque_labels(INNER.reverse(), opened=opened)) == 2


def test_a_png_has_gaps_in_the_edge(tmp_path):
    for f, has_gaps in (FFT, True), (Para.box("fft", R(2), R(2)), False):
        (box,) = f.draw(tmp_path / "f.png", dpi=720)._laid_out().shapes
        left, top = round(10 * box.corner.real), round(10 * box.corner.imag)
        edge = matplotlib.image.imread(tmp_path / "f.png")[top, left + 50 : left + 200, 0]
        assert edge.min() < 0.2 and (edge.max() > 0.8) == has_gaps
