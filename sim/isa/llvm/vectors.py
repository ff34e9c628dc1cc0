"""Intrinsics on whole vectors (LangRef, "Vector Reduction Intrinsics" and "Vector Intrinsics")."""

from __future__ import annotations

import functools

from sim.isa import floats, integers
from sim.isa.combining import combining
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.isa.subnormals import flushing_of
from sim.program.values import Value, signed


@intrinsic("llvm.vector.reduce.{add,mul,and,or,xor}")
def _reduce_integers(call: Intrinsic, name: str) -> Result:
    return functools.reduce(lambda x, y: x.binary(name, y), call.args[0])


@intrinsic("llvm.vector.reduce.{smax,smin,umax,umin,fmax,fmin,fmaximum,fminimum}")
def _reduce_to_extremum(call: Intrinsic, name: str) -> Result:
    form = call.format_of() if name.startswith("f") else None
    return functools.reduce(combining(name.removeprefix("s"), form), call.args[0])


@intrinsic("llvm.vector.reduce.{fadd,fmul}")
def _reduce_floats(call: Intrinsic, name: str) -> Result:
    form = call.format_of()
    flushing = flushing_of(name, call.context.denormal_mode, call.b.target, {form})
    step = flushing.around(functools.partial(floats.arithmetic, name, form), form)
    return functools.reduce(step, call.args[1], call[0])


@intrinsic("llvm.{,experimental.}stepvector")
def _steps(call: Intrinsic, prefix: str) -> Result:
    return [call.b.const(bits, step) for step, bits in enumerate(call.result_widths)]


@intrinsic("llvm.{,experimental.}vector.reverse")
def _reverse(call: Intrinsic, prefix: str) -> Result:
    return call.args[0][::-1]


@intrinsic("llvm.{,experimental.}vector.extract")
def _extract(call: Intrinsic, prefix: str) -> Result:
    return call.args[0][call.immediate(1) :][: len(call.result_widths)]


@intrinsic("llvm.{,experimental.}vector.insert")
def _insert(call: Intrinsic, prefix: str) -> Result:
    whole, part, at = call.args[0], call.args[1], call.immediate(2)
    return (*whole[:at], *part, *whole[at + len(part) :])


@intrinsic("llvm.{,experimental.}vector.splice{,.left,.right}")
def _splice(call: Intrinsic, prefix: str, direction: str) -> Result:
    count, offset = len(call.args[0]), signed(call.immediate(2), call[2].bits)
    start = count - abs(offset) if direction == ".right" or offset < 0 else offset
    return (*call.args[0], *call.args[1])[start : start + count]


@intrinsic("llvm.{,experimental.}vector.interleave{2,3,4,5,6,7,8}")
def _interleave(call: Intrinsic, prefix: str, factor: str) -> Result:
    return [element for group in zip(*call.args, strict=True) for element in group]


@intrinsic("llvm.{,experimental.}vector.deinterleave{2,3,4,5,6,7,8}")
def _deinterleave(call: Intrinsic, prefix: str, factor: str) -> Result:
    return [element for first in range(int(factor)) for element in call.args[0][first :: int(factor)]]


@intrinsic("llvm.experimental.vector.compress")
def _compress(call: Intrinsic) -> Result:
    result, taken = list(call.args[2]), call.b.const(32, 0)
    for element, chosen in zip(call.args[0], call.args[1], strict=True):
        result = [(chosen & taken.eq(at)).select(element, old) for at, old in enumerate(result)]
        taken += chosen.resize(32)
    return result


@intrinsic("llvm.get.active.lane.mask")
def _below_limit(call: Intrinsic) -> Result:
    def is_below(index: Value, wrapped: Value) -> Value:
        return index.compare("ult", call[1]) & ~wrapped

    steps = map(call[0].like, range(len(call.result_widths)))
    return [is_below(*integers.with_overflow("add", call[0], step, False)) for step in steps]
