"""Learning with parametric lenses: any loss, any optimiser, any reverse derivative category.

After Cruttwell, Gavranović, Ghani, Wilson and Zanasi, *Categorical Foundations of Gradient-Based
Learning*, and Fong and Johnson, *Lenses and Learners*.
"""

from catlearn.categories.para_lens import ParaLens
from catlearn.categories.span import Span
from catlearn.diagram.objects import backward, forward, pair
from catlearn.lenses.batches import batch, vectorise
from catlearn.lenses.bridges import (
    Bridge,
    learn_to_para_lens,
    learn_to_span,
    lens_to_learn,
    para_lens_to_learn,
    reverse,
    span_to_learn,
)
from catlearn.lenses.derivatives import (
    forward_derivative,
    get_diagram,
    put_diagram,
    reverse_derivative,
)
from catlearn.lenses.designs import dreaming, gan, perceptron
from catlearn.lenses.loss import Loss
from catlearn.lenses.optimiser import learning_rate
from catlearn.lenses.system import System, verify_descent

__all__ = [
    "Bridge",
    "Loss",
    "ParaLens",
    "Span",
    "System",
    "backward",
    "batch",
    "dreaming",
    "forward",
    "forward_derivative",
    "gan",
    "get_diagram",
    "learn_to_para_lens",
    "learn_to_span",
    "learning_rate",
    "lens_to_learn",
    "pair",
    "para_lens_to_learn",
    "perceptron",
    "put_diagram",
    "reverse",
    "reverse_derivative",
    "span_to_learn",
    "vectorise",
    "verify_descent",
]
