"""The one bit of the MODE register that compute kernels set: FP16_OVFL, which makes 8-bit floats saturate."""

from __future__ import annotations

from sim.common.errors import Unsupported
from sim.isa.emitter import Emitter
from sim.isa.llvm.intrinsic import Intrinsic, intrinsic
from sim.program.values import Variable

OVERFLOW_FIELD = 1 | 23 << 6  # register 1, one bit from bit 23


def _new_mode(b: Emitter) -> Variable:
    mode = Variable(1)
    b.entry.writes[mode] = b.const(1, 0)
    return mode


def saturation_mode(b: Emitter) -> Variable:
    return b.state(_new_mode)


@intrinsic("llvm.amdgcn.s.setreg")
def _set_register(call: Intrinsic) -> None:
    if call.immediate(0) != OVERFLOW_FIELD:
        raise Unsupported(f"s.setreg of the field {call.immediate(0):#x}")
    call.b.write(saturation_mode(call.b), call[1].resize(1))
