"""A launch from start to verdict. Runs are deterministic, so explanation is paid for by re-runs, after a hit."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from sim.common.errors import InputError, Unsupported
from sim.common.findings import Finding, Kind
from sim.diagnosis.explain.between import Replay
from sim.diagnosis.observations import Observed, observed_faults
from sim.diagnosis.overlaps import own_side, report_overlap
from sim.diagnosis.relevance import Relevance
from sim.diagnosis.verdicts import Judge
from sim.engine.execution import Execution, Options, Wanted, events_of
from sim.engine.handover import hand_over
from sim.frontends.frontend import Frontend
from sim.lower.flat import FlatProgram, lower
from sim.program.launch import Launch
from sim.program.past import Past
from sim.state.codes import Hazard
from sim.timing.recording import timing_of, watch_sample
from sim.timing.results import Timing


@dataclass
class Outcome:
    findings: list[Finding]
    notes: list[Finding]
    buffers: dict[str, NDArray[Any]]
    remarks: list[str]
    printed: str
    incomplete: Unsupported | None  # why the run stopped early; the rest is what it had found by then
    timing: Timing | None
    past: Past | None = None  # for the next launch, if there is one


def simulate(frontend: Frontend, launch: Launch, options: Options) -> Outcome:
    flat, wanted = lower(frontend, launch), Wanted()
    if flat.memory.shared_bytes > launch.target.shared_per_group:
        have = f"{launch.target.name} has {launch.target.shared_per_group:,}"
        raise InputError(f"a workgroup needs {flat.memory.shared_bytes:,} bytes of shared memory, but {have}")
    with _executed(flat, options, wanted) as (execution, incomplete):
        faults = observed_faults(execution.machine, len(flat.sites))
        overlaps = observed_faults(execution.machine, len(flat.sites), across_launches=True)
        racy_loads = events_of(execution.machine.racy_loads)
        relevance = Relevance([*faults, *map(own_side, overlaps)], flat.sites, racy_loads)
        is_last = launch.has_dependent is None
        past = None if is_last else hand_over(execution.machine, flat, execution.contents, frontend.lines)
        read_undefined = bool(execution.machine.read_undefined)
        timing = None if incomplete else timing_of(execution)
    if relevance.tags or read_undefined:
        faults = faults + _track(
            lower(frontend, launch, tracking=True), options, wanted, relevance, read_undefined
        )
    running = execution.running
    judge = Judge(running, flat.sites, relevance, finished=not incomplete)
    if launch.past and launch.past.overlap:
        for fault in overlaps:
            report_overlap(running, launch.past.overlap, flat.sites, relevance, fault)
    judge.judge(faults, lambda races: Replay(races, flat, options, wanted))
    if incomplete:
        incomplete.file = frontend.path
    buffers = {name: execution.contents[made] for name, made in flat.memory.buffers.items()}
    # A deadlock is often the effect of another finding, so it comes last.
    findings = sorted(running.findings.values(), key=lambda finding: finding.kind == Kind.DEADLOCK)
    notes = list(running.notes.values())
    return Outcome(
        findings, notes, buffers, running.remarks, "".join(running.printed), incomplete, timing, past
    )


@contextmanager
def _executed(
    flat: FlatProgram, options: Options, wanted: Wanted
) -> Iterator[tuple[Execution, Unsupported | None]]:
    """The first attempt that does not have to start again."""
    while True:
        with Execution(flat, options, wanted) as execution:
            incomplete = None
            watch_sample(execution)
            try:
                if not execution.run():
                    continue
            except Unsupported as gap:
                incomplete = gap
            yield execution, incomplete
            return


def _track(
    flat: FlatProgram, options: Options, wanted: Wanted, relevance: Relevance, to_the_end: bool
) -> list[Observed]:
    """Fill in `relevance`, and return the uses of uninitialised values."""
    with Execution(flat, options, wanted) as execution:
        relevance.prepare(execution)
        with suppress(Unsupported):  # the first run stopped at the same place, and says so
            execution.run(enough=lambda: relevance.update(execution) and not to_the_end)
        relevance.update(execution)
        return [
            fault
            for fault in observed_faults(execution.machine, len(flat.sites))
            if fault.hazard == Hazard.UNDEFINED_USE
        ]
