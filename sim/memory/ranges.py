"""The race check of commands that touch a whole range at once: copies, fills, frees and the host's own accesses."""

from __future__ import annotations

from sim.atomics.clocks import join
from sim.memory.marks import (
    add_mark,
    claim_of,
    clash,
    drop_mark,
    drop_marks,
    end_of,
    is_known,
    lanes_for,
    marks_of,
    pieces_at,
    unknown,
)
from sim.native.functions import native
from sim.native.primitives import lowest
from sim.native.structs import I64s
from sim.state.codes import PAGE_BYTES, PAGE_SHIFT, Access, Claim
from sim.state.faults import append_event
from sim.state.heap import deallocate
from sim.state.lasting import Extent, Mark, Release, Store
from sim.state.structs import Log, LogEntry


@native
def _log_clash(store: Store, clashes: Log, mark: Mark, lanes: int, offset: int) -> None:
    """The lowest byte for each earlier site. The event's `time` is the command's number, and its `pc` the flags."""
    event = LogEntry(0)
    for index in range(clashes.count):
        if clashes.events[index].time == mark.author.number and clashes.events[index].site == mark.site:
            event = clashes.events[index]
    if event and event.target <= offset:
        return
    if not event:
        event = append_event(store.heap, clashes, 0, 0, mark.author.number, mark.site)
    event.actor, event.pc, event.target = mark.issuer | lowest(lanes), mark.flags, offset


@native
def check_range(
    store: Store, extent: Extent, start: int, end: int, now: Mark, keeps: bool, clashes: Log
) -> int:
    """Log the marks that `now` races with, and leave its own if it `keeps` them.

    Returns the clock of what it learns, if it is an atomic read.
    """
    heap, known, heard = store.heap, now.author.before, 0
    for page in range(start >> PAGE_SHIFT, (end - 1 >> PAGE_SHIFT) + 1 if keeps or extent.marks else 0):
        previous, first = marks_of(store, extent, page), page << PAGE_SHIFT
        low, high = max(start - first, 0), min(end - first, PAGE_BYTES)
        while previous.next:
            old = previous.next
            pieces = pieces_at(old, low, high)
            racing = unknown(heap, known, old, lanes_for(old, pieces))
            if racing and clash(old.flags, now.flags) and old.author.address != now.author.address:
                offset = first + max(low, old.start + lowest(pieces) * old.stride)
                _log_clash(store, clashes, old, racing, offset)
            elif racing and old.flags & Access.WRITE and now.flags & Access.OBSERVES:
                heard = join(heap, heard, old.author.before)
            outranks = claim_of(now.flags) == Claim.WRITE or claim_of(now.flags) == claim_of(old.flags)
            is_replaced = outranks and low <= old.start and end_of(old) <= high and is_known(heap, known, old)
            if is_replaced or is_known(heap, store.settled, old):
                previous.next = drop_mark(store, old)
            else:
                previous = old
        if keeps:
            now.start, now.size, now.count = low, high - low, 1
            previous.next = add_mark(store, now, Mark(0))
    return join(heap, heard, _meet_releases(store, extent, start, end, now.flags))


@native
def _meet_releases(store: Store, extent: Extent, start: int, end: int, flags: int) -> int:
    """A write ends the release sequences that it overwrites, and an atomic read acquires from them."""
    release, extent.releases, heard = extent.releases, Release(0), 0
    while release:
        rest, inside = release.next, start <= release.offset < end
        if inside and flags & Access.OBSERVES:
            heard = join(store.heap, heard, release.clock)
        if inside and flags & Access.WRITE:
            deallocate(store.heap, release.address)
        else:
            release.next, extent.releases = extent.releases, release
        release = rest
    return heard


@native
def forget_extent(store: Store, extent: Extent, size: int) -> None:
    """Drop all that is known about a freed allocation of that size."""
    for page in range((size >> PAGE_SHIFT) + 1 if extent.marks else 0):
        drop_marks(store, Mark(extent.marks[page]))
    _meet_releases(store, extent, 0, size, Access.WRITE)
    deallocate(store.heap, extent.marks.address)
    deallocate(store.heap, extent.written.address)
    extent.marks = extent.written = I64s(0)
    extent.size = extent.unwritten = extent.opener = 0
