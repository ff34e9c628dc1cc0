"""Which threads of a whole launch come to each barrier, fence and wait."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim.engine.execution import Execution, Options
from sim.frontends.frontend import Frontend
from sim.handlers.running import group_of, wave_of
from sim.lower.flat import lower
from sim.native.primitives import ALL_64
from sim.program.blocks import Fact, Site
from sim.program.launch import Launch
from sim.state.codes import Opcode
from sim.studies.repair.dataflow import Dataflow
from sim.studies.repair.routes import logged, sited_events

CORE_KINDS = {Opcode.BARRIER: "barrier", Opcode.SYNC_LANES: "warp sync", Opcode.FENCE: "fence"}
HOSTED_KINDS = {  # by name; the first that matches
    r"mbarrier.*wait": "wait",
    r"fence|membar": "fence",
    r"mbarrier|barrier\.(init|join|leave|state)|griddep": None,
    r"bar\.warp": "warp sync",
    r"bar(rier|\b)": "barrier",
    r"wait": "wait",
}


@dataclass(frozen=True)
class Attendance:
    site: Site
    kind: str | None  # None if it does not synchronise
    depth: int  # how many branches round it depend on the thread
    visits: Counter[tuple[int, int]]  # by wave and lanes; only if it synchronises

    @property
    def is_collective(self) -> bool:
        return self.kind in ("barrier", "warp sync")

    def is_full(self, launch: Launch, groups: int) -> bool:
        """Whether whole waves come, and to a barrier each wave of a run of `groups` workgroups equally often."""
        teams: dict[int, list[int]] = {}
        for (wave, lanes), count in self.visits.items():
            threads = min(launch.wave_size, launch.threads - wave_of(wave) * launch.wave_size)
            if (lanes & ALL_64).bit_count() != threads:
                return False
            teams.setdefault(group_of(wave) // groups, []).append(count)
        return self.kind != "barrier" or all(
            counts == counts[:1] * launch.waves * groups for counts in teams.values()
        )


def _kind(site: Site, lines: Sequence[str]) -> str | None:
    if site.opcode != Opcode.HANDLER or Fact.AWAITED_BY in site.facts:
        return CORE_KINDS.get(site.opcode)
    name = lines[site.location.ir_line - 1] if "asm" in site.name else site.name
    return next((kind for pattern, kind in HOSTED_KINDS.items() if re.search(pattern, name)), None)


def attendances(frontend: Frontend, launch: Launch, options: Options) -> list[Attendance]:
    """One for each site, even those that this launch cannot reach."""
    flat = lower(frontend, launch)
    depths = Dataflow(flat.program).divergence()
    found = [
        Attendance(site, _kind(site, frontend.lines), depths[site], Counter())
        for site in flat.sites + flat.program.skipped
    ]
    synchronises = np.array([each.kind is not None for each in found])
    tallies: dict[Execution, Counter[tuple[int, int, int]]] = {}  # a run may have to start again

    def take_log(execution: Execution) -> bool:
        events = sited_events(execution)
        visits = events[synchronises[events["site"]]][["site", "actor", "lanes"]]
        tallies.setdefault(execution, Counter()).update(visits.tolist())
        execution.machine.log.count = 0
        execution.running.acts.clear()
        return False

    with logged(flat, options, range(math.prod(launch.grid)), 1 << 62, take_log) as execution:
        take_log(execution)
    for (index, wave, lanes), count in tallies[execution].items():
        found[index].visits[wave, lanes] = count
    return found
