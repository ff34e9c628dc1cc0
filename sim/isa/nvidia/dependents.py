"""Programmatic dependent launch (PTX ISA, "griddepcontrol").

`launch_dependents` lets the next launch start, and promises it nothing about memory. `wait` returns once the
launches before have finished, with all their accesses visible. The next launch starts only when every block has
let it, so one block that waits first keeps it behind those launches too.
"""

from __future__ import annotations

from sim.atomics.clocks import clock_of_range, copy_clock, join, unknown_lanes
from sim.atomics.ordering import add_clock, knowledge_of, learn, merge_classes
from sim.handlers.call import Call
from sim.handlers.running import Running
from sim.isa.nvidia.nvvm import nvvm
from sim.isa.nvidia.statement import Statement, ptx
from sim.native.primitives import lowest
from sim.native.structs import I32s
from sim.state.codes import EARLIER_STREAM_SHIFT, GLOBAL_PLANE, Planes


class _Earlier:
    def __init__(self, running: Running) -> None:
        m, self.running = running.machine, running
        clock = copy_clock(m.store.heap, m.author.awaited, m.heap, 0, I32s(0))
        own_stream = clock_of_range(m.heap, m.author.stream, EARLIER_STREAM_SHIFT, m.author.time)
        self.view = running.new_view()
        add_clock(m, self.view, join(m.heap, clock, own_stream), Planes.GENERIC)
        self.waited: set[int] = set()  # workgroups
        self.hasty: set[int] = set()  # those in which a thread let the next launch start before it had waited
        running.when_finished.append(self._finish)

    def _finish(self) -> None:
        self.running.follows_earlier = bool(self.waited - self.hasty)


def _wait(call: Call) -> None:
    earlier = call.running.state(_Earlier)
    earlier.waited.add(call.group)
    learn(call.wave, call.lanes, earlier.view, Planes.GENERIC)
    merge_classes(call.wave)


def _let_next_start(call: Call) -> None:
    m, lanes = call.running.machine, call.lanes
    while lanes:
        known = knowledge_of(call.wave, lowest(lanes))
        lanes &= ~known.lanes
        if unknown_lanes(m.heap, known.acquired.clocks[GLOBAL_PLANE], m.author.stream, 1, m.author.time):
            call.running.state(_Earlier).hasty.add(call.group)


@ptx("griddepcontrol.wait")
def _wait_for_the_launches_before(s: Statement) -> None:
    if s.b.shape.dependent:
        s.b.handler(_wait)


@ptx("griddepcontrol.launch_dependents")
def _launch_dependents(s: Statement) -> None:
    if s.b.shape.dependent:
        s.b.handler(_let_next_start)


nvvm("llvm.nvvm.griddepcontrol.wait", "griddepcontrol.wait;")
nvvm("llvm.nvvm.griddepcontrol.launch.dependents", "griddepcontrol.launch_dependents;")
