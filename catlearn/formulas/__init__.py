"""A morphism's maps as formulas for people to read.

`translation` reads a wiring into the tree of `catlearn.notation`, `equations` simplifies that and
sets it as a page, and `Formulas` is what users get. `docs/notation.md` defines what is printed.
"""

from catlearn.formulas.former import Assignment
from catlearn.formulas.formulas import Formulas
from catlearn.formulas.maps import Map, Names, source_names

__all__ = ["Assignment", "Formulas", "Map", "Names", "source_names"]
