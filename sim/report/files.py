"""Writes files whole or not at all."""

from __future__ import annotations

import io
import os
import secrets
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from numpy.lib.format import write_array
from numpy.typing import NDArray

from sim.scenario.arrays import widened


def _descriptor(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout stands for, which must go on from where it is."""
    while path.is_symlink():
        if path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        path = path.parent / path.readlink()
    return None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content goes to `path` if the block ends well. Links, pipes and devices stay what they are."""
    with suppress(FileNotFoundError):
        path.stat()  # raises for a loop of links
    descriptor, file = _descriptor(path), path.resolve()
    if descriptor is not None or (file.exists() and not file.is_file()):
        yield (content := io.BytesIO())
        with open(file if descriptor is None else os.dup(descriptor), "wb") as stream:  # noqa: PTH123
            stream.write(content.getbuffer())
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f".simrun.{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as stream:
            with suppress(FileNotFoundError):
                shutil.copymode(file, partial)
            yield stream
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def save_arrays(arrays: Mapping[str, NDArray[Any]], path: Path) -> None:
    # Not numpy.savez, which takes names as keywords and so cannot save a buffer called `file`.
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, buffer in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(member, widened(buffer), allow_pickle=False)
