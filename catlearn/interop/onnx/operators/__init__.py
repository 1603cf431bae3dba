"""The rules for the ONNX operators that catlearn supports.

Importing each module here adds its rules to the table `OPERATORS`.
"""

from catlearn.interop.onnx.node import OPERATORS
from catlearn.interop.onnx.operators import (  # noqa: F401
    constants,
    entrywise,
    indexing,
    layers,
    layout,
    linear_algebra,
    products,
    recurrent,
    reductions,
    resize,
)

# These are imported through the specification's own definitions in simpler operators.
BY_DEFINITION = frozenset(
    {
        "Attention",
        "CenterCropPad",
        "MeanVarianceNormalization",
        "NegativeLogLikelihoodLoss",
        "RotaryEmbedding",
        "SoftmaxCrossEntropyLoss",
    }
)
SUPPORTED = frozenset({*OPERATORS, *BY_DEFINITION, "Identity", "If"})

__all__ = ["BY_DEFINITION", "OPERATORS", "SUPPORTED"]
