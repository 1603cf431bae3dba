"""Whether two networks are the same, and if not, where they part.

    sides         a module, a file or a diagram: what it imports as, and how to run it itself
    weights       which weights of one side are which of the other
    pair          both sides as netlists with the same sources, and with their reverse passes
    probes        inputs and weights that show what one random input misses
    judge         whether the sources differ at a point by more than rounding
    rows          what was found for each pair of blocks
    comparer      the order in which all that is done
    result        what the user gets

The proof itself, and the search for the place, are in `proof.blocks`.
"""

from catlearn.comparison.comparer import compare
from catlearn.comparison.result import Comparison
from catlearn.comparison.rows import BlockPair

__all__ = ["BlockPair", "Comparison", "compare"]
