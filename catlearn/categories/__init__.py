"""The papers' mathematics. Read para, learn, lens and functor, and then para_lens and span."""

# Importing these declares every category and its boxes.
from catlearn.categories import free, learn, para_lens, span  # noqa: F401

__all__: list[str] = []
