"""The two forms of a file: JSON text, and a ZIP archive of that JSON with raw arrays beside it."""

from __future__ import annotations

import json
import struct
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

from catlearn._system import open_atomically, write_atomically
from catlearn.errors import FileError, InputError, LimitError, shorten
from catlearn.files.checks import Json

MAX_TEXT_BYTES = 2**27
MAX_ARCHIVE_BYTES = 2**34
# Parsed JSON takes up to thirty times the memory of its text, so values are counted first.
MAX_VALUES = 10_000_000

_DOCUMENT = "catlearn.json"
_FOREIGN = "For an ONNX or PyTorch model, use catlearn.interop.from_onnx or from_torch."


class Contents(NamedTuple):
    document: bytes
    members: Mapping[str, bytes]


def rendered(document: Mapping[str, Json]) -> bytes:
    """ASCII JSON with a line for each entry of a table, which suits reading and version control."""

    def lines(value: Json) -> str:
        if not (isinstance(value, list) and value):
            return json.dumps(value)
        return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"

    body = ",\n".join(f' "{key}": {lines(value)}' for key, value in document.items())
    return f"{{\n{body}\n}}\n".encode()


def parsed(document: bytes) -> Json:
    _check_text_size(len(document))
    if sum(map(document.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise LimitError(f"a file's JSON holds at most {MAX_VALUES:,} values.")
    try:
        return json.loads(document, object_pairs_hook=_without_repeats, parse_float=_number)
    except json.JSONDecodeError as error:
        if '"catlearn"' not in error.doc:
            raise foreign() from None
        fault = "is damaged" if error.doc.rstrip().endswith("\n}") else "is cut short or damaged"
        raise InputError(f"its JSON {fault} ({error}).") from None
    except UnicodeDecodeError:
        raise foreign() from None
    except RecursionError:
        raise LimitError("its JSON is nested far more deeply than a catlearn file's.") from None
    except ValueError as error:
        raise InputError(f"its JSON is damaged ({shorten(str(error))}).") from None


def foreign() -> InputError:
    return InputError(f"it is not a file that catlearn.save wrote. {_FOREIGN}")


def write(path: Path, contents: Contents, *, as_text: bool) -> None:
    if as_text:
        write_atomically(path, contents.document)
        return
    with open_atomically(path) as file:
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in {_DOCUMENT: contents.document, **contents.members}.items():
                # A ZipInfo has a fixed date, so equal contents give equal files.
                archive.writestr(zipfile.ZipInfo(name), data)
        _check_archive_size(file.tell())


def read(path: Path) -> Contents:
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
    _check_archive_size(size)
    try:
        with zipfile.ZipFile(file) as archive:
            entries = {entry.filename: entry for entry in archive.infolist()}
            if _DOCUMENT not in entries:
                raise foreign()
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


def _number(digits: str) -> float:
    """To JSON 3.0 is 3, and some tools write it so."""
    value = float(digits)
    return int(value) if abs(value) < 2**53 and repr(value) == f"{int(value)}.0" else value


def _without_repeats(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    found = dict(pairs)
    if len(found) != len(pairs):
        raise ValueError("an object has one key twice")
    return found


def _check_text_size(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise LimitError(
            f"it takes {size:,} bytes, and JSON may take {MAX_TEXT_BYTES:,}. Large arrays belong "
            "in an archive, which is saved under any name that does not end in .json."
        )


def _check_archive_size(size: int) -> None:
    if size > MAX_ARCHIVE_BYTES:
        raise LimitError(f"it takes {size:,} bytes, and an archive may take {MAX_ARCHIVE_BYTES:,}.")
