"""A timeline in the Trace Event Format, which ui.perfetto.dev opens. A microsecond there is one cycle."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sim.timing.timeline import Activity, Point, Row, State, describe

TraceEvent = dict[str, Any]
OPEN_ENDED = 1.35  # a wait that never ends is drawn to this multiple of the last time


def _records(activity: Activity) -> Iterator[TraceEvent]:
    groups = {at: pid for pid, at in enumerate(dict.fromkeys(row.workgroup for row in activity.rows), 1)}
    threads = {row: tid for tid, row in enumerate(activity.rows, len(groups) + 1)}

    def on(row: Row, time: float) -> TraceEvent:
        return {"pid": groups[row.workgroup], "tid": threads[row], "ts": round(time, 2)}

    def instant(name: str, point: Point, **args: Any) -> TraceEvent:
        return {"ph": "X", "name": name, "dur": 0, **on(*point), "args": args}

    for at, pid in groups.items():
        yield {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": f"workgroup {at}"}}
    for row in activity.rows:
        yield {"ph": "M", "name": "thread_name", **on(row, 0), "args": {"name": row.name}}
    last = max((span.end or span.start for span in activity.spans), default=0)
    for number, span in enumerate(activity.spans):
        state = "waits for ever" if span.end is None else span.state.value
        record = {"name": span.label or state, "cat": state, **on(span.row, span.start)}
        record["args"] = {"state": state, "at": describe(span.location), "ir_line": span.location.ir_line}
        end = round(last * OPEN_ENDED if span.end is None else span.end, 2)
        if span.state is State.ENGINE:  # it overlaps other work, which a thread's slices may not
            record |= {"name": span.row.name, "id": number, "args": record["args"] | {"work": span.label}}
            yield from (record | {"ph": "b"}, record | {"ph": "e", "ts": end})
        else:
            yield record | {"ph": "X", "dur": round(end - record["ts"], 2)}
    for phase in activity.phases:
        yield from (instant(f"arrives at {phase.name}", at, phase=phase.number) for at in phase.arrivals)
        if phase.release is not None:
            for row in phase.waiters:
                yield instant(f"release of {phase.name}", Point(row, phase.release), phase=phase.number)
    links = [("signal", link) for link in activity.signals] + [("data race", link) for link in activity.races]
    for number, (kind, link) in enumerate(links):
        flow = {"name": kind, "cat": kind, "id": number, "bp": "e"}
        earlier, later = sorted((link.start, link.end), key=lambda point: point.time)
        for step, point in (("s", earlier), ("f", later)):
            yield from (instant(kind, point, what=link.label), flow | {"ph": step, **on(*point)})


def trace(activity: Activity, title: str) -> TraceEvent:
    about = {"title": title, "time_unit": "1 us = 1 cycle", "remarks": activity.remarks}
    return {"traceEvents": list(_records(activity)), "otherData": about}
