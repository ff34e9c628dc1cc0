"""Operations in flight that a thread closes into groups, and then waits for by count.

This is the completion mechanism of `cp.async`, bulk copies to global memory and `wgmma` (PTX ISA,
"Async-group mechanism"). A group is just the time of its commit: it holds what the queue issued up to then.
"""

from __future__ import annotations

from collections import defaultdict, deque

from sim.atomics.ordering import complete, complete_own
from sim.handlers.call import Call
from sim.handlers.memory import queue_actor
from sim.handlers.running import Running
from sim.state.codes import Queue

GROUPS_KEPT = 256  # more than any wait can leave open
BULK_QUEUES = Queue.BULK_READ, Queue.BULK_WRITE


class _Queues:
    """For each queue of a workgroup's waves: the open groups, by the lanes that have the same ones."""

    def __init__(self, running: Running) -> None:
        self._queues: dict[int, dict[int, deque[int]]] = {}
        self.bulk_issuers: dict[int, int] = defaultdict(int)  # lanes by wave
        self.other_readers: dict[int, dict[int, int]] = defaultdict(dict)  # by wave, the lanes of each actor

    def of(self, actor: int, lanes: int) -> list[tuple[int, deque[int]]]:
        queues = self._queues.setdefault(actor, {-1: deque(maxlen=GROUPS_KEPT)})
        for mask in [mask for mask in queues if mask & lanes and mask & ~lanes]:
            queues[mask & lanes] = queues[mask].copy()
            queues[mask & ~lanes] = queues.pop(mask)
        return [(mask, groups) for mask, groups in queues.items() if mask & lanes]


def commit_group(call: Call, queue: Queue) -> None:
    """Close a group, even an empty one, for each calling lane."""
    call.running.machine.time += 1
    for _, groups in call.running.state(_Queues, call.group).of(queue_actor(call, queue), call.lanes):
        groups.append(call.running.machine.time)


def join_bulk_group(call: Call, lane: int) -> None:
    call.running.state(_Queues, call.group).bulk_issuers[call.wave.actor] |= 1 << lane


def join_bulk_reads(call: Call, lane: int, actor: int) -> None:
    """A wait for the lane's bulk groups will cover another actor's reads too."""
    readers = call.running.state(_Queues, call.group).other_readers[call.wave.actor]
    readers[actor] = readers.get(actor, 0) | 1 << lane


def wait_group(call: Call, queue: Queue, left_open: int) -> None:
    """Complete all but each lane's newest groups. An MMA is the whole warp's; a copy is one thread's."""
    actor, queues = queue_actor(call, queue), call.running.state(_Queues, call.group)
    # Lanes that learn different things are costly, and most have never issued a bulk copy.
    issuers = queues.bulk_issuers[call.wave.actor] if queue in BULK_QUEUES else call.lanes
    for lanes, groups in queues.of(actor, call.lanes):
        if done := [groups.popleft() for _ in range(len(groups) - left_open)]:
            if queue == Queue.MMA:
                complete(call.wave, lanes, actor, lanes, done[-1])
            else:
                complete_own(call.wave, lanes & issuers, actor, done[-1])
            if queue == Queue.BULK_READ:
                for reader, reading in queues.other_readers[call.wave.actor].items():
                    complete_own(call.wave, lanes & reading, reader, done[-1])
            call.trace.drain(queue, done[-1])
