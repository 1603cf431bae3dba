"""How catlearn touches its surroundings: files, optional packages and the garbage collector."""

from __future__ import annotations

import gc
import importlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

from catlearn.errors import FileError, KindError, MissingExtraError, brief

StrPath = str | os.PathLike[str]


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise KindError(f"Expected a file name, not {brief(path)}.")
    return Path(path).expanduser()


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    target = Path(os.path.realpath(as_path(path)))
    draft = target.with_name(f".catlearn-{os.urandom(6).hex()}.tmp")
    try:
        if not target.parent.is_dir():
            raise FileNotFoundError(f"there is no folder {target.parent}; create it first")
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_atomically(path: StrPath, content: str | bytes) -> None:
    with replacing(path) as file:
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


@contextmanager
def collector_paused() -> Iterator[None]:
    """For building many objects that all stay alive, which the collector would scan repeatedly."""
    was_enabled = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_enabled:
            gc.enable()
