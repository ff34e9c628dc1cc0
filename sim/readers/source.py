"""Reads an input file's bytes and text."""

from __future__ import annotations

import codecs
import gzip
import io
import zlib
from pathlib import Path

from sim.common.errors import InputError

LARGEST_FILE = 256 << 20  # after gzip


def suffix_of(path: Path) -> str:
    """The suffix that says what a file holds: in lower case, and less any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path, limit: int = LARGEST_FILE) -> bytes:
    """The file's content, unpacked if it is compressed."""
    try:
        with path.open("rb") as stream:
            content = stream.read(limit + 1)
        if content.startswith(b"\x1f\x8b") and len(content) <= limit:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limit + 1)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"cannot read the file: {getattr(error, 'strerror', None) or error}", path) from None
    if len(content) > limit:
        raise InputError(f"the file's content is over the limit of {limit >> 20} MiB", path)
    return content


def decode(content: bytes, path: Path) -> str:
    """UTF-8, or UTF-16 with the byte-order mark that a Windows redirect gives it. Lines end in `\\n`."""
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except UnicodeDecodeError as error:
        if b"\0" in content.rstrip(b"\0\r\n") and encoding != "utf-16":
            raise InputError("this is a binary file, not text", path) from None
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 or UTF-16 text; save it as UTF-8", path, line) from None
    string, _, rest = text.partition("\0")  # NVRTC counts the end of its C string in the size of the PTX
    return text if rest.strip("\0\n") else string
