"""Defines NVVM intrinsics by the PTX that they stand for, so that each instruction has one definition.

In a template, `$0`, `$1`... are the arguments, `$d` is the result, and `$d0`, `$d1`... are a struct's fields.
A struct, or a vector of elements of 32 bits or more, becomes `{a, b}`. A vector of narrower elements is one
register. `$s0`, `$s1`... are the state space of a pointer argument, such as `.shared::cta`, or nothing for a
generic one. `#0`, `#1`... are the choices of the name's pattern. For example:

    nvvm("llvm.nvvm.mbarrier.init{,.shared}", "mbarrier.init$s0.b64 [$0], $1;")

Where the text depends on immediates, write an `@intrinsic` that returns `as_ptx(call, text)`.
"""

from __future__ import annotations

import re

from sim.isa.llvm.intrinsic import Intrinsic, intrinsic
from sim.isa.nvidia.bodies import Translator
from sim.isa.nvidia.inline import Snippet
from sim.program.values import Values, pack
from sim.readers.llvm.types import Ptr, Record
from sim.readers.ptx.model import Instruction

STATE_SPACES = {
    1: ".global",
    3: ".shared::cta",
    4: ".const",
    5: ".local",
    7: ".shared::cluster",
    101: ".global",
}
PLACEHOLDER = re.compile(r"\$([ds]?)(\d*)")


class _UnderItsOwnName(Translator):
    def announce(self, made: Instruction) -> None:
        """Reports name the intrinsic, which is what the input says."""


def state_space(call: Intrinsic, index: int) -> str:
    kind = call.type_of(index)
    return STATE_SPACES.get(kind.space, "") if isinstance(kind, Ptr) else ""


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else "{" + ", ".join(names) + "}"


def as_ptx(call: Intrinsic, template: str) -> Values:
    snippet = Snippet(call)
    fields = snippet.result_fields()
    if fields and not isinstance(call.result_type, Record) and fields[0][0] >= 32:
        fields = [[width] for width in fields[0]]
    results = [snippet.output(sum(widths)) for widths in fields]

    def substitute(found: re.Match[str]) -> str:
        if found[1] == "d":
            return results[int(found[2])] if found[2] else _listed(results) if results else "_"
        if found[1] == "s":
            return state_space(call, int(found[2]))
        values = call.args[int(found[2])]
        return _listed(
            [snippet.input(value) for value in (values if values[0].bits >= 32 else [pack(values)])]
        )

    return snippet.run(PLACEHOLDER.sub(substitute, template), _UnderItsOwnName(call.b), fields)


def nvvm(pattern: str, template: str) -> None:
    @intrinsic(pattern)
    def define(call: Intrinsic, *choices: str) -> Values:
        return as_ptx(call, re.sub(r"#(\d)", lambda found: choices[int(found[1])], template))
