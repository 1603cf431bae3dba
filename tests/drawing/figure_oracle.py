"""An oracle for figures. It reads only the SVG, the wiring and PyTorch's hooks.

It shares no code with `catlearn.drawing`. `find_faults` lists what the figure says that is false,
and what it leaves out that it must show.
"""

import json
import re
import xml.etree.ElementTree as ET
from collections import defaultdict
from dataclasses import dataclass

import networkx as nx

from catlearn.diagram.paths import children
from catlearn.diagram.wiring import Block

_MOVES = "Copy Reshape Transpose Broadcast Slice Split Pad Roll Windows InRange NextState OneRow"
_PREFIXES = {"": 1, "k": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}


@dataclass(eq=False)
class Mark:
    """A box, a frame, a dot or a text in the SVG, with the rectangle round it."""

    kind: str
    low: complex
    high: complex
    text: str = ""
    paths: tuple = ()
    is_highlighted: bool = False

    def distance(self, z):
        x = max(self.low.real - z.real, 0, z.real - self.high.real)
        return abs(complex(x, max(self.low.imag - z.imag, 0, z.imag - self.high.imag)))

    def holds(self, other):
        return other is not self and not self.distance(other.low) and not self.distance(other.high)

    def __repr__(self):
        return repr(self.text or self.kind)


def read_svg(svg):
    """The shapes, the loose texts, and the points of each wire."""
    shapes, texts, wires = [], [], []
    # A parser would turn the line breaks in an attribute into spaces.
    svg = re.sub(r'aria-label="[^"]*"', lambda found: found[0].replace("\n", "&#10;"), svg)
    for element in ET.fromstring(svg):
        tag, kind = element.tag.rpartition("}")[2], element.get("class")
        if tag == "g":
            shapes.append(_read_shape(element))
        elif tag == "text":
            at = complex(float(element.get("x")), float(element.get("y")))
            size = float(element.get("font-size"))
            text = _text_of(element)
            half = 0.3 * size * len(text)
            texts.append(Mark(kind, at - half - size * 1j, at + half + size * 0.3j, text))
        elif kind == "wire":
            pairs = re.findall(r"(-?[\d.]+),(-?[\d.]+)", element.get("d"))
            wires.append([complex(float(x), float(y)) for x, y in pairs])
    return shapes, texts, wires


def _read_shape(group):
    body = group[0]
    number = lambda name: float(body.get(name))  # noqa: E731
    if body.tag.endswith("rect"):
        low = complex(number("x"), number("y"))
        high = low + complex(number("width"), number("height"))
    elif body.tag.endswith("circle"):
        centre, reach = complex(number("cx"), number("cy")), number("r") * (1 + 1j)
        low, high = centre - reach, centre + reach
    else:  # the mark of a stated reverse map, which no wire meets
        low = high = complex(-1e6)
    text = _text_of(group[1]) if len(group) > 1 else ""
    paths = tuple(json.loads(group.get("data-paths", "[]")))
    return Mark(group.get("class"), low, high, text, paths, "data-highlighted" in group.attrib)


def _text_of(element):
    return element.get("aria-label") or "".join(element.itertext())


def find_faults(svg, net, module=None, example=None):
    """Everything that is wrong with the figure `svg` of `net`, which was made from `module`."""
    shapes, texts, wires = read_svg(svg)
    boxes = [x for x in shapes if x.kind != "frame" and x.paths]
    if not boxes:
        return ["no box says what it stands for"]
    truth = _Truth(net._wiring)
    around = {path for box in boxes for path in box.paths}
    inset = {box for box in boxes if not around.isdisjoint(truth.outer[box.paths[0]])}
    main = [box for box in boxes if box not in inset]
    frames = [x for x in shapes if x.kind == "frame" and re.match(r"\d+×", x.text)]
    drawn = _drawn_graph(shapes, texts, wires)
    faults = [
        *_check_wires(truth, drawn, main, frames),
        *_check_inset(truth, drawn, inset),
        *_check_repeats(truth, frames, boxes, wires),
    ]
    if module is not None:
        faults += _check_sizes(boxes, texts, wires, module, example)
    return faults


