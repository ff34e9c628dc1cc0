"""Ranges of bits, which stand for ranges of bytes."""

from __future__ import annotations

from sim.native.functions import native, native_inline
from sim.native.primitives import bit_count
from sim.native.structs import I64s


@native_inline
def low_bits(count: int) -> int:
    return -1 if count >= 64 else (1 << max(count, 0)) - 1


@native_inline
def _part(index: int, start: int, end: int) -> int:
    """The bits of a range that lie in one word."""
    return low_bits(end - 64 * index) & ~low_bits(start - 64 * index)


@native_inline
def is_set(words: I64s, bit: int) -> bool:
    return words[bit >> 6] >> (bit & 63) & 1 != 0


@native
def are_set(words: I64s, start: int, end: int) -> bool:
    missing = 0
    for index in range(start >> 6, end + 63 >> 6):
        missing |= _part(index, start, end) & ~words[index]
    return missing == 0


@native
def set_bits(words: I64s, start: int, end: int) -> int:
    """Returns how many were clear."""
    fresh = 0
    for index in range(start >> 6, end + 63 >> 6):
        fresh += bit_count(_part(index, start, end) & ~words[index])
        words[index] |= _part(index, start, end)
    return fresh


@native
def copy_bits(to: I64s, start: int, source: I64s, source_start: int, count: int) -> int:
    """A null source is all clear. Returns how many more are set than were."""
    gained, end = 0, start + count
    while start < end:
        length = min(end - start, 64 - max(start & 63, source_start & 63))
        part, old = low_bits(length) << (start & 63), to[start >> 6]
        new = source[source_start >> 6] >> (source_start & 63) << (start & 63) & part if source else 0
        if new != old & part:
            gained += bit_count(new) - bit_count(old & part)
            to[start >> 6] = old & ~part | new
        start, source_start = start + length, source_start + length
    return gained
