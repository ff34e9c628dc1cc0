"""Block scaling in tcgen05.mma (PTX ISA 9.7.16.10.7): each block along K of a row of A or B has a factor.

The factors of row r lie in one word of tensor memory, in column r / 32 and lane r % 32 of every quarter.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sim.common.dtypes import numpy_type
from sim.common.errors import Unsupported
from sim.handlers.tensor_memory import ALL_LANES, LANES, Cells, Tile, span
from sim.isa.nvidia.matrix.descriptors import InvalidDescriptor, bit_field
from sim.isa.nvidia.matrix.fragments import WARP
from sim.isa.nvidia.matrix.operands import MatrixOperand
from sim.isa.nvidia.tcgen05.issuing import lane_and_column
from sim.isa.nvidia.tcgen05.shapes import MmaShape, decode_shape

# By kind and qualifier, the number of blocks in the K of one instruction.
BLOCKS: dict[str, dict[str | None, int]] = {
    "mxf8f6f4": {None: 1, "block32": 1, "scale_vec::1X": 1},
    "mxf4": {None: 2, "block32": 2, "scale_vec::2X": 2},
    "mxf4nvf4": {"block32": 2, "scale_vec::2X": 2, "block16": 4, "scale_vec::4X": 4},
}
FIRST_BYTE_FIELDS, POWERS_OF_TWO_BIT, LONGER_K_BIT = (29, 4), 1 << 23, 1 << 31
SCALING_FIELDS, F32_RESULT = 3 << 29 | POWERS_OF_TWO_BIT | 3 << 4, 1 << 4
ADDRESS_BITS = (1 << 30) - 1  # CUTLASS keeps the first byte in the two bits above


@dataclass(frozen=True)
class Factors:
    """Those of A, or those of B."""

    tile: Tile
    first_byte: int
    blocks: int
    dtype: str

    def applied(self, operand: MatrixOperand, held: Cells) -> MatrixOperand:
        row = np.arange(len(operand.numbers))
        place = row // WARP, row % LANES
        codes = held.words[place].view(np.uint8).reshape(-1, 4)[:, self.first_byte :][:, : self.blocks]
        with np.errstate(all="ignore"):
            factors = abs(codes.view(numpy_type(self.dtype)).astype(np.float32))
            numbers = operand.numbers * factors.repeat(operand.numbers.shape[1] // self.blocks, axis=1)
        return MatrixOperand(
            numbers, None if operand.tags is None or held.tags is None else operand.tags | held.tags[place]
        )


def decode_scaled(
    word: int, kind: str, cta_group: int, blocks: int, addresses: list[int]
) -> tuple[MmaShape, list[Factors]]:
    """This instruction descriptor is the usual one, with the scaling in place of the type of D."""
    shape = decode_shape(word & ~SCALING_FIELDS | F32_RESULT, kind, cta_group, 1.0)
    if word & LONGER_K_BIT or shape.rows < LANES:
        raise Unsupported("block scaling with a longer K, or with 64 rows in a workgroup, is not modelled")
    dtype = "float8_e8m0fnu" if word & POWERS_OF_TWO_BIT else "float8_e4m3fn"
    found = []
    for address, rows, field in zip(addresses, (shape.rows, shape.columns), FIRST_BYTE_FIELDS, strict=True):
        (lane, column), first_byte = lane_and_column(address & ADDRESS_BITS), bit_field(word, field, 2)
        if first_byte % blocks:
            raise InvalidDescriptor(
                f"the instruction descriptor {word:#010x} starts {blocks} scale factors at byte {first_byte} of a word"
            )
        found.append(
            Factors(Tile(ALL_LANES << lane, span(column, -(-rows // WARP))), first_byte, blocks, dtype)
        )
    return shape, found
