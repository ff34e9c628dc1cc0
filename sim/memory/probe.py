"""What the search for a witness needs to know about one race: where it occurs, and the older values."""

from __future__ import annotations

from sim.memory.history import Link
from sim.native.functions import native
from sim.native.primitives import bits, copy_bytes
from sim.native.structs import U8s
from sim.state.codes import Access
from sim.state.faults import append_event
from sim.state.heap import allocate_sparse
from sim.state.structs import Machine, Record, Region

BOTH_SIDES = 3


@native
def keep_older(m: Machine, region: Region) -> None:
    """Copy the bytes that the running write is about to replace."""
    if not region.older:
        region.older = U8s(allocate_sparse(m.heap, region.size))
    for slot in bits(m.access.slots):
        offset = m.offsets[slot]
        copy_bytes(region.older.address + offset, region.data.address + offset, m.access.size)


@native
def log_clash(m: Machine, region: Region, lane: int, before: Record, theirs: int, offset: int) -> None:
    """Log a cell in which the probed sides race. `studies.witness.clashes` names the event's fields."""
    mine, other = m.probed[m.access.site], m.probed[before.site]
    if not mine or not other or mine | other != BOTH_SIDES:
        return
    if before.flags & m.access.flags & Access.WRITE and before.time != m.time:
        newest = region.nodes[region.cells[offset >> region.shift]]
        if newest.link == Link.PASSING and not region.records[newest.record].flags & Access.WRITE:
            newest = region.nodes[newest.writes]
        if before.time != region.records[newest.record].time:
            return  # its value is gone
    event = append_event(m.heap, m.clashes, lane, theirs, before.time, before.flags)
    event.pc, event.detail, event.target = 1 << region.shift, offset, region.address
