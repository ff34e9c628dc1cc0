"""Runs a launch again with every cluster doing its own work, if some took over the work of others.

A cluster orders all the work that it does, which would hide the races between its pieces. And a chip has room for
far more clusters than were let start, so this run is the one to time.
"""

from __future__ import annotations

from dataclasses import replace

from sim.device.judging import Commands, judge
from sim.diagnosis.attempts import attempted
from sim.engine.execution import Execution
from sim.handlers.cancellations import Cancellations
from sim.timing.recording import timing_of, watch_sample
from sim.timing.results import Timing

FOUND_HERE = "found when every request to cancel a cluster fails, as in schedule 1"


def has_cancelled(execution: Execution) -> bool:
    return execution.flat.program.cancels and execution.running.state(Cancellations).count > 0


def run_uncancelled(usual: Execution, commands: Commands, is_timed: bool) -> Timing | None:
    """Add what it finds to a run that has not been committed."""
    options = usual.setup.options
    options = replace(options, schedule=replace(options.schedule, cancels=False), progress=None)
    with (
        usual.undone(),
        attempted(replace(usual.setup, options=options), watch_sample if is_timed else None) as other,
    ):
        judge(other, commands)
        timing = timing_of(other) if is_timed and not other.gap else None
    for known, found in (
        (usual.running.findings, other.running.findings),
        (usual.running.notes, other.running.notes),
    ):
        for key, finding in found.items():
            known.setdefault(key, replace(finding, details=[*finding.details, FOUND_HERE]))
    usual.gap = other.gap
    return timing