class _Truth:
    """The primitives of a wiring, by their paths, and the wires between them."""

    def __init__(self, wiring):
        self.wiring, self.graph = wiring, nx.DiGraph()
        self.boxes, self.outer, self.inside = {}, {}, defaultdict(list)
        inputs = [("input", k) for k in range(wiring.n_inputs)]
        self.graph.add_nodes_from(inputs)
        ends = self._add(wiring, [None] * wiring.n_params + inputs, None, ())
        self.graph.add_edges_from((end, ("output", k)) for k, end in enumerate(ends) if end)
        self.varying = set(inputs).union(*(nx.descendants(self.graph, x) for x in inputs))

    def _add(self, wiring, makers, parent, outer):
        for step, place in zip(wiring.steps, children(wiring, parent)[::-1], strict=True):
            given, path = [makers[wire] for wire in step.sources], place.path
            self.outer[path] = outer
            if type(step.box) is Block:
                makers = makers + self._add(step.box.inside, given, place, (*outer, path))
            elif type(step.box).__name__ == "Copy":
                makers = makers + given * len(step.targets)
            else:
                self.boxes[path] = step.box
                self.graph.add_node(path)
                self.graph.add_edges_from((maker, path) for maker in given if maker)
                for each in *outer, path:
                    self.inside[each].append(path)
                makers = makers + [path] * len(step.targets)
        return [makers[wire] for wire in wiring.outputs]

    def members(self, box):
        return [each for path in box.paths for each in self.inside[path]]

    def is_passive(self, node):
        """Whether a figure may lead a wire past this primitive, though a box holds it."""
        box = self.boxes[node]
        is_cast = str(getattr(box, "exprs", "")) == "(x0,)"
        is_whole = all(wire.kind == "integer" for wire in box.targets)
        is_alone = sum(x in self.varying for x in self.graph.pred[node]) == 1
        is_selection = is_alone and type(box).__name__ in ("Take", "Concatenate")
        return type(box).__name__ in _MOVES.split() or is_cast or is_whole or is_selection


def _drawn_graph(shapes, texts, wires):
    """The graph of shapes and of the names at the edge. An unnamed end is its own point."""
    graph, solid = nx.DiGraph(), [x for x in shapes if x.kind != "frame"]
    graph.add_nodes_from(solid)
    letters = {x.text: x for x in solid if x.kind == "circle" and x.text and not x.paths}

    def end_at(z):
        shape = min(solid, key=lambda x: x.distance(z))
        if shape.distance(z) < 0.3:
            return shape
        named = [x for x in texts if x.kind in ("boundary", "parameter")]
        text = min(named, key=lambda x: x.distance(z), default=None)
        if text is None or text.distance(z) > 12:
            return z
        return letters.get(text.text, z) if text.kind == "parameter" else text.text

    for points in wires:
        start, end = end_at(points[0]), end_at(points[-1])
        graph.add_edge(
            ("in", start) if isinstance(start, str | complex) else start,
            ("out", end) if isinstance(end, str | complex) else end,
        )
    for dot in [x for x in solid if not x.paths]:
        graph.add_edges_from([(a, b) for a in graph.pred[dot] for b in graph.succ[dot]])
        graph.remove_node(dot)
    return graph


def _check_wires(truth, drawn, main, frames):
    """Every input and output is there, every wire is a path, and no path is lost."""
    wiring, owners = truth.wiring, {each: box for box in main for each in truth.members(box)}
    for side, kind, names in (
        ("in", "input", wiring.input_names),
        ("out", "output", wiring.output_names),
    ):
        for k, name in enumerate(names):
            if name and (side, name) in drawn:
                owners[kind, k] = side, name
            elif name:
                yield f"the {kind} {name} is missing"
    members = defaultdict(set)
    for node, owner in owners.items():
        members[owner].add(node)
    for start, end in drawn.edges:
        if start in members and end in members and not _has_path(truth, members, start, end):
            yield f"no path leads from {start} to {end}"
    reach = {node: nx.descendants(drawn, node) for node in members}
    feeders = {}
    for node in nx.topological_sort(truth.graph):
        earlier = set().union(*(feeders[each] for each in truth.graph.pred[node]))
        owner = owners.get(node)
        is_active = owner and (node not in truth.boxes or not truth.is_passive(node))
        feeders[node] = {owner} if is_active and node in truth.varying else earlier
        for start in earlier - {owner} if is_active else ():
            are_boxes = isinstance(start, Mark) and isinstance(owner, Mark)
            goes_round = are_boxes and any(x.holds(start) and x.holds(owner) for x in frames)
            if owner not in reach[start] and not goes_round:
                yield f"the path from {start} to {owner} is lost"
    for node, box in truth.boxes.items():
        if type(box).__name__ in ("Contract", "Softmax") and node in truth.varying:
            is_plumbing = not any(feeder in main for feeder in feeders[node])
            if node not in owners and not is_plumbing:
                yield f"{node} is in no box"


def _has_path(truth, members, start, end):
    """Whether a path leads from `start` to `end`. A breadth-first search stops at the first."""
    seen = set(members[start])
    pending = list(seen)
    for node in pending:
        for following in truth.graph.succ.get(node, ()):
            if following in members[end]:
                return True
            if following not in seen:
                seen.add(following)
                pending.append(following)
    return False


def _check_inset(truth, drawn, inset):
    members = {box: set(truth.members(box)) for box in inset}
    for start, end in drawn.edges:
        if start in inset and end in inset and not _has_path(truth, members, start, end):
            yield f"no path leads from {start} to {end} in the inset"


