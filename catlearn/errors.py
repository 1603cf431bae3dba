"""Every refusal is a :class:`CatlearnError`, and also the built-in exception that fits."""

from __future__ import annotations

import operator
from types import FunctionType
from typing import Any


class CatlearnError(Exception):
    """The base of everything catlearn refuses."""


class KindError(CatlearnError, TypeError):
    """An argument of the wrong kind."""


class InputError(CatlearnError, ValueError):
    """An argument of the right kind with a value that cannot be used."""


class LimitError(InputError):
    """Work past a limit stated in the manual."""


class PositionError(CatlearnError, IndexError):
    """A position that does not exist."""


class MissingAttributeError(AttributeError, KindError, InputError):
    """A method or a map that this object does not have."""


class MissingKeyError(InputError, KeyError):
    """A name that is not among the parts of a verdict."""

    def __str__(self) -> str:
        return str(self.args[0])  # a KeyError would put it in quotes


class FileError(CatlearnError, OSError):
    """A file that cannot be read or written."""


class MissingExtraError(CatlearnError, ImportError):
    """An optional package that is not installed."""


class CompositionError(KindError):
    """Wires, or categories, that do not match."""


class HypothesisError(InputError):
    """An error function outside the hypothesis of Theorem III.2."""


def read_whole_number(value: Any, what: str, least: int = 0) -> int:
    """`value` as an int, or a refusal that calls it `what`."""
    is_array = bool(getattr(value, "shape", ()))
    if isinstance(value, bool) or not hasattr(value, "__index__") or is_array:
        raise KindError(f"{what} must be a whole number, not {short_repr(value)}.")
    number = operator.index(value)
    if number < least:
        raise InputError(f"{what} must be at least {least}, not {number}.")
    return number


def read_text(value: Any, what: str) -> str:
    """`value` if it is text, or a refusal that calls it `what`."""
    if not isinstance(value, str):
        raise KindError(f"{what} must be text, not {short_repr(value)}.")
    if not value:
        raise InputError(f"{what} must not be empty.")
    return value


def short_repr(value: object, width: int = 60) -> str:
    """A repr that fits in a message."""
    if isinstance(value, FunctionType):
        return f"the function {value.__name__}"
    return shorten(" ".join(repr(value).split()), width)


def shorten(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def pluralise(number: int, noun: str) -> str:
    """
    >>> pluralise(1, "wire"), pluralise(2000, "box")
    ('1 wire', '2,000 boxes')
    """
    plural = noun + ("es" if noun.endswith("x") else "s")
    return f"{number:,} {noun if number == 1 else plural}"
