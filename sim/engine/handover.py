"""Carries global memory from one launch's machine to the next one's.

Launches run in turn. An ordinary one comes after everything before it, so it needs only the bytes, and which
of them are unwritten. A dependent one (PTX ISA, "griddepcontrol") also takes over the access histories and
release sequences of the launch before, whose actors it does not know until it waits or acquires. Launches
further back count as finished, which can hide a race but never invent one.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.atomics.clocks import clock_of_range, join
from sim.atomics.locations import MOST_BUCKETS
from sim.lower.flat import FlatProgram
from sim.memory.history import FIRST_NODE, NEVER_WRITTEN, Link, cell_count
from sim.native.structs import I64s, Struct, U8s, U32s
from sim.program.launch import GlobalObject
from sim.program.past import EARLIER_ACTOR, EARLIER_SITE, Clock, History, Overlap, Past
from sim.state.codes import MAX_LANES, PLANE_COUNT, UNWRITTEN, WINDOW_SHIFT, Access, Scope
from sim.state.heap import allocate, allocate_for_clocks
from sim.state.structs import HistoryNode, Machine, Publication, Record, Region


def _pool(first: Struct, count: int) -> NDArray[Any]:
    """A copy of `count` structs of integers."""
    names, fields = list(first.FIELDS), first.FIELDS.values()
    formats, offsets = [np.dtype(field.storage) for field in fields], [field.offset for field in fields]
    dtype = np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": first.SIZE})
    return U8s(first.address).view(count * first.SIZE).copy().view(dtype) if count else np.zeros(0, dtype)


def _written(region: Region) -> NDArray[np.bool_]:
    """Which bytes have a write anywhere in their history."""
    if not region.cells:
        return np.zeros(region.size, np.bool_)
    nodes, records = _pool(region.nodes, region.node_count), _pool(region.records, region.record_count)
    writes, below = np.zeros(nodes.size, np.bool_), nodes["parent"]
    writes[FIRST_NODE:] = records["flags"][nodes["record"][FIRST_NODE:]] & Access.WRITE.value
    while below.any():  # each round looks twice as far down
        writes, below = writes | writes[below], below[below]
    return np.repeat(writes[region.cells.view(cell_count(region))], 1 << region.shift)[: region.size]


def _ranges(m: Machine, clock: int) -> Iterator[tuple[int, int, int]]:
    if clock:
        node = m.heap.clock_nodes[clock]
        if node.floor and not node.first & EARLIER_ACTOR:
            yield node.first | EARLIER_ACTOR, node.level, node.floor
        yield from _ranges(m, node.left)
        yield from _ranges(m, node.right)


def _releases(m: Machine, region: Region) -> Iterator[tuple[int, list[Clock]]]:
    ranges = functools.cache(lambda clock: tuple(_ranges(m, clock)))
    for head in filter(None, region.publications.view(region.bucket_count) if region.publications else []):
        entry = Publication(int(head))
        while entry:
            if entry.scope == Scope.DEVICE:
                yield entry.offset, [ranges(entry.offered.clocks[plane]) for plane in range(PLANE_COUNT)]
            entry = entry.next


def _history(m: Machine, region: Region) -> History:
    """The running launch's own accesses, renumbered as those of an earlier one."""
    nodes, records = _pool(region.nodes, region.node_count), _pool(region.records, region.record_count)
    kept = np.arange(nodes.size, dtype=np.uint32)
    kept[FIRST_NODE:][records["site"][nodes["record"][FIRST_NODE:]] >= EARLIER_SITE] = NEVER_WRITTEN
    orphans = (nodes["link"] != Link.PASSING) & (kept[nodes["writes"]] != nodes["writes"])
    nodes["link"][orphans], nodes["writes"][orphans] = Link.CLOSES, kept[orphans]
    for link in ("parent", "writes", "past_class"):
        nodes[link] = kept[nodes[link]]
    for name, mark in (("actor", EARLIER_ACTOR), ("issuer", EARLIER_ACTOR), ("site", EARLIER_SITE)):
        records[name] |= mark
    rows = region.pattern_count * MAX_LANES
    patterns = region.patterns.view(rows).copy() if rows else np.zeros(0, np.int64)
    cells = kept[region.cells.view(cell_count(region))]
    return History(region.shift, cells, nodes, records, patterns, dict(_releases(m, region)))


def hand_over(
    m: Machine, flat: FlatProgram, contents: Mapping[GlobalObject, NDArray[Any]], lines: list[str]
) -> Past:
    """What a launch that has ended leaves behind."""
    launch, past = flat.launch, flat.launch.past
    regions = {made.address: m.windows[made.address >> WINDOW_SHIFT] for made in contents}
    unwritten = {}
    for address, region in regions.items():
        if not region.initialised:
            before = past.unwritten.get(address, True) if past else True
            if (still := before & ~_written(region)).any():
                unwritten[address] = still
    overlap = None
    if launch.has_dependent:
        histories = {at: _history(m, region) for at, region in regions.items() if region.record_count}
        overlap = Overlap(launch, lines, flat.sites, m.time, histories, m.read_undefined)
    left = {made.address: array for made, array in contents.items()}
    return Past(launch.index + 1, launch.target.name, flat.memory, left, unwritten, overlap)


def _allocated(m: Machine, array: NDArray[Any]) -> int:
    address = allocate(m.heap, array.nbytes)
    U8s(address).view(array.nbytes)[:] = array.view(np.uint8)
    return address


def _restore(m: Machine, region: Region, history: History) -> None:
    @functools.cache
    def rebuilt(ranges: Clock) -> int:
        return functools.reduce(
            lambda clock, known: join(m.heap, clock, clock_of_range(m.heap, *known)), ranges, 0
        )

    region.shift, region.cells = history.shift, U32s(_allocated(m, history.cells))
    region.nodes = HistoryNode(_allocated(m, history.nodes))
    region.records = Record(_allocated(m, history.records))
    region.patterns = I64s(_allocated(m, history.patterns))
    region.node_count = region.node_capacity = history.nodes.size
    region.record_count = region.record_capacity = history.records.size
    region.pattern_count = region.pattern_capacity = history.patterns.size // MAX_LANES
    if history.releases:
        region.bucket_count = min(MOST_BUCKETS, 1 << (region.size >> 2).bit_length())
        region.publications = I64s(allocate(m.heap, 8 * region.bucket_count))
    for offset, clocks in history.releases.items():
        entry = Publication(allocate_for_clocks(m.heap, Publication.SIZE))
        bucket = offset >> 2 & region.bucket_count - 1
        entry.next, entry.offset, entry.scope = Publication(region.publications[bucket]), offset, Scope.DEVICE
        entry.offered.clocks.view(PLANE_COUNT)[:] = [rebuilt(ranges) for ranges in clocks]
        region.publications[bucket] = entry.address


def take_over(m: Machine, past: Past) -> None:
    """Give a machine that has not started what `hand_over` left."""
    for address, contents in past.contents.items():
        region = m.windows[address >> WINDOW_SHIFT]
        region.data.view(region.size)[:] = contents.reshape(-1).view(np.uint8)
        region.initialised = address not in past.unwritten
        if region.tags:
            region.tags.view(region.size)[:] = past.unwritten.get(address, False) * np.uint32(UNWRITTEN)
    if past.overlap:
        m.time, m.read_undefined = past.overlap.time, past.overlap.read_undefined
        for address, history in past.overlap.histories.items():
            _restore(m, m.windows[address >> WINDOW_SHIFT], history)
