"""Runs patched copies of the input, within a time limit."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from sim.common.errors import SimrunError
from sim.common.findings import Finding, Kind
from sim.engine.execution import Options
from sim.frontends.frontend import Frontend
from sim.program.launch import Launch
from sim.report.result import Result, Status
from sim.studies.repair.languages import language_of
from sim.studies.repair.patches import Patch, unified_diff

SECONDS = 60
Fault = tuple[Kind, frozenset[int]]  # a finding, by the lines of the original input


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Subject:
    """One run, whose input can be replaced by other text."""

    prepare: Callable[[bytes | None], tuple[Frontend, Launch, Options]]
    # Takes the text and each line's origin. It expects the scenario's outputs, and no finding.
    run: Callable[[bytes, tuple[int, ...], Options], Result]
    has_expected_outputs: bool


@dataclass(frozen=True)
class Trial:
    patch: Patch
    text: str
    origins: list[int]
    result: Result

    def origin(self, line: int) -> int:
        return self.origins[line - 1]

    def faults(self, findings: list[Finding]) -> dict[Fault, str | None]:
        """With the ordering that each lacks."""
        return {
            (finding.kind, frozenset(self.origin(place.ir_line) for place in finding.sites)): finding.missing
            for finding in findings
        }

    @property
    def tolerated(self) -> set[Fault]:
        """Its notes, and what its suppressions took out."""
        suppressed = [finding for each in self.result.suppressions for finding in each.findings]
        return set(self.faults(self.result.notes + suppressed))

    @property
    def finished(self) -> bool:
        return self.result.status in (Status.CLEAN, Status.FINDINGS)

    @property
    def passes(self) -> bool:
        return self.result.status == Status.CLEAN and not self.result.unmet


class Bench:
    def __init__(self, subject: Subject, result: Result) -> None:
        self.subject, self.runs, self._deadline = subject, 0, time.monotonic() + SECONDS
        self.frontend, self.launch, self.options = subject.prepare(None)
        self.language, lines = language_of(self.frontend), self.frontend.lines
        self.original = Trial((), "\n".join(lines), list(range(1, len(lines) + 1)), result)

    def _check_time(self, *progress: int) -> None:
        if time.monotonic() > self._deadline:
            raise OutOfTime

    def run(self, patch: Patch, reverse: bool = False) -> Trial:
        self._check_time()
        self.runs += 1
        origins, lines = zip(*self.language.patched(patch), strict=True)
        text, schedule = "\n".join(lines), self.options.schedule
        if reverse:
            schedule = replace(
                schedule, reverse_waves=not schedule.reverse_waves, reverse_groups=not schedule.reverse_groups
            )
        try:
            result = self.subject.run(
                text.encode(), origins, replace(self.options, schedule=schedule, progress=self._check_time)
            )
        except SimrunError as error:  # the line could not go there
            result = Result(status=Status.ERROR, message=str(error))
        return Trial(patch, text, list(origins), result)

    @cached_property
    def original_in_reverse(self) -> Trial:
        return self.run((), reverse=True)

    def cycles_added(self, trial: Trial) -> int | None:
        before, after = self.original.result.cycles, trial.result.cycles
        return None if before is None or after is None else after - before

    def diff(self, trial: Trial) -> str:
        return unified_diff(self.frontend.path.name.removesuffix(".gz"), self.original.text, trial.text)
