"""NVIDIA's `__nv_` functions (libdevice User's Guide). The fast ones are as exact as the others, but for division."""

from __future__ import annotations

import functools

from sim.isa import floats, rounding
from sim.isa.floats import F16, F32, F64
from sim.isa.libraries.mathematics import ANY_FORMULA, FORMULAS, directed
from sim.isa.libraries.reals import Real, elementwise
from sim.isa.libraries.whole_numbers import INTEGER_FORMULAS
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.isa.rounding import Rounding
from sim.program.values import pack

MODES = {"rn": Rounding.NEAREST_EVEN, "rz": Rounding.TOWARD_ZERO, "rd": Rounding.DOWN, "ru": Rounding.UP}
FORMATS = {"half": F16, "float": F32, "double": F64}
OPENCL_NAMES = {"mulhi": "mul_hi", "mul64hi": "mul_hi", "popc": "popcount"}


@intrinsic(f"__nv_{{,fast_}}{ANY_FORMULA}{{,f}}", "__nv_{}{isnan,isinf,isfinite,signbit}{d}")
def _formula(call: Intrinsic, fast: str, name: str, suffix: str) -> Result:
    if fast and name == "fdivide":
        return elementwise(call, lambda x, y: Real(floats.approximate_quotient(x.bits, y.bits), F32))
    return elementwise(call, FORMULAS[name])


@intrinsic("__nv_{f,d}{add,sub,mul,div,rcp,sqrt}_{rn,rz,rd,ru}", "__nv_{}{fma}_{rn,rz,rd,ru}")
def _directed(call: Intrinsic, prefix: str, name: str, mode: str) -> Result:
    return elementwise(call, directed(name, MODES[mode]))


@intrinsic("__nv_fmaf{,_ieee}_{rn,rz,rd,ru}")
def _directed_multiply_add(call: Intrinsic, ieee: str, mode: str) -> Result:
    return elementwise(call, directed("fma", MODES[mode]))


@intrinsic("__nv_frsqrt_rn")
def _reciprocal_root(call: Intrinsic) -> Result:
    return elementwise(call, FORMULAS["rsqrt"])


@intrinsic("__nv_{float,double}2{,u}{int,ll}_{rn,rz,rd,ru}")
def _to_integer(call: Intrinsic, source: str, unsigned: str, kind: str, mode: str) -> Result:
    return rounding.to_integer(call[0], call.format_of(0), call.result_widths[0], not unsigned, MODES[mode])


@intrinsic("__nv_{,u}{int,ll}2{float,double}_{rn,rz,rd,ru}")
def _from_integer(call: Intrinsic, unsigned: str, kind: str, target: str, mode: str) -> Result:
    return rounding.from_integer(call[0], call.format_of(), not unsigned, MODES[mode])


@intrinsic("__nv_{double}2{float}_{rn,rz,rd,ru}", "__nv_{float}2{half}_{rn}")
def _narrow(call: Intrinsic, source: str, target: str, mode: str) -> Result:
    return rounding.convert(call[0], call.format_of(0), FORMATS[target], MODES[mode])


@intrinsic("__nv_nan", "__nv_nanf")
def _nan(call: Intrinsic) -> Result:
    return call.b.const(call.format_of().bits, call.format_of().nan)


@intrinsic("__nv_half2float")
def _widen(call: Intrinsic) -> Result:
    return floats.convert(call[0].resize(16), F16, F32)


@intrinsic(
    "__nv_{float_as_int,int_as_float,float_as_uint,uint_as_float,double_as_longlong,longlong_as_double}"
)
def _same_bits(call: Intrinsic, name: str) -> Result:
    return call[0]


@intrinsic("__nv_double2{lo,hi}int")
def _half_of_double(call: Intrinsic, half: str) -> Result:
    return call[0].field(32 * (half == "hi"), 32)


@intrinsic("__nv_hiloint2double")
def _join_halves(call: Intrinsic) -> Result:
    return pack([call[1], call[0]])


@intrinsic(
    "__nv_{,u,ll,ull}{min,max}{}",
    "__nv_{,ll}{abs}{}",
    "__nv_{,u}{mulhi,mul64hi,mul24,sad,hadd,rhadd}{}",
    "__nv_{}{brev,clz,ffs,popc}{,ll}",
)
def _integer(call: Intrinsic, prefix: str, name: str, suffix: str) -> Result:
    return elementwise(
        call, functools.partial(INTEGER_FORMULAS[OPENCL_NAMES.get(name, name)], "u" not in prefix)
    )


@intrinsic("__nv_byte_perm")
def _pick_bytes(call: Intrinsic) -> Result:
    both = pack([call[0], call[1]])
    return pack([(both >> call[2].field(4 * at, 3).resize(64) * 8).resize(8) for at in range(4)])
