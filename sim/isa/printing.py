"""`printf` (CUDA C++ Programming Guide, "Formatted Output"). Its reads are not checked for races."""

from __future__ import annotations

import re
import struct

import numpy as np
from numpy.typing import NDArray

from sim.common.errors import Unsupported
from sim.handlers.call import Call
from sim.memory.regions import region_at
from sim.memory.tags import undefined_tag, use_tag
from sim.program.values import signed
from sim.state.codes import RANK_SHIFT, UNWRITTEN, Space, Use

SPECIFIER = re.compile(r"%([-+ #0]*)(\*|\d{0,4})(?:\.(\*|\d{0,4}))?(hh|h|ll|l|z|j|t|)([diuoxXcspfFeEgGaA%])")
LENGTH_BITS = {"hh": 8, "h": 16, "": 32}
LONGEST_STRING = 1 << 16
MOST_PRINTED = 100_000  # calls


class Arguments:
    """One thread's memory, and its place in the list of arguments, where each is aligned to its size."""

    def __init__(self, call: Call, lane: int, address: int) -> None:
        self.call, self.lane, self.address, self.count = call, lane, address, 0

    def _bytes_at(self, address: int, most: int, ends_at_nul: bool = False) -> bytes:
        region = region_at(self.call.wave, signed(address, 64), Space.FLAT)
        offset = -1
        if region:
            offset = address % (1 << RANK_SHIFT) if region.space == Space.SHARED else address - region.start
        if not region or not 0 <= offset < region.size:
            raise Unsupported(f"printf with the invalid pointer {address:#x} is not modelled")
        start = self.lane * region.size if region.space == Space.PRIVATE else 0
        found = region.data.view(start + region.size)[start + offset :][:most].tobytes()
        found = found.partition(b"\0")[0] if ends_at_nul else found
        if region.tags:
            self._use(region.tags.view(start + region.size)[start + offset :][: len(found)], address)
        return found

    def _use(self, tags: NDArray[np.uint32], address: int) -> None:
        wave, site = self.call.wave, self.call.site.index
        if (tag := int(np.bitwise_or.reduce(tags))) & UNWRITTEN:
            tag = tag & ~UNWRITTEN | undefined_tag(wave, self.lane, site, address)
        if tag:
            use_tag(wave, self.lane, site, tag, Use.PRINTED)

    def string(self, address: int) -> str:
        return self._bytes_at(address, LONGEST_STRING, ends_at_nul=True).decode(errors="replace")

    def next(self, size: int) -> int:
        self.address += -self.address % size + size
        self.count += 1
        return int.from_bytes(self._bytes_at(self.address - size, size), "little")

    def format(self, specifier: re.Match[str]) -> str:
        flags, width, precision, length, kind = specifier.groups()
        if kind == "%":
            return "%"
        width, precision = (
            str(signed(self.next(4), 32) % 10_000) if n == "*" else n for n in (width, precision)
        )
        prefix = f"%{flags}{width}" + ("" if precision is None else f".{precision}")
        if kind in "sp":
            address = self.next(8)
            return f"{prefix}s" % (
                hex(address) if kind == "p" else self.string(address) if address else "(null)"
            )
        if kind in "fFeEgGaA":
            (real,) = struct.unpack("<d", self.next(8).to_bytes(8, "little"))
            return str(re.sub(r"\.?0*p", "p", real.hex()) if kind in "aA" else (prefix + kind) % real)
        bits = 8 if kind == "c" else LENGTH_BITS.get(length, 64)
        number = self.next(max(bits // 8, 4)) % (1 << bits)
        return str((prefix + kind) % (signed(number, bits) if kind in "di" else number)).replace("0o", "0")

    def print(self, template: int) -> None:
        text, printed = SPECIFIER.sub(self.format, self.string(template)), self.call.running.printed
        if len(printed) <= MOST_PRINTED:
            printed.append(text if len(printed) < MOST_PRINTED else "(further output is dropped)\n")


class ListedArguments(Arguments):
    """Those that come as 64-bit words."""

    def __init__(self, call: Call, lane: int, words: list[int]) -> None:
        super().__init__(call, lane, 0)
        self.words = iter(words)

    def next(self, size: int) -> int:
        return next(self.words, 0) % (1 << 8 * size)


def print_formatted(call: Call) -> None:
    """CUDA's `vprintf`."""
    templates, lists = call.input(0), call.input(1)
    for lane in call.each_lane():
        arguments = Arguments(call, lane, int(lists[lane]))
        arguments.print(int(templates[lane]))
        call.output(0, arguments.count, 1 << lane)
