"""Parse an ONNX file, or say why it is not a model."""

from __future__ import annotations

import mmap
import stat
from pathlib import Path
from typing import Any

from catlearn.errors import FileError, InputError, LimitError

MAX_FILE_BYTES = 2**31 - 1  # the most that protobuf holds
MAX_FIELDS = 3_000_000
MAX_NESTING = 90
OLDEST_OPSET = 7

_OTHER_FORMATS = {
    b"PK\x03\x04": "It is a zip archive. Unpack it, or for a PyTorch file use from_torch.",
    b"version https://git-lfs": "It is a Git LFS pointer. Fetch the model with `git lfs pull`.",
    b"\x89HDF": "It is an HDF5 file, as Keras writes. Convert it to ONNX first.",
    b"\x1f\x8b": "It is compressed with gzip. Unpack it first.",
    b"<": "It is HTML or XML, so perhaps a download failed.",
}
# Protobuf's wire types: a variable-length integer, a length and so many bytes, or a fixed width.
_VARINT, _DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}
_DAMAGED = "It is damaged, or a file of another kind."


class _MalformedError(Exception):
    """Bytes that are not a model. The argument says what is wrong with them."""


def read_model(path: Path) -> Any:
    """Return the ``ModelProto`` in a file, if it has outputs and an opset that onnx knows."""
    import onnx
    from google.protobuf.message import DecodeError

    model = onnx.ModelProto()
    try:
        model.ParseFromString(_read_checked(path, model.DESCRIPTOR))
    except (_MalformedError, DecodeError) as error:
        cause = error if isinstance(error, _MalformedError) else "It is damaged."
        raise InputError(f"{path} is not an ONNX model. {cause}") from None
    if not model.HasField("graph") or not model.graph.output:
        raise InputError(f"{path} is not an ONNX model. It has no graph with outputs.")
    if not model.opset_import:
        raise InputError(f"{path} names no operator set. It is cut short, or older than ONNX 1.0.")
    version, newest = opsets_of(model).get("", OLDEST_OPSET), onnx.defs.onnx_opset_version()
    if version > newest:
        raise InputError(
            f"{path} uses opset {version}, and the installed onnx package knows up to {newest}. "
            "Upgrade it with `pip install -U onnx`."
        )
    return model


def opsets_of(owner: Any) -> dict[str, int]:
    """Return the version of each domain that a model or function uses."""
    return {domain_of(each): each.version for each in owner.opset_import}


def domain_of(owner: Any) -> str:
    """Return the domain of a node or an opset, with "" for ONNX's own."""
    return "" if owner.domain == "ai.onnx" else owner.domain


def regular_file_size(path: Path) -> int:
    """Return a file's size. Folders, pipes and devices are refused, as reading them can hang."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError("it is not a regular file")
    return status.st_size


def _read_checked(path: Path, descriptor: Any) -> bytes:
    """Return the bytes of a file, once it is known to be safe to parse."""
    try:
        size = regular_file_size(path)
        if size > MAX_FILE_BYTES:
            raise LimitError(
                f"An ONNX file has at most {MAX_FILE_BYTES:,} bytes, and {path} has {size:,}. "
                "Larger models keep their weights in external files."
            )
        if not size:
            raise _MalformedError("It is empty.")
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            for start, cause in _OTHER_FORMATS.items():
                if data[: len(start)] == start:
                    raise _MalformedError(cause)
            _scan_fields(data, descriptor, path)
            file.seek(0)
            return file.read(size)
    except LimitError:
        raise
    except (OSError, ValueError) as error:
        raise FileError(f"Cannot read {path}: {getattr(error, 'strerror', '') or error}.") from None


def _scan_fields(data: mmap.mmap, descriptor: Any, path: Path) -> None:
    """Check the number, nesting and framing of a message's fields, without keeping any.

    This comes before parsing, in which two bytes can take up two hundred.
    """
    enclosing = [(descriptor.fields_by_number, len(data))]  # each open message's fields and end
    at = 0
    for _ in range(MAX_FIELDS):
        while at == enclosing[-1][1]:
            enclosing.pop()
            if not enclosing:
                return
        fields, end = enclosing[-1]
        field, at, stop = _read_field_header(data, at, fields)
        if stop > end:
            if len(enclosing) == 1 and field and field.name == "graph":
                raise _MalformedError(f"It is cut short: {stop - end:,} or more bytes are missing.")
            raise _MalformedError(_DAMAGED)
        if field and field.message_type:
            enclosing.append((field.message_type.fields_by_number, stop))
            if len(enclosing) > MAX_NESTING:
                raise LimitError(f"{path} nests its parts more than {MAX_NESTING} deep.")
            continue
        if field and field.type == field.TYPE_STRING and field.name != "doc_string":
            _check_utf8(data[at:stop])
        at = stop
    raise LimitError(f"{path} has more than {MAX_FIELDS:,} fields, the most that is read.")


def _read_field_header(data: mmap.mmap, at: int, fields: Any) -> tuple[Any, int, int]:
    """Return the descriptor of the field at `at`, and where its contents start and stop.

    The descriptor is None unless the field is delimited, and is among `fields`.
    """
    key, at = _read_varint(data, at)
    number, wire_type = divmod(key, 8)
    if not number:
        raise _MalformedError(_DAMAGED)
    if wire_type == _DELIMITED:
        length, at = _read_varint(data, at)
        return fields.get(number), at, at + length
    if wire_type == _VARINT:
        return None, at, _read_varint(data, at)[1]
    if wire_type in _FIXED_WIDTHS:
        return None, at, at + _FIXED_WIDTHS[wire_type]
    raise _MalformedError(_DAMAGED)


def _read_varint(data: mmap.mmap, at: int) -> tuple[int, int]:
    """Return the variable-length integer at `at`, and the position after it."""
    value = 0
    for k, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * k
        if byte < 128:
            return value, at + k + 1
    raise _MalformedError(_DAMAGED)


def _check_utf8(text: bytes) -> None:
    try:
        text.decode()
    except UnicodeDecodeError:
        raise _MalformedError(_DAMAGED) from None
