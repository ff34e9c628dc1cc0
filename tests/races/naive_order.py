"""Happens-before, the obvious way: each thread holds the set of all accesses that come before it.

It shares no code with simrun, and follows the PTX ISA ("Memory Consistency Model", "Asynchronous copy",
"mbarrier"), AMDGPUUsage ("Memory Model") and the notes in docs/findings.md. It departs from them where simrun does:

- On AMD, a lane that took part in a release fence may run the acquire fence alone.
- The acquire of an NVIDIA barrier is a fence, so it also serves a relaxed read before it.

Unlike PTX and simrun, it lets the releasing thread's own strong store end a release sequence, as C++20 does.

A set is an integer. An access has a bit for each way in which it can be known, so a mask picks spaces and ways.
"""

import functools
import operator
from collections import defaultdict
from dataclasses import dataclass, field

WAVE, WORKGROUP, CLUSTER, DEVICE = 1, 2, 3, 4
SPACES = ("lds", "global")
IN_PRACTICE, ON_PAPER, PAST_PROXY_FENCE = WAYS = range(3)
BITS_PER_ACCESS, MOST_ACCESSES = len(SPACES) * len(WAYS), 1 << 17


def position(access, space, way):
    return access * BITS_PER_ACCESS + SPACES.index(space) * len(WAYS) + way


