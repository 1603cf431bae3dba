"""Proving that two morphisms are equal, or finding where they differ.

>>> from catlearn import Para, R
>>> doubling = Para.copy(R()) >> Para.sum(R())
>>> prove(Para.copy(R()) >> Para.discard(R()) @ R(), Para.id(R())).status
'proved'
>>> print(prove(doubling, Para.id(R())).counterexample)
At a = 2, the output I is 4 on the left and 2 on the right.
"""

from catlearn.proof.entry_point import prove
from catlearn.proof.report.verdict import Counterexample, ProofStep, Verdict
from catlearn.proof.rules.derivation import Derivation

__all__ = ["Counterexample", "Derivation", "ProofStep", "Verdict", "prove"]
