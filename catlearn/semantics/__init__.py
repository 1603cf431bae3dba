"""Matrices as meanings for diagrams: two classes for the `into` of a `Functor`.

In both, ``>>`` is the product of matrices. They differ in ``@``, which is the Kronecker product in
`Tensor` and the direct sum in `Matrix`.

>>> from catlearn import Free, Functor, Ty
>>> X = Ty("X")
>>> f = Free.box("f", X, X)
>>> Functor({X: 2}, {f: [[1, 2], [3, 4]]}, into=Tensor)(f.trace(X))
Tensor([[5]])
>>> Functor({X: 1}, {f: 3}, into=Matrix)(Free.copy(X) >> f @ X)
Matrix([[3, 1]])
"""

from catlearn.semantics.matrix import Matrix
from catlearn.semantics.tensor import Tensor

__all__ = ["Matrix", "Tensor"]
