"""Tensor maps: the 128 bytes that describe a tensor and the box that one copy moves (PTX ISA, "Tensors").

The real layout is opaque, so this one is ours. Its fields hold what `tensormap.replace` writes, which
makes zeroed bytes a valid start. Dimensions are listed innermost first.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from sim.common.dtypes import numpy_type
from sim.common.errors import InputError, Unsupported
from sim.program.arguments import Buffer

MAP_BYTES, MOST_DIMENSIONS, LONGEST_BOX_SIDE, CHUNK = 128, 5, 256, 16
STRIDE_BITS, LONGEST_STEP, MOST_PIXELS = 40, 8, 1024
PADDED_ROW, PADDED_ALIGNMENT = 128, 32  # in elements, and in bytes
PIXEL_BITS = {3: 16, 4: 8, 5: 5}  # of im2col's corners and offsets, by rank
LAYOUT = np.dtype(
    [
        ("global_address", "<u8"),
        ("global_stride", "<u8", MOST_DIMENSIONS - 1),  # in bytes, from the second dimension on
        ("global_dim", "<u4", MOST_DIMENSIONS),
        ("box_dim", "<u4", MOST_DIMENSIONS),  # im2col has two sides, then pairs of 16-bit corners
        ("element_stride", "<u4", MOST_DIMENSIONS),
        ("rank", "<u4"),  # less one
        ("elemtype", "<u4"),
        ("interleave_layout", "<u4"),
        ("swizzle_mode", "<u4"),
        ("swizzle_atomicity", "<u4"),
        ("fill_mode", "<u4"),
        ("is_im2col", "<u4"),
    ]
)
SWIZZLE_WIDTHS = (0, 32, 64, 128)

Addresses = TypeVar("Addresses", int, NDArray[np.int64])


def swizzle(address: Addresses, width: int) -> Addresses:
    """Where the byte at a shared address really is, under a swizzle of 32, 64 or 128 bytes, or of 0 for none."""
    return address ^ (address >> 7 & max(width // CHUNK - 1, 0)) << 4


class Format(NamedTuple):
    name: str
    dtype: str
    packed_bits: int = 0  # of an element that is narrower than a byte
    is_padded: bool = False  # in shared memory, where sixteen elements then take 16 bytes

    @property
    def element(self) -> np.dtype[Any]:
        return numpy_type(self.dtype)

    @property
    def bits(self) -> int:
        return self.packed_bits or 8 * self.element.itemsize

    @property
    def rounds(self) -> bool:
        return self.name.startswith("tf32")

    @property
    def flushes(self) -> bool:
        return self.name.endswith(".ftz")


FORMATS = (  # by their codes in `tensormap.replace`
    Format("u8", "uint8"),
    Format("u16", "uint16"),
    Format("u32", "uint32"),
    Format("s32", "int32"),
    Format("u64", "uint64"),
    Format("s64", "int64"),
    Format("f16", "float16"),
    Format("f32", "float32"),
    Format("f32.ftz", "float32"),
    Format("f64", "float64"),
    Format("bf16", "bfloat16"),
    Format("tf32", "float32"),
    Format("tf32.ftz", "float32"),
    Format("b4x16", "uint8", 4),
    Format("b4x16_p64", "uint8", 4, is_padded=True),
    Format("b6x16_p32", "uint8", 6, is_padded=True),  # which a store calls b6p2x16
)


@dataclass(frozen=True, eq=False)
class MappedTensor:
    address: int
    format: Format
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes, from the second dimension on
    box: tuple[int, ...]  # for im2col: channels, then pixels
    steps: tuple[int, ...]  # between the elements that a copy takes
    swizzle: int
    fills_with_nan: bool
    corners: tuple[tuple[int, int], ...] | None  # im2col's lower and upper one, along W, H and D

    def flaw(self) -> str | None:
        """Why no copy can use this map (CUDA Driver API, `cuTensorMapEncodeTiled` and `cuTensorMapEncodeIm2col`)."""
        return self._box_flaw() or self._format_flaw() or self._layout_flaw()

    def _box_flaw(self) -> str | None:
        if self.corners is None:
            fits = all(1 <= side <= LONGEST_BOX_SIDE for side in self.box)
            return None if fits else f"each side of its box must be from 1 to {LONGEST_BOX_SIDE} elements"
        if len(self.shape) not in PIXEL_BITS:
            return f"an im2col map has 3, 4 or 5 dimensions, not {len(self.shape)}"
        if not (1 <= self.box[0] <= LONGEST_BOX_SIDE and 1 <= self.box[1] <= MOST_PIXELS):
            return f"its box must have from 1 to {MOST_PIXELS} pixels of 1 to {LONGEST_BOX_SIDE} channels"
        reach = 1 << PIXEL_BITS[len(self.shape)] - 1
        if not all(-reach <= corner < reach for pair in self.corners for corner in pair):
            return f"with {len(self.shape)} dimensions, its corners must be from {-reach} to {reach - 1}"
        if not all(self.bounds()):
            return "its corners leave no pixel between them"
        return None

    def _format_flaw(self) -> str | None:
        name = self.format.name
        if self.fills_with_nan and self.format.element.kind in "iu":
            return "it fills with NaN, but its elements are integers"
        if self.format.is_padded and (self.box[0] != PADDED_ROW or self.shape[0] % PADDED_ROW):
            return (
                f"with {name}, a row of its box must have {PADDED_ROW} elements, and its tensor's a multiple"
            )
        if self.format.is_padded and self.swizzle not in (0, 128):
            return f"with {name}, its swizzle must be 0 or 128"
        if self.shape[0] * self.format.bits % 8:
            return f"a row of its tensor has {self.shape[0]} elements of {name}, and so ends inside a byte"
        return None

    def _layout_flaw(self) -> str | None:
        row, unit = self.box[0] * self.format.bits / 8, PADDED_ALIGNMENT if self.format.is_padded else CHUNK
        if row % CHUNK:
            return f"a row of its box has {row:g} bytes, which is not a multiple of {CHUNK}"
        if self.swizzle and row > self.swizzle:
            return f"a row of its box has {row:g} bytes, which is more than its swizzle of {self.swizzle}"
        if any(value % unit for value in (self.address, *self.strides)):
            return f"the tensor's address and the bytes between its rows must be multiples of {unit}"
        if any(stride >> STRIDE_BITS for stride in self.strides):
            return f"the bytes between its rows must be fewer than 2**{STRIDE_BITS}"
        if max(self.steps) > LONGEST_STEP:
            return f"it has an element stride of {max(self.steps)}, which is more than {LONGEST_STEP}"
        return None

    def bounds(self) -> list[range]:
        """Where im2col's filter may have its base, along W, H and D."""
        pairs = zip(self.shape[1:-1], self.corners or (), strict=True)
        return [range(lower, size + upper) for size, (lower, upper) in pairs]

    def __bytes__(self) -> bytes:
        fields, rank = np.zeros((), LAYOUT), len(self.shape)
        fields["global_address"], fields["rank"] = self.address, rank - 1
        fields["global_stride"][: rank - 1], fields["global_dim"][:rank] = self.strides, self.shape
        fields["box_dim"][: len(self.box)], fields["element_stride"][:rank] = self.box, self.steps
        fields["elemtype"], fields["fill_mode"] = FORMATS.index(self.format), self.fills_with_nan
        fields["swizzle_mode"], fields["is_im2col"] = SWIZZLE_WIDTHS.index(self.swizzle), bool(self.corners)
        if self.corners:
            _corners_in(fields["box_dim"], rank)[:] = self.corners
        return fields.tobytes()


