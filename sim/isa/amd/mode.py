"""The one bit of the MODE register that compute kernels set: FP16_OVFL. `isa.saturation` has its effect."""

from __future__ import annotations

from sim.common.errors import Unsupported
from sim.isa.llvm.intrinsic import Intrinsic, intrinsic
from sim.isa.saturation import SET_REGISTER, saturation_mode

OVERFLOW_FIELD = 1 | 23 << 6  # register 1, one bit from bit 23


@intrinsic(SET_REGISTER)
def _set_register(call: Intrinsic) -> None:
    if call.immediate(0) != OVERFLOW_FIELD:
        raise Unsupported(f"s.setreg of the field {call.immediate(0):#x}")
    call.b.write(saturation_mode(call.b), call[1].resize(1))
