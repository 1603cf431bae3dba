"""Measuring a scene: what overlaps, what is cut off, and where wires cross."""

import cmath
from collections import defaultdict
from itertools import combinations, pairwise

import numpy as np


def scene_of(f, **style):
    return f.draw(**style)._laid_out()


def points(strand, spacing=1.5):
    """Points along a strand, from the Bézier formula and not from the code under test."""
    found = []
    for segment in strand.path:
        length = sum(abs(b - a) for a, b in pairwise(segment))
        t = np.linspace(0, 1, int(length / spacing) + 2)
        if len(segment) == 2:
            found.append(segment[0] * (1 - t) + segment[1] * t)
        else:
            a, b, c, d = segment
            found.append(
                a * (1 - t) ** 3 + 3 * b * t * (1 - t) ** 2 + 3 * c * t**2 * (1 - t) + d * t**3
            )
    return np.concatenate(found)


def inside(thing, z, slack=0.0):
    offset = z - thing.centre
    if corners := getattr(thing, "polygon", ()):
        sides = zip(corners, [*corners[1:], corners[0]], strict=True)
        # How far the point is from each side, towards the middle of the polygon.
        middle = sum(corners) / len(corners)
        depths = [
            ((offset - a) / (b - a)).imag * abs(b - a) * np.sign(((middle - a) / (b - a)).imag)
            for a, b in sides
        ]
        return np.min(depths, axis=0) > -slack
    if getattr(thing, "is_round", False):
        radius = min(thing.extent.real, thing.extent.imag) / 2
        core = thing.extent / 2 - radius * (1 + 1j)  # of an oblong; a circle's is a point
        apart = (
            np.maximum(abs(offset.real) - core.real, 0),
            np.maximum(abs(offset.imag) - core.imag, 0),
        )
        return np.hypot(*apart) < radius + slack
    return (abs(offset.real) < thing.extent.real / 2 + slack) & (
        abs(offset.imag) < thing.extent.imag / 2 + slack
    )


def overlap(a, b):
    apart, room = a.centre - b.centre, (a.extent + b.extent) / 2
    return abs(apart.real) < room.real - 0.01 and abs(apart.imag) < room.imag - 0.01


def contains(outer, inner):
    apart, room = outer.centre - inner.centre, (outer.extent - inner.extent) / 2
    return abs(apart.real) <= room.real + 0.01 and abs(apart.imag) <= room.imag + 0.01


def faults(scene):
    """Everything that a reader would call a mistake in the picture."""
    found = []
    frames = [shape for shape in scene.shapes if shape.kind == "frame"]
    solids = [shape for shape in scene.shapes if shape.kind != "frame"]
    texts = [*scene.texts, *(frame.label for frame in frames if frame.label)]
    for a, b in combinations(solids + texts, 2):
        if overlap(a, b):
            found.append(f"{a} overlaps {b}")
    for frame in frames:
        for other in solids + texts + frames:
            if overlap(frame, other) and not (contains(frame, other) or contains(other, frame)):
                found.append(f"{other} straddles {frame}")
    for shape in scene.shapes:
        if shape.label and not contains(shape, shape.label):
            found.append(f"{shape.label} sticks out of its box")
    for thing in [*scene.shapes, *texts]:
        if not on_page(scene, np.array([-0.5, 0.5]) * thing.extent + thing.centre):
            found.append(f"{thing} is cut off")
    if len({tuple(strand.path) for strand in scene.strands}) < len(scene.strands):
        found.append("two wires coincide")
    for strand in scene.strands:
        found += strand_faults(scene, strand, texts)
    return found


def on_page(scene, z):
    x, y = z.real, z.imag
    return np.all((x >= 0) & (y >= 0) & (x <= scene.extent.real) & (y <= scene.extent.imag))


def strand_faults(scene, strand, texts):
    z, name = points(strand), f"wire {strand.wire}"
    if not on_page(scene, z):
        yield f"{name} is cut off"
    if any(abs(a[-1] - b[0]) > 0.01 for a, b in pairwise(strand.path)):
        yield f"{name} is broken"
    for k, shape in enumerate(scene.shapes):
        own = k in (strand.source, strand.target)
        is_solid = shape.kind != "frame" and not (own and shape.is_round)
        if is_solid and inside(shape, z, -0.1 if own else 0.5).any():
            yield f"{name} passes through {shape}"
    yield from (f"{name} strikes {text}" for text in texts if inside(text, z).any())
    ends = (strand.source, strand.path[0][:2]), (strand.target, strand.path[-1][:-3:-1])
    for index, (end, next_to_it) in ends:
        if index is not None:
            shape, heading = scene.shapes[index], next_to_it - end
            if not inside(shape, end, 0.1):
                yield f"{name} does not reach {shape}"
            if not shape.is_round and min(abs(heading.real), abs(heading.imag)) > 1e-6:
                yield f"{name} meets {shape} at a slant"


def crossings(scene):
    """The angle, in degrees, of each place where two wires cross."""
    return [angle for _, angle in _meetings(scene)]


def crossing_places(scene):
    return [place for place, _ in _meetings(scene)]


def _meetings(scene):
    lines = [points(strand, 2.3) for strand in scene.strands]
    dots = [shape for shape in scene.shapes if shape.is_round]
    found = defaultdict(list)
    for (i, a), (j, b) in combinations(enumerate(lines), 2):
        p, q, u, v = a[:-1, None], b[None, :-1], np.diff(a)[:, None], np.diff(b)[None, :]
        across = (u.conj() * v).imag
        with np.errstate(all="ignore"):
            s, t = ((q - p).conj() * v).imag / across, ((q - p).conj() * u).imag / across
        hits = (abs(across) > 1e-9) & (abs(s - 0.5) <= 0.5 + 1e-9) & (abs(t - 0.5) <= 0.5 + 1e-9)
        for m, n in np.argwhere(hits):
            place = p[m, 0] + s[m, n] * u[m, 0]
            is_new = all(abs(place - known) > 1 for known, _ in found[i, j])
            # Two strands also meet where one continues the other, as at the tip of a cup.
            is_joint = all(min(abs(line[[0, -1]] - place)) < 0.01 for line in (a, b))
            if is_new and not is_joint and not any(inside(dot, place, 1) for dot in dots):
                angle = abs(np.degrees(cmath.phase(v[0, n] / u[m, 0])))
                found[i, j].append((place, min(angle, 180 - angle)))
    return [meeting for places in found.values() for meeting in places]
