"""How catlearn touches its surroundings: files, optional packages, warnings, the collector."""

from __future__ import annotations

import gc
import importlib
import io
import os
import shutil
import stat
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

from catlearn.errors import FileError, KindError, MissingExtraError, short_repr

StrPath = str | os.PathLike[str]


def as_path(path: object) -> Path:
    """Return a user's file name as a `Path`, with ``~`` expanded, or refuse it."""
    if not isinstance(path, str | os.PathLike):
        raise KindError(f"Expected a file name, not {short_repr(path)}.")
    if "\0" in str(name := Path(path)):
        raise FileError(f"A file name cannot hold a zero byte, as {short_repr(str(name))} does.")
    return Path(os.path.expanduser(name))  # noqa: PTH111  (Path's own fails on "~$draft.svg")


@contextmanager
def open_atomically(path: StrPath) -> Iterator[BinaryIO]:
    """Open a binary file whose content reaches `path` only once it is complete."""
    target = as_path(path)
    try:
        writer = _write_by_renaming if _is_replaceable(target) else _write_in_place
        with writer(target) as file:
            yield file
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror or error}.") from error


def _is_replaceable(path: Path) -> bool:
    """Whether another file may be renamed onto `path`.

    That rules out a pipe, a device, an open descriptor, a file with hard links and a protected
    file.
    """
    try:
        found = path.stat()
    except FileNotFoundError:
        return True
    is_plain = stat.S_ISREG(found.st_mode) and found.st_nlink == 1
    return is_plain and not _is_descriptor(path) and os.access(path, os.W_OK)


def _is_descriptor(path: Path) -> bool:
    return str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))


@contextmanager
def _write_by_renaming(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file beside `path`, and rename it onto `path` when it is complete."""
    target = Path(os.path.realpath(path))  # a symbolic link stays, and its file changes
    if not target.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {target.parent}; create it first")
    draft = target.with_name(f".catlearn-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _write_in_place(path: Path) -> Iterator[BinaryIO]:
    """Yield a buffer in memory, and write it to `path` when it is complete."""
    draft = io.BytesIO()
    yield draft
    # Standard output may be a file that already holds something.
    with path.open("ab" if _is_descriptor(path) else "wb") as file:
        file.write(draft.getbuffer())


def write_atomically(path: StrPath, content: str | bytes) -> None:
    """Write `content` to `path`, as `open_atomically` does. Text is written as UTF-8."""
    with open_atomically(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional package, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise MissingExtraError(
            f"{purpose} needs the package {package}. Install it with `pip install {package}`, "
            f'or with `pip install ".[{extra}]"` in a clone of catlearn.'
        ) from error


def warn(warning: str | Warning) -> None:
    """Warn at the user's own line, however deep in catlearn the call is."""
    frame, depth = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("catlearn."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(warning, stacklevel=depth)


@contextmanager
def pause_gc() -> Iterator[None]:
    """Pause the garbage collector, which would scan many new, live objects again and again."""
    if not gc.isenabled():  # by the user, or by another thread, which will start it again
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
