"""Which of the host's arrays a device has adopted. Their bytes must have one address, or races on them would hide."""

from __future__ import annotations

import bisect
from typing import Any

from numpy.typing import NDArray

from sim.common.errors import InputError
from sim.memory.allocations import Allocation


class Adopted:
    def __init__(self) -> None:
        self._live: list[tuple[int, Allocation]] = []  # by where each lies in the host's memory

    def add(self, made: Allocation) -> None:
        bisect.insort(self._live, (made.contents.ctypes.data, made), key=lambda entry: entry[0])

    def address_of(self, array: NDArray[Any]) -> int | None:
        """Of a contiguous array that lies within an adopted one."""
        if not self._live or not array.size or not array.flags.c_contiguous:
            return None
        start = array.ctypes.data
        at = bisect.bisect_left(self._live, start + array.nbytes, key=lambda entry: entry[0])
        while at and self._live[at - 1][1].freed:
            del self._live[at := at - 1]
        if not at:
            return None
        first, made = self._live[at - 1]
        if first + made.size <= start:
            return None
        if start < first or start + array.nbytes > first + made.size:
            raise InputError(
                f"the array lies partly in {made.name}, which is adopted; adopt the whole of their base"
            )
        return made.address + start - first
