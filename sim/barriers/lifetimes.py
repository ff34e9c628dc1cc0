"""Notes on how long shared memory and the mbarriers in it must last (PTX ISA, "Shared State Space", "mbarrier").

A block should outlive the copies that read its memory, and the signals that are bound for it. Other blocks
should not touch its memory before it has started, and only mbarrier operations should touch a live mbarrier.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sim.atomics.clocks import unknown_lanes
from sim.atomics.ordering import publish_known
from sim.barriers.mbarrier import Barriers, MBarrier
from sim.barriers.moments import Moment, now
from sim.common.findings import Kind
from sim.handlers.call import Call
from sim.handlers.landings import Landings
from sim.handlers.running import Running, ThreadAt, group_of
from sim.memory.history import FIRST_NODE, Link
from sim.native.primitives import lowest
from sim.program.blocks import Site
from sim.state.codes import Access, Planes

FIRST_VISITS = 256  # to each block, which the early ones are among


class _Lifetime:
    def __init__(self, running: Running) -> None:
        self.exited = 0  # threads
        self.outbound: dict[tuple[int, int], Moment] = {}  # the last copy of each actor and lane
        self.met: dict[int, int] = {}  # by wave, the lanes that have passed the cluster barrier


def copy_leaves(call: Call, lane: int, actor: int) -> None:
    """A lane has issued a copy from its block's shared memory to another block's."""
    call.running.state(_Lifetime, call.group).outbound[actor, lane] = now(call, 1 << lane)._replace(
        actor=actor
    )


def note_early_visits(sites: Sequence[Site], call: Call) -> None:
    """The lanes wait at the cluster barrier. Until they first do, nothing shows that the others have started."""
    running, actor = call.running, call.wave.actor
    met = running.state(_Lifetime, call.group).met
    lanes = call.lanes & ~met.get(actor, 0)
    met[actor] = met.get(actor, 0) | lanes
    for rank in range(running.launch.cluster_size if lanes else 0):
        visitors = call.wave.group.cluster[rank].visitors
        for visit in (visitors.events[index] for index in range(min(visitors.count, FIRST_VISITS))):
            if visit.actor == actor and visit.lanes & lanes:
                message = f"the shared memory of rank {rank} is used when that block may not have started"
                step = ThreadAt(sites[visit.site], actor | lowest(visit.lanes & lanes), "access")
                note = running.report(Kind.INVALID_ACCESS, message, [step], note=True, rule="start")
                note.help = "put a cluster barrier before the first remote access"


def _loads(sites: Sequence[Site], barrier: MBarrier) -> Iterator[ThreadAt]:
    """The reads of the object's bytes since they were last written."""
    shared = barrier.owner.shared
    for cell in {barrier.offset + byte >> shared.shift for byte in range(8)}:
        index = shared.cells[cell]
        while index >= FIRST_NODE and (node := shared.nodes[index]).link == Link.PASSING:
            record, index = shared.records[node.record], node.parent
            if not record.flags & Access.WRITE:
                lane = record.owner if record.owner >= 0 else lowest(record.slots)
                yield ThreadAt(sites[record.site], record.issuer | lane, "read")


def note_loads(sites: Sequence[Site], barrier: MBarrier) -> None:
    for load in _loads(sites, barrier) if barrier.is_live else ():
        message = f"{barrier.name} is read as ordinary memory, but its bits are opaque"
        barrier.running.report(Kind.BARRIER_MISUSE, message, [load], note=True, rule="load")


def note_at_exit(sites: Sequence[Site], call: Call) -> None:
    running, at_exit = call.running, call.wave.group.at_exit
    lifetime = running.state(_Lifetime, call.group)
    lifetime.exited += call.lanes.bit_count()
    publish_known(call.wave, call.lanes, at_exit, Planes.SHARED)
    if lifetime.exited < running.launch.threads:
        return
    running.state(Landings).land_all()

    def expect(use: Moment, what: str) -> None:
        if unknown_lanes(running.machine.heap, at_exit.clocks[0], use.actor, use.lanes, use.time):
            message = f"a block exits, and nothing shows that this has {what} by then"
            running.report(Kind.INVALID_ACCESS, message, [use.step], note=True, rule="exit")

    for copy in lifetime.outbound.values():
        expect(copy, "read its shared memory")
    for barrier in running.state(Barriers, call.group).at.values():
        note_loads(sites, barrier)
        for use in barrier.unseen_uses():
            if group_of(use.issuer) != call.group or use.actor != use.issuer:
                expect(use, f"reached {barrier.name}")
