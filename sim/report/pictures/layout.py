"""Where everything goes in a picture. Time runs to the right in cycles, and y runs down in rows.

States differ in height as well as in colour, and the colours are Okabe and Ito's, for colour-blind readers.
"""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

from sim.common.findings import Coordinates
from sim.report.lines import printable
from sim.timing.timeline import Activity, Connection, PhaseMark, Row, Span, State, describe

COLOURS = {
    State.RUNNING: "#0072B2",
    State.MEMORY: "#E69F00",
    State.WAITING: "#C4C4C4",
    State.ENGINE: "#009E73",
}
HEIGHTS = {State.RUNNING: 0.78, State.MEMORY: 0.3, State.WAITING: 0.54}
INK, FAULT, SIGNAL = "#222222", "#C1272D", "#7B3294"
NEEDLESS = re.compile(r"^the |, workgroup scope| \+ 0\b")  # in the name of a barrier, where room is short
MOST_LANES = 4  # in an engine's row, for work that overlaps
HEADER = 2.4  # rows above each workgroup, for the names of phases


class Bar(NamedTuple):
    start: float
    end: float
    y: float
    height: float
    state: State
    is_open: bool
    label: str
    where: str


class DrawnPhase(NamedTuple):
    arrivals: list[tuple[float, float]]
    release: float | None
    top: float
    bottom: float
    header: float  # the y of the top of its workgroup's header
    label: str


class Arrow(NamedTuple):
    start: tuple[float, float]
    end: tuple[float, float]
    label: str


class PictureLayout:
    def __init__(self, activity: Activity, title: str) -> None:
        self.title, self.remarks = printable(title), activity.remarks
        self._y: dict[Row, float] = {}
        self._headers: dict[Coordinates, float] = {}
        self.height = 0.0
        for row in activity.rows:
            if row.workgroup not in self._headers:
                self._headers[row.workgroup] = self.height
                self.height += HEADER
            self._y[row] = self.height + 0.5
            self.height += 1
        self.rows = [(y, row.name) for row, y in self._y.items()]
        self.groups = [(y, f"workgroup {','.join(map(str, at))}") for at, y in self._headers.items()]
        ends = [span.end or span.start for span in activity.spans] + [p.release or 0 for p in activity.phases]
        self.end = max([1.0, *ends]) * (1.6 if any(span.end is None for span in activity.spans) else 1.01)
        self.bars = self._bars(activity.spans)
        self.phases = sorted(map(self._phase, activity.phases), key=lambda phase: phase.release or self.end)
        self.signals = [self._arrow(link) for link in activity.signals]
        self.races = [self._arrow(link) for link in activity.races]

    def _bar(self, span: Span, y: float, height: float) -> Bar:
        end, label = self.end if span.end is None else span.end, printable(span.label)
        where = printable(f"{span.row.name}, {describe(span.location)}")
        return Bar(span.start, end, y, height, span.state, span.end is None, label, where)

    def _bars(self, spans: list[Span]) -> list[Bar]:
        bars, work = [], defaultdict(list)
        for span in spans:
            if span.state is State.ENGINE:
                work[span.row].append(span)
            else:
                bars.append(self._bar(span, self._y[span.row], HEIGHTS[span.state]))
        for row, jobs in work.items():
            jobs.sort(key=lambda span: span.start)
            lanes = _lanes(jobs)
            pitch = 0.84 / (max(lanes) + 1)
            for span, lane in zip(jobs, lanes, strict=True):
                bars.append(self._bar(span, self._y[row] - 0.42 + pitch * (lane + 0.5), pitch * 0.8))
        return bars

    def _phase(self, mark: PhaseMark) -> DrawnPhase:
        rows = [*mark.waiters, *(point.row for point in mark.arrivals)]
        ys, header = [self._y[row] for row in rows], min(self._headers[row.workgroup] for row in rows)
        arrivals = [(point.time, self._y[point.row]) for point in mark.arrivals]
        label = printable(f"{NEEDLESS.sub('', mark.name)} #{mark.number}")
        return DrawnPhase(arrivals, mark.release, min(ys) - 0.5, max(ys) + 0.5, header, label)

    def _arrow(self, link: Connection) -> Arrow:
        start, end = ((point.time, self._y[point.row]) for point in (link.start, link.end))
        return Arrow(start, end, printable(link.label))


def _lanes(spans: list[Span]) -> list[int]:
    """Each span takes the first lane that is free, or else the one that will be free soonest."""
    free, lanes = [0.0] * MOST_LANES, []
    for span in spans:
        lane = min(range(MOST_LANES), key=lambda lane: max(free[lane], span.start))
        free[lane] = span.end or 0
        lanes.append(lane)
    return lanes
