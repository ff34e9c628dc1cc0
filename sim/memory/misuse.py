"""What can be wrong with a pointer that is given to `free`, by the host or by a kernel."""

from __future__ import annotations

from typing import NamedTuple

from sim.common.findings import Place
from sim.memory.allocations import Allocation


class Misuse(NamedTuple):
    rule: str
    message: str
    places: list[Place]


def life_of(allocation: Allocation | None) -> list[Place]:
    """Where it was allocated and freed, as far as that is known."""
    return [place for place in (allocation.made, allocation.freed) if place] if allocation else []


def why_not_freeable(allocation: Allocation | None, address: int, in_heap: bool) -> Misuse | None:
    if allocation is None:
        return Misuse("stray", f"a free of {address:#x}, which is in no allocation", [])
    name, places = allocation.name, life_of(allocation)
    if allocation.freed:
        return Misuse("twice", f"{name} is freed twice", places)
    if address != allocation.address:
        return Misuse(
            "inside",
            f"a free of byte {address - allocation.address} of {name}, which is not its start",
            places,
        )
    if allocation.in_heap != in_heap or not allocation.made:
        owner = (
            "a kernel's `free` takes only what `malloc` gave" if in_heap else "the host did not allocate it"
        )
        return Misuse("owner", f"a free of {name}: {owner}", places)
    return None
