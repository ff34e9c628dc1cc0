"""The result of one run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from sim.common.errors import InputError
from sim.common.findings import Finding
from sim.report.lines import plain
from sim.report.repairs import Audit, Fix
from sim.scenario.document import Swept
from sim.scenario.suppressions import Suppression
from sim.timing.results import Timing
from sim.timing.timeline import Activity

if TYPE_CHECKING:
    from sim.report.pictures.timeline import Timeline


class Status(StrEnum):
    CLEAN = "clean"
    FINDINGS = "findings"
    INCOMPLETE = "incomplete"
    ERROR = "error"


@dataclass(frozen=True)
class LaunchSummary:
    kernel: str
    ir: Path
    dependent: bool
    cycles: int | None
    stream: str


@dataclass(kw_only=True)
class Result:
    """What a run found, and its buffers as the kernel left them."""

    status: Status
    scenario: str | None = None
    variant: str | None = None
    sweep: dict[str, Swept] = field(default_factory=dict)  # this run's swept values
    kernel: str | None = None
    target: str | None = None
    message: str | None = None  # why it is incomplete, or an error
    findings: list[Finding] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    suppressions: list[Suppression] = field(default_factory=list)
    launches: list[LaunchSummary] = field(default_factory=list)  # those that started, if it has several
    remarks: list[str] = field(default_factory=list)
    unmet: list[str] = field(default_factory=list)  # the expectations that it did not meet
    replay_command: str | None = None  # for the first explored schedule that failed
    first_to_differ: Path | None = None  # of the files of several passes
    buffers: dict[str, NDArray[Any]] = field(default_factory=dict, repr=False)
    printed: str = ""  # by the kernel
    timing: Timing | None = None
    fix: Fix | None = None  # if it was asked for, and there is a race
    audit: Audit | None = None
    replay: Callable[[], Activity] | None = field(default=None, repr=False, compare=False)  # see `timeline`
    ir: Path | None = None
    ir_lines: dict[int, str] = field(default_factory=dict, repr=False)  # those that findings and notes name

    @property
    def name(self) -> str:
        return (self.scenario or str(self.ir or self.target)) + (f" [{self.variant}]" if self.variant else "")

    @property
    def cycles(self) -> int | None:
        """The estimate for the whole launch. `timing` has its breakdown."""
        return self.timing.cycles if self.timing else None

    @property
    def as_expected(self) -> bool:
        return self.status in (Status.CLEAN, Status.FINDINGS) and not self.unmet

    @property
    def exit_code(self) -> int:
        return {Status.ERROR: 2, Status.INCOMPLETE: 3}.get(self.status, int(not self.as_expected))

    def report(self, notes: bool = False) -> str:
        """The text that the command prints for this run."""
        from sim.report.text import result_lines

        return plain(result_lines(self, notes))

    def _repr_html_(self) -> str:
        from sim.report.pictures.notebook import html_report
        from sim.report.text import result_lines

        return html_report(result_lines(self, False))

    def timeline(self) -> Timeline:
        """Run the launch again, and draw the workgroups of the findings, or else the first few."""
        from sim.report.pictures.timeline import Timeline

        if self.replay is None:
            why = f"it did not start: {self.message}" if self.message else "only a scenario can be run again"
            raise InputError(f"this run has no timeline, because {why}")
        variant = f" [{self.variant}]" if self.variant else ""
        return Timeline(self.replay(), f"{self.kernel}{variant} on {self.target}")

    def assert_clean(self) -> None:
        """Fail with the full report unless the run finished with no finding."""
        __tracebackhide__ = True
        if self.status != Status.CLEAN:
            raise AssertionError(self.report())
