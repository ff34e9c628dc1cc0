"""AMD's wait counters (AMDGPUUsage, "Memory Model"; "Data Dependency Resolution" in the ISA guides).

A counter counts a wave's instructions of one kind, and a wait for N retires all but the newest N. One access
in the IR is one instruction. A wait is a workgroup release of what it retires. LDS has no cache, so there the
next barrier needs no acquire fence; nor does it for global memory before gfx10, where a workgroup shares one.

Where loads and stores have separate counters, a wait for loads releases them as `Queue.RETURNING`, which the
race check accepts for everything but a store. Scalar loads return out of order, so they never help a wait retire
an LDS access, and are not counted. Asynchronous loads and stores share a counter but overtake each other, so a
wait for N leaves the newest N of each.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Mapping
from enum import Enum, auto

from sim.atomics.ordering import (
    add_accesses,
    complete,
    empty_view,
    join_views,
    observe,
    publish_known,
    release_view,
    retire_lds_loads,
    uncached_planes,
)
from sim.handlers.call import Call
from sim.handlers.memory import queue_actor
from sim.handlers.running import Running
from sim.native.structs import I64s
from sim.state.codes import Planes, Queue, Scope
from sim.state.structs import ISSUES_KEPT, Wave

VMCNT_QUEUES = (Queue.LOAD_TO_LDS, Queue.MARKED_COPY)
ASYNC_STORE = Queue.TENSOR_STORE  # that of NVIDIA's tensor memory, which AMD has no use for
ASYNC_QUEUES = (Queue.ASYNC_COPY, ASYNC_STORE)
MARKED_QUEUES = (Queue.MARKED_COPY, *ASYNC_QUEUES, Queue.TENSOR_COPY)


class Counter(Enum):
    LDS = auto()
    MEMORY = auto()  # before gfx10: global loads and stores
    LOADS = auto()
    STORES = auto()
    ASYNC = auto()
    TENSOR = auto()
    MARKS = auto()  # not in the hardware: the groups that `asyncmark` closes


# For each counter, the sets of queues that it retires in order.
COUNTED_QUEUES: dict[Counter, list[tuple[Queue, ...]]] = {
    Counter.ASYNC: [(queue,) for queue in ASYNC_QUEUES],
    Counter.TENSOR: [(Queue.TENSOR_COPY,)],
    Counter.MARKS: [MARKED_QUEUES],
}


class InFlight:
    """What a wave has issued and not waited for, beside the accesses that the core counts itself."""

    def __init__(self) -> None:
        self.queues: defaultdict[tuple[Queue, ...], deque[int]] = defaultdict(deque)  # each issue's time
        self.used: set[Queue] = set()  # those that it has ever used


def _waves(running: Running) -> defaultdict[int, InFlight]:
    return defaultdict(InFlight)


def in_flight(call: Call) -> InFlight:
    return call.running.state(_waves, call.group)[call.wave.actor]


def count_copy(call: Call, queue: Queue) -> None:
    """The call has just made the accesses of one copy."""
    wave, now, state = call.wave, call.running.machine.time, in_flight(call)
    state.used.add(queue)
    if queue not in VMCNT_QUEUES:
        state.queues[queue,].append(now)
        return
    wave.memory_times[wave.memory_issues % ISSUES_KEPT] = now << 1
    wave.memory_issues += 1
    if queue == Queue.LOAD_TO_LDS:
        wave.lds_loads_issued = now


def mark(call: Call) -> None:
    in_flight(call).queues[MARKED_QUEUES].append(call.running.machine.time)


def _issues(ring: I64s, count: int) -> list[int]:
    """What a ring still holds, oldest first."""
    entries: list[int] = ring.view(ISSUES_KEPT).tolist()
    start = count % ISSUES_KEPT
    return entries[:count] if count <= ISSUES_KEPT else entries[start:] + entries[:start]


def _retired_until(wave: Wave, counter: Counter, left: int) -> int:
    """The time up to which a counter's accesses are done, when at most `left` of them are not."""
    if not left:
        return wave.machine.time
    is_lds = counter == Counter.LDS
    count = wave.lds_issues if is_lds else wave.memory_issues
    counted = issues = _issues(wave.lds_times if is_lds else wave.memory_times, count)
    if counter in (Counter.LOADS, Counter.STORES):
        counted = [issue for issue in issues if issue & 1 == (counter == Counter.STORES)]
    if len(counted) > left:
        return counted[-1 - left] >> 1
    return (issues[0] >> 1) - 1 if count > ISSUES_KEPT else 0


class _Release:
    """Passes on what one wait retires, in the planes that the wait orders."""

    def __init__(self, call: Call, planes: int) -> None:
        self.call, self.wave, self.machine, self.planes = call, call.wave, call.running.machine, planes
        self.direct = planes & uncached_planes(self.machine)

    def accesses(self, actor: int, time: int, planes: int, with_known: bool = False) -> None:
        wave, planes = self.wave, planes & self.planes
        retired = empty_view(self.machine)
        add_accesses(self.machine, retired, actor, -1, time, planes)
        if with_known:
            publish_known(wave, -1, retired, planes)
        release_view(wave, wave.live, Scope.WORKGROUP, retired, planes)
        observe(wave, self.call.lanes, Scope.WAVE, retired, planes)
        join_views(self.machine, wave.carried, retired, planes & self.direct)

    def copies(self, state: InFlight, queues: tuple[Queue, ...], time: int) -> None:
        """A copy that has retired is done for its whole wave."""
        for queue in queues:
            if time and queue in state.used:
                actor = queue_actor(self.call, queue)
                if queue == Queue.LOAD_TO_LDS:
                    retire_lds_loads(self.wave, time)
                else:
                    complete(self.wave, self.wave.present, actor, -1, time)
                self.accesses(actor, time, Planes.ALL.value)
                self.call.trace.drain(queue, time)


def wait(counts: Mapping[Counter, int], planes: int, call: Call) -> None:
    wave, release = call.wave, _Release(call, planes)
    for counter, left in counts.items():
        if counter == Counter.LDS:
            time = _retired_until(wave, counter, left)
            wave.lds_retired = max(wave.lds_retired, time)
            release.accesses(wave.actor, time, Planes.ALL_SHARED.value, not left)
            continue
        state = in_flight(call)
        if counter in COUNTED_QUEUES:
            for queues in COUNTED_QUEUES[counter]:
                times = state.queues[queues]
                retired = [times.popleft() for _ in range(len(times) - left)]
                release.copies(state, queues, max(retired, default=0))
            continue
        time = _retired_until(wave, counter, left)
        if counter != Counter.LOADS:
            wave.stores_retired = max(wave.stores_retired, time)
        if counter != Counter.STORES:
            release.copies(state, VMCNT_QUEUES, time)
        actor = queue_actor(call, Queue.RETURNING) if counter == Counter.LOADS else wave.actor
        release.accesses(actor, time, Planes.ALL_GLOBAL.value, time == wave.machine.time)
