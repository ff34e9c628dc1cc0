"""Kernels in which each statement has its own lanes, addresses and values, for each trip of its loop.

They race freely, but never hang or misuse a barrier. A stored value has the same byte throughout.
"""

import random
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
from naive_order import CLUSTER, DEVICE, SPACES, WAVE, WORKGROUP

DATA_BYTES, MEMORY_BYTES = 2048, 2048 + 64  # flags lie between
MOST_MBARRIERS = 256
ACCESSES = ("load", "store", "update", "swap")
# `source` is also what a swap expects. `value` is also a count, a parity, or a mask of lanes or ranks.
Operands = namedtuple("Operands", "runs at source rank value barrier")
# Each has the target, the lanes of a wave, and the blocks of a cluster.
CHIPS = {
    "gfx942": ("gfx942", 64, [1]),
    "gfx1250": ("gfx1250", 32, [1]),
    "sm_90": ("sm_90", 32, [1]),
    "sm_90-clusters": ("sm_90", 32, [2, 2, 3]),
}


@dataclass(eq=False)
class Statement:
    kind: str
    rows: np.ndarray | None = None  # [trip, thread, operand], or None if every thread runs it and it has none
    space: str = "lds"
    spaces: tuple = SPACES
    size: int = 4
    scope: int = 0
    acquires: bool = False
    releases: bool = False
    queue: str = ""
    left: int = 0  # what a wait leaves in flight
    line: int = 0

    def operands(self, trip, thread):
        return None if self.rows is None else Operands(*self.rows[trip, thread].tolist())


