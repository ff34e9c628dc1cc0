"""Programmatic dependent launch (PTX ISA, "griddepcontrol").

`launch_dependents` lets the next launch start, and promises it nothing about memory. `wait` returns once the
launch before has finished, with all its accesses visible. `engine.handover` keeps those accesses.
"""

from __future__ import annotations

from sim.atomics.clocks import clock_of_range, join
from sim.atomics.ordering import learn, merge_classes
from sim.handlers.call import Call
from sim.handlers.running import Running
from sim.isa.nvidia.nvvm import nvvm
from sim.isa.nvidia.statement import Statement, ptx
from sim.program.past import EARLIER_ACTOR, EARLIER_LEVEL
from sim.state.codes import PLANE_COUNT, QUEUE_SHIFT, Planes, Queue
from sim.state.structs import View


def _all_of_the_launch_before(running: Running) -> View:
    m, view, clock = running.machine, running.new_view(), 0
    for queue in Queue:
        clock = join(
            m.heap, clock, clock_of_range(m.heap, queue << QUEUE_SHIFT | EARLIER_ACTOR, EARLIER_LEVEL, m.time)
        )
    view.clocks.view(PLANE_COUNT)[:] = clock
    return view


def _wait(call: Call) -> None:
    learn(call.wave, call.lanes, call.running.state(_all_of_the_launch_before), Planes.ALL)
    merge_classes(call.wave)


@ptx("griddepcontrol.wait")
def _wait_for_the_launch_before(s: Statement) -> None:
    if (past := s.b.launch.past) and past.overlap:
        s.b.handler(_wait)


@ptx("griddepcontrol.launch_dependents")
def _launch_dependents(s: Statement) -> None:
    """It orders nothing, and a launch that never runs it lets its dependents start as it exits."""


nvvm("llvm.nvvm.griddepcontrol.wait", "griddepcontrol.wait;")
nvvm("llvm.nvvm.griddepcontrol.launch.dependents", "griddepcontrol.launch_dependents;")
