"""Checks the loads that take their bytes to be constant: `ld.global.nc`, `!invariant.load` and their kin.

The memory model does not cover them (PTX ISA, "Scope and applicability"). They may hit a stale line, and a compiler
may move them past any barrier, so no ordering excuses a write in the same launch.
"""

from __future__ import annotations

from sim.memory.conflicts import report
from sim.memory.history import NO_HISTORY, Link, slots_at
from sim.memory.pairs import PLAIN_READS
from sim.native.functions import native
from sim.native.primitives import bits
from sim.state.codes import Access, Hazard
from sim.state.structs import Record, Region, Wave


@native
def check_invariance(wave: Wave, region: Region, now: Record) -> None:
    """Of an invariant load or a write, before it joins the history."""
    for slot in bits(now.slots):
        start = wave.machine.offsets[slot]
        for offset in range(start, start + now.size, 1 << region.shift):
            _check_cell(wave, region, now, slot if now.owner < 0 else now.owner, offset)


@native
def _check_cell(wave: Wave, region: Region, now: Record, lane: int, offset: int) -> None:
    """Back to the last write, which has been checked against all before it."""
    index = region.cells[offset >> region.shift]
    while index > NO_HISTORY:
        node, before = region.nodes[index], region.records[region.nodes[index].record]
        if not now.flags & Access.WRITE and node.link == Link.PASSING and not node.sites & ~PLAIN_READS:
            index = node.writes
            continue
        theirs = slots_at(region, before, offset) if before.owner < 0 else 1 << before.owner
        if before.flags & Access.WRITE:
            if now.flags & Access.INVARIANT:
                report(wave, region, Hazard.NOT_INVARIANT, lane, before, theirs, offset)
            return
        if now.flags & Access.WRITE and before.flags & Access.INVARIANT:
            others = theirs & ~(1 << lane) if before.issuer == wave.actor else theirs
            hazard = int(Hazard.NOT_INVARIANT) if others else int(Hazard.WRITTEN_BY_READER)
            report(wave, region, hazard, lane, before, others if others else theirs, offset)
        index = node.parent
