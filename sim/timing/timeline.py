"""What the waves and engines of some workgroups did, cycle by cycle, as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import PurePath
from typing import NamedTuple

from sim.common.findings import Coordinates
from sim.common.locations import Location


class State(StrEnum):
    RUNNING = "running"
    MEMORY = "waiting on memory"
    WAITING = "waiting on a barrier"
    ENGINE = "in flight"


@dataclass(frozen=True)
class Row:
    workgroup: Coordinates
    name: str  # "wave 3", or an engine's
    order: int  # among the workgroup's rows


class Point(NamedTuple):
    row: Row
    time: float


class Span(NamedTuple):
    row: Row
    state: State
    start: float
    end: float | None  # None if it never ends
    label: str
    location: Location


class PhaseMark(NamedTuple):
    """One phase of a barrier, from its arrivals to its release."""

    name: str
    number: int
    arrivals: list[Point]
    release: float | None
    waiters: list[Row]


class Connection(NamedTuple):
    start: Point
    end: Point
    label: str


@dataclass
class Activity:
    rows: list[Row] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    phases: list[PhaseMark] = field(default_factory=list)
    signals: list[Connection] = field(
        default_factory=list
    )  # commits and copies, from their issue to their arrival
    races: list[Connection] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def describe(location: Location) -> str:
    """The innermost line in the kernel's own file, and its caller's, since one wrapper may serve every wait."""
    frames = location.frames
    lines = [frame.line for frame in frames if frame.line and frame.file == frames[-1].file]
    if not lines:
        return f"IR line {location.ir_line}"
    return f"{PurePath(frames[-1].file).name}:{' from '.join(map(str, lines[:2]))}"
