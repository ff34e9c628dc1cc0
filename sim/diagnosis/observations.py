"""What the core saw, copied out of the machine so that it outlives it."""

from __future__ import annotations

from dataclasses import dataclass, fields

from sim.state.codes import Hazard
from sim.state.structs import Fault, Machine

BETWEEN_COMMANDS = (Hazard.BETWEEN_COMMANDS, Hazard.SAME_VALUE_BETWEEN_COMMANDS)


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


def observed_faults(m: Machine, site_count: int, between_commands: bool = False) -> list[Observed]:
    """In the order of their first occurrence: those within the launch, or else those with other commands."""
    found = []
    for head in m.faults.view(site_count)[m.faults.view(site_count) != 0]:
        fault = Fault(int(head))
        while fault:
            values = {field.name: getattr(fault, field.name) for field in fields(Observed)}
            found.append(Observed(**values | {"hazard": Hazard(fault.hazard)}))
            fault = fault.next
    found = [fault for fault in found if (fault.hazard in BETWEEN_COMMANDS) == between_commands]
    return sorted(found, key=lambda fault: (fault.time, fault.site, fault.other_site, fault.hazard))
