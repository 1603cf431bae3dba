"""The usual laws of category theory, checked on your own morphisms.

Each function but `picture` returns a `Verdict`, which is true only if the law is proved. A family
of laws has a part for each law, found by its name. A law that fails is refuted, with a
counterexample.

>>> from catlearn import losses
>>> bimonoid(error=losses.cosh).status, frobenius()["special"].status
('proved', 'refuted')
"""

from catlearn.laws.claims import picture
from catlearn.laws.derivatives import reverse_derivative
from catlearn.laws.functors import averaged_error, functor, reparametrisation, rescaling
from catlearn.laws.lens_laws import get_put, lens, put_get, put_put
from catlearn.laws.monoidal_laws import category, monoidal, symmetric_monoidal, symmetry
from catlearn.laws.wires import bimonoid, frobenius, naturality

__all__ = [
    "averaged_error",
    "bimonoid",
    "category",
    "frobenius",
    "functor",
    "get_put",
    "lens",
    "monoidal",
    "naturality",
    "picture",
    "put_get",
    "put_put",
    "reparametrisation",
    "rescaling",
    "reverse_derivative",
    "symmetric_monoidal",
    "symmetry",
]
