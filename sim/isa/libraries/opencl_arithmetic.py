"""OpenCL C's built-ins on numbers and vectors (OpenCL C specification, 6.4 and 6.15.2 to 6.15.7)."""

from __future__ import annotations

import functools
import operator
import re

from sim.common.errors import Unsupported
from sim.isa import floats, integers, rounding
from sim.isa.emitter import Address
from sim.isa.floats import F16
from sim.isa.libraries import mathematics
from sim.isa.libraries.mangling import built_in, is_signed
from sim.isa.libraries.mathematics import ANY_FORMULA, FORMULAS
from sim.isa.libraries.reals import elementwise, operands
from sim.isa.libraries.rocm import MODES
from sim.isa.libraries.whole_numbers import INTEGER_FORMULAS
from sim.isa.llvm.copies import advanced
from sim.isa.llvm.intrinsic import Intrinsic, Result
from sim.isa.llvm.memory import load_value, store_value
from sim.isa.rounding import Rounding
from sim.program.values import Value
from sim.readers.llvm.types import FLOATS, Float, Vector, scalar_of

PREDICATES = {
    "equal": "oeq",
    "notequal": "une",
    "greater": "ogt",
    "greaterequal": "oge",
    "less": "olt",
    "lessequal": "ole",
    "lessgreater": "one",
    "ordered": "ord",
    "unordered": "uno",
}
FOR_FLOATS_TOO = {
    "min": mathematics.minimum,
    "max": mathematics.maximum,
    "clamp": lambda x, low, high: mathematics.minimum(mathematics.maximum(x, low), high),
}
CONVERSION = re.compile(r"(u?)[a-z]+\d*(_sat)?(?:_rt([eznp]))?")


@built_in(f"{{,native_,half_}}{ANY_FORMULA}")
def _formula(call: Intrinsic, prefix: str, name: str) -> Result:
    return elementwise(call, FORMULAS[name])


@built_in(f"{{{','.join(INTEGER_FORMULAS)}}}")
def _integer(call: Intrinsic, name: str) -> Result:
    if isinstance(scalar_of(call.type_of(0)), Float):
        return elementwise(call, FOR_FLOATS_TOO[name])
    return elementwise(call, functools.partial(INTEGER_FORMULAS[name], is_signed(call)))


@built_in(f"is{{{','.join(PREDICATES)}}}")
def _compare(call: Intrinsic, name: str) -> Result:
    return elementwise(call, lambda x, y: x.compare(PREDICATES[name], y))


@built_in("nan")
def _nan(call: Intrinsic) -> Result:
    return call.each(lambda code: code.like(call.format_of().nan))


@built_in("{any,all}")
def _sign_bits(call: Intrinsic, name: str) -> Result:
    signs = map(integers.is_negative, call.args[0])
    return functools.reduce(operator.or_ if name == "any" else operator.and_, signs).resize(32)


@built_in("select")
def _select(call: Intrinsic) -> Result:
    is_vector = len(call.args[2]) > 1
    return call.each(lambda x, y, c: (integers.is_negative(c) if is_vector else c.ne(0)).select(y, x))


@built_in("bitselect")
def _select_bits(call: Intrinsic) -> Result:
    return call.each(lambda x, y, mask: x & ~mask | y & mask)


@built_in("shuffle{,2}")
def _shuffle(call: Intrinsic, both: str) -> Result:
    choices = [value for arg in call.args[:-1] for value in arg]

    def pick(index: Value) -> Value:
        result = choices[0]
        for at, choice in enumerate(choices):
            result = (index & len(choices) - 1).eq(at).select(choice, result)
        return result

    return [pick(index) for index in call.args[-1]]


@built_in("{}{dot,cross}", "{,fast_}{length,distance,normalize}")
def _geometric(call: Intrinsic, fast: str, name: str) -> Result:
    p, q = operands(call, 0), operands(call, len(call.args) - 1)
    if name == "dot":
        results = [functools.reduce(operator.add, map(operator.mul, p, q))]
    elif name == "cross":
        results = [p[i] * q[j] - p[j] * q[i] for i, j in ((1, 2), (2, 0), (0, 1))] + [p[0].like(0)] * (
            len(p) - 3
        )
    elif name == "normalize":
        length = mathematics.length(*p)
        results = [(x / length).unless(length.compare("oeq", 0), x) for x in p]
    else:
        results = [mathematics.length(*(p if name == "length" else map(operator.sub, p, q)))]
    return [real.as_format(call.format_of()) for real in results]


@built_in("convert_*")
def _convert(call: Intrinsic, rest: str) -> Result:
    if not (found := CONVERSION.fullmatch(rest)):
        raise Unsupported(f"convert_{rest}")
    from_float, to_float = (
        isinstance(scalar_of(kind), Float) for kind in (call.type_of(0), call.result_type)
    )
    mode = MODES[found[3] or ("e" if to_float else "z")]
    bits, signs, result_signs = call.result_widths[0], is_signed(call), not found[1]
    if from_float and to_float:
        return call.each(lambda x: rounding.convert(x, call.format_of(0), call.format_of(), mode))
    if from_float:
        return call.each(lambda x: rounding.to_integer(x, call.format_of(0), bits, result_signs, mode))
    if to_float:
        return call.each(lambda x: rounding.from_integer(x, call.format_of(), signs, mode))
    return call.each(
        lambda x: integers.saturate(x, signs, bits, result_signs) if found[2] else x.resize(bits, signs)
    )


def _place(call: Intrinsic, kind: Vector, is_aligned: bool) -> Address:
    """The last two arguments are an index, in whole vectors, and a pointer."""
    index, size = len(call.args) - 1, call.context.layout.size(kind.element)
    stride = size * (kind.count + (is_aligned and kind.count == 3))
    return call.context.address(
        advanced(call.args[index], call[index - 1] * stride), call.type_of(index), size
    )


@built_in("vload{2,3,4,8,16}")
def _load(call: Intrinsic, count: str) -> Result:
    kind = Vector(int(count), scalar_of(call.result_type))
    return load_value(call.context, _place(call, kind, False), kind)


@built_in("vstore{2,3,4,8,16}")
def _store(call: Intrinsic, count: str) -> None:
    kind = Vector(int(count), scalar_of(call.type_of(0)))
    store_value(call.context, _place(call, kind, False), kind, call.args[0])


@built_in("vload{,a}_half{,2,3,4,8,16}")
def _load_halves(call: Intrinsic, aligned: str, count: str) -> Result:
    kind = Vector(int(count or 1), FLOATS["half"])
    halves = load_value(call.context, _place(call, kind, bool(aligned)), kind)
    return [floats.convert(half, F16, call.format_of()) for half in halves]


@built_in("vstore{,a}_half{,2,3,4,8,16}{,_rte,_rtz,_rtn,_rtp}")
def _store_halves(call: Intrinsic, aligned: str, count: str, suffix: str) -> None:
    kind, mode = Vector(int(count or 1), FLOATS["half"]), MODES.get(suffix[-1:], Rounding.NEAREST_EVEN)
    halves = call.each(lambda x: rounding.convert(x, call.format_of(0), F16, mode), 1)
    store_value(call.context, _place(call, kind, bool(aligned)), kind, halves)
