"""Read the arrays of a model, whether they are in its file or in files beside it."""

from __future__ import annotations

import hashlib
import math
import os
from pathlib import Path, PureWindowsPath
from typing import Any, final

import numpy as np

from catlearn.data.arrays import Array
from catlearn.errors import FileError, InputError, LimitError, short_repr
from catlearn.interop.onnx.reader import regular_file_size
from catlearn.interop.onnx.tensors import ELEMENT_TYPES, OnnxValue, check_shape

MAX_WEIGHT_BYTES = 8 * 2**30

_BFLOAT16 = 16


@final
class Storage:
    """Decodes the tensors of the model at a path, within a limit on their total size."""

    def __init__(self, model: Path) -> None:
        self._folder = Path(os.path.realpath(model.parent))
        # A download cache links each file of a model into one folder of blobs.
        self._real_folder = Path(os.path.realpath(model)).parent
        status = model.stat()
        self._sizes = {model: status.st_size}
        self._decoded = 0
        # Stands for whatever the model holds that a fingerprint of one part does not cover.
        version = os.path.realpath(model), status.st_size, status.st_mtime_ns
        self.identity = hashlib.sha256(ascii(version).encode()).hexdigest()[:32]

    def read_tensor(self, proto: Any) -> OnnxValue:
        """Return a stored tensor. Of a kind that catlearn lacks, only a fingerprint is kept."""
        from onnx import SparseTensorProto

        if isinstance(proto, SparseTensorProto) or proto.data_type not in ELEMENT_TYPES:
            return OnnxValue(None, None, fingerprint=fingerprint(proto) + self.identity)
        what = f"The tensor {short_repr(proto.name)}"
        shape = check_shape(proto.dims, what)
        dtype = ELEMENT_TYPES[proto.data_type]
        try:
            entries = self._decode_entries(proto, math.prod(shape)).reshape(shape)
        except (ValueError, OverflowError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"{what} is damaged: its data does not fill {shape}.") from None
        return OnnxValue.of(entries.astype(dtype, copy=False))

    def _decode_entries(self, proto: Any, count: int) -> Array:
        """Return a tensor's entries as a flat array. An external one has `count` of them."""
        from onnx import helper

        dtype = ELEMENT_TYPES[proto.data_type].newbyteorder("<")
        stored = np.dtype("<u2") if proto.data_type == _BFLOAT16 else dtype
        if proto.data_location == proto.EXTERNAL:
            entries = np.frombuffer(self._read_external(proto, count * stored.itemsize), stored)
        elif proto.HasField("raw_data"):
            entries = np.frombuffer(proto.raw_data, stored)
        else:
            listed = np.array(getattr(proto, helper.tensor_dtype_to_field(proto.data_type)))
            # Floats of two bytes are listed as the integers with their bits.
            entries = listed.astype("<u2").view(stored) if stored.itemsize == 2 else listed
        if proto.data_location != proto.EXTERNAL:
            self._count_bytes(entries.size * stored.itemsize)
        if proto.data_type == _BFLOAT16:
            return (entries.astype(np.uint32) << 16).view(np.float32)
        return entries

    def _read_external(self, proto: Any, length: int) -> bytes:
        place = {entry.key: entry.value for entry in proto.external_data}
        location, offset = place.get("location", ""), int(place.get("offset", 0))
        if offset < 0 or int(place.get("length", length)) != length:
            raise ValueError
        try:
            file = self._resolve_location(location)
            size = regular_file_size(file)
            if offset + length > size:
                raise OSError(f"it is cut short, at {size:,} of {offset + length:,} bytes")
            self._sizes[file] = size
            self._count_bytes(length)
            with file.open("rb") as stream:
                stream.seek(offset)
                return stream.read(length)
        except OSError as error:
            raise FileError(
                f"Cannot read the weights {short_repr(proto.name)} from {short_repr(location)}: "
                f"{error.strerror or error}. That file belongs in {self._folder}, with the model."
            ) from None

    def _resolve_location(self, location: str) -> Path:
        """Return the file that a model names, or refuse it if it is outside the model's folder."""
        # Read as a Windows path, both kinds of separator and of root are recognised.
        written = PureWindowsPath(location)
        if "\0" not in location and not written.anchor and ".." not in written.parts:
            file = Path(os.path.realpath(self._folder / location))
            if file.is_relative_to(self._folder) or file.parent == self._real_folder:
                return file
        raise OSError("it lies outside the model's folder")

    def _count_bytes(self, length: int) -> None:
        """Count decoded bytes, and refuse more than the limit or than the files can hold."""
        self._decoded += length
        if self._decoded > MAX_WEIGHT_BYTES:
            raise LimitError(
                f"A model's weights may take {MAX_WEIGHT_BYTES // 2**30} GiB, and these take more."
            )
        # One byte of a file holds at most one entry, unless it is read again and again.
        if self._decoded > 2**26 and self._decoded > 8 * sum(self._sizes.values()):
            raise LimitError("The model's tensors repeat the same stored bytes too often.")


def fingerprint(*protos: Any) -> str:
    """Return a hash of some protobuf messages."""
    digest = hashlib.sha256()
    for proto in protos:
        digest.update(hashlib.sha256(proto.SerializeToString(deterministic=True)).digest())
    return digest.hexdigest()[:32]
