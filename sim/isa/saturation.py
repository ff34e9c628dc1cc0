"""AMD's mode bit FP16_OVFL: a half or an 8-bit float that overflows becomes the largest finite one (the ISA guides)."""

from __future__ import annotations

from collections.abc import Sequence

from sim.isa import floats
from sim.isa.emitter import Emitter
from sim.isa.floats import F16, Format
from sim.program.values import Values, Variable

SET_REGISTER = "llvm.amdgcn.s.setreg"
# By the names of LLVM's instructions, and of its intrinsics without `llvm.`: those that are one instruction.
SATURATING = frozenset({"fadd", "fsub", "fmul", "fma", "fmuladd", "fptrunc", "sitofp", "uitofp", "ldexp"})


def _new_mode(b: Emitter) -> Variable:
    mode = Variable(1)
    b.entry.writes[mode] = b.const(1, 0)
    return mode


def saturation_mode(b: Emitter) -> Variable:
    return b.state(_new_mode)


def saturated(
    b: Emitter, halves: Values, args: Sequence[Values], forms: Sequence[Sequence[Format | None]]
) -> Values:
    """The results of an operation, element by element. An infinity that came from an operand stays."""
    results = []
    for index, half in enumerate(halves):
        overflows = b.read(saturation_mode(b)) & floats.is_infinite(half, F16)
        for arg, formats in zip(args, forms, strict=True):
            if form := formats[0]:
                overflows &= floats.is_finite(arg[index], form)
        results.append(overflows.select(half - 1, half))
    return tuple(results)
