"""Facts that are no accesses, but that synchronisation hands on in the same way.

A sign is an actor that no thread is, in the RETURNING queue of a workgroup past the slots of its waves. So
clocks carry it, and whether a thread knows it does not depend on the schedule.
"""

from __future__ import annotations

from sim.atomics.clocks import clock_of_range, unknown_lanes
from sim.atomics.ordering import add_clock, empty_view, knowledge_of, learn
from sim.native.functions import native, native_inline
from sim.state.codes import GROUP_MASK, GROUP_SHIFT, QUEUE_SHIFT, SLOT_MASK, SLOT_SHIFT, Planes, Queue
from sim.state.structs import Machine, Record, View, Wave

SITE_BITS = 19  # each wave has a row of signs, one for each site
STARTED_ROW = 63
EVERY_SITE = -1


@native_inline
def _sign(group: int, row: int, site: int) -> int:
    return (
        Queue.RETURNING << QUEUE_SHIFT | group << GROUP_SHIFT | row << SITE_BITS | site & (1 << SITE_BITS) - 1
    )


@native_inline
def _sign_of_load(actor: int, site: int) -> int:
    return _sign(actor >> GROUP_SHIFT & GROUP_MASK, 1 + (actor >> SLOT_SHIFT & SLOT_MASK), site)


@native_inline
def _knows(m: Machine, clock: int, sign: int, time: int) -> bool:
    return not unknown_lanes(m.heap, clock, sign & -64, 1 << (sign & 63), time)


@native
def add_started(m: Machine, into: View, group: int) -> None:
    add_clock(m, into, clock_of_range(m.heap, _sign(group, STARTED_ROW, 0), 0, 1), Planes.SHARED)


@native
def unaware_of_start(wave: Wave, lanes: int, group: int) -> int:
    """Those of the lanes that have nothing to show that a workgroup has started."""
    unaware = 0
    for index in range(wave.class_count):
        known = wave.classes[index]
        if not _knows(wave.machine, known.acquired.clocks[0], _sign(group, STARTED_ROW, 0), 1):
            unaware |= known.lanes & lanes
    return unaware


@native
def add_returned(m: Machine, into: View, actor: int, site: int, time: int) -> None:
    """A wave's loads at a site, or at EVERY_SITE, have had their values up to `time`."""
    sign, level = _sign_of_load(actor, max(site, 0)), SITE_BITS if site == EVERY_SITE else 0
    add_clock(m, into, clock_of_range(m.heap, sign, level, time), Planes.LENIENT)


@native
def learn_returned(wave: Wave, lanes: int, site: int, time: int) -> None:
    news = empty_view(wave.machine)
    add_returned(wave.machine, news, wave.actor, site, time)
    learn(wave, lanes, news, Planes.LENIENT)


@native
def has_returned(wave: Wave, lane: int, load: Record, plane: int) -> bool:
    """Whether a lane knows that an earlier load has had its value."""
    clock = knowledge_of(wave, lane).acquired.clocks[plane]
    return _knows(wave.machine, clock, _sign_of_load(load.actor, load.site), load.time)
