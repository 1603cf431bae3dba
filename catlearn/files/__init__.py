"""Morphisms and their parameters in files that hold data only. docs/files.md gives the format."""

from __future__ import annotations

from typing import Any

from catlearn import categories  # noqa: F401  (which declares every category and kind of box)
from catlearn._system import StrPath, as_path
from catlearn.data.values import read_params
from catlearn.diagram.terms import Diagram
from catlearn.errors import InputError, KindError, short_repr
from catlearn.files import container
from catlearn.files.reader import read_document
from catlearn.files.writer import with_values, write_document

__all__ = ["load", "save"]


def save(path: StrPath, f: Diagram, params: Any = None) -> None:
    """Write `f`, and values for its parameters if given. A failed save leaves an old file whole.

    A name that ends in ``.json`` gives text. Any other gives an archive, which suits large nets.
    """
    if not isinstance(f, Diagram):
        raise KindError(f"Write save(path, f, params) with a morphism f, not {short_repr(f)}.")
    target = as_path(path)
    as_text = target.suffix.lower() == ".json"
    values = None if params is None else read_params(with_values(f._wiring), params)
    try:
        contents = write_document(f, values, as_text=as_text)
        # What could not be read back is never written.
        read_document(contents)
        container.write(target, contents, as_text=as_text)
    except InputError as error:
        raise type(error)(f"Cannot save {path}: {error}") from None


def load(path: StrPath) -> tuple[Any, tuple[Any, ...] | None]:
    """``(f, params)`` from a file that `save` wrote. `params` is None if none were saved.

    Nothing in the file is run, so it need not come from someone you trust.
    """
    source = as_path(path)
    try:
        return read_document(container.read(source))
    except InputError as error:
        raise type(error)(f"Cannot load {path}: {error}") from None
