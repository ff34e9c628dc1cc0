"""Reorders a race by holding a wave back, which a chip may always do.

A delay also changes who draws which ticket, and the order of float atomics. So each such run has a control,
with the same delay but the accesses in their usual order, and only what differs between the two counts.
"""

from __future__ import annotations

from sim.diagnosis.observations import Observed
from sim.engine.execution import Execution
from sim.state.codes import MAX_LANES, PathState
from sim.state.paths import make_ready
from sim.studies.witness.trials import Hit, Meddler


class Hold(Meddler):
    """The wave that came first waits at its access: for the other's access, or until nothing else can move."""

    def __init__(self, race: Observed, until_idle: bool, is_control: bool) -> None:
        self._race, self._until_idle, self._is_control = race, until_idle, is_control
        self._runs_first = until_idle and is_control

    def start(self, execution: Execution) -> None:
        super().start(execution)
        self._held: list[tuple[Hit, int]] = []

    def on_hit(self, hit: Hit) -> None:
        call, race = hit.call, self._race
        where = call.site.index, call.wave.actor
        if where == (race.other_site, race.other_thread & -MAX_LANES):
            if self._runs_first:
                hit.run()
            self._held.append((hit, call.lanes & ~call.held))
            call.held = call.lanes
            return
        ends_hold = not self._until_idle and where == (race.site, race.thread & -MAX_LANES)
        if ends_hold and self._is_control:
            self.let_go()
        hit.run()
        if ends_hold:
            self.let_go()

    def let_go(self) -> bool:
        held, self._held = self._held, []
        for hit, lanes in held:
            hit.call.held = 0
            if not self._runs_first:
                hit.run()
            make_ready(hit.call.wave, lanes & ~hit.call.held, PathState.BLOCKED, 1)
        return bool(held)
