"""`mbarrier.test_wait` and `mbarrier.try_wait` (PTX ISA, "mbarrier.test_wait/try_wait").

A try blocks, which spares its loop the trips. It may also give up, and code can rely on that: to check a
flag, to count its tries, or because it only peeked. So when nothing else can move every try gives up, and
until something changes tries fail at once, as tests do. The engine then tells the loops that only wait from
those that go on. A loop that counts its failures stays blocked only if no count would let it out.
"""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import dataclass

from sim.barriers.mbarrier import TOKEN_PHASE, MBarrier, Semantics
from sim.barriers.moments import now
from sim.handlers.call import Call
from sim.handlers.landings import Landings
from sim.handlers.running import Running
from sim.program.retries import can_give_up

STEPS_PER_FAILURE = 2000  # as long as it takes in Python, so that the step budget ends a very patient loop
FAILURES_UNTIL_LANDING = 8  # a loop that does other work between its tests never lets the machine idle
FAILURES_UNTIL_BLOCKING = 4096  # nor does one that counts them


@dataclass(eq=False)
class Waiter:
    call: Call
    lanes: int
    barrier: MBarrier
    semantics: Semantics
    by_parity: bool
    operand: int  # the parity, or the token

    def run(self, may_block: bool) -> None:
        call, barrier = self.call, self.barrier
        use = now(call, self.lanes)
        if barrier.admits(call, use):
            if self.by_parity and self.operand > 1:
                barrier.misuse(use, "is waited on with a parity other than 0 or 1", note=True)
            elif not self.by_parity and barrier.phase - (self.operand & TOKEN_PHASE) > 1:
                barrier.misuse(use, "is waited on with a token from before the last phase", note=True)
        elif barrier.started:
            call.output(0, 1, self.lanes)
            return
        if not self.succeeds():
            call.output(0, 0, self.lanes)
            call.running.state(_Patience).fail(self, may_block)

    def succeeds(self) -> bool:
        call, barrier = self.call, self.barrier
        if barrier.started is None or self._wanted() >= barrier.phase:
            return False
        barrier.uses[call.wave.actor] = now(call, self.lanes), None
        barrier.acquire(call, self.lanes, self.semantics)
        call.output(0, 1, self.lanes)
        call.running.waits.pop((call.wave.actor, self.lanes), None)
        return True

    def _wanted(self) -> int:
        """The phase that must be over. A parity names the open one or the one before."""
        phase = self.barrier.phase
        return phase - ((phase ^ self.operand) & 1) if self.by_parity else self.operand & TOKEN_PHASE

    def describe(self) -> str:
        barrier = self.barrier
        if barrier.started is None:
            return f"waits on {barrier.name}, which was never initialised"
        parity = f" (parity {self.operand & 1})" if self.by_parity else ""
        return f"waits for phase {self._wanted()}{parity} of {barrier.name}: {barrier.missing()}"

    def wake(self) -> bool:
        """A slow waiter looks only later, when the phase that woke it may be gone."""
        landings = self.call.running.state(Landings)
        if landings.slow_waiters:
            landings.postpone(self._look_late)
        return landings.slow_waiters or self._look()

    def _look_late(self) -> bool:
        if not (over := self._look()):
            self.barrier.waiters.append(self.wake)
        return over

    def _look(self) -> bool:
        if over := self.succeeds():
            del self.call.running.state(_Patience).blocked[self]
            self.call.resume(self.lanes)
        return over


class _Patience:
    """Decides whether a wait that fails blocks or returns false."""

    def __init__(self, running: Running) -> None:
        self.running = running
        self.blocked: dict[Waiter, None] = {}
        self._gave_up_at = self._counted_at = -1  # values of the machine's `progress`
        self._failures: Counter[int] = Counter()  # by wave, since anything changed
        self._polling: set[tuple[int, int]] = set()  # the keys of `Running.waits` for lanes that spin
        self._can_give_up = functools.cache(functools.partial(can_give_up, running.program))
        running.when_idle.append(self._give_up)

    def fail(self, wait: Waiter, may_block: bool) -> None:
        running, actor = self.running, wait.call.wave.actor
        progress = running.machine.progress
        if progress != self._counted_at:
            self._counted_at = progress
            self._failures.clear()
            while self._polling:
                running.waits.pop(self._polling.pop(), None)
        self._failures[actor] += 1
        running.machine.extra_steps += STEPS_PER_FAILURE
        blocks = self._failures[actor] > FAILURES_UNTIL_BLOCKING
        if progress != self._gave_up_at:
            blocks |= may_block
        elif blocks:
            blocks = not self._can_give_up(wait.call.effect)
        if blocks:
            self.blocked[wait] = None
            wait.barrier.waiters.append(wait.wake)
            wait.call.block(wait.describe, wait.lanes)
            return
        if progress == self._gave_up_at:
            self._polling.add((actor, wait.lanes))
            running.waits[actor, wait.lanes] = wait.describe
        wait.barrier.failed_polls += 1
        if wait.barrier.failed_polls % FAILURES_UNTIL_LANDING == 0:
            running.state(Landings).land_next()

    def _give_up(self) -> bool:
        if self._gave_up_at == self.running.machine.progress:
            return False
        self._gave_up_at = self.running.machine.progress
        for wait in self.blocked:
            wait.barrier.waiters.clear()
            wait.call.resume(wait.lanes)
        self.blocked.clear()
        return True
