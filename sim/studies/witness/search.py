"""`--witness`: for each race, a legal execution in which it changes the result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from sim.common.findings import Finding, Witness
from sim.engine.setup import Setup
from sim.scenario.arrays import widened
from sim.scenario.expectations import Output
from sim.studies.witness.attempts import Attempt, attempts
from sim.studies.witness.trials import Ending, Trials

MOST_SEARCHES = 32
NONE_FOUND = "no witness: the result was the same in every execution tried, but other inputs may show harm"
NOT_SEARCHED = f"no witness was sought, because the search stops after {MOST_SEARCHES} races"
UNFINISHED = "no witness was sought, because the run does not finish"


def add_witnesses(findings: Sequence[Finding], setup: Setup, expected: Mapping[str, Output]) -> None:
    """For the races within one launch."""
    if not (races := [finding for finding in findings if len(finding.sites) == 2]):
        return
    trials = Trials(setup)
    for count, race in enumerate(_distinct_lines_first(races)):
        if trials.usual is None or count >= MOST_SEARCHES:
            race.details.append(NOT_SEARCHED if trials.usual else UNFINISHED)
            continue
        harms = (_harm(attempt, trials.usual, expected) for attempt in attempts(trials, trials.usual, race))
        race.witness = next(filter(None, harms), None)
        if race.witness is None:
            race.details.append(NONE_FOUND)


def _distinct_lines_first(races: Sequence[Finding]) -> list[Finding]:
    """Unrolled code repeats a race at many IR lines."""
    places = [frozenset(place.frames or place.ir_line for place in race.sites) for race in races]
    return [races[at] for at in sorted(range(len(races)), key=lambda at: places[:at].count(places[at]))]


def _harm(attempt: Attempt, usual: Ending, expected: Mapping[str, Output]) -> Witness | None:
    control, changed = attempt.control, attempt.changed
    if failures := changed.failures ^ control.failures:
        is_new = min(failures) in changed.failures
        return Witness(effect=min(failures), how=f"{'when' if is_new else 'unless'} {attempt.how}")
    for name, buffer in changed.buffers.items():
        if buffer is control.buffers[name]:  # the launch does not touch it
            continue
        after, before = widened(buffer).ravel(), widened(control.buffers[name]).ravel()
        differs = ~Output(before).matches(buffer)
        right = expected.get(name) or Output(widened(usual.buffers[name]).ravel())
        now_wrong, was_wrong = (differs & ~right.matches(run.buffers[name]) for run in (changed, control))
        if name not in expected and (now_wrong & was_wrong).any():
            right = Output(before)  # the delay alone changed it, so the control is the fair comparison
        if now_wrong.any() or was_wrong.any():
            wrong, values, word = (
                (now_wrong, after, "when") if now_wrong.any() else (was_wrong, before, "unless")
            )
            at = int(np.argmax(wrong))
            index = tuple(map(int, np.unravel_index(at, buffer.shape)))
            value, proper = values[at], right.values.ravel()[at % right.values.size]
            return Witness(
                effect=f"{name}[{', '.join(map(str, index))}] is {value!s}, not {proper!s}",
                how=f"{word} {attempt.how}",
                buffer=name,
                index=index,
                elements=int(np.count_nonzero(wrong)),
            )
    return None