def _corners_in(sides: NDArray[np.uint32], rank: int) -> NDArray[np.int16]:
    return sides[2:rank].view(np.int16).reshape(-1, 2)


@functools.lru_cache(maxsize=256)
def decode(raw: bytes) -> MappedTensor | str:
    """The tensor that a map describes, or why it describes none."""
    fields = np.frombuffer(raw, LAYOUT)[0]
    rank, code, mode = int(fields["rank"]) + 1, int(fields["elemtype"]), int(fields["swizzle_mode"])
    if rank > MOST_DIMENSIONS or code >= len(FORMATS) or mode > 4:
        return "its rank, element type or swizzle is not a valid code"
    if fields["interleave_layout"]:
        raise Unsupported("a tensor map with an interleaved layout is not modelled")
    if mode >= len(SWIZZLE_WIDTHS) or fields["swizzle_atomicity"]:
        raise Unsupported("a swizzle of 96 bytes, or in atoms of more than 16 bytes, is not modelled")
    sides, is_im2col = fields["box_dim"], fields["is_im2col"]
    if (FORMATS[code].bits, sides[0]) == (6, PADDED_ROW // 2):
        raise Unsupported("a box of 64 6-bit elements, which only sm_103a can store, is not modelled")
    tensor = MappedTensor(
        address=int(fields["global_address"]),
        format=FORMATS[code],
        shape=tuple(fields["global_dim"][:rank].tolist()),
        strides=tuple(fields["global_stride"][: rank - 1].tolist()),
        box=tuple(sides[: 2 if is_im2col else rank].tolist()),
        steps=(1, *(max(step, 1) for step in fields["element_stride"][1:rank].tolist())),
        swizzle=SWIZZLE_WIDTHS[mode],
        fills_with_nan=bool(fields["fill_mode"]),
        corners=tuple(map(tuple, _corners_in(sides, rank).tolist())) if is_im2col else None,
    )
    return tensor.flaw() or tensor


def encode(buffer: Buffer, address: int, strides: tuple[int, ...] = ()) -> bytes:
    """The map of a buffer whose elements lie at `address`: densely, or `strides` bytes apart, outermost first."""
    tensor = _described(buffer, address, strides)
    if isinstance(tensor, MappedTensor) and not tensor.flaw():
        return bytes(tensor)
    why = tensor if isinstance(tensor, str) else tensor.flaw()
    raise InputError(f"'{buffer.name}' cannot be a tensor map: {why}", line=buffer.line)


def _described(buffer: Buffer, address: int, strides: tuple[int, ...]) -> MappedTensor | str:
    assert buffer.tensor_map is not None
    given, shape, element = buffer.tensor_map, buffer.contents.shape[::-1], buffer.contents.dtype
    rank, steps = len(shape), given.steps[::-1] or (1,) * len(shape)
    if given.corners:
        if rank not in PIXEL_BITS or len(given.box) != 2:
            return "im2col needs a shape of 3, 4 or 5 sides, and a box of two: pixels and channels"
        if [len(corner) for corner in given.corners] != [rank - 2] * 2:
            return f"it needs a lower and an upper corner, of {rank - 2} numbers each"
    elif not 1 <= rank <= MOST_DIMENSIONS or len(given.box) != rank:
        return f"its shape and its box need the same number of sides, from 1 to {MOST_DIMENSIONS}"
    if given.swizzle not in SWIZZLE_WIDTHS:
        return f"its swizzle is {given.swizzle}, and not 0, 32, 64 or 128"
    if len(steps) != rank or min(steps) < 1 or steps[0] != 1:
        return f"it needs {rank} positive steps, of which the last is 1"
    if given.format is None:
        dtypes = (element.name, f"uint{8 * element.itemsize}")
        form = next((each for dtype in dtypes for each in FORMATS if each.dtype == dtype), None)
    else:
        form = next((each for each in FORMATS if each.name == given.format), None)
    if form is None:
        return f"its format is {given.format or element}, and not one of {', '.join(f.name for f in FORMATS)}"
    columns, spare_bits = divmod(8 * shape[0] * element.itemsize, form.bits)
    if spare_bits:
        return f"a row of its tensor is not a whole number of {form.name} elements"
    return MappedTensor(
        address=address,
        format=form,
        shape=(columns, *shape[1:]),
        strides=strides[-2::-1] or tuple(element.itemsize * math.prod(shape[:end]) for end in range(1, rank)),
        box=given.box[::-1],
        steps=steps,
        swizzle=given.swizzle,
        fills_with_nan=given.nan_fill,
        corners=tuple(zip(*given.corners, strict=True))[::-1] or None,
    )
