"""ldmatrix, stmatrix and movmatrix (PTX ISA 9.7.14.5.15-17).

Each row is 16 bytes, accessed by the lane that supplies its address. Like a shuffle, they order no memory.
"""

from __future__ import annotations

import numpy as np

from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.isa.nvidia.matrix.fragments import WARP, Layout, fragment, inverse, joined, split
from sim.isa.nvidia.nvvm import as_ptx, nvvm
from sim.isa.nvidia.statement import Statement, ptx
from sim.isa.nvidia.undefined import in_shared_memory
from sim.program.values import regroup
from sim.state.codes import Meets

ROW_BYTES = 16
PADDED_FORMATS = {"b6x16_p32": 6, "b4x16_p64": 4}  # sixteen elements of these bits, then padding
# By shape and `.trans`: the bits of an element, and the layout of one matrix as memory has it.
SHAPES = {
    ("m8n8", False): (32, fragment(8, 4, 1)),
    ("m8n8", True): (16, fragment(8, 8, 2).T),
    ("m8n16", False): (8, fragment(8, 16, 4)),
    ("m16n8", True): (8, fragment(16, 8, 2).T),
    ("m16n16", True): (8, fragment(16, 16, 4).T),
}


def _rows(s: Statement) -> tuple[int, Layout]:
    """The bits of an element, and the layout of all the matrices, one below the other."""
    s.take("sync", "aligned", "b16", "b8", "b8x16")
    key = s.required("m8n8", "m8n16", "m16n8", "m16n16"), s.take("trans")
    count = int(s.required("x1", "x2", "x4")[1])
    if key not in SHAPES or count * len(SHAPES[key][1]) > WARP:
        raise ValueError(f"the shape .{key[0]} does not go with these qualifiers")
    bits, one = SHAPES[key]
    return bits, np.vstack([one + index * one.size for index in range(count)])


@ptx("ldmatrix")
def _load(s: Statement) -> None:
    b, (bits, layout), packed = s.b, _rows(s), s.lookup(PADDED_FORMATS, 0)
    at = s.address(1, s.space(), ROW_BYTES)
    with b.guarded(b.lane().compare("ult", len(layout)) if len(layout) < WARP else None):
        words = b.load(in_shared_memory(b, at), 32, packed // 2 or 4)
    elements = [element.resize(bits) for element in split(words, packed or bits)]
    row, place = np.divmod(inverse(layout), layout.shape[1])
    s.write(0, joined(b.rearrange(elements, place * WARP + row, Meets.ALIGNED)))


@ptx("stmatrix")
def _store(s: Statement) -> None:
    b, (bits, layout) = s.b, _rows(s)
    at, elements = s.address(0, s.space(), ROW_BYTES), split(s.sources(1, 32), bits)
    if len(elements) * WARP != layout.size:
        raise ValueError("the number of registers does not match the shape")
    row = b.rearrange(elements, layout[np.arange(WARP) % len(layout)].T, Meets.ALIGNED)
    with b.guarded(b.lane().compare("ult", len(layout)) if len(layout) < WARP else None):
        b.store(in_shared_memory(b, at), regroup(row, [32] * 4))


@ptx("movmatrix")
def _transpose(s: Statement) -> None:
    s.take("sync", "aligned", "m8n8", "trans", "b16")
    layout = fragment(8, 8, 2)
    sources = layout.T.ravel()[inverse(layout)]
    s.write(0, joined(s.b.rearrange(split([s.source(1, 32)], 16), sources, Meets.ALIGNED)))


nvvm(
    "llvm.nvvm.ldmatrix.sync.aligned.{m8n8,m8n16,m16n16}.{x1,x2,x4}{,.trans}"
    ".{b16,b8,b8x16.b6x16_p32,b8x16.b4x16_p64}",
    "ldmatrix.#0.#1#2$s0.#3 $d, [$0];",
)
nvvm("llvm.nvvm.movmatrix.sync.aligned.m8n8.trans.b16", "movmatrix $d, $0;")


@intrinsic("llvm.nvvm.stmatrix.sync.aligned.{m8n8,m16n8}.{x1,x2,x4}{,.trans}.{b16,b8}")
def _store_intrinsic(call: Intrinsic, shape: str, count: str, trans: str, kind: str) -> Result:
    registers = ", ".join(f"${index}" for index in range(1, len(call.args)))
    return as_ptx(call, f"stmatrix.{shape}.{count}{trans}$s0.{kind} [$0], {{{registers}}};")
