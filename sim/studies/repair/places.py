"""Where on the racing waves' routes a remedy could go. A place is a line of the original input."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.common.locations import SourceLine, own_frame
from sim.program.blocks import Site
from sim.state.codes import Opcode, Scope
from sim.studies.repair.routes import PROBE, RaceEnd, Route, Routes, meets_others

HORIZON = 4096  # how many events from an access are looked at


def distinct(lines: Iterable[int], most: int) -> list[int]:
    return list(dict.fromkeys(lines))[:most]


def source_of(site: Site) -> SourceLine | None:
    """Its innermost line in the kernel's own file. A small helper's line would not tell one use from another."""
    frames = [frame for frame in site.location.frames if frame.line]
    return own_frame([frame for frame in frames if frame.file == frames[-1].file])


class Places:
    def __init__(self, routes: Routes, origin: Callable[[int], int]) -> None:
        self._routes, self._origin = routes, origin
        self._is_probe = np.array([site.name == PROBE for site in routes.sites])
        self._meets = np.array([meets_others(site) for site in routes.sites])
        self._separated = np.sum([race.ends[0].passed != race.ends[1].passed for race in routes.races], 0)
        depths = routes.dataflow.divergence()
        self._depths = np.array([depths[site] for site in routes.sites])
        self._meeting_lines = {self.line_of(site) for site in routes.sites if meets_others(site)}

    def line_of(self, site: Site) -> int:
        return self._origin(site.location.ir_line)

    def _lines(self, indices: Iterable[int]) -> Iterator[int]:
        return (self.line_of(self._routes.sites[index]) for index in indices)

    def _outermost(self, among: NDArray[Any]) -> NDArray[Any]:
        """By site, whether it is in no more branches on the thread than it must be. Other inputs may split them."""
        return np.asarray(self._depths <= self._depths[among].min(initial=self._depths.max()))

    def between(self, early: RaceEnd, late: RaceEnd, scope: Scope, most: int) -> list[int]:
        """Where the threads of `scope` could meet after one access and before the other, the likeliest first.

        That is the place that parts most races, then the one that runs least, then the nearest to `late`. Of
        those with no other meeting between them, one stands for all.
        """
        fits = self._is_probe & (late.passed > early.passed) & early.always_there & late.always_there
        runs, together = late.route.counts(), late.route.is_whole
        for route in (*early.group, *late.group) if scope > Scope.WAVE else ():
            together = together & route.is_whole & (route.counts() == runs)
        fits &= self._outermost(fits & together) | ~together
        back = late.route.sites[: late.at][::-1]
        meetings_since = np.cumsum(self._meets[back])
        best: dict[tuple[int, ...], int] = {}
        for site, distance in zip(*np.unique(back, return_index=True), strict=True):
            if fits[site]:
                rank = (not together[site], -self._separated[site], runs[site], meetings_since[distance])
                best[rank] = min(distance, best.get(rank, distance))
        ranked = [best[rank] for rank in sorted(best)]
        nearest = sorted(best[rank] for rank in best if not rank[0])[:1]  # it parts the later occurrences too
        return distinct(self._lines(back[[*ranked[:1], *nearest, *ranked[1:]]]), most)

    def meetings_between(self, early: RaceEnd, late: RaceEnd, most: int) -> list[int]:
        """The barriers that both waves pass between the accesses, the last first."""
        back = late.route.sites[: late.at][::-1][:HORIZON]
        parting = self._meets & (late.passed > early.passed) & (early.route.counts() > early.passed)
        return distinct(self._lines(back[parting[back]]), most)

    def after(self, access: RaceEnd) -> list[int]:
        """The places that the thread passes after its access, in order."""
        ahead = slice(access.at + 1, access.at + HORIZON)
        sites = access.route.sites[ahead][access.route.has(access.lane)[ahead]]
        return distinct(self._lines(sites[self._is_probe[sites]]), HORIZON)

    def before(self, access: RaceEnd) -> list[int]:
        """The places that the thread passed on its way to the access, the last first."""
        behind = slice(max(0, access.at - HORIZON), access.at)
        sites = access.route.sites[behind][access.route.has(access.lane)[behind]][::-1]
        return distinct(self._lines(sites[self._is_probe[sites]]), HORIZON)

    def meetings(self, lines: Iterable[int], most: int) -> list[int]:
        return distinct((line for line in lines if line in self._meeting_lines), most)

    def gathering(self, access: RaceEnd, scope: Scope, ahead: bool) -> list[int]:
        """Where the access's wave or workgroup is all together, between the access and its next or last meeting.

        The two ends of that stretch, the meeting's first.
        """
        route = access.route
        fits = self._is_probe & route.is_whole
        for other in access.group if scope > Scope.WAVE else ():
            fits = fits & other.is_whole & (other.counts() == route.counts())
        sites = (route.sites[access.at + 1 :] if ahead else route.sites[: access.at][::-1])[:HORIZON]
        stretch = sites[np.cumsum(self._meets[sites]) == 0]
        lines = list(self._lines(stretch[(fits & self._outermost(stretch[fits[stretch]]))[stretch]]))
        return distinct([*lines[-1:], *lines[:1]], 2)

    def last_effect_before(self, probe: Site) -> int | None:
        """The line of what a racing wave did before it last passed a probe."""
        for route in (end.route for race in self._routes.races for end in race.ends):
            for at in np.flatnonzero(route.sites == probe.index)[-1:]:
                behind = (self._routes.sites[index] for index in route.sites[:at][::-1][:HORIZON])
                effects = (site for site in behind if site.name != PROBE and site.opcode != Opcode.BRANCH)
                return next(map(self.line_of, effects), None)
        return None

    def unheard(self) -> list[tuple[int, int]]:
        """The lines that arrive at an mbarrier phase that no wave waits for, each with the phase's parity."""
        return [(self.line_of(site), parity) for site, parity in self._routes.unheard]

    def signals(self, access: RaceEnd, ahead: bool, most: int) -> list[tuple[Site, int | None]]:
        """The meetings that the access's workgroup is in next, or was in last, each with the place after it."""
        time, found = access.route.times[access.at], {}
        for route in (access.route, *access.group[:1]):  # the first wave often speaks for the rest
            start = access.at if route is access.route else int(np.searchsorted(route.times, time))
            positions = np.flatnonzero(self._meets[route.sites])
            near = positions[positions > start] if ahead else positions[positions < start][::-1]
            firsts = np.sort(np.unique(route.sites[near], return_index=True)[1])
            for at in near[firsts[:most]]:
                site = self._routes.sites[route.sites[at]]
                found[self.line_of(site)] = site, self._next_place(route, at)
        return list(found.values())

    def _next_place(self, route: Route, at: int) -> int | None:
        ahead = route.sites[at : at + HORIZON]
        own, *lines = self._lines([ahead[0], *ahead[self._is_probe[ahead]]])
        return next((line for line in lines if line != own), None)
