"""Patching PTX."""

from __future__ import annotations

import re

from sim.studies.repair.languages.language import MBARRIER_IN_PTX, Language, Mbarrier
from sim.studies.repair.remedies import Insertion, mbarrier_wait


class Ptx(Language):
    def step(self, step: Insertion) -> str:
        return str(step)

    def mbarrier_at(self, line: int) -> Mbarrier | None:
        found = MBARRIER_IN_PTX.search(self.text(line))
        return found and Mbarrier(found[1], found[2] if ".parity" in found[0] else None)

    def phase_variables(self) -> list[str]:
        flips = re.findall(r"xor\.b32\s+(%\w+),\s*(%\w+),\s*(?:1|%\w+);", "\n".join(self.lines))
        return [name for flip in flips for name in flip]

    def mbarrier_wait(self, address: str, parity: str, line: int) -> list[str]:
        return [mbarrier_wait(address, parity, "wait_again", address.startswith("%rd"))]

    def without(self, line: int) -> list[str] | None:
        text = self.text(line).partition("//")[0].strip()
        if poll := re.fullmatch(r"mbarrier\.\w+_wait\S*\s+([%\w]+),[^;]*;", text):
            return [f"setp.eq.u32 {poll[1]}, 0, 0;"]
        return [] if re.fullmatch(r"[^;{}]*;", text) and not re.search(r"\.red\b|^\S+:\s", text) else None