def _check_repeats(truth, frames, boxes, wires):
    """A repeat has as many equal copies as it says, and wires leave it at its end."""
    first_steps = [points[1] - points[0] for points in wires]
    is_upright = 2 * sum(abs(z.imag) > abs(z.real) for z in first_steps) > len(wires)
    for frame in frames:
        count = int(frame.text.partition("×")[0])
        for box in filter(frame.holds, boxes):
            if len(box.paths) % count:
                yield f"{box} has {len(box.paths)} paths, in a frame of {count}"
            forms = defaultdict(int)
            for path in box.paths:
                forms[_form_of(truth, path)] += 1
            if any(n % count for n in forms.values()):
                yield f"the copies of {box} differ"
        for points in wires:
            if not frame.distance(points[0]) and frame.distance(points[-1]):
                out = next(z for z in points if frame.distance(z))
                is_beside = not frame.low.real <= out.real <= frame.high.real
                is_past = not frame.low.imag <= out.imag <= frame.high.imag
                if not (is_past if is_upright else is_beside):
                    yield f"a wire leaves {frame} from its side"


def _form_of(truth, path):
    """The primitives that compute on the data at `path`, with the constant matrices they read."""
    form = []
    for node in truth.inside[path]:
        if node in truth.varying:
            read = [truth.boxes[x] for x in truth.graph.pred[node] if x not in truth.varying]
            is_frozen = [
                x.endswith("weight.weight") for x in truth.graph.pred[node] if x in truth.boxes
            ]
            masks = [x for x in read if getattr(x, "value", None) is not None and x.value.ndim > 1]
            form.append((truth.boxes[node], () if any(is_frozen) else tuple(masks)))
    return tuple(form)


def _check_sizes(boxes, texts, wires, module, example):
    """Widths, shapes and counts are those that PyTorch's hooks see."""
    modules, shapes = (
        dict(module.named_modules(remove_duplicate=False)),
        _run_hooks(module, example),
    )
    types = [x for x in texts if x.kind == "type"]
    for box in boxes:
        name = re.sub(r"#\d+", "", box.paths[0])
        is_one_module = name in modules and all(
            type(modules.get(re.sub(r"#\d+", "", path))) is type(modules[name])
            for path in box.paths
        )
        if not is_one_module or "blocks" in box.text or name not in shapes or "#" in box.paths[0]:
            continue
        yield from _check_label(box, modules[name], shapes[name])
        leaving = [points[0] for points in wires if box.distance(points[0]) < 0.3]
        if types and len(leaving) == 1 and len(shapes[name]) == 1:
            text = min(
                types,
                key=lambda x: abs((x.low + x.high) / 2 - leaving[0]).imag + x.distance(leaving[0]),
            )
            shown = tuple(map(int, re.findall(r"\d+", text.text)))
            if shown not in shapes[name]:
                yield f"{box} gives {shapes[name]}, not {shown}"


def _check_label(box, module, shapes):
    width = re.search(
        r"(?:Linear|Embedding|[Cc]onvT? [\d×]+|^[A-Z]\w+)(?:, |\n)(\d+)(?!\d|\.| \w)", box.text
    )
    is_inner_width = re.match("Feed|Gated|GroupNorm|Bi|LSTM|GRU|RNN", box.text)
    widths = {n for shape in shapes for n in shape[1:2] + shape[-1:]}
    if width and not is_inner_width and int(width[1]) not in widths:
        yield f"{box} gives {shapes}"
    last = box.text.rpartition("\n")[2]
    if count := re.fullmatch(r"([\d.]+)(?: ([kMBT]))?(?: params)?(?:, .*frozen)?", last):
        shown = float(count[1]) * _PREFIXES[count[2] or ""]
        true = sum(x.numel() for x in module.parameters())
        is_count = count[2] or "params" in last
        if is_count and abs(shown - true) > 0.051 * true:
            yield f"{box} has {true} parameters"


def _run_hooks(module, example):
    """The shapes that each submodule gives, by its name. On the meta device an export runs it."""
    import torch
    from torch.utils._pytree import tree_leaves, tree_map_only

    shapes, handles = defaultdict(set), []
    for name, inner in module.named_modules(remove_duplicate=False):

        def note(_, args, result, name=name):
            tensors = [x for x in tree_leaves(result) if isinstance(x, torch.Tensor)]
            shapes[name].update(tuple(x.shape) for x in tensors)

        handles.append(inner.register_forward_hook(note))
    args = example if isinstance(example, tuple) else (example,)
    try:
        if any(x.is_meta for x in module.parameters()):
            args = tree_map_only(torch.Tensor, lambda x: x.to("meta"), args)
            torch.export.export(module, args, strict=False)
        else:
            module(*args)
    finally:
        for handle in handles:
            handle.remove()
    return shapes
