"""Proves each law of Theorem III.2 in coordinates, for every choice of dimensions from 0 to 4.

`verify_theorem` takes nine choices, so that it answers in seconds.
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import sympy as sp

from catlearn import ErrorFunction, L, R
from catlearn.laws.theorem import _LAWS
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.prover import Prover

F = L(sp.Symbol("ε", positive=True), ErrorFunction.arbitrary())


def status(name, sizes):
    sides = _LAWS[name][-1](F, *map(R, sizes))
    return Prover(Statement(*sides), in_coordinates=True).verdict(120).status


def main(processes=2):
    print("| law | choices of dimensions | proved |\n|---|---:|---:|")
    failed = False
    with ProcessPoolExecutor(processes) as pool:
        for name, (_, letters, _) in _LAWS.items():
            choices = list(product(range(5), repeat=len(letters)))
            counts = Counter(pool.map(status, [name] * len(choices), choices, chunksize=25))
            print(f"| {name} | {len(choices):,} | {counts['proved']:,} |", flush=True)
            failed |= counts["proved"] != len(choices)
    if failed:
        sys.exit("Some choice was not proved.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
