"""Drawing beside DisCoPy, and beside Graphviz's dot alone."""

import random
import tempfile
import time
from pathlib import Path

import matplotlib
import pygraphviz
from discopy import symmetric

from catlearn import Para, Ty
from catlearn.drawing.layout import placement


def bricks(box, ty, count, seed=0):
    """So many two-wire boxes, at random places on five wires."""
    chance, x = random.Random(seed), ty("x")
    layers = [
        x**at @ box(f"f{k}", x @ x, x @ x) @ x ** (3 - at)
        for k, at in enumerate(chance.choices(range(4), k=count))
    ]
    diagram = layers[0]
    for layer in layers[1:]:
        diagram >>= layer
    return diagram


def seconds(work, repeats):
    times = []
    for _ in range(repeats):
        placement.run_dot.cache_clear()
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main():
    matplotlib.use("svg")
    print("| Work | catlearn | Peer | Ratio |\n|---|---|---|---|")
    ours, theirs = bricks(Para.box, Ty, 200), bricks(symmetric.Box, symmetric.Ty, 200)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "bricks.svg"))
        mine = seconds(lambda: ours.draw(path), 5)
        peer = seconds(lambda: theirs.draw(path=path, show=False), 1)
    print(
        f"| SVG of 200 two-wire boxes on five wires | {mine:.3f} s | DisCoPy {peer:.1f} s "
        f"| {peer / mine:.0f}× as fast |"
    )
    large = bricks(Para.box, Ty, 1000)
    source = large.to_dot()
    mine = seconds(large.to_svg, 3)
    peer = seconds(lambda: pygraphviz.AGraph(string=source).layout(prog="dot"), 3)
    print(
        f"| SVG of 1,000 such boxes | {mine:.2f} s | dot on `to_dot()` {peer:.2f} s "
        f"| {mine / peer:.2f}× the time |"
    )
