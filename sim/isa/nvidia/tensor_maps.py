"""Tensor maps: the 128 bytes that describe a tensor and the box that one copy moves (PTX ISA, "Tensors").

The real layout is opaque, so this one is ours. Its fields hold what `tensormap.replace` writes, which
makes zeroed bytes a valid start. Dimensions are listed innermost first.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sim.common.dtypes import numpy_type
from sim.common.errors import InputError, Unsupported
from sim.program.arguments import Buffer

MAP_BYTES, MOST_DIMENSIONS, LONGEST_BOX_SIDE, CHUNK = 128, 5, 256, 16
STRIDE_BITS, LONGEST_STEP = 40, 8
LAYOUT = np.dtype(
    [
        ("global_address", "<u8"),
        ("global_stride", "<u8", MOST_DIMENSIONS - 1),  # in bytes, from the second dimension on
        ("global_dim", "<u4", MOST_DIMENSIONS),
        ("box_dim", "<u4", MOST_DIMENSIONS),
        ("element_stride", "<u4", MOST_DIMENSIONS),
        ("rank", "<u4"),  # less one
        ("elemtype", "<u4"),
        ("interleave_layout", "<u4"),
        ("swizzle_mode", "<u4"),
        ("swizzle_atomicity", "<u4"),
        ("fill_mode", "<u4"),
        ("unused", "<u4"),
    ]
)
# By their codes. The forms of f32 that flush subnormals or are read as tf32 move the same bytes.
ELEMENT_TYPES = (
    *("uint8", "uint16", "uint32", "int32", "uint64", "int64"),
    *("float16", "float32", "float32", "float64", "bfloat16", "float32", "float32"),
)
SWIZZLE_WIDTHS = (0, 32, 64, 128)

Addresses = TypeVar("Addresses", int, NDArray[np.int64])


def swizzle(address: Addresses, width: int) -> Addresses:
    """Where the byte at a shared address really is, under a swizzle of 32, 64 or 128 bytes, or of 0 for none."""
    return address ^ (address >> 7 & max(width // CHUNK - 1, 0)) << 4


@dataclass(frozen=True, eq=False)
class MappedTensor:
    address: int
    element: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    box: tuple[int, ...]
    steps: tuple[int, ...]  # between the elements that a copy takes
    swizzle: int
    fills_with_nan: bool

    def flaw(self) -> str | None:
        """Why no copy can use this map (CUDA Driver API, `cuTensorMapEncodeTiled`)."""
        row = self.box[0] * self.element.itemsize
        if not all(1 <= side <= LONGEST_BOX_SIDE for side in self.box):
            return f"each side of its box must be from 1 to {LONGEST_BOX_SIDE} elements"
        if row % CHUNK:
            return f"a row of its box has {row} bytes, which is not a multiple of {CHUNK}"
        if self.swizzle and row > self.swizzle:
            return f"a row of its box has {row} bytes, which is more than its swizzle of {self.swizzle}"
        if any(value % CHUNK for value in (self.address, *self.strides[1:])):
            return f"the tensor's address and the bytes between its rows must be multiples of {CHUNK}"
        if max(self.strides) >> STRIDE_BITS:
            return f"the bytes between its rows must be fewer than 2**{STRIDE_BITS}"
        if max(self.steps) > LONGEST_STEP:
            return f"it has an element stride of {max(self.steps)}, which is more than {LONGEST_STEP}"
        if self.fills_with_nan and self.element.kind in "iu":
            return "it fills with NaN, but its elements are integers"
        return None


@functools.lru_cache(maxsize=256)
def decode(raw: bytes) -> MappedTensor | str:
    """The tensor that a map describes, or why it describes none."""
    fields = np.frombuffer(raw, LAYOUT)[0]
    rank, code, mode = int(fields["rank"]) + 1, int(fields["elemtype"]), int(fields["swizzle_mode"])
    if rank > MOST_DIMENSIONS or code > 15 or mode > 4:
        return "its rank, element type or swizzle is not a valid code"
    if code >= len(ELEMENT_TYPES) or fields["interleave_layout"]:
        raise Unsupported("a tensor map with an interleaved layout or elements under a byte is not modelled")
    if mode >= len(SWIZZLE_WIDTHS) or fields["swizzle_atomicity"]:
        raise Unsupported("a swizzle of 96 bytes, or in atoms of more than 16 bytes, is not modelled")
    tensor = MappedTensor(
        address=int(fields["global_address"]),
        element=numpy_type(ELEMENT_TYPES[code]),
        shape=tuple(fields["global_dim"][:rank].tolist()),
        strides=(numpy_type(ELEMENT_TYPES[code]).itemsize, *fields["global_stride"][: rank - 1].tolist()),
        box=tuple(fields["box_dim"][:rank].tolist()),
        steps=(1, *(max(step, 1) for step in fields["element_stride"][1:rank].tolist())),
        swizzle=SWIZZLE_WIDTHS[mode],
        fills_with_nan=bool(fields["fill_mode"]),
    )
    return tensor.flaw() or tensor


def encode(
    buffer: Buffer, address: int, strides: tuple[int, ...] = (), fills_with_nan: bool = False
) -> bytes:
    """The map of a buffer whose elements lie at `address`: densely, or `strides` bytes apart, outermost first."""
    assert buffer.tensor_map is not None
    shape, element = buffer.contents.shape[::-1], buffer.contents.dtype
    box, width, rank = buffer.tensor_map.box[::-1], buffer.tensor_map.swizzle, len(shape)

    def impossible(why: str) -> InputError:
        return InputError(f"'{buffer.name}' cannot be a tensor map: {why}", line=buffer.line)

    if not 1 <= rank <= MOST_DIMENSIONS or len(box) != rank:
        raise impossible(f"its shape and its box need the same number of sides, from 1 to {MOST_DIMENSIONS}")
    if width not in SWIZZLE_WIDTHS:
        raise impossible(f"its swizzle is {width}, and not 0, 32, 64 or 128")
    fields = np.zeros((), LAYOUT)
    fields["global_address"], fields["rank"] = address, rank - 1
    fields["global_stride"][: rank - 1] = strides[-2::-1] or np.cumprod(shape[:-1]) * element.itemsize
    fields["global_dim"][:rank], fields["box_dim"][:rank] = shape, np.clip(box, 0, LONGEST_BOX_SIDE + 1)
    fields["elemtype"] = ELEMENT_TYPES.index(
        element.name if element.name in ELEMENT_TYPES else f"uint{8 * element.itemsize}"
    )
    fields["swizzle_mode"], fields["fill_mode"] = SWIZZLE_WIDTHS.index(width), fills_with_nan
    if isinstance(flaw := decode(fields.tobytes()), str):
        raise impossible(flaw)
    return fields.tobytes()
