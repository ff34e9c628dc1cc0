"""The cycle estimate, as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sim.common.locations import Location
from sim.report.lines import BOLD, FAINT, PLAIN, Line
from sim.timing.results import Timing
from sim.timing.timeline import describe

MOST_SITES, SMALLEST_SHARE = 5, 0.02


def timing_lines(timing: Timing) -> Iterator[Line]:
    """The breakdown, and the sites at which waves wait longest."""
    parts = {"compute": timing.compute, "memory": timing.memory, "waiting": timing.waiting}
    shares = ", ".join(f"{cycles / timing.cycles:.0%} {name}" for name, cycles in parts.items())
    basis = f" ({timing.basis})" if timing.basis else ""
    yield [("cycles", BOLD), (f": about {timing.cycles:,}; {shares}", PLAIN), (basis, FAINT)]
    rows = [
        (
            f"{site.cycles:,}",
            describe(site.location),
            site.name,
            f"{site.last}, {describe(site.last_location)}",
        )
        for site in timing.sites[:MOST_SITES]
        if site.cycles >= SMALLEST_SHARE * timing.cycles
    ]
    table = [("waited", "at", "on", "last to arrive"), *rows] if rows else []
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for index, (cycles, at, on, last) in enumerate(table):
        text = f"  {cycles:>{widths[0]}}  {at:<{widths[1]}}  {on:<{widths[2]}}  {last}"
        yield [(text, PLAIN if index else FAINT)]


def _place(location: Location) -> dict[str, Any]:
    frame = location.frames[0] if location.frames else None
    return {"ir_line": location.ir_line, "file": frame and frame.file, "line": frame and frame.line}


def timing_json(timing: Timing) -> dict[str, Any]:
    sites = [
        {
            "name": site.name,
            **_place(site.location),
            "cycles": site.cycles,
            "mean_wait": site.mean_wait,
            "last": {"who": site.last, **_place(site.last_location)},
        }
        for site in timing.sites
    ]
    return vars(timing) | {"sites": sites}