class RandomProgram:
    """A few accesses that often conflict, with synchronisation between them that often suffices.

    The seed picks the statements. The variant draws their operands, so all variants share one compilation.
    """

    def __init__(self, chip, seed, variant):
        self.for_code, self.for_operands = (
            random.Random(f"{chip} {seed}"),
            np.random.default_rng([seed, variant]),
        )
        self.target, self.lanes, clusters = CHIPS[chip]
        self.is_amd, self.cluster = self.target.startswith("gfx"), self.pick(*clusters)
        self.groups = self.cluster * (self.pick(1, 1, 2, 3) if self.cluster == 1 else self.pick(1, 1, 2))
        self.block = self.lanes * min(self.pick(1, 2, 2, 2, 3), 192 // self.lanes // self.groups)
        self.threads = np.arange(self.groups * self.block)
        self.group = self.threads // self.block
        self.rank = self.group % self.cluster
        # Then single threads do all the work, on one word, so each synchronisation decides some pair.
        self.is_focused = variant % 5 not in (seed % 5, (seed + 2) % 5)
        self.heroes = [self.draw(*self.threads)]
        for _ in range(2):
            width = self.draw(self.lanes, self.block, self.block * self.cluster, self.threads.size)
            self.heroes.append(self.heroes[0] // width * width + self.draw(*range(width)))
        self.few = np.isin(self.threads, self.heroes) | (self.threads % self.lanes == 0) & self.draws(0.5)
        self.memory = self.for_operands.integers(1, 256, MEMORY_BYTES // 16, np.uint8).repeat(16)
        self.spaces = self.pick(("lds",), ("lds",), ("global",), SPACES)
        self.equal_values, self.size = self.draws(0.4), self.pick(4, 4, 4, 8, 16)
        self.mbarriers = []  # for each, the arrivals that it expects in each workgroup
        self.loops = []  # (trips, statements); straight code has one trip
        for _ in range(self.pick(1, 2, 2, 3)):
            self.begin_loop(self.pick(1, 1, 2, 3, 4))
            for _ in range(self.pick(2, 3, 3)):
                self.add_work()
                for _ in range(self.pick(0, 1, 1, 1, 2, 3)):
                    self.add_synchronisation()
        self.add_ends()
        self.grain = min(4, *(statement.size for _, body in self.loops for statement in body))

    def pick(self, *choices):
        return self.for_code.choice(choices)

    def chance(self, probability):
        return self.for_code.random() < probability

    def draw(self, *choices):
        return choices[self.for_operands.integers(len(choices))]

    def draws(self, probability):
        return self.for_operands.random() < probability

    def begin_loop(self, trips):
        self.trips, self.trip = trips, np.arange(trips)[:, None]
        self.loops.append((trips, []))

    def add(self, kind, runs=None, *, at=0, source=0, rank=None, value=0, barrier=0, **how):
        rows = None
        if runs is not None:
            rows = np.zeros((self.trips, self.threads.size, len(Operands._fields)), np.int32)
            for index, column in enumerate(
                (runs, at, source, self.rank if rank is None else rank, value, barrier)
            ):
                rows[:, :, index] = column
        self.loops[-1][1].append(Statement(kind, rows, **how))

    def add_ends(self):
        """The mbarriers exist before their use, and a block outlives the accesses of the others."""
        self.begin_loop(1)
        if self.cluster > 1:
            self.add_cluster_barrier(releases=True)
        if self.mbarriers:
            self.begin_loop(len(self.mbarriers))
            counts = np.array(self.mbarriers)[:, self.group]
            self.add("init", (self.threads % self.block == 0) & (counts > 0), value=counts, barrier=self.trip)
        self.begin_loop(1)
        if self.cluster > 1:
            self.add_cluster_barrier(releases=True)
        elif self.mbarriers:
            self.add("barrier")
        first = -2 if self.mbarriers else -1
        self.loops = self.loops[first:] + self.loops[:first]

    # Choices.

    def scope(self):
        own = [WAVE] if self.is_amd else [CLUSTER] * 2 * (self.cluster > 1)
        return self.pick(*own, WORKGROUP, WORKGROUP, DEVICE, DEVICE, DEVICE)

    def some(self):
        hero = self.draw(*self.heroes)
        alone, wave = self.threads == hero, self.threads // self.lanes == hero // self.lanes
        sparse = self.for_operands.random(self.threads.size) < 0.1
        return self.draw(
            alone, alone, alone, self.few, wave, wave & sparse | alone, sparse, self.threads >= 0
        )

    def some_each_trip(self):
        if self.is_focused:
            return self.threads == self.draw(*self.heroes)
        return np.array([self.some() for _ in range(self.trips)]) if self.draws(0.3) else self.some()

    def issuers(self):
        return self.threads == self.draw(*self.heroes) if self.is_focused else self.some() & self.few

    def party(self):
        return self.draw(self.few, self.few, self.some(), self.threads >= 0)

    def mostly(self, lanes):
        return lanes if self.draws(0.8) else self.some()

    def places(self, size, lanes):
        """Offsets for each trip, and the lanes less those that would only slow the naive detector down."""
        if self.is_focused:
            return self.threads * 0 + self.heroes[0] % 64 * 4 // size * size, lanes
        threads, count, hero = self.threads, self.threads.size, self.draw(*self.heroes)
        slots = self.draw(
            threads,
            threads % self.block,
            threads ^ self.draw(1, 16, self.lanes),
            count - 1 - threads,
            self.for_operands.permutation(count),
            threads // 2,
            *[threads * 0 + hero] * 2,
            *[threads * 0 + self.heroes[0]] * 3,
        )
        if np.ptp(slots) == 0:
            lanes = lanes & (self.few | (threads < 4))
        moved = self.draw(0, 0, 0, self.trip, self.trip % 2 * count)
        return (slots + moved) * max(size, self.size) % DATA_BYTES // size * size, lanes

    def ranks(self):
        if self.is_focused and self.draws(0.8):
            return self.rank * 0 + self.rank[self.heroes[0]]
        return self.draw(self.rank, (self.rank + 1) % self.cluster, self.rank * 0)

    # Accesses.

    def add_work(self):
        copies = [self.add_copy] if self.is_amd else [self.add_copy, self.add_bulk_in, self.add_bulk_out]
        self.pick(*copies)() if self.chance(0.3) else self.add_access()

    def add_access(self):
        kind = self.pick(*["load", "store"] * 4, "update", "update", "swap")
        is_atomic = kind in ("update", "swap") or self.chance(0.15)
        size = self.pick(4, 4, 4, 8) if is_atomic else self.pick(*[self.size] * 6, 1, 2, 4, 8, 16)
        at, lanes = self.places(size, self.some_each_trip())
        value = self.for_operands.integers(1, 256, (self.trips, self.threads.size))
        value = self.draw(1, 1, 2) if self.equal_values else value
        how = {"space": self.pick(*self.spaces), "size": size, "scope": self.scope() if is_atomic else 0}
        if is_atomic and self.chance(0.3):
            how |= {"acquires": kind != "store", "releases": kind != "load"}
        expected = self.draw(1, self.memory[at]) if kind == "swap" else 0
        self.add(kind, lanes, at=at, source=expected, rank=self.ranks(), value=value, **how)

    def add_copy(self):
        """`cp.async`, a load to LDS, or one of gfx1250's copies; and often a wait."""
        size, lanes = 4 if self.target == "gfx942" else self.pick(self.size, 4, 8, 16), self.some_each_trip()
        at, lanes = self.places(size, lanes)
        source, lanes = self.places(size, lanes)
        if self.target == "gfx942":  # the lanes write side by side
            at = (
                self.draw(0, self.threads // 64) + self.draw(0, self.trip % 2)
            ) * 256 + self.threads % 64 * 4
            if self.is_focused:
                at, lanes = at % 256, self.threads == lanes.argmax() // 64 * 64 + self.heroes[0] % 64
        kind = self.pick("copy_in", "copy_out") if self.target == "gfx1250" else "copy_in"
        self.add(kind, lanes, at=at, source=source, size=size)
        if not self.is_amd and self.chance(0.3):
            self.add_mbarrier(lanes if lanes.ndim == 1 else lanes.any(axis=0), after_copies=True)
        elif self.chance(0.6 if self.is_amd else 0.8):
            self.add_wait_counter() if self.is_amd else self.add_wait_group("copies", lanes)

    def add_bulk_in(self):
        size = self.pick(16, 32, 64)
        at, lanes = self.places(size, self.issuers())
        source, _ = self.places(size, lanes)
        ranks = self.draw(1 << self.rank, 1 << self.ranks(), self.rank * 0 + (1 << self.cluster) - 1)
        self.add_proxy_fence(lanes)
        coming = np.zeros(self.groups, int)
        for rank in range(self.cluster):
            np.add.at(coming, self.group - self.rank + rank, size * lanes * (ranks >> rank & 1))
        leaders = self.threads % self.block == self.draw(0, *self.heroes) % self.block
        barrier = self.new_mbarriers(np.ones(self.groups, int))
        self.add("bulk_in", lanes, at=at, source=source, value=ranks, barrier=barrier, size=size)
        self.add("arrive", leaders, value=coming[self.group], barrier=barrier, scope=WORKGROUP, releases=True)
        if self.chance(0.5):
            statements = self.loops[-1][1]
            statements[-2:] = statements[-1], statements[-2]
        if self.chance(0.3):
            self.add_access()
        self.add_mbarrier_wait(self.party(), barrier, 0)

    def add_bulk_out(self):
        size = self.pick(16, 32, 64)
        at, lanes = self.places(size, self.issuers())
        source, _ = self.places(size, lanes)
        self.add_proxy_fence(lanes)
        self.add("bulk_out", lanes, at=at, source=source, size=size)
        if self.chance(0.8):
            self.add_wait_group("bulk", lanes)

    # Synchronisation.

    def add_synchronisation(self):
        ways = [self.add_barrier, self.add_handoff, self.add_local]
        ways += (
            [self.add_wait_counter]
            if self.is_amd
            else [self.add_mbarrier, self.add_mbarrier, self.add_late_wait]
        )
        self.pick(*ways, *[self.add_cluster_barrier] * (self.cluster > 1))()

    def add_fence(self, lanes, acquires, releases):
        spaces = self.pick(SPACES, SPACES, SPACES, SPACES, ("lds",), ("global",)) if self.is_amd else SPACES
        both = self.chance(0.2)
        self.add(
            "fence",
            lanes,
            spaces=spaces,
            scope=self.scope(),
            acquires=acquires or both,
            releases=releases or both,
        )

    def add_proxy_fence(self, lanes):
        if self.chance(0.6):
            self.add(
                "proxy_fence", self.mostly(lanes), spaces=self.pick(SPACES, SPACES, ("lds",), ("global",))
            )

    def add_barrier(self):
        if self.is_amd and self.chance(0.5):
            spaces = self.pick(SPACES, SPACES, ("lds",))
            self.add("fence", spaces=spaces, scope=WORKGROUP, releases=True)
            self.add("barrier")
            self.add("fence", spaces=spaces, scope=WORKGROUP, acquires=True)
            return
        if self.chance(0.5):
            self.add_fence(self.pick(None, None, self.some()), False, True)
        self.add("barrier")
        if self.chance(0.5):
            self.add_fence(self.pick(None, None, self.some()), True, False)

    def add_cluster_barrier(self, releases=None):
        is_plain = releases is not None
        if not is_plain and not (releases := self.chance(0.6)) and self.chance(0.7):
            self.add_fence(self.pick(None, self.some()), False, True)
        self.add("cluster_arrive", releases=releases)
        if not is_plain and self.chance(0.3):
            self.add_access()
        self.add("cluster_wait")

    def add_handoff(self):
        flag = {"at": MEMORY_BYTES - self.pick(4, 8), "space": self.pick("global", *self.spaces), "rank": 0}
        for kind, reads in (
            (self.pick("update", "update", "store"), False),
            (self.pick("update", "load"), True),
        ):
            lanes, by_fence = self.draw(self.some() & self.few, self.few), self.chance(0.5)
            if by_fence and not reads:
                self.add_fence(self.mostly(lanes), False, True)
            order = {} if by_fence else {"acquires": reads, "releases": not reads}
            self.add(kind, lanes, value=1, scope=self.scope(), **flag, **order)
            if by_fence and reads:
                self.add_fence(self.mostly(lanes), True, False)
            if self.chance(0.3):
                self.add_barrier()

    def add_local(self):
        kind, lanes = self.pick("sync_lanes", "shuffle", "fence"), self.draw(self.threads >= 0, self.some())
        if kind == "fence":
            self.add_fence(lanes, *self.pick((True, True), (True, True), (False, True), (True, False)))
            return
        masks = np.packbits(lanes, bitorder="little").view(np.int32).repeat(32)
        self.add(kind, lanes, value=masks)

    def add_wait_counter(self):
        queues = (
            ("vmcnt", "vmcnt", "lgkmcnt") if self.target == "gfx942" else ("asynccnt", "asynccnt", "lgkmcnt")
        )
        self.add("wait_counter", queue=self.pick(*queues), left=self.pick(0, 0, 1, 1, 1, 2, 3))
        if self.chance(0.7):
            self.add("barrier")

    def add_wait_group(self, queue, lanes):
        for _ in range(self.pick(0, 1, 1, 1, 1, 2)):
            self.add("commit", self.pick(None, self.mostly(lanes)), queue=queue)
        queue = self.pick("bulk", "bulk reads") if queue == "bulk" else queue
        self.add(
            "wait_group", self.pick(None, self.mostly(lanes)), queue=queue, left=self.pick(0, 0, 1, 1, 2)
        )

    def add_late_wait(self):
        self.add_wait_group(self.pick("copies", "bulk"), self.some())

    def new_mbarriers(self, counts, reused=False):
        """The number of an mbarrier for each trip."""
        first = len(self.mbarriers)
        self.mbarriers += [counts] * (1 if reused else self.trips)
        return first + self.trip * (not reused)

    def add_mbarrier(self, lanes=None, after_copies=False):
        """A phase can follow another only if those who arrive are those who wait, so that none is lapped."""
        lanes = self.party() if lanes is None else lanes
        reused = self.trips > 1 and self.chance(0.7)
        ranks = self.rank if reused or after_copies else self.ranks()
        counts = np.bincount((self.group - self.rank + ranks)[lanes], minlength=self.groups)
        barrier = self.new_mbarriers(counts, reused)
        if after_copies:
            self.add("arrive_after_copies", lanes, barrier=barrier)
        else:
            releases = self.chance(0.5)
            if not releases and self.chance(0.6):
                self.add_fence(self.mostly(lanes), False, True)
                if self.chance(0.3):
                    self.add("barrier")
            self.add(
                "arrive", lanes, rank=ranks, barrier=barrier, scope=self.mbarrier_scope(), releases=releases
            )
        if self.chance(0.3):
            self.add_access()
        waiters = lanes if reused else self.party()
        self.add_mbarrier_wait(waiters & (counts[self.group] > 0), barrier, self.trip % 2 * reused)

    def mbarrier_scope(self):
        return self.pick(WORKGROUP, CLUSTER, CLUSTER) if self.cluster > 1 else WORKGROUP

    def add_mbarrier_wait(self, lanes, barrier, parity):
        acquires, how = self.chance(0.7), self.pick("try_wait", "try_wait", "test_wait")
        self.add(
            "wait",
            lanes,
            barrier=barrier,
            value=parity,
            scope=self.mbarrier_scope(),
            acquires=acquires,
            queue=how,
        )
        if not acquires and self.chance(0.8):
            self.add_fence(self.mostly(lanes), True, False)
