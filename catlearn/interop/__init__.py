"""Exchange networks and diagrams with PyTorch, ONNX and DisCoPy.

Those three packages are optional extras, and each is imported on first use.
"""

from catlearn.interop.discopy import from_discopy, to_discopy
from catlearn.interop.onnx import from_onnx
from catlearn.interop.torch import from_torch, to_state_dict

__all__ = ["from_discopy", "from_onnx", "from_torch", "to_discopy", "to_state_dict"]
