"""The obvious race detector: it runs a random program, remembers every access, and compares each with all before it."""

from collections import defaultdict
from dataclasses import dataclass, field

from naive_order import (
    CLUSTER,
    IN_PRACTICE,
    MOST_ACCESSES,
    ON_PAPER,
    PAST_PROXY_FENCE,
    WORKGROUP,
    AmdOrder,
    MBarrier,
    NvidiaOrder,
    position,
    union,
)
from random_programs import ACCESSES

RACE, SAME_VALUE, CROSS_LANE = "RACE", "SAME_VALUE", "CROSS_LANE"
LENIENT_ORDER, UNFENCED_PROXY = "LENIENT_ORDER", "UNFENCED_PROXY"
GLOBAL = "global"  # as an owner of memory; the others are workgroups


@dataclass(eq=False)
class Touch:
    """One thread's access, or that of a copy which it issued."""

    number: int
    instruction: int  # the same for lanes that run together
    statement: object
    thread: int
    space: str
    reads: bool
    writes: bool
    is_copy: bool
    scope: int  # 0 for a plain access

    @property
    def is_plain_write(self):
        return self.writes and not self.scope

    @property
    def is_async_proxy(self):
        return self.statement.kind.startswith("bulk")

    @property
    def bits(self):
        return 3 << position(self.number, self.space, IN_PRACTICE)  # and ON_PAPER

    def is_in(self, known, way=IN_PRACTICE):
        return known >> position(self.number, self.space, way) & 1


@dataclass(eq=False)
class Cell:
    """The bytes of memory that no access of the program divides."""

    value: int | None  # each of its bytes; None in LDS until it is written
    touches: list = field(default_factory=list)
    writes: list = field(default_factory=list)
    # For each plain write, the unbroken run of plain writes of one value that it belongs to.
    runs: dict = field(default_factory=dict)
    stored: dict = field(default_factory=dict)  # the byte of each write
    unordered: set = field(default_factory=set)  # (earlier, later), of which at least one writes
    read_since: set = field(default_factory=set)  # (atomic write, an access that follows a later atomic read)
    clashes: dict = field(default_factory=dict)  # the kinds, by (earlier, later)

    def twins(self, write):
        """The writes of the same value that are not ordered with it."""
        run = self.runs.get(write, ())
        return [twin for twin in run if (twin, write) in self.unordered or (write, twin) in self.unordered]


