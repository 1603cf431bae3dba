"""Saving and loading morphisms and runs, in files that hold data only.

docs/files.md gives the format. A file holds a JSON *document*, which is a few tables whose entries
refer to each other by position.

- `container` puts a document on disk, as text or in an archive, and gets it back.
- `writer` and `reader` convert between a morphism and its document, and `runs` does so for a run.
- `kinds` and `fields` cover boxes, `expressions` and `vocabulary` formulas, and `arrays` arrays.
- `checks` has the tests that every value read from a file must pass.

A category or a kind of box registers its name when its module is imported. So that `load` works
first thing in a program, this module imports the ones that nothing else here would.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from catlearn._system import StrPath
from catlearn.categories import para  # noqa: F401
from catlearn.data.values import read_params
from catlearn.diagram.terms import Diagram
from catlearn.errors import KindError, short_repr
from catlearn.files import container
from catlearn.files.reader import read_morphism
from catlearn.files.writer import valued_parameters, write_morphism
from catlearn.primitives import statistic  # noqa: F401

__all__ = ["load", "save"]


def save(path: StrPath, f: Diagram, params: Any = None) -> None:
    """Write a morphism to a file, with values for its parameters if they are given.

    A save that fails leaves any old file at `path` as it was.

    >>> import pathlib, tempfile
    >>> from catlearn import nn
    >>> net = nn.dense(2, 3, "tanh")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "net.catlearn")
    ...     save(path, net, net.init())
    ...     again, params = load(path)
    >>> again == net, [value.shape for value in params]
    (True, [(3, 2), (3,)])

    Args:
        path: The file to write. A name that ends in ``.json`` gives text. Any other gives a ZIP
            archive, which suits large nets.
        f: A morphism of any category.
        params: A value for each parameter of `f`, as a tuple or as a dict by name.

    Raises:
        KindError: `f` is not a morphism, or `params` is not a tuple or a dict.
        InputError: `params` does not fit `f`, or the format cannot hold some part of either.
        LimitError: The file would go past one of the bounds in docs/files.md.
        FileError: The file cannot be written.
    """
    if not isinstance(f, Diagram):
        raise KindError(f"Write save(path, f, params) with a morphism f, not {short_repr(f)}.")
    values = None if params is None else read_params(valued_parameters(f._wiring), params)
    container.save(path, partial(write_morphism, f, values), read_morphism)


def load(path: StrPath) -> tuple[Any, tuple[Any, ...] | None]:
    """Read a morphism, and the values of its parameters, from a file that `save` wrote.

    Nothing in the file is run, so it need not come from someone you trust. Files of every earlier
    release load too. For a saved run of training, use `Run.load`.

    Args:
        path: The file to read. Text and archives are told apart by content, not by name.

    Returns:
        ``(f, params)``, where `params` is a tuple, or None if no values were saved.

    Raises:
        InputError: The file is damaged, is not catlearn's, or comes from a newer release.
        LimitError: The file goes past one of the bounds in docs/files.md.
        FileError: The file cannot be read.
    """
    return container.load(path, read_morphism)
