"""Builds `shim.cpp` against the installed PyTorch, once, and loads it."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_bool, c_int, c_int64, c_void_p
from enum import IntEnum
from pathlib import Path

import torch

from sim.common.errors import InputError
from sim.native.core import cache_folder

SOURCE = Path(__file__).with_name("shim.cpp")
ANSWERER = ctypes.CFUNCTYPE(c_int64, c_int, c_int64, c_int64)
SIGNATURES = {
    "install": (None, ANSWERER),
    "get_stream": (c_int64,),
    "set_stream": (None, c_int64),
    "label": (None, c_void_p, c_bool),
    "label_storage": (None, c_void_p, c_bool),
    "watch": (None, c_void_p),
    "start_of": (c_int64, c_void_p),
    "hold": (None, c_void_p),
    "release": (None, c_void_p),
    "next_dropped": (c_int64,),
}


class Question(IntEnum):
    """What the shim asks Python, with two numbers."""

    NEW_STREAM = 0
    RECORD = 1
    WAIT = 2
    AWAIT_EVENT = 3
    AWAIT_STREAM = 4
    AWAIT_DEVICE = 5
    ELAPSED = 6
    IS_CAPTURING = 7
    PIN = 8
    IS_PINNED = 9


@functools.cache
def shim() -> ctypes.PyDLL:
    key = hashlib.sha256(SOURCE.read_bytes() + f"{torch.__version__} {torch.version.git_version}".encode())
    built = cache_folder() / f"torch-{key.hexdigest()[:24]}.so"
    if not built.exists():
        _build(built)
    library = ctypes.PyDLL(str(built))
    for name, (result, *parameters) in SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, parameters
    return library


@contextmanager
def storages_on_cpu(storages: Sequence[torch.UntypedStorage]) -> Iterator[None]:
    for storage in storages:
        shim().label_storage(storage._cdata, False)
    try:
        yield
    finally:
        for storage in storages:
            shim().label_storage(storage._cdata, True)


def _build(built: Path) -> None:
    print(f"simrun: compiling its glue for torch {torch.__version__} (first run only)...", file=sys.stderr)
    home, compiler = Path(torch.__file__).parent, shlex.split(os.environ.get("CXX") or "c++")
    flags = ["-std=c++20", "-shared", "-fPIC", f"-I{home}/include", f"-L{home}/lib", "-Wl,--no-as-needed"]
    try:
        built.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=built.parent)
    except OSError as error:
        raise InputError(f"cannot write to {built.parent}: {error.strerror}; set XDG_CACHE_HOME") from None
    with scratch:
        partial = Path(scratch.name, built.name)
        command = [*compiler, *flags, str(SOURCE), "-lc10", "-ltorch_cpu", "-o", str(partial)]
        try:
            subprocess.run(command, check=True, capture_output=True, text=True, errors="replace")
        except OSError:
            cause = f"there is no `{compiler[0]}`; install g++, or name a compiler in CXX"
            raise InputError(
                f"simrun needs a C++ compiler once for each build of PyTorch, and {cause}"
            ) from None
        except subprocess.CalledProcessError as failure:
            said = next(
                (line for line in failure.stderr.splitlines() if "error" in line), failure.stderr.strip()
            )
            raise InputError(
                f"`{compiler[0]}` cannot build simrun's glue for PyTorch, which is C++20: {said}"
            ) from None
        partial.replace(built)