class NaiveDetector:
    def __init__(self, program):
        self.program, self.is_amd = program, program.is_amd
        self.order = (AmdOrder if program.is_amd else NvidiaOrder)(program)
        self.cells, self.count, self.instructions = {}, 0, 0
        self.met = defaultdict(dict)  # by thread, then by lane: the count of accesses at their last shuffle

    def run(self, statement, trip, numbers):
        """Some threads of one wave run a statement together."""
        self.instructions += 1
        if hasattr(self, f"wave_{statement.kind}"):
            threads = [self.order.threads[number] for number in numbers]
            getattr(self, f"wave_{statement.kind}")(statement, threads, numbers)
            return
        made = [
            getattr(self, statement.kind)(statement, self.order.threads[n], n, statement.operands(trip, n))
            for n in numbers
        ]
        if self.is_amd:
            is_copy = statement.kind.startswith("copy")
            counter = "lgkmcnt" if statement.space == "lds" else "vmcnt"
            if is_copy:
                counter = "vmcnt" if self.order.has_one_cache else statement.kind
            self.order.counted[numbers[0] // self.program.lanes, counter].append((union(made), is_copy))

    def group_of(self, number):
        return number // self.program.block

    def owner(self, number, space, rank):
        group = self.group_of(number)
        return GLOBAL if space == "global" else group - group % self.program.cluster + rank

    # Statements that the lanes run together.

    def wave_operands(self, s, threads, _):
        if self.is_amd:
            self.order.counted[threads[0].wave, "vmcnt"].append((0, False))

    def wave_fence(self, s, threads, _):
        self.order.fence(threads, s.acquires, s.releases, s.scope, s.spaces)

    def wave_barrier(self, s, threads, numbers):
        self.order.barrier(threads, self.group_of(numbers[0]))

    def wave_sync_lanes(self, s, threads, _):
        self.order.wave_barrier(threads)

    def wave_shuffle(self, s, threads, numbers):
        if self.is_amd:  # it is an LDS instruction
            self.order.counted[threads[0].wave, "lgkmcnt"].append((0, False))
        for number in numbers:
            self.met[number] |= dict.fromkeys(numbers, self.count)

    def wave_wait_counter(self, s, threads, _):
        # Copies in and out share a counter, but overtake each other.
        for counter in ("copy_in", "copy_out") if s.queue == "asynccnt" else (s.queue,):
            self.order.wait_counter(threads, counter, s.left, in_asm=s.queue != "asynccnt")

    def wave_cluster_wait(self, s, threads, numbers):
        self.order.cluster_wait(threads, self.group_of(numbers[0]) // self.program.cluster)

    # Statements that each thread runs for itself. Those that access memory return their accesses.

    def load(self, s, thread, number, given):
        owner = self.owner(number, s.space, given.rank)
        reads, writes = s.kind != "store", s.kind != "load"
        if s.kind == "swap":
            writes = all(self.cell(owner, given.at + byte).value == given.source for byte in range(s.size))
        if self.is_amd and s.releases and s.scope >= WORKGROUP:
            self.order.await_loads_to_lds(thread.wave)
        if s.scope and reads:
            self.order.atomic_read(thread, (owner, given.at), s.scope, s.acquires)
        made = self.touch(s, number, owner, given.at, reads, [given.value] * s.size if writes else None)
        thread.known |= made
        if s.scope and writes:
            self.order.atomic_write(thread, (owner, given.at), s.scope, s.releases)
        return made

    store = update = swap = load

    def copy(self, s, number, source, start, destination, at):
        """Returns the read and the write, which the thread does not yet come after."""
        values = [self.cell(source, start + byte).value for byte in range(s.size)]
        return self.touch(s, number, source, start, True), self.touch(
            s, number, destination, at, False, values
        )

    def copy_in(self, s, thread, number, given):
        made = union(self.copy(s, number, GLOBAL, given.source, self.group_of(number), given.at))
        thread.groups["copies"][-1] |= made
        return made

    def copy_out(self, s, thread, number, given):
        return union(self.copy(s, number, self.group_of(number), given.source, GLOBAL, given.at))

    def bulk_in(self, s, thread, number, given):
        for rank in range(self.program.cluster):
            if given.value >> rank & 1:
                owner = self.owner(number, "lds", rank)
                made = union(self.copy(s, number, GLOBAL, given.source, owner, given.at))
                there = self.order.threads[
                    owner * self.program.block
                ].wave  # a copy belongs to where it lands
                self.order.mbarriers[owner, given.barrier].update(0, -s.size, [(there, CLUSTER, made)])

    def bulk_out(self, s, thread, number, given):
        read, write = self.copy(s, number, self.group_of(number), given.source, GLOBAL, given.at)
        thread.groups["bulk reads"][-1] |= read
        thread.groups["bulk"][-1] |= read | write

    def commit(self, s, thread, *_):
        for queue in ("bulk", "bulk reads") if s.queue == "bulk" else (s.queue,):
            self.order.commit(thread, queue)

    def wait_group(self, s, thread, *_):
        self.order.wait_group(thread, s.queue, s.left)

    def proxy_fence(self, s, thread, *_):
        self.order.proxy_fence(thread, s.spaces)

    def init(self, s, thread, number, given):
        self.order.mbarriers[self.group_of(number), given.barrier] = MBarrier(given.value, given.value)

    def arrive(self, s, thread, number, given):
        barrier = self.order.mbarriers[self.owner(number, "lds", given.rank), given.barrier]
        barrier.update(1, given.value, self.order.releases(thread, s.scope, s.releases))

    def arrive_after_copies(self, s, thread, number, given):
        barrier = self.order.mbarriers[self.group_of(number), given.barrier]
        barrier.update(1, 0, [(thread.wave, WORKGROUP, union(thread.groups["copies"]))])

    def wait(self, s, thread, number, given):
        address = self.group_of(number), given.barrier
        self.order.mbarrier_wait(thread, address, given.value, s.scope, s.acquires)

    def cluster_arrive(self, s, thread, number, _):
        self.order.cluster_arrive(thread, self.group_of(number) // self.program.cluster, s.releases)

    # The check.

    def cell(self, owner, offset):
        key = owner, offset // self.program.grain
        if key not in self.cells:
            self.cells[key] = Cell(int(self.program.memory[offset]) if owner == GLOBAL else None)
        return self.cells[key]

    def touch(self, s, number, owner, start, reads, values=None):
        is_copy, space = s.kind not in ACCESSES, "global" if owner == GLOBAL else "lds"
        now = Touch(
            self.count, self.instructions, s, number, space, reads, values is not None, is_copy, s.scope
        )
        self.count += 1
        assert self.count < MOST_ACCESSES
        for byte in range(0, s.size, self.program.grain):
            cell = self.cell(owner, start + byte)
            self.compare(cell, now, values and values[byte])
            if now.writes and not reads:
                self.order.overwrite((owner, start + byte))
        return now.bits

    def compare(self, cell, now, value):
        thread = self.order.threads[now.thread]
        rivals = [*(cell.touches if now.writes else cell.writes)]
        awaited = [before for before in rivals if self.is_awaited(before, now)]
        if awaited and not now.is_copy:
            self.order.await_loads_to_lds(thread.wave, union(before.bits for before in awaited))
        known = thread.known | union(before.bits for before in awaited)
        cell.unordered.update((before, now) for before in rivals if not before.is_in(known))
        if now.is_plain_write:
            last = cell.writes[-1] if cell.writes and cell.value == value else None
            cell.runs[now] = cell.runs.get(last, [])
            cell.runs[now].append(now)
        for before in rivals:
            if kinds := self.judge(cell, before, now, known):
                cell.clashes[before, now] = kinds
        cell.touches.append(now)
        if now.writes:
            cell.writes.append(now)
            cell.value = cell.stored[now] = value

    def is_awaited(self, before, now):
        """Whether `before` is a load to LDS that the compiler waits for, as its own wave touches the bytes."""
        same_wave = before.thread // self.program.lanes == now.thread // self.program.lanes
        return self.is_amd and self.order.has_one_cache and before.is_copy and same_wave

    def judge(self, cell, before, now, known):
        waves = before.thread // self.program.lanes, now.thread // self.program.lanes
        same_bytes = self.is_amd or before.statement.size == now.statement.size
        if same_bytes and self.order.narrowest_scope(*waves) <= min(before.scope, now.scope):
            return []
        if before.is_in(known):
            unfenced = now.is_async_proxy > before.is_async_proxy and not before.is_in(
                known, PAST_PROXY_FENCE
            )
            return [LENIENT_ORDER] * (not before.is_in(known, ON_PAPER)) + [UNFENCED_PROXY] * unfenced
        if now in cell.runs.get(before, ()):
            return [SAME_VALUE]
        write, read = (before, now) if before.writes else (now, before)
        if not read.writes and any(self.precedes(cell, twin, read) for twin in cell.twins(write)):
            return []
        if before.scope and before.writes and not now.scope and self.was_observed(cell, before, now, known):
            return []
        met = self.met[now.thread].get(before.thread, 0) > before.number
        return [CROSS_LANE if met and now.is_plain_write and not now.is_copy and not before.is_copy else RACE]

    @staticmethod
    def precedes(cell, write, read):
        return write.number < read.number and (write, read) not in cell.unordered

    @staticmethod
    def was_observed(cell, write, now, known):
        """An atomic write comes before whatever follows an atomic that read its value, or a later atomic's."""
        later = cell.touches[cell.touches.index(write) :]
        for index, touch in enumerate(later):
            if touch.scope and touch.reads and touch.is_in(known):
                cell.read_since.add((write, now))
                return not any(between.is_plain_write for between in later[:index])
        return False
