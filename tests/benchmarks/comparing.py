"""`compare` on seeded mutations and harmless rewrites, beside ``torch.allclose`` on one input."""

from collections import Counter

import torch

from catlearn import compare
from tests.comparison.architectures import MUTATIONS, REWRITES, is_inside, survey


def iter_outcomes(kinds, count):
    """Yield each case's name, what `compare` says of it, and whether ``allclose`` sees a change."""
    for name, net, other, path, x in survey(kinds, count):
        result = compare(net, other, x, timeout=600)
        outcome = result.status
        if outcome == "different" and not all(is_inside(found, path) for found in result.where):
            outcome = "different elsewhere"
        yield name, outcome, not torch.allclose(net(x), other(x))


def main(count=100):
    columns = "proved", "close", "different", "different elsewhere", "unknown"
    print(f"| Cases | {' | '.join(columns)} | `allclose` is false |\n{'|---' * 7}|")
    for title, kinds in (("mutations", MUTATIONS), ("harmless rewrites", REWRITES)):
        found = list(iter_outcomes(kinds, count))
        counts = Counter(outcome for _, outcome, _ in found)
        cells = [*(counts[column] for column in columns), sum(seen for *_, seen in found)]
        print(f"| {count} {title} | {' | '.join(map(str, cells))} |")
