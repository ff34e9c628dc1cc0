"""Finds an OpenCL built-in by its mangled name (Itanium C++ ABI, 5.1)."""

from __future__ import annotations

import re

from sim.common.errors import Unsupported
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.isa.registry import Registry

# By plain name. Handlers take the `Intrinsic` and their pattern's choices.
built_in = Registry()
NAME = re.compile(r"_Z(\d{1,3})(.*)")
# The first parameter: pointers, address spaces and qualifiers, then a vector's length and the scalar's letters.
FIRST_PARAMETER = re.compile(
    r"(?:[PVKr]|U3AS\d|U7_Atomic|U\d+CL(?:global|local|generic|private|constant))*(?:Dv(\d+)_)?(Dh|.?)"
)
SIGNED = ("c", "a", "s", "i", "l", "x")
SCALAR_BYTES = {
    "c": 1,
    "a": 1,
    "h": 1,
    "s": 2,
    "t": 2,
    "Dh": 2,
    "i": 4,
    "j": 4,
    "f": 4,
    "l": 8,
    "m": 8,
    "d": 8,
}


def _split(mangled: str) -> tuple[str, str]:
    found = NAME.fullmatch(mangled)
    return (found[2][: int(found[1])], found[2][int(found[1]) :]) if found else ("", "")


def _first_parameter(call: Intrinsic) -> tuple[int, str]:
    found = FIRST_PARAMETER.match(_split(call.name)[1])
    assert found is not None
    return int(found[1] or 1), found[2]


def is_signed(call: Intrinsic) -> bool:
    """Whether the first parameter is, holds or points to signed integers."""
    return _first_parameter(call)[1] in SIGNED


def element_bytes(call: Intrinsic) -> int:
    """The size of what the first parameter points to."""
    count, scalar = _first_parameter(call)
    return SCALAR_BYTES[scalar] * (4 if count == 3 else count)


@intrinsic("_Z*")
def _built_in(call: Intrinsic, rest: str) -> Result:
    name = _split(call.name)[0]
    found = built_in.exact(name) or built_in.by_prefix(name)
    if not found:
        raise Unsupported(f"{call.name}, which has no body,")
    call.b.name = name
    result: Result = found[0](call, *found[1])
    return result