@functools.cache
def only(spaces=SPACES, ways=WAYS):
    one = sum(1 << position(0, space, way) for space in spaces for way in ways)
    return one * (((1 << BITS_PER_ACCESS * MOST_ACCESSES) - 1) // ((1 << BITS_PER_ACCESS) - 1))


def not_on_paper(accesses):
    return accesses & only(ways=(IN_PRACTICE, PAST_PROXY_FENCE))


def union(sets):
    return functools.reduce(operator.or_, sets, 0)


def table_of_sets():
    return defaultdict(int)


def add_releases(offered, releases):
    for wave, scope, accesses in releases:
        offered[wave, scope] |= accesses


@dataclass
class Thread:
    wave: int
    known: int = 0
    fenced: dict = field(default_factory=table_of_sets)  # by the scope of the release fence
    observed: dict = field(default_factory=table_of_sets)  # by the scope that an acquire fence needs
    groups: dict = field(default_factory=lambda: defaultdict(lambda: [0]))  # of copies; the last one is open


@dataclass
class MBarrier:
    expected: int
    pending: int
    bytes_to_come: int = 0
    phase: int = 0
    released: dict = field(default_factory=table_of_sets)  # by the wave and scope of the release
    completed: dict = field(default_factory=dict)

    def update(self, arrivals, bytes_to_come, releases):
        self.pending, self.bytes_to_come = self.pending - arrivals, self.bytes_to_come + bytes_to_come
        add_releases(self.released, releases)
        if not self.pending and not self.bytes_to_come:
            self.phase, self.pending, self.completed = self.phase + 1, self.expected, dict(self.released)


class Order:
    """What both vendors share: scopes, fences and atomics. `threads` are always lanes of one wave."""

    def __init__(self, shape):
        self.shape = shape
        self.threads = [Thread(number // shape.lanes) for number in range(shape.groups * shape.block)]
        self.offered = defaultdict(table_of_sets)  # by address, then by the wave and scope of the release
        self.at_barrier = defaultdict(list)

    def narrowest_scope(self, wave, other):
        waves = self.shape.block // self.shape.lanes
        for scope, width in ((WAVE, 1), (WORKGROUP, waves), (CLUSTER, waves * self.shape.cluster)):
            if wave // width == other // width:
                return scope
        return DEVICE

    def learn(self, thread, accesses, scope):
        thread.known |= accesses

    def sync_lanes(self, threads, mask=-1):
        together = union(thread.known for thread in threads) & mask
        for thread in threads:
            thread.known |= together

    def acquire_fence(self, threads, scope, mask=-1):
        for thread in threads:
            for needed in [needed for needed in thread.observed if needed <= scope]:
                acquired = thread.observed[needed] & mask
                self.learn(thread, acquired, needed)
                thread.observed[needed] ^= acquired

    def release_fence(self, threads, scope, mask=-1):
        for thread in threads:
            thread.fenced[scope] |= thread.known & mask

    def releases(self, thread, scope, is_release):
        """What a strong write passes on, as (wave, scope, accesses)."""
        fenced = [(thread.wave, min(scope, wide), accesses) for wide, accesses in thread.fenced.items()]
        return fenced + [(thread.wave, scope, thread.known)] * is_release

    def receive(self, thread, offered, scope, is_acquire):
        for (wave, their_scope), accesses in offered.items():
            for shared in range(self.narrowest_scope(thread.wave, wave), min(scope, their_scope) + 1):
                if is_acquire:
                    self.learn(thread, accesses, shared)
                else:
                    thread.observed[shared] |= accesses

    def atomic_read(self, thread, address, scope, is_acquire):
        self.receive(thread, self.offered[address], scope, is_acquire)

    def atomic_write(self, thread, address, scope, is_release):
        add_releases(self.offered[address], self.releases(thread, scope, is_release))

    def overwrite(self, address):
        self.offered.pop(address, None)

    def barrier(self, threads, group):
        self.at_barrier[group] += threads
        if len(self.at_barrier[group]) == self.shape.block:
            everyone = self.at_barrier.pop(group)
            self.pass_barrier(everyone)
            self.relay_fences(everyone, CLUSTER)

    def wave_barrier(self, threads):
        self.relay_fences(threads, WORKGROUP)
        self.sync_lanes(threads)

    def relay_fences(self, threads, narrowest):
        """In practice, a fence on one side of a barrier serves another thread's atomic on the other."""
        for scope in range(narrowest, DEVICE + 1):
            fenced = not_on_paper(union(thread.fenced[scope] for thread in threads))
            observed = not_on_paper(union(thread.observed[scope] for thread in threads))
            for thread in threads:
                thread.fenced[scope] |= fenced
                thread.observed[scope] |= observed


class NvidiaOrder(Order):
    def __init__(self, shape):
        super().__init__(shape)
        self.mbarriers, self.cluster_arrivals = {}, defaultdict(list)
        self.cluster_uses = defaultdict(int)

    def fence(self, threads, acquires, releases, scope, spaces):
        if acquires:
            self.acquire_fence(threads, scope)
        if releases:
            self.release_fence(threads, scope)

    def pass_barrier(self, everyone):
        self.sync_lanes(everyone)
        self.acquire_fence(everyone, WORKGROUP)

    def proxy_fence(self, thread, spaces):
        thread.known |= (thread.known & only(spaces, (IN_PRACTICE,))) << PAST_PROXY_FENCE - IN_PRACTICE

    def commit(self, thread, queue):
        thread.groups[queue].append(0)

    def wait_group(self, thread, queue, left):
        thread.known |= union(thread.groups[queue][: -1 - left])

    def mbarrier_wait(self, thread, address, parity, scope, is_acquire):
        barrier = self.mbarriers[address]
        assert barrier.phase & 1 != parity, "a wait has passed before the end of its phase"
        self.receive(thread, barrier.completed, scope, is_acquire)
        # In practice, `.cta` reaches the whole cluster.
        widened = {(thread.wave, WORKGROUP): not_on_paper(union(barrier.completed.values()))}
        self.receive(thread, widened, WORKGROUP, is_acquire)

    def cluster_arrive(self, thread, cluster, is_release):
        self.cluster_uses[id(thread)] += 1
        passed_on = [found for found in self.releases(thread, CLUSTER, is_release) if found[1] == CLUSTER]
        self.cluster_arrivals[cluster, self.cluster_uses[id(thread)]].append(union(a for *_, a in passed_on))

    def cluster_wait(self, threads, cluster):
        arrivals = self.cluster_arrivals[cluster, self.cluster_uses[id(threads[0])]]
        assert len(arrivals) == self.shape.cluster * self.shape.block, "a wait has passed too soon"
        everything = union(arrivals)
        for thread in threads:
            thread.known |= everything
        self.acquire_fence(threads, CLUSTER)


class AmdOrder(Order):
    def __init__(self, shape):
        super().__init__(shape)
        self.has_one_cache = shape.target.startswith("gfx9")
        self.carried = table_of_sets()  # by wave: what even a bare barrier passes on
        self.counted = defaultdict(list)  # by wave and counter: (accesses, whether it is a copy)

    def lanes_of(self, wave):
        return self.threads[wave * self.shape.lanes :][: self.shape.lanes]

    def learn(self, thread, accesses, scope):
        thread.known |= accesses
        if scope >= WORKGROUP:
            self.carried[thread.wave] |= accesses & only(("lds",))
            self.carried[thread.wave] |= not_on_paper(accesses) if self.has_one_cache else 0

    def fence(self, threads, acquires, releases, scope, spaces):
        self._fence(threads, acquires, releases, scope, only(spaces))
        if self.has_one_cache and spaces == ("lds",):
            cached = only(("lds",)) | only(("global",), (IN_PRACTICE,))
            self._fence(threads, acquires, releases, min(scope, WORKGROUP), cached)

    def _fence(self, threads, acquires, releases, scope, mask):
        if acquires:
            self.acquire_fence(threads, scope, mask)
        if releases and scope >= WORKGROUP:
            self.await_loads_to_lds(threads[0].wave)
        if releases and acquires:
            self.sync_lanes(threads, mask)
        elif releases:
            together = union(thread.known for thread in threads) & mask
            for thread in threads:
                thread.observed[WAVE] |= together
        if releases:
            self.release_fence(threads, scope, mask)

    def await_loads_to_lds(self, wave, up_to=-1):
        """The wait that the compiler adds: for all, or as far as the last one that has an access in `up_to`."""
        loads = [accesses for accesses, is_copy in self.counted[wave, "vmcnt"] if is_copy]
        while loads and not loads[-1] & up_to:
            loads.pop()
        done = union(loads)
        for thread in self.lanes_of(wave) if done else ():
            thread.known |= done

    def wait_counter(self, threads, counter, left, in_asm):
        wave = threads[0].wave
        issued = self.counted[wave, counter]
        done = issued[: max(0, len(issued) - left)]
        copied, retired = union(a for a, is_copy in done if is_copy), union(a for a, _ in done)
        if not left and not counter.startswith("copy"):
            space = "lds" if counter == "lgkmcnt" else "global"
            retired |= union(thread.known for thread in self.lanes_of(wave)) & only((space,))
        if not in_asm:
            retired = not_on_paper(retired)
        for thread in self.lanes_of(wave):
            thread.known |= copied
            thread.fenced[WORKGROUP] |= retired
        for thread in threads:
            thread.observed[WAVE] |= retired
        self.carried[wave] |= retired if self.has_one_cache else retired & only(("lds",))

    def pass_barrier(self, everyone):
        waves = {thread.wave for thread in everyone}
        carried = union(self.carried[wave] for wave in waves)
        released = union(a for thread in everyone for scope, a in thread.fenced.items() if scope >= WORKGROUP)
        for thread in everyone:
            thread.known |= carried
            thread.observed[WORKGROUP] |= released
        for wave in waves:
            self.carried[wave] = carried
            self.sync_lanes(self.lanes_of(wave))
