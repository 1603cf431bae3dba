"""Checking that two diagrams of `Free` are equal modulo structure, by a given bijection.

The kernel fuses both diagrams itself, by the laws of `Free`'s structure and of the families that it
finds among the stated laws. The search supplies only which node goes to which.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from catlearn.categories.rules import Rule
from catlearn.diagram.fusion.dots import Structure
from catlearn.diagram.fusion.graph import graph_of, list_wires
from catlearn.diagram.fusion.laws import find_families
from catlearn.diagram.wiring import Wiring
from catlearn.proof.kernel.rejection import require


def structure_from(laws: Sequence[Rule]) -> Structure:
    """Return `Free`'s structure, together with the families of dots that these equations give."""
    require(all(law.relation == "==" for law in laws), "a law is not an equation")
    families = find_families([(law.lhs._wiring, law.rhs._wiring) for law in laws], ordered=True)
    return Structure(is_free=True, is_compact=True, families=(each.dot for each in families))


def check_bijection(left: Wiring, right: Wiring, structure: Structure, bijection: Any) -> None:
    """Check that sending node k to ``bijection[k]`` makes one fused graph the other."""
    mine, theirs = graph_of(left, structure), graph_of(right, structure)
    numbers = range(len(theirs.nodes))
    require(len(mine.nodes) == len(numbers), "the fused graphs differ in size")
    require(sorted(bijection) == list(numbers), "the nodes are not paired one to one")
    pairs = zip(mine.nodes, bijection, strict=True)
    require(all(node.box == theirs.nodes[k].box for node, k in pairs), "paired nodes differ")
    require(list_wires(mine, bijection) == list_wires(theirs, numbers), "paired wires differ")
