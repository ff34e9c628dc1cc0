"""Sets up a machine for a flat program and drives the compiled core to the end."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sim.atomics.clocks import start_clocks
from sim.common.errors import Unsupported
from sim.diagnosis.deadlock import report_deadlock, resident_waves
from sim.engine.handover import take_over
from sim.engine.scheduler import FIRST_WINDOW, LONGEST_LAG, run
from sim.handlers.call import Call
from sim.handlers.landings import Landing, Landings
from sim.handlers.running import Running
from sim.lower.flat import FlatProgram
from sim.memory.footprint import CACHE_SLOTS
from sim.memory.history import start_history
from sim.memory.races import UNCHECKED, USED_TWO_WAYS
from sim.native.primitives import ALL_64
from sim.native.structs import I64s, U8s, U32s
from sim.program.blocks import Effect
from sim.state.codes import (
    FIRST_GLOBAL_WINDOW,
    UNWRITTEN,
    WINDOW_SHIFT,
    PathState,
    Planes,
    Space,
    Stop,
    Watch,
)
from sim.state.heap import deallocate_all, most_history_bytes
from sim.state.paths import make_ready
from sim.state.structs import Group, Log, LogEntry, Machine, Region

LOG_ENTRY = np.dtype([(name, np.int64) for name in LogEntry.FIELDS])
STEPS_BETWEEN_PAUSES = 1 << 24


@dataclass(frozen=True)
class Schedule:
    """Which of the legal orders the waves run in."""

    quantum: int = 1 << 16  # the steps in a wave's turn
    reverse_waves: bool = False
    reverse_groups: bool = False
    shuffle_groups: int = 0  # if not 0, the seed of the order in which workgroups start
    shuffle: int = 0  # if not 0, the seed that varies turns
    # The chance that a wave loses its turn at a barrier, an atomic or a handler.
    preemption: float = 0
    laggards: int = 0  # a mask of each workgroup's waves, in running order, that run only when no other can
    first_group_lags: bool = False  # so do all the waves of the first resident workgroup, in running order
    slow_waiters: bool = False  # a waiter that is woken looks at its barrier only later
    landing: Landing = Landing.LATE  # how soon operations in flight complete


@dataclass(frozen=True)
class Options:
    schedule: Schedule = Schedule()
    max_steps: int = 4_000_000_000  # between one workgroup's end and the next
    progress: Callable[[int, int], None] | None = None  # told how many workgroups have finished, of how many
    timing: Mapping[str, float] = field(default_factory=dict)  # in place of the chip's own parameters


@dataclass
class Wanted:
    """History that an earlier attempt did without, and then needed."""

    windows: set[int] = field(default_factory=set)
    overwritten: bool = False


def events_of(log: Log) -> NDArray[Any]:
    if not log.count:
        return np.zeros(0, LOG_ENTRY)
    return U8s(log.events.address).view(log.count * LogEntry.SIZE).view(LOG_ENTRY).copy()


class Execution:
    """One attempt at a launch. It owns native memory, so use it in a `with` statement."""

    def __init__(self, flat: FlatProgram, options: Options, wanted: Wanted) -> None:
        self.flat, self.options, self.wanted = flat, options, wanted
        self._owned: list[NDArray[Any]] = []
        self.machine = Machine(self.own(np.zeros(Machine.SIZE, np.uint8)))
        self.running = Running(self.machine, flat.launch, flat.memory, flat.program)
        self.contents = {made: made.contents.copy(order="C") for made in flat.memory.globals}
        self._steps_at_last_finish = self._finished = 0
        self._time = self._progress = 0  # at the last pause
        self.machine.heap.most_allocated = sys.maxsize
        self._describe_launch()
        self._map_globals()
        self._set_schedule()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        deallocate_all(self.machine.heap)

    def own(self, array: NDArray[Any]) -> int:
        """The address of an array that stays alive as long as the machine."""
        self._owned.append(array)
        return int(array.ctypes.data)

    def _describe_launch(self) -> None:
        m, flat, launch = self.machine, self.flat, self.flat.launch
        m.code.program, m.code.register_bytes = flat.instructions, len(flat.register_image)
        m.code.register_image = U8s(self.own(np.frombuffer(flat.register_image, np.uint8)))
        m.code.wave_size, m.code.threads, m.code.waves_per_group = (
            launch.wave_size,
            launch.threads,
            launch.waves,
        )
        m.grid.view(3)[:], m.code.cluster.view(3)[:] = launch.clusters, launch.cluster
        m.code.cluster_size, m.cluster_count = launch.cluster_size, math.prod(launch.clusters)
        m.code.shared_bytes, m.code.private_bytes = flat.memory.shared_bytes, flat.memory.private_bytes
        m.code.independent_lanes, m.code.tracking = not launch.target.is_amd, flat.tracking
        m.code.keeps_shared_history = flat.program.keeps_shared_history or launch.cluster_size > 1
        m.keeps_overwritten = self.wanted.overwritten
        m.faults = I64s(self.own(np.zeros(len(flat.sites), np.int64)))
        m.site_tags = U32s(self.own(np.zeros(len(flat.sites), np.uint32)))
        start_clocks(m.heap)
        m.scratch = self.running.new_view()

    def _map_globals(self) -> None:
        m, launch = self.machine, self.flat.launch
        overlap = launch.past and launch.past.overlap
        inherited = {address >> WINDOW_SHIFT for address in overlap.histories} if overlap else set()
        m.window_count = FIRST_GLOBAL_WINDOW + len(self.contents)
        m.windows = Region(self.own(np.zeros(m.window_count * Region.SIZE, np.uint8)))
        for window, (made, contents) in enumerate(self.contents.items(), FIRST_GLOBAL_WINDOW):
            region = m.windows[window]
            region.data, region.size, region.start = U8s(contents.ctypes.data), contents.nbytes, made.address
            region.space, region.plane = Space.GLOBAL, Planes.GLOBAL.bit_length() - 1
            region.read_only, region.initialised = made.read_only, made.initialised
            region.usage = 0 if made.checked else UNCHECKED
            if (
                made.checked
                and window not in inherited
                and (window in self.wanted.windows or launch.has_dependent)
            ):
                start_history(m, region)
            if m.code.tracking and not made.initialised:
                region.tags = U32s(self.own(np.full(contents.nbytes, UNWRITTEN, np.uint32)))
        if launch.past:
            take_over(m, launch.past)

    def _set_schedule(self) -> None:
        m, launch, schedule = self.machine, self.flat.launch, self.options.schedule
        resident = launch.resident_workgroups or launch.target.capacity(
            launch.waves * launch.wave_size, m.code.shared_bytes
        )
        m.capacity = min(m.cluster_count, max(1, resident // m.code.cluster_size))
        m.window = min(FIRST_WINDOW, m.capacity)
        m.resident = I64s(self.own(np.zeros(m.capacity, np.int64)))
        m.quantum, m.reverse_waves = schedule.quantum, schedule.reverse_waves
        m.random = schedule.shuffle and schedule.shuffle << 1 | 1
        m.varies_turns = schedule.shuffle != 0
        if schedule.preemption or schedule.laggards or schedule.first_group_lags:
            m.preempts, m.laggards_due = 1 + round(256 * schedule.preemption), LONGEST_LAG
            m.laggards = sum((schedule.laggards >> at % launch.waves & 1) << at for at in range(64))
            m.laggards |= (schedule.first_group_lags << launch.waves) - schedule.first_group_lags
        landings = self.running.state(Landings)
        landings.when, landings.slow_waiters = schedule.landing, schedule.slow_waiters
        if schedule.reverse_groups or schedule.shuffle_groups:
            # A chip starts workgroups in order, so only those that fit on it together may change places.
            order = np.arange(m.cluster_count, dtype=np.int64)
            order[: m.capacity] = order[: m.capacity][::-1]
            if schedule.shuffle_groups:
                np.random.default_rng(schedule.shuffle_groups).shuffle(order[: m.capacity])
            m.launch_order = I64s(self.own(order))

    def watch(self, groups: Mapping[int, Watch], limit: int) -> None:
        """Log what these workgroups do, up to `limit` events for each wave, and its exit."""
        levels = np.zeros(math.prod(self.flat.launch.grid), np.uint8)
        levels[list(groups)] = list(groups.values())
        self.machine.watches, self.machine.log_limit = U8s(self.own(levels)), limit
        self.machine.cache_tags = I64s(self.own(np.zeros(CACHE_SLOTS, np.int64)))

    def run(self, enough: Callable[[], bool] = lambda: False) -> bool:
        """Run to the end, a deadlock, or until `enough` says so. Returns false if it must start again."""
        try:
            return self._run(enough)
        except MemoryError:
            held = f"{self.machine.heap.allocated >> 20:,} MiB"
            cause = f"the history of accesses outgrew this machine's memory, at {held}. Try a smaller launch"
            raise Unsupported(cause) from None

    def _run(self, enough: Callable[[], bool]) -> bool:
        m, interval = self.machine, min(STEPS_BETWEEN_PAUSES, self.options.max_steps)
        m.pause_at, m.heap.most_allocated = interval, most_history_bytes()
        while True:
            stop = run(m)
            if stop == Stop.HANDLER:
                self._call_handler()
            elif stop == Stop.FINISHED or (stop == Stop.IDLE and not self._unblock()):
                break
            if m.stop == Stop.RESTART:
                return self._remember_wanted()
            if m.steps + m.extra_steps >= m.pause_at:
                if enough():
                    return True
                self._pause()
                m.pause_at = m.steps + m.extra_steps + interval
        if stop == Stop.IDLE:
            report_deadlock(self.running, self.flat)
        for finish in self.running.when_finished:
            finish()
        return True

    def _call_handler(self) -> None:
        m, flat = self.machine, self.flat
        paths = [m.party[index] for index in range(m.party_size)]
        party = [
            (flat.instructions[p.pc], step, p.lanes & ALL_64)
            for p in paths
            if isinstance(step := flat.steps[p.pc], Effect)
        ]
        call = Call(self.running, m.current, party)
        try:
            call.effect.payload(call)
        except Unsupported as gap:
            raise Unsupported(gap.cause, line=call.site.location.ir_line) from None
        make_ready(call.wave, call.lanes & ~call.held, PathState.BLOCKED, 1)

    def _unblock(self) -> bool:
        if any(attempt() for attempt in self.running.when_idle):
            return True
        m = self.machine
        if m.launched == m.cluster_count or m.window == m.capacity:
            return False
        m.window = min(2 * m.window, m.capacity)
        return True

    def _remember_wanted(self) -> bool:
        m = self.machine
        windows = {index for index in range(m.window_count) if m.windows[index].usage == USED_TWO_WAYS}
        self.wanted.windows |= windows
        self.wanted.overwritten |= not windows
        return False

    def _pause(self) -> None:
        m = self.machine
        self.running.state(Landings).land_all()  # a loop may wait in a way that never lets the machine idle
        spent, polled = m.steps + m.extra_steps, (m.time > self._time and m.progress == self._progress)
        self._time, self._progress = m.time, m.progress
        if m.finished != self._finished:
            self._finished, self._steps_at_last_finish = m.finished, spent
            resident = [Group(m.resident[index]).index for index in range(m.resident_count)]
            self.running.forget_groups(
                {first + rank for first in resident for rank in range(m.code.cluster_size)}
            )
        elif spent - self._steps_at_last_finish >= self.options.max_steps:
            cause = f"the step budget ran out: no workgroup finished in {self.options.max_steps:,} steps"
            advice = "If this loop does end, raise `max_steps` in the scenario or pass --max-steps"
            raise Unsupported(f"{cause}. {advice}", line=self._running_line())
        elif polled or 2 * (spent - self._steps_at_last_finish) > self.options.max_steps:
            # They may be waiting for a later workgroup in a way that does not show as a spin.
            m.window = min(2 * m.window, m.capacity)
        if self.options.progress:
            self.options.progress(m.finished * m.code.cluster_size, m.cluster_count * m.code.cluster_size)

    def _running_line(self) -> int | None:
        """The line of the first instruction with a site ahead of some unfinished wave, which is in its loop."""
        paths = [
            wave.paths[index] for wave in resident_waves(self.machine) for index in range(wave.path_count)
        ]
        for path in sorted(paths, key=lambda path: path.state != PathState.YIELDED):
            return self.flat.site_from(path.pc).location.ir_line
        return None
