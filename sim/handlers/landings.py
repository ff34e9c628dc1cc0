"""The completions of operations in flight.

An operation makes its accesses when it is issued. Only the news that it is done comes later, so no verdict
about a race depends on when. Operations land in the order of their issue.
"""

from __future__ import annotations

import functools
import random
from collections import deque
from collections.abc import Callable
from enum import StrEnum

from sim.handlers.running import Running

Completion = Callable[[], bool]  # returns whether a waiter could notice it


class Landing(StrEnum):
    LATE = "late"  # only when nothing else can move
    AT_ONCE = "at-once"
    SEEDED = "seeded"  # in between, by the schedule's seed


class Landings:
    def __init__(self, running: Running) -> None:
        self.when, self._seed = Landing.LATE, running.machine.random
        self.slow_waiters = False
        self._queue: deque[Completion] = deque()
        running.when_idle.insert(0, self.land_next)
        running.when_finished.append(self.land_all)

    @functools.cached_property
    def _random(self) -> random.Random:
        return random.Random(self._seed)

    def add(self, completion: Completion) -> None:
        self._queue.append(completion)
        if self.when == Landing.AT_ONCE:
            self.land_all()
        while self.when == Landing.SEEDED and self._queue and self._random.getrandbits(1):
            self._queue.popleft()()

    def postpone(self, completion: Completion) -> None:
        """Like `add`, but it never lands in this call."""
        self._queue.append(completion)

    def land_next(self) -> bool:
        """Land operations up to the first that a waiter could notice. Returns whether there was one."""
        while self._queue:
            if self._queue.popleft()():
                return True
        return False

    def land_all(self) -> None:
        while self._queue:
            self._queue.popleft()()
