"""Barriers that wait for every live thread can be completed by an exit.

Exits stay in the compiled core, so these barriers count the living again when nothing else can move.
"""

from __future__ import annotations

from collections.abc import Callable

from sim.handlers.running import Running

Recount = Callable[[], bool]  # completes a barrier if it can, and says whether it did


class AwaitedExits:
    def __init__(self, running: Running) -> None:
        self.recounts: dict[Recount, None] = {}  # of the barriers that are in use
        running.when_idle.insert(0, self._recount)

    def _recount(self) -> bool:
        return any(recount() for recount in list(self.recounts))
