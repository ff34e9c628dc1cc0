"""AMD's device libraries: OCML for mathematics, OCKL for the rest, and the constants that control them."""

from __future__ import annotations

import functools
from dataclasses import replace

from sim.isa import integers, rounding
from sim.isa.floats import F16, F32, F64
from sim.isa.libraries import groups, positions
from sim.isa.libraries.mathematics import ANY_FORMULA, FORMULAS, directed
from sim.isa.libraries.reals import elementwise
from sim.isa.libraries.whole_numbers import INTEGER_FORMULAS
from sim.isa.llvm.context import Context
from sim.isa.llvm.intrinsic import Intrinsic, Result, define, intrinsic
from sim.isa.nvidia.runtime import runtime
from sim.isa.rounding import Rounding
from sim.program.values import pack

MODES = {"e": Rounding.NEAREST_EVEN, "z": Rounding.TOWARD_ZERO, "n": Rounding.DOWN, "p": Rounding.UP}
FORMATS = {"f16": F16, "f32": F32, "f64": F64}


def set_control_constants(context: Context) -> None:
    """Give the `__oclc_` constants that the module only declares the values that the linker would."""
    b = context.b
    minor, step = b.target.version >> 4 & 15, b.target.version & 15
    values = {
        "ABI_version": 600,
        "ISA_version": 1000 * b.target.generation + 100 * minor + step,
        "wavefrontsize64": int(b.wave_size == 64),
        "wavefrontsize_log2": b.wave_size.bit_length() - 1,
        "correctly_rounded_sqrt32": 1,
        "daz_opt": int(F32 in context.denormal_mode.operands),
        **dict.fromkeys(("finite_only_opt", "unsafe_math_opt"), 0),
    }
    for name, value in values.items():
        found = b.memory.symbols.placed.get(f"__oclc_{name}")
        if found and context.module.variables[found.name].initialiser is None:
            found.contents[:] = [value >> 8 * at & 0xFF for at in range(found.size)]
            found.extent.unwritten, found.extent.is_blank, found.is_constant = (
                0,
                False,
                bool(found.extent.read_only),
            )


@intrinsic(f"__ocml_{{,native_}}{ANY_FORMULA}_{{f16,2f16,f32,f64}}")
def _formula(call: Intrinsic, native: str, name: str, kind: str) -> Result:
    return elementwise(call, FORMULAS[name])


@intrinsic("__ocml_{min,max}_{f16,2f16,f32,f64}")
def _extremum(call: Intrinsic, name: str, kind: str) -> Result:
    return elementwise(call, FORMULAS[f"f{name}"])


@intrinsic("__ocml_{add,sub,mul,div,sqrt,fma}_rt{e,z,n,p}_{f16,f32,f64}")
def _directed(call: Intrinsic, name: str, mode: str, kind: str) -> Result:
    return elementwise(call, directed(name, MODES[mode]))


@intrinsic("__ocml_cvtrt{z,n,p}_{f16,f32,f64}_{f32,f64,s32,u32,s64,u64}")
def _convert(call: Intrinsic, mode: str, target: str, source: str) -> Result:
    if source in FORMATS:
        return rounding.convert(call[0], call.format_of(0), FORMATS[target], MODES[mode])
    return rounding.from_integer(call[0], FORMATS[target], source[0] == "s", MODES[mode])


@intrinsic(f"__ockl_get_{{{','.join(positions.BY_AXIS)}}}")
def _position_along(call: Intrinsic, name: str) -> Result:
    return positions.along(call.b, name, call[0]).resize(call.result_widths[0])


@intrinsic("__ockl_get_{work_dim,local_linear_id,global_linear_id}")
def _position(call: Intrinsic, name: str) -> Result:
    return positions.overall(call.b, name).resize(call.result_widths[0])


@intrinsic("__ockl_lane_u32")
def _lane(call: Intrinsic) -> Result:
    return call.b.lane()


@intrinsic("__ockl_activelane_u32")
def _rank_among_active_lanes(call: Intrinsic) -> Result:
    b = call.b
    return integers.popcount(b.ballot(b.const(1, 1)) & (b.const(64, 1) << b.lane().resize(64)) - 1).resize(32)


@intrinsic("__ockl_{clz,ctz,popcount,add_sat,sub_sat,mul_hi,mul24}_{i,u}{8,16,32,64}")
def _integer(call: Intrinsic, name: str, sign: str, bits: str) -> Result:
    return elementwise(call, functools.partial(INTEGER_FORMULAS[name], sign == "i"))


@intrinsic("__ockl_wf{red,scan}_{add,min,max,and,or,xor}_{i,u,f}{16,32,64}")
def _over_wave(call: Intrinsic, shape: str, name: str, kind: str, bits: str) -> Result:
    """A scan's second argument says whether it includes the lane itself."""
    end = call.b.lane() + call[1].ne(0).resize(32) if shape == "scan" else None
    return groups.over_wave(call[0], call, *groups.operation(call, name, kind == "i"), end)


@intrinsic("__ockl_wgred_{add,and,or}_i32")
def _over_workgroup(call: Intrinsic, name: str) -> Result:
    return groups.over_workgroup(call[0], call, *groups.operation(call, name, True))


@intrinsic("__ockl_wf{any,all,same}_i32")
def _vote(call: Intrinsic, name: str) -> Result:
    some, all_of_them = call.b.ballot(call[0].ne(0)).ne(0), call.b.ballot(call[0].eq(0)).eq(0)
    return {"any": some, "all": all_of_them, "same": all_of_them | ~some}[name].resize(call.result_widths[0])


@intrinsic("__ockl_wfbcast_u{32,64}")
def _broadcast(call: Intrinsic, bits: str) -> Result:
    return call.b.permute(call[0], call[1] & call.b.wave_size - 1)


@intrinsic("__ockl_{fdot2,sdot2,udot2,sdot4,udot4,sdot8,udot8}")
def _dot_product(call: Intrinsic, name: str) -> Result:
    if name[-1] == "4":
        call.args[:2] = [(pack(arg),) for arg in call.args[:2]]
    return define(replace(call, name=f"llvm.amdgcn.{name}"))


@intrinsic("__ockl_{cyclectr,steadyctr}_u64")
def _clock(call: Intrinsic, name: str) -> Result:
    return call.b.clock()


@intrinsic("__ockl_dm_{alloc,dealloc}")
def _heap(call: Intrinsic, name: str) -> Result:
    result: Result = runtime.patterns["malloc" if name == "alloc" else "free"](call.b, [call[0]])
    return result
