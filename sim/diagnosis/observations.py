"""What the core saw, copied out of the machine so that it outlives it."""

from __future__ import annotations

from dataclasses import dataclass, fields

from sim.program.past import EARLIER_SITE
from sim.state.codes import Hazard
from sim.state.structs import Fault, Machine


@dataclass(frozen=True)
class Observed:
    """A `Fault`."""

    hazard: Hazard
    count: int
    sampled: int
    site: int
    thread: int
    time: int
    flags: int
    address_at_fault: int
    size: int
    other_site: int
    other_thread: int
    other_actor: int
    other_time: int
    other_flags: int
    detail: int


def observed_faults(m: Machine, site_count: int, across_launches: bool = False) -> list[Observed]:
    """In the order of their first occurrence: those within the launch, or else those with the one before."""
    found = []
    for head in m.faults.view(site_count)[m.faults.view(site_count) != 0]:
        fault = Fault(int(head))
        while fault:
            values = {field.name: getattr(fault, field.name) for field in fields(Observed)}
            found.append(Observed(**values | {"hazard": Hazard(fault.hazard)}))
            fault = fault.next
    found = [fault for fault in found if (fault.other_site >= EARLIER_SITE) == across_launches]
    return sorted(found, key=lambda fault: (fault.time, fault.site, fault.other_site, fault.hazard))
