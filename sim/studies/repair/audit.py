"""`--audit`: takes each barrier, fence and wait out in turn, and sees whether the run notices."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sim.engine.execution import Execution
from sim.lower.flat import FlatProgram, lower
from sim.program.blocks import Fact, Site
from sim.report.repairs import Audit, Audited, Need
from sim.report.result import Result, Status
from sim.state.codes import Opcode
from sim.studies.repair.patches import Change, Patch
from sim.studies.repair.places import source_of
from sim.studies.repair.routes import logged, sited_events
from sim.studies.repair.trials import Bench, OutOfTime, Subject, Trial

CORE_KINDS = {Opcode.BARRIER: "barrier", Opcode.SYNC_LANES: "warp sync", Opcode.FENCE: "fence"}
HOSTED_KINDS = {  # by name; the first that matches
    r"mbarrier.*wait": "wait",
    r"fence|membar": "fence",
    r"mbarrier|barrier\.(init|join|leave|state)|griddep": None,
    r"bar\.warp": "warp sync",
    r"bar(rier|\b)": "barrier",
    r"wait": "wait",
}
RANKS = (
    "barrier",
    "warp sync",
    "wait",
    "fence",
)  # a group of instructions is named for its first in this order


@dataclass(frozen=True)
class _Sync:
    """One instruction, or a barrier with the fences round it."""

    kind: str
    sites: tuple[Site, ...]
    removal: Patch | None

    @property
    def lines(self) -> list[int]:
        return sorted({site.location.ir_line for site in self.sites})


def audit(subject: Subject, result: Result) -> Audit:
    if result.status != Status.CLEAN:
        return Audit(message="only a clean run can be audited")
    bench = Bench(subject, result)
    flat = lower(bench.frontend, bench.launch)
    syncs, ran = _syncs(bench, flat.sites + flat.program.skipped), _sites_that_ran(bench, flat)
    entries = {sync: _entry(sync, Need.UNTRIED) for sync in syncs}
    entries |= {s: _entry(s, Need.NEVER_RAN) for s in syncs if not any(site.index in ran for site in s.sites)}
    together: Trial | None = None
    with suppress(OutOfTime):
        for sync, entry in entries.items():
            if entry.need == Need.UNTRIED and sync.removal:
                need, trial = _need(bench, sync.removal)
                entries[sync] = replace(entry, need=need, cycles=_saved(bench, trial) if trial else None)
        for sync, entry in entries.items():  # each may have been standing in for another
            if entry.need == Need.UNNEEDED and sync.removal:
                trial = _need(bench, (together.patch if together else ()) + sync.removal)[1]
                entries[sync] = replace(entry, with_the_rest=trial is not None)
                together = trial or together
    return Audit(
        entries=tuple(entries.values()),
        cycles=_saved(bench, together) if together else None,
        patch=bench.diff(together) if together else "",
    )


def _saved(bench: Bench, trial: Trial) -> int | None:
    added = bench.cycles_added(trial)
    return added and -added


def _need(bench: Bench, removal: Patch) -> tuple[Need, Trial | None]:
    """With the run that did without, if there is one."""
    trial = bench.run(removal)
    if trial.result.status == Status.ERROR:
        return Need.UNTRIED, None
    same = _is_as_good(trial, bench.original) and _is_as_good(
        bench.run(removal, reverse=True), bench.original_in_reverse
    )
    return (Need.UNNEEDED, trial) if same else (Need.NEEDED, None)


def _is_as_good(trial: Trial, original: Trial) -> bool:
    """A new note counts, and so does a new finding that a suppression happens to cover."""
    return (
        trial.result.status == Status.CLEAN
        and trial.tolerated <= original.tolerated
        and len(trial.result.unmet) <= len(original.result.unmet)
        and all(
            made.tobytes() == trial.result.buffers[name].tobytes()
            for name, made in original.result.buffers.items()
        )
    )


def _entry(sync: _Sync, need: Need) -> Audited:
    return Audited(sync.kind, tuple(sync.lines), source_of(sync.sites[0]), need)


def _kind(site: Site, text: str) -> str | None:
    if site.opcode != Opcode.HANDLER or Fact.AWAITED_BY in site.facts:
        return CORE_KINDS.get(site.opcode)
    name = text if "asm" in site.name else site.name
    return next((kind for pattern, kind in HOSTED_KINDS.items() if re.search(pattern, name)), None)


def _syncs(bench: Bench, sites: list[Site]) -> list[_Sync]:
    by_line: dict[int, list[Site]] = {}
    for site in sites:
        if site.location.ir_line and site.opcode not in (Opcode.BRANCH, Opcode.SPIN, Opcode.EXIT):
            by_line.setdefault(site.location.ir_line, []).append(site)
    syncs: list[_Sync] = []
    for line, own in sorted(by_line.items()):
        kinds = [_kind(site, bench.language.text(line)) for site in own]
        if None in kinds:  # it does something else too
            continue
        left = bench.language.without(line)
        removal: Patch | None = (
            None if left is None else (Change("remove", line, tuple(left), removed=(line,)),)
        )
        sync = _Sync(min(map(str, kinds), key=RANKS.index), tuple(own), removal)
        if syncs and _belong_together(bench, syncs[-1], sync):
            last = syncs.pop()
            removal = last.removal and removal and last.removal + removal
            sync = _Sync(min(last.kind, sync.kind, key=RANKS.index), last.sites + sync.sites, removal)
        syncs.append(sync)
    return syncs


def _belong_together(bench: Bench, first: _Sync, second: _Sync) -> bool:
    """A release, the two halves of a barrier and an acquire are one `__syncthreads()`."""
    end, start = first.lines[-1], second.lines[0]
    if any(not re.match(r"\s*(\.loc|//|;|$)", text) for text in bench.language.lines[end : start - 1]):
        return False
    before, after = bench.language.text(end), bench.language.text(start)
    joints = {
        ("fence", "barrier"): "release" in before,
        ("barrier", "barrier"): bool(re.search("signal|arrive", before)) and "wait" in after,
        ("barrier", "fence"): "acquire" in after,
    }
    return joints.get((first.kind, second.kind), False)


def _sites_that_ran(bench: Bench, flat: FlatProgram) -> set[int]:
    ran: set[int] = set()

    def take_log(execution: Execution) -> bool:
        ran.update(np.unique(sited_events(execution)["site"]).tolist())
        execution.machine.log.count = 0
        execution.running.acts.clear()
        return False

    with logged(flat, bench.options, range(math.prod(bench.launch.grid)), 1 << 62, take_log) as execution:
        take_log(execution)
    return ran
