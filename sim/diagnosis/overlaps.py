"""Words the races between a dependent launch and the launch before it."""

from __future__ import annotations

from dataclasses import replace

from sim.common.findings import Finding, Kind, Origin
from sim.common.locations import demangled
from sim.diagnosis.explain.names import line_of
from sim.diagnosis.explain.pair import Pair
from sim.diagnosis.observations import Observed
from sim.diagnosis.relevance import Relevance
from sim.handlers.running import Running
from sim.program.blocks import Site
from sim.program.past import EARLIER_ACTOR, EARLIER_SITE, Overlap
from sim.state.codes import Hazard

EXCUSES = {
    Hazard.SAME_VALUE: "both store the same value, so their order makes no difference",
    Hazard.LENIENT_ORDER: "they are ordered in practice, but not by the memory model",
    Hazard.UNFENCED_PROXY: "they are ordered, but in different proxies with no proxy fence",
}


def own_side(fault: Observed) -> Observed:
    """The fault without the earlier launch's access, whose value this run cannot track."""
    return replace(fault, other_site=fault.site, other_flags=fault.flags)


def report_overlap(
    running: Running, overlap: Overlap, sites: list[Site], relevance: Relevance, fault: Observed
) -> None:
    both = [overlap.sites[fault.other_site - EARLIER_SITE], sites[fault.site]]
    pair = Pair(
        replace(fault, other_site=0, site=1, other_thread=fault.other_thread ^ EARLIER_ACTOR), both, running
    )
    excuse = EXCUSES.get(fault.hazard)
    if not excuse and relevance.is_unused(own_side(fault)):
        excuse = "the value read reaches no store, address or branch in this run"
    earlier, later = demangled(overlap.launch.kernel), demangled(running.launch.kernel)
    first, second = pair.first.step(), pair.second.step()
    why = f"{later} may start while {earlier} runs, and no `griddepcontrol.wait` comes before {pair.second.access}"
    place = replace(running, launch=overlap.launch).place(replace(first, label=f"{first.label} in {earlier}"))
    origin = Origin.of(overlap.launch.index, overlap.launch.ir, overlap.lines, place.ir_line)
    finding = Finding(
        kind=Kind.DATA_RACE,
        message=f"{pair.accesses} are in launches that may overlap",
        sites=[
            replace(place, origin=origin),
            running.place(replace(second, label=f"{second.label} in {later}")),
        ],
        count=0,
        details=[excuse or why],
        missing=None if excuse else "launch-wait",
        help=f"put `griddepcontrol.wait` (`cudaGridDependencySynchronize()`) before {line_of(second.site)}",
    )
    key = Kind.DATA_RACE, "overlap", (first.site.location, second.site.location)
    known = (running.notes if excuse else running.findings).setdefault(key, finding)
    known.count += fault.count
    known.count_is_exact &= not fault.sampled
