"""Random diagrams over a few generators, and a matcher by brute force that shares no code."""

from itertools import permutations, product

import networkx as nx

from catlearn import CatlearnError, Free, Ty

X, Y = Ty("X"), Ty("Y")
SIGNATURE = {
    "f": (X, X), "m": (X @ X, X), "d": (X, X @ X), "u": (Ty(), X), "e": (X, Ty()),
    "k": (X, Y), "j": (Y @ X, X), "s": (Ty(), Ty()), "cup": (Ty(), X @ X),
}  # fmt: skip
GENERATORS = [Free.box(name, *ends) for name, ends in SIGNATURE.items()]


def shuffled(f, random):
    return f >> type(f).permutation(f.cod, random.sample(range(len(f.cod)), len(f.cod)))


def then(f, box, random):
    """`f` followed by `box` on some of its outputs, or `f` if it has none that fit."""
    free, order = random.sample(range(len(f.cod)), len(f.cod)), []
    for wire in box.dom:
        k = next((k for k in free if f.cod[k] == wire), None)
        if k is None:
            return f
        order.append(k)
        free.remove(k)
    moved = f >> type(f).permutation(f.cod, order + free)
    return moved >> box @ moved.cod[len(order) :]


def diagram(random, boxes, inputs, generators=GENERATORS, x=X):
    f = type(generators[0]).id(x**inputs)
    for _ in range(boxes):
        f = then(f, random.choice(generators), random)
    return shuffled(f, random)


def with_blocks(f, random):
    """The same diagram, with some of its boxes grouped."""
    for k in range(3):
        outer = [path for path in f.paths() if "." not in path]
        try:
            f = f.group(f"B{k}", random.sample(outer, min(len(outer), random.randint(1, 3))))
        except CatlearnError:
            continue
    return f


def by_brute_force(host, pattern):
    """For each embedding: its boxes, its input and output wires, and whether it is convex."""
    host, pattern = host.flat, pattern.flat
    paths = nx.DiGraph((a, b) for step in host.steps for a in step.sources for b in step.targets)
    paths.add_nodes_from(range(len(host.types)))
    bare = [wire for wire in pattern.outputs if wire < pattern.n_sources]
    found = set()
    choices = [[k for k, s in enumerate(host.steps) if s.box == p.box] for p in pattern.steps]
    for image in product(*choices):
        pairs = {
            pair
            for p, k in zip(pattern.steps, image, strict=True)
            for pair in zip(p.sources + p.targets, sum(host.steps[k][1:], ()), strict=True)
        }
        if len(set(image)) < len(image) or len(dict(pairs)) < len(pairs):
            continue
        for chosen in permutations(range(len(host.types)), len(bare)):
            wires = dict(pairs) | dict(zip(bare, chosen, strict=True))
            if any(host.types[wires[wire]] != pattern.types[wire] for wire in bare):
                continue
            if set(chosen) & {wire for _, wire in pairs}:
                continue
            returns = any(
                nx.has_path(paths, wires[out], wires[into])
                for out in pattern.outputs
                for into in range(pattern.n_sources)
                if out != into
            )
            ends = [tuple(wires[w] for w in s) for s in (range(pattern.n_sources), pattern.outputs)]
            found.add((frozenset(image), *ends, not returns))
    return found
