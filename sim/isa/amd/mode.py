"""The one bit of the MODE register that compute kernels set: FP16_OVFL, which makes 8-bit floats saturate."""

from __future__ import annotations

from sim.common.errors import Unsupported
from sim.isa.emitter import Emitter
from sim.isa.llvm.intrinsic import Intrinsic, intrinsic
from sim.program.values import Variable

OVERFLOW_FIELD = 1 | 23 << 6  # register 1, one bit from bit 23


def saturation_mode(b: Emitter) -> Variable:
    if saturation_mode not in b.shared_state:
        b.shared_state[saturation_mode] = made = Variable(1)
        b.entry.writes[made] = b.const(1, 0)
    mode: Variable = b.shared_state[saturation_mode]
    return mode


@intrinsic("llvm.amdgcn.s.setreg")
def _set_register(call: Intrinsic) -> None:
    if call.immediate(0) != OVERFLOW_FIELD:
        raise Unsupported(f"s.setreg of the field {call.immediate(0):#x}")
    call.b.write(saturation_mode(call.b), call[1].resize(1))
