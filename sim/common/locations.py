"""Places in an input file, and in the source code behind it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

MANGLED_TAIL = re.compile(r"E?(_\d+_?)?([.$_].*)?")  # the end of a nested name, a discriminator, a suffix
LIBRARY_FILE = re.compile(
    r"^/usr/(lib|include)|/(site|dist)-packages/|/lib/clang/|\b(rocm|cuda)[^/]*/.*include/|include/(cccl|cuda|cooperative_groups|hip|sm_\d)"
)


@dataclass(frozen=True)
class SourceLine:
    file: str
    line: int
    column: int = 0
    function: str = ""
    directory: str = ""  # where the compiler ran


@dataclass(frozen=True)
class Location:
    ir_line: int
    frames: tuple[SourceLine, ...] = ()  # innermost first, then the calls that led there


def own_frame(frames: Sequence[SourceLine]) -> SourceLine | None:
    """The innermost frame that the user wrote, rather than a vendor's header or a library."""
    own = (f for f in frames[:-1] if not LIBRARY_FILE.search(f.file) and not f.function.startswith("__"))
    return next(own, frames[-1] if frames else None)


def demangled(name: str) -> str:
    """The last identifier of an Itanium name: `winner` for `_ZZ6argmaxE6winner`."""
    if not name.startswith("_Z"):
        return name
    found, end = name, 0
    for length in re.finditer(r"(?<![_\d])[1-9]\d*(?=[A-Za-z_])", name):
        stop = length.end() + int(length[0])
        if length.start() >= end and stop <= len(name):
            found, end = name[length.end() : stop], stop
    return found if MANGLED_TAIL.fullmatch(name[end:]) else name
