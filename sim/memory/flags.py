"""Which words are flags. On NVIDIA `volatile` makes a flag a relaxed atomic, and leaves any other word plain data.

A flag is a word that some thread polls, or that is read only to steer branches. Lowering says which reads do either,
and the run which words they touch.
"""

from __future__ import annotations

from sim.native.functions import native, native_inline
from sim.native.primitives import bits
from sim.native.structs import I64s
from sim.state.codes import Access
from sim.state.heap import allocate, deallocate
from sim.state.structs import Machine, Region

SCATTER = 0x2545_F491_4F6C_DD1D
FIRST_CAPACITY = 64


@native_inline
def is_volatile_data(flags: int) -> bool:
    """Whether it is a volatile store, or a volatile load whose value is used as data."""
    return flags & (Access.VOLATILE | Access.STEERS | Access.POLLS) == Access.VOLATILE


@native_inline
def _key(address: int, how: int) -> int:
    return address & -4 | (how == Access.POLLS)


@native
def _place(m: Machine, key: int) -> int:
    index = key * SCATTER >> 32 & m.flag_capacity - 1
    while m.flag_words[index] and m.flag_words[index] != key:
        index = index + 1 & m.flag_capacity - 1
    return index


@native
def _grow(m: Machine) -> None:
    old, count = m.flag_words, m.flag_capacity
    m.flag_capacity = max(FIRST_CAPACITY, 2 * count)
    m.flag_words = I64s(allocate(m.heap, 8 * m.flag_capacity))
    for index in range(count):
        m.flag_words[_place(m, old[index])] = old[index]
    deallocate(m.heap, old.address)


@native
def note_flags(m: Machine, region: Region) -> None:
    """The words of the running access, which steers or polls."""
    how = int(Access.POLLS) if m.access.flags & Access.POLLS else int(Access.STEERS)
    for slot in bits(m.access.slots):
        start = region.start + m.offsets[slot]
        for address in range(start, start + m.access.size, 4):
            if 2 * m.flag_count >= m.flag_capacity:
                _grow(m)
            index = _place(m, _key(address, how))
            m.flag_count += not m.flag_words[index]
            m.flag_words[index] = _key(address, how)


@native
def was_read(m: Machine, address: int, how: int) -> bool:
    """Whether a read that STEERS, or one that POLLS, has touched the word."""
    return m.flag_capacity != 0 and m.flag_words[_place(m, _key(address, how))] != 0
