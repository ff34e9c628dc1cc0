"""Loads that transpose for the matrix instructions (the CDNA4, RDNA4 and CDNA5 ISA guides).

Every lane loads n neighbouring elements at its own address. Lane i then gets element i % n of n lanes.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sim.isa.amd.formats import split
from sim.isa.amd.matrix_layouts import Layout
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.program.values import regroup
from sim.state.codes import Meets

# Which lane loaded element `e` of lane `i`, by the instruction and the width of an element.
Loader = Callable[[Layout, Layout], Layout]
USUAL_PATTERNS: dict[int, Loader] = {
    16: lambda i, e: i & ~7 | e,
    8: lambda i, e: i & ~7 | e,
    6: lambda i, e: i & 32 | e // 4 * 8 | i // 16 % 2 * 4 | e % 4,
    4: lambda i, e: e // 8 * 16 | i // 16 * 8 | e % 8,
}
OWN_PATTERNS: dict[tuple[str, int], Loader] = {
    ("ds.read", 16): lambda i, e: i & ~15 | e * 4 | i // 4 % 4,
    ("ds.read", 8): lambda i, e: i & ~15 | e * 2 | i // 8 % 2,
    ("ds.read", 4): lambda i, e: i & ~15 | e,
    ("ds.load", 8): lambda i, e: i & ~15 | e // 4 * 8 | i // 8 % 2 * 4 | e % 4,
}


def _transposed(call: Intrinsic, loader: Loader, bits: int, size: int, align: int = 1) -> Result:
    b, count, kept = call.b, size // bits, sum(call.result_widths) // bits
    unit = 32 if bits < 8 else bits
    element, lane = np.indices((kept, b.wave_size))
    with b.guarded(b.lane().compare("ult", 32) if kept < count else None):
        loaded = b.load(call.address(0, align), unit, size // unit)
    if kept < count:  # in RDNA4's waves of 64, the lower half loads and the halves share the result
        element, lane = element + lane // 32 * kept, lane % 32
    elements = [x.resize(max(bits, 8)) for x in split(loaded, bits)]
    moved = b.rearrange(elements, lane % count * b.wave_size + loader(lane, element), Meets.ALIGNED)
    return regroup([x.resize(bits) for x in moved], call.result_widths)


@intrinsic("llvm.amdgcn.{ds.read,ds.load,global.load}.tr{4,6,8,16}.b{64,96,128}")
def _load(call: Intrinsic, instruction: str, bits: str, size: str) -> Result:
    loader = OWN_PATTERNS.get((instruction, int(bits)), USUAL_PATTERNS[int(bits)])
    align = 8 if (instruction, size) == ("ds.read", "64") else 1  # CDNA4 needs the size of the data
    return _transposed(call, loader, int(bits), int(size), align)


@intrinsic("llvm.amdgcn.global.load.tr.b{64,128}")
def _load_eight(call: Intrinsic, size: str) -> Result:
    return _transposed(call, USUAL_PATTERNS[int(size) // 8], int(size) // 8, int(size))
