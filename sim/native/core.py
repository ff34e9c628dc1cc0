"""Loads the compiled core from the user's cache, and builds it there first if need be.

A run that finds the cache warm never imports Numba.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import llvmlite

from sim.common.errors import Unsupported
from sim.native import jit

PACKAGE = Path(__file__).resolve().parents[1]
DIGEST_BYTES = 32


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "simrun"


def address_of(symbol: str) -> int:
    return load().address_of(symbol)


@functools.cache
def load() -> jit.MachineCode:
    sources = {path: path.read_bytes() for path in sorted(PACKAGE.rglob("*.py"))}
    with_functions = [path for path, text in sources.items() if b"\n@native" in text]
    # Native functions take their structs and constants from their own file or from these two packages.
    inputs = [path for path in sources if path in with_functions or path.parent.name in ("native", "state")]
    key = hashlib.sha256(repr((jit.host_description(), llvmlite.__version__)).encode())
    for path in inputs:
        key.update(sources[path])
    cached = cache_folder() / f"core-{key.hexdigest()[:24]}.bin"
    code = _read(cached)
    if code is None:
        code = _compile(with_functions)
        _write(cached, code)
    return jit.MachineCode(code)


def _read(file: Path) -> bytes | None:
    """The cached code, unless it is missing or damaged."""
    try:
        content = file.read_bytes()
    except OSError:
        return None
    digest, code = content[:DIGEST_BYTES], content[DIGEST_BYTES:]
    return code if hashlib.sha256(code).digest() == digest else None


def _write(file: Path, code: bytes) -> None:
    with contextlib.suppress(OSError):  # without a cache, every run compiles
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as partial:
            partial.write(hashlib.sha256(code).digest() + code)
        Path(partial.name).replace(file)


def _compile(files: list[Path]) -> bytes:
    print("simrun: compiling the simulator for this machine (first run only)...", file=sys.stderr, flush=True)
    modules = [".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in files]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
    environment |= {"NUMBA_OPT": "0", "PYTHONPATH": os.pathsep.join([str(PACKAGE.parent), *sys.path])}
    command = [sys.executable, "-P", "-m", "sim.native.compiler", *modules]
    done = subprocess.run(command, env=environment, capture_output=True, check=False)
    if done.returncode:
        raise Unsupported(f"Numba could not compile the simulator:\n{done.stderr.decode()[-2000:]}")
    return done.stdout
