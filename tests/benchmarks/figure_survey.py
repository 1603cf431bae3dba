"""The survey of figures: real models on the meta device, each checked by the oracle.

It takes those of timm, torchvision and transformers that are installed. Run it as
``python -m tests.benchmarks.figure_survey [count]`` for a seeded sample of that many models.
"""

import random
import sys
import warnings
from collections import Counter

from catlearn import CatlearnError, LimitError
from catlearn.interop import from_torch
from tests.benchmarks.training import table
from tests.drawing import survey
from tests.drawing.figure_oracle import find_faults

WIDTHS = {"one column": "3.3in", "two columns": "6.9in"}


def outcome(name):
    """What became of one model, and the faults of its figure. A bare exception is not caught."""
    try:
        module, example = survey.build(name)
    except Exception:  # some default configurations are incomplete
        return "not built", []
    try:
        net, _ = from_torch(module, example)
    except CatlearnError:
        return "not imported", []
    for result, width in WIDTHS.items():
        try:
            svg = net.figure(width, "9in", show="params")._repr_svg_()
        except LimitError:
            continue
        return result, find_faults(svg, net, module, example)
    return "too large", []


def main(count=None):
    libraries = "timm", "torchvision", "transformers"
    names = [name for library in libraries for name in survey.model_names(library)]
    random.Random(0).shuffle(names)
    totals = Counter()
    warnings.simplefilter("ignore")
    for name in names[:count]:
        result, faults = outcome(name)
        print(name, result, *faults[:3], sep="; ", flush=True)
        totals[result] += 1
        totals["with faults"] += bool(faults)
    table(list(totals), [list(map(str, totals.values()))])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
