"""Convert diagrams to and from DisCoPy, with their copies, spiders, cups, caps and daggers."""

from catlearn.interop.discopy.exporting import to_discopy
from catlearn.interop.discopy.importing import from_discopy

__all__ = ["from_discopy", "to_discopy"]
