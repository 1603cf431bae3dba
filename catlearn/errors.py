"""The errors that catlearn raises, and helpers that check arguments and word messages.

Every refusal is a `CatlearnError`, and also the built-in exception that fits.
"""

from __future__ import annotations

import operator
from types import FunctionType
from typing import Any


class CatlearnError(Exception):
    """The base class of every error with which catlearn refuses something."""


class KindError(CatlearnError, TypeError):
    """An argument is of the wrong kind, such as a number for an object. Also a `TypeError`."""


class InputError(CatlearnError, ValueError):
    """An argument is of the right kind, but its value cannot be used. Also a `ValueError`."""


class LimitError(InputError):
    """The work would pass a limit that the manual states. Also an `InputError`."""


class PositionError(CatlearnError, IndexError):
    """A position, such as that of a wire or a parameter, does not exist. Also an `IndexError`."""


class MissingAttributeError(AttributeError, KindError, InputError):
    """An object lacks the method or map that was asked for. Also an `AttributeError`.

    It is a `KindError` and an `InputError` too.
    """


class MissingKeyError(InputError, KeyError):
    """A name is not among the parts of a verdict. Also a `KeyError` and an `InputError`."""

    def __str__(self) -> str:
        return str(self.args[0])  # a KeyError would put it in quotes


class FileError(CatlearnError, OSError):
    """A file cannot be read or written. Also an `OSError`."""


class MissingExtraError(CatlearnError, ImportError):
    """An optional package is not installed. Also an `ImportError`."""


class CompositionError(KindError):
    """The wires or the categories of two morphisms do not match. Also a `KindError`."""


class HypothesisError(InputError):
    """An error function is outside the hypothesis of Theorem III.2. Also an `InputError`."""


def read_whole_number(value: Any, what: str, least: int = 0) -> int:
    """Return `value` as an int of at least `least`, or raise an error that calls it `what`."""
    is_array = bool(getattr(value, "shape", ()))
    if isinstance(value, bool) or not hasattr(value, "__index__") or is_array:
        raise KindError(f"{what} must be a whole number, not {short_repr(value)}.")
    number = operator.index(value)
    if number < least:
        raise InputError(f"{what} must be at least {least}, not {number}.")
    return number


def read_text(value: Any, what: str) -> str:
    """Return `value` if it is text and not empty, or raise an error that calls it `what`."""
    if not isinstance(value, str):
        raise KindError(f"{what} must be text, not {short_repr(value)}.")
    if not value:
        raise InputError(f"{what} must not be empty.")
    return value


def short_repr(value: object, width: int = 60) -> str:
    """Return a repr on one line that fits in a message."""
    if isinstance(value, FunctionType):
        return f"the function {value.__name__}"
    return shorten(" ".join(repr(value).split()), width)


def shorten(text: str, width: int = 60) -> str:
    """Return `text`, cut to `width` characters with an ellipsis if it is longer."""
    return text if len(text) <= width else text[: width - 1] + "…"


def pluralise(number: int, noun: str) -> str:
    """Return a number with its noun, in the plural unless the number is 1.

    >>> pluralise(1, "wire"), pluralise(2000, "box")
    ('1 wire', '2,000 boxes')
    """
    plural = noun + ("es" if noun.endswith("x") else "s")
    return f"{number:,} {noun if number == 1 else plural}"
