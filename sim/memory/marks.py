"""Marks: what a device remembers of finished commands' accesses, page by page.

A mark stays until the host has waited for it, or until a later access that is ordered after it takes its place:
one that covers its bytes, and conflicts with all that it does. Whatever races with the mark then races with that
access too. So the marks of a loop of launches do not pile up.
"""

from __future__ import annotations

from sim.atomics.clocks import as_earlier, unknown_lanes
from sim.memory.bitmaps import are_set, low_bits, set_bits
from sim.native.functions import native, native_inline
from sim.native.primitives import copy_bytes
from sim.native.structs import I64s
from sim.state.codes import PAGE_SHIFT, QUEUE_SHIFT, Access, Claim, Queue
from sim.state.heap import allocate, allocate_sparse
from sim.state.lasting import MARK_BYTES, Extent, Heap, Mark, Store

MARKS_AT_A_TIME = 256


@native
def add_mark(store: Store, model: Mark, rest: Mark) -> Mark:
    """A copy of `model`, at the head of a list."""
    if not store.spare_marks:
        store.spare_marks = Mark(allocate(store.heap, MARKS_AT_A_TIME * MARK_BYTES))
        for index in range(1, MARKS_AT_A_TIME):
            store.spare_marks[index - 1].next = store.spare_marks[index]
    mark = store.spare_marks
    store.spare_marks = mark.next
    copy_bytes(mark.address, model.address, MARK_BYTES)
    mark.next = rest
    mark.author.marks += 1
    return mark


@native
def drop_mark(store: Store, mark: Mark) -> Mark:
    """Returns the next one."""
    rest = mark.next
    mark.author.marks -= 1
    mark.next, store.spare_marks = store.spare_marks, mark
    return rest


@native
def drop_marks(store: Store, mark: Mark) -> None:
    while mark:
        mark = drop_mark(store, mark)


@native
def marks_of(store: Store, extent: Extent, page: int) -> Mark:
    """A stand-in whose `next` is the head of a page's list."""
    if not extent.marks:
        extent.marks = I64s(allocate_sparse(store.heap, 8 * ((extent.size >> PAGE_SHIFT) + 1)))
    return Mark(extent.marks.address + 8 * page)


@native_inline
def end_of(mark: Mark) -> int:
    return mark.start + (mark.count - 1) * mark.stride + mark.size


@native_inline
def lanes_of(mark: Mark) -> int:
    return low_bits(mark.count if mark.spread else 1) << mark.lane


@native
def pieces_at(mark: Mark, start: int, end: int) -> int:
    """A mask of the pieces that overlap a range of the page."""
    if start >= end_of(mark) or end <= mark.start:
        return 0
    if not mark.stride:
        return low_bits(mark.count)
    first, last = (start - mark.start - mark.size) // mark.stride + 1, (end - 1 - mark.start) // mark.stride
    return low_bits(min(last + 1, mark.count)) & ~low_bits(first)


@native
def pieces_within(mark: Mark, start: int, end: int) -> int:
    """A mask of those that lie wholly in it."""
    return pieces_at(mark, start + mark.size - 1, end - mark.size + 1) if end - start >= mark.size else 0


@native_inline
def lanes_for(mark: Mark, pieces: int) -> int:
    return (pieces if mark.spread else int(pieces != 0)) << mark.lane


@native
def unknown(heap: Heap, clock: int, mark: Mark, lanes: int) -> int:
    """Those of a mark's `lanes` whose access the clock does not know."""
    stream = mark.author.stream
    lanes = unknown_lanes(heap, clock, as_earlier(stream, mark.actor), lanes, mark.time)
    if (
        lanes
        and mark.actor == mark.issuer
        and (mark.flags & Access.OBSERVES or not mark.flags & Access.WRITE)
    ):
        returning = as_earlier(stream, mark.actor | Queue.RETURNING << QUEUE_SHIFT)
        return unknown_lanes(heap, clock, returning, lanes, mark.time)
    return lanes


@native_inline
def is_known(heap: Heap, clock: int, mark: Mark) -> bool:
    return not unknown(heap, clock, mark, lanes_of(mark))


@native_inline
def clash(flags: int, other: int) -> bool:
    """Whether two accesses to one byte need an order. A copy or a fill of one word may be polled."""
    if not (flags | other) & Access.WRITE:
        return False
    if not flags & other & Access.STRONG:
        return True
    return (flags | other) & Access.COPY != 0 and flags & other & Access.WRITE != 0


@native_inline
def claim_of(flags: int) -> int:
    """The one that an access must have to take the place of an access with these flags. WRITE always does."""
    return int(Claim.WRITE) if flags & Access.COPY and flags & Access.STRONG else flags & Claim.ATOMIC_WRITE


@native
def covers(bitmap: I64s, mark: Mark) -> bool:
    if mark.stride <= mark.size:
        return are_set(bitmap, mark.start, end_of(mark))
    for start in range(mark.start, end_of(mark), mark.stride):  # noqa: SIM110 (native code has no generators)
        if not are_set(bitmap, start, start + mark.size):
            return False
    return True


@native
def cover(bitmap: I64s, mark: Mark) -> bool:
    """Set the bits of a mark's bytes. Returns whether any was clear."""
    if mark.stride <= mark.size:
        return set_bits(bitmap, mark.start, end_of(mark)) != 0
    fresh = 0
    for start in range(mark.start, end_of(mark), mark.stride):
        fresh += set_bits(bitmap, start, start + mark.size)
    return fresh != 0
