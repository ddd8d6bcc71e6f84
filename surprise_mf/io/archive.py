"""Uncompressed .npz files in which every byte is covered by a checksum.

The zip format checks each entry's data. The archive's comment, its seal, checks all other bytes.
"""

import io
import os
import struct
import zipfile
import zlib
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray


def _entries(file: BinaryIO) -> list[tuple[zipfile.ZipInfo, int]]:
    """Each entry, and where its data starts. They follow one another without overlap."""
    with zipfile.ZipFile(file) as archive:
        listed = archive.infolist()
    entries, end, size = [], 0, file.seek(0, os.SEEK_END)
    for entry in listed:
        file.seek(entry.header_offset)
        name_length, extra_length = struct.unpack("<26xHH", file.read(30))
        start = entry.header_offset + 30 + name_length + extra_length
        is_plain = entry.compress_type == zipfile.ZIP_STORED and entry.filename.endswith(".npy")
        if not is_plain or file.read(name_length) != entry.filename.encode():
            raise ValueError("it is some other archive")
        if not end <= entry.header_offset <= start + entry.file_size <= size:
            raise ValueError(f"{entry.filename} is out of place")
        entries.append((entry, start))
        end = start + entry.file_size
    return entries


def _seal(file: BinaryIO, entries: list[tuple[zipfile.ZipInfo, int]], stop: int) -> bytes:
    """The comment's length, and the checksum of the bytes before `stop` that are not data."""
    checksum = place = 0
    for start, size in [*((start, entry.file_size) for entry, start in entries), (stop, 0)]:
        file.seek(place)
        checksum, place = zlib.crc32(file.read(start - place), checksum), start + size
    return b"\x08\x00%08x" % checksum


def write_archive(file: BinaryIO, arrays: dict[str, NDArray]) -> None:
    """Writes and seals the arrays. The file must be open for reading too."""
    np.savez(file, **arrays)  # type: ignore[arg-type]
    stop = file.seek(-2, os.SEEK_END)  # the length of the empty comment
    seal = _seal(file, _entries(file), stop)
    file.seek(stop)
    file.write(seal)


def read_archive(file: BinaryIO) -> tuple[dict[str, NDArray], bool]:
    """The arrays, each checked before it is parsed, and whether the archive has a whole seal."""
    entries, arrays = _entries(file), {}
    for entry, start in entries:
        data = np.empty(entry.file_size, np.uint8)
        file.seek(start)
        file.readinto(data)  # type: ignore[attr-defined]
        if zlib.crc32(data) != entry.CRC:  # type: ignore[arg-type]
            raise ValueError(f"{entry.filename} fails its checksum")
        head = io.BytesIO(data[:4096])  # type: ignore[arg-type]
        np.lib.format.read_magic(head)
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(head)
        array = data[head.tell() :].view(dtype).reshape(shape, order="F" if is_fortran else "C")
        arrays[entry.filename.removesuffix(".npy")] = np.asarray(array, order="C")
    stop = file.seek(-10, os.SEEK_END)
    return arrays, file.read() == _seal(file, entries, stop)
