"""The two forms of a file: JSON text, and a ZIP archive of that JSON with raw arrays beside it.

Morphisms and runs both reach the disk through `save` and come back through `load`.
"""

from __future__ import annotations

import json
import struct
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

from catlearn._system import StrPath, as_path, open_atomically, write_atomically
from catlearn.errors import FileError, InputError, LimitError, shorten
from catlearn.files import checks
from catlearn.files.checks import Json

VERSION = 3  # of the format: the one that is written, and the newest that is read

MAX_TEXT_BYTES = 2**27
MAX_ARCHIVE_BYTES = 2**34
# Parsed JSON takes up to thirty times the memory of its text, so values are counted first.
MAX_VALUES = 10_000_000

_DOCUMENT = "catlearn.json"
_FOREIGN = "For an ONNX or PyTorch model, use catlearn.interop.from_onnx or from_torch."

T = TypeVar("T")


class Contents(NamedTuple):
    """What a file holds: the JSON of its document, and the raw arrays of an archive, by name."""

    document: bytes
    members: Mapping[str, bytes]


def save(
    path: StrPath, encode: Callable[[bool], Contents], decode: Callable[[Contents], object]
) -> None:
    """Write a file, unless it could not be read back. An `InputError` is made to name the file.

    Args:
        path: The file, which is text if its name ends in ``.json`` and otherwise an archive.
        encode: Makes the contents, given whether the file is text.
        decode: Reads the contents as loading would. It is called before anything is written.
    """
    target = as_path(path)
    as_text = target.suffix.lower() == ".json"
    try:
        contents = encode(as_text)
        decode(contents)
        _write_file(target, contents, as_text=as_text)
    except InputError as error:
        raise type(error)(f"Cannot save {path}: {error}") from None


def load(path: StrPath, decode: Callable[[Contents], T]) -> T:
    """Return what `decode` makes of a file's contents. An `InputError` is made to name the file."""
    source = as_path(path)
    try:
        return decode(_read_file(source))
    except InputError as error:
        raise type(error)(f"Cannot load {path}: {error}") from None


def format_document(body: Mapping[str, Json]) -> bytes:
    """Return the JSON of a document: the format's name and version, and then the keys of `body`.

    It is ASCII, with a line for each entry of a table, which suits reading and version control.
    """

    def format_value(value: Json) -> str:
        if not (isinstance(value, list) and value):
            return json.dumps(value)
        return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"

    document = {"format": "catlearn", "version": VERSION, **body}
    lines = ",\n".join(f' "{key}": {format_value(value)}' for key, value in document.items())
    return f"{{\n{lines}\n}}\n".encode()


def parse_document(text: bytes) -> dict[str, Json]:
    """Return the document in `text`, if it is catlearn's and in a version that can be read."""
    document = _parse_json(text)
    if type(document) is not dict or document.get("format") != "catlearn":
        raise _foreign_file_error()
    with checks.reading("its heading"):
        version = checks.integer(document.get("version"), 1)
    if version > VERSION:
        raise InputError(
            f"it is in version {version} of the format, and this catlearn reads up to version "
            f"{VERSION}. Upgrade to a newer catlearn."
        )
    return document


def _parse_json(document: bytes) -> Json:
    """Parse JSON within the bounds on size, and say what is wrong with it if that fails."""
    _check_text_size(len(document))
    if sum(map(document.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise LimitError(f"a file's JSON holds at most {MAX_VALUES:,} values.")
    try:
        return json.loads(
            document, object_pairs_hook=_dict_of_unique_keys, parse_float=_parse_number
        )
    except json.JSONDecodeError as error:
        if '"catlearn"' not in error.doc:
            raise _foreign_file_error() from None
        fault = "is damaged" if error.doc.rstrip().endswith("\n}") else "is cut short or damaged"
        raise InputError(f"its JSON {fault} ({error}).") from None
    except UnicodeDecodeError:
        raise _foreign_file_error() from None
    except RecursionError:
        raise LimitError("its JSON is nested far more deeply than a catlearn file's.") from None
    except ValueError as error:
        raise InputError(f"its JSON is damaged ({shorten(str(error))}).") from None


def _foreign_file_error() -> InputError:
    return InputError(f"it is not a file that catlearn.save wrote. {_FOREIGN}")


def _write_file(path: Path, contents: Contents, *, as_text: bool) -> None:
    """Write a file, replacing an old one only when the new one is complete."""
    if as_text:
        write_atomically(path, contents.document)
        return
    with open_atomically(path) as file:
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in {_DOCUMENT: contents.document, **contents.members}.items():
                # A ZipInfo has a fixed date, so equal contents give equal files.
                archive.writestr(zipfile.ZipInfo(name), data)
        _check_archive_size(file.tell())


def _read_file(path: Path) -> Contents:
    """Return the contents of a file of either form. An archive starts with the letters PK."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise OSError("it is not a file")
        with path.open("rb") as file:
            if file.read(2) == b"PK":
                return _read_archive(file, size)
            if not size:
                raise InputError("it is empty.")
            _check_text_size(size)
            file.seek(0)
            return Contents(file.read(size), {})
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror or error}.") from None


def _read_archive(file: BinaryIO, size: int) -> Contents:
    """Return the contents of a ZIP archive of `size` bytes."""
    _check_archive_size(size)
    try:
        with zipfile.ZipFile(file) as archive:
            entries = {entry.filename: entry for entry in archive.infolist()}
            if _DOCUMENT not in entries:
                raise _foreign_file_error()
            # Stored members that fit in the file together take no more memory than the file.
            if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries.values()):
                raise InputError("the archive was compressed again. Repack it with `zip -0`.")
            if sum(max(e.file_size, e.compress_size) for e in entries.values()) > size:
                raise zipfile.BadZipFile("its members are larger than the file")
            _check_text_size(entries[_DOCUMENT].file_size)
            members = {name: archive.read(entry) for name, entry in entries.items()}
    except InputError:
        raise
    except (zipfile.BadZipFile, EOFError, OSError, RuntimeError, ValueError, struct.error) as error:
        raise InputError(f"the archive is cut short or damaged ({shorten(str(error))}).") from None
    return Contents(members.pop(_DOCUMENT), members)


def _parse_number(digits: str) -> float:
    """Parse a number with a point or an exponent. Some tools write 3 as 3.0, so that is an int."""
    value = float(digits)
    return int(value) if abs(value) < 2**53 and repr(value) == f"{int(value)}.0" else value


def _dict_of_unique_keys(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    result = dict(pairs)
    if len(result) != len(pairs):
        raise ValueError("an object has one key twice")
    return result


def _check_text_size(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise LimitError(
            f"it takes {size:,} bytes, and JSON may take {MAX_TEXT_BYTES:,}. Large arrays belong "
            "in an archive, which is saved under any name that does not end in .json."
        )


def _check_archive_size(size: int) -> None:
    if size > MAX_ARCHIVE_BYTES:
        raise LimitError(f"it takes {size:,} bytes, and an archive may take {MAX_ARCHIVE_BYTES:,}.")
