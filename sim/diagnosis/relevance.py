"""Asks whether racy and uninitialised values matter, by running again with every value tracked."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.diagnosis.observations import Observed
from sim.engine.execution import Execution
from sim.program.blocks import Fact, Site
from sim.state.codes import RACY_BITS, Access, Hazard, Opcode
from sim.state.structs import LogEntry


def racy_load(fault: Observed, sites: list[Site]) -> int | None:
    """The site of the plain load in a race, if there is one."""
    for site, flags in ((fault.site, fault.flags), (fault.other_site, fault.other_flags)):
        is_load = sites[site].opcode == Opcode.LOAD and Fact.AWAITED_BY not in sites[site].facts
        if fault.hazard in (Hazard.RACE, Hazard.OVERTAKEN_READ) and is_load and not flags & Access.STRONG:
            return site
    return None


def _against_atomic(fault: Observed) -> bool:
    return bool((fault.flags | fault.other_flags) & Access.STRONG)


@dataclass
class Relevance:
    """Each racy load site has a tag. If there are more sites than tags some share one, and with it a verdict."""

    faults: list[Observed]
    sites: list[Site]
    loads: NDArray[Any]  # the racy ones, as events
    used: int = 0
    guessed: int = 0
    tags: dict[int, int] = field(init=False)

    def __post_init__(self) -> None:
        self._races = [
            (fault, site) for fault in self.faults if (site := racy_load(fault, self.sites)) is not None
        ]
        lines = {self.sites[site].location: None for _, site in self._races}
        tag_of = {location: 1 << index % RACY_BITS for index, location in enumerate(lines)}
        self.tags = {site: tag_of[self.sites[site].location] for _, site in self._races}

    def prepare(self, execution: Execution, every_load: bool = False) -> None:
        m, loads = execution.machine, self.loads[np.isin(self.loads["site"], list(self.tags))]
        loads = loads[np.argsort(loads["time"], kind="stable")]
        starts = np.flatnonzero(np.diff(loads["time"], prepend=0))
        suspects = loads[starts]
        if starts.size:
            suspects["lanes"] = np.bitwise_or.reduceat(loads["lanes"], starts)
        for site, tag in self.tags.items():
            suspects["detail"][suspects["site"] == site] = tag
        m.suspects, m.suspect_count = LogEntry(execution.own(suspects)), suspects.size
        for fault, site in self._races:
            if fault.sampled or every_load:
                m.site_tags[site] = self.tags[site]

    def update(self, execution: Execution) -> bool:
        """Take in what the run has found so far. Returns whether more could change no verdict."""
        self.used, self.guessed = execution.machine.used_tags, execution.machine.guessed_tags
        return all(
            self.tags[site] & (self.guessed if _against_atomic(fault) else self.used)
            for fault, site in self._races
        )

    def is_first_guess(self, fault: Observed) -> bool:
        site = racy_load(fault, self.sites)
        return site is not None and _against_atomic(fault) and bool(self.tags.get(site, 0) & self.guessed)

    def is_unused(self, fault: Observed) -> bool:
        site = racy_load(fault, self.sites)
        return site is not None and site in self.tags and not self.tags[site] & self.used
