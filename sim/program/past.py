"""What earlier launches leave for the next one, as plain data. Global objects are keyed by address."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sim.program.blocks import Site
from sim.state.codes import QUEUE_SHIFT

if TYPE_CHECKING:
    from sim.program.launch import Launch, MemoryMap

# Set in the actors and the sites of the launch before. No launch has so many workgroups or sites of its own.
EARLIER_LEVEL = QUEUE_SHIFT - 1
EARLIER_ACTOR, EARLIER_SITE = 1 << EARLIER_LEVEL, 1 << 30

Clock = tuple[tuple[int, int, int], ...]  # for each range of actors: its first, its level and its time


@dataclass(frozen=True)
class History:
    """A copy of a region's pools; see `state.structs.Region`."""

    shift: int
    cells: NDArray[np.uint32]
    nodes: NDArray[Any]
    records: NDArray[Any]
    patterns: NDArray[np.int64]
    releases: dict[int, list[Clock]]  # what atomic locations offer the whole device, by offset and plane


@dataclass(frozen=True)
class Overlap:
    """The accesses of a launch that may still be running when the next one starts."""

    launch: Launch
    lines: list[str]  # of its IR
    sites: list[Site]
    time: int
    histories: dict[int, History]
    read_undefined: int


@dataclass(frozen=True)
class Past:
    launches: int
    target: str
    memory: MemoryMap
    contents: dict[int, NDArray[Any]]
    unwritten: dict[int, NDArray[np.bool_]]  # by byte, for the objects that have such bytes
    overlap: Overlap | None
