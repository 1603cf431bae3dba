"""Stand-ins for the lines that older pickles of `Formulas` hold. They are read and then dropped."""

from __future__ import annotations

from typing import NamedTuple, final

import sympy as sp

from catlearn._pickles import picklable


@final
class FormerNotation(sp.Expr):
    """Any of the sympy classes that once stood for a transpose, a matrix product or a template."""

    is_commutative, is_number = True, False


@picklable
class Assignment(NamedTuple):
    """A line, as it was stored."""

    name: sp.Symbol
    value: sp.Expr
