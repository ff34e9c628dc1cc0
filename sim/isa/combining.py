"""How each atomic read-modify-write makes its new value. Every vendor's atomics share this table."""

from __future__ import annotations

from collections.abc import Callable

from sim.common.errors import Unsupported
from sim.isa import floats
from sim.isa.floats import Format
from sim.program.values import Value, pack, regroup

Combine = Callable[[Value, Value], Value]

INTEGER: dict[str, Combine] = {
    "xchg": lambda old, new: new,
    "add": lambda old, x: old + x,
    "sub": lambda old, x: old - x,
    "and": lambda old, x: old & x,
    "nand": lambda old, x: ~(old & x),
    "or": lambda old, x: old | x,
    "xor": lambda old, x: old ^ x,
    "max": lambda old, x: old.compare("sgt", x).select(old, x),
    "min": lambda old, x: old.compare("slt", x).select(old, x),
    "umax": lambda old, x: old.compare("ugt", x).select(old, x),
    "umin": lambda old, x: old.compare("ult", x).select(old, x),
    "uinc_wrap": lambda old, x: old.compare("uge", x).select(0, old + 1),
    "udec_wrap": lambda old, x: (old.eq(0) | old.compare("ugt", x)).select(x, old - 1),
    "usub_cond": lambda old, x: old.compare("uge", x).select(old - x, old),
    "usub_sat": lambda old, x: old.compare("uge", x).select(old - x, 0),
}
FLOAT: dict[str, Callable[[Format, Value, Value], Value]] = {
    "fadd": lambda form, old, x: floats.arithmetic("fadd", form, old, x),
    "fsub": lambda form, old, x: floats.arithmetic("fsub", form, old, x),
    "fmax": lambda form, old, x: floats.extremum(True, form, old, x, nan_wins=False),
    "fmin": lambda form, old, x: floats.extremum(False, form, old, x, nan_wins=False),
    "fmaximum": lambda form, old, x: floats.extremum(True, form, old, x, nan_wins=True),
    "fminimum": lambda form, old, x: floats.extremum(False, form, old, x, nan_wins=True),
}
FLOAT |= {"fmaximumnum": FLOAT["fmax"], "fminimumnum": FLOAT["fmin"]}


def combining(operation: str, form: Format | None = None) -> Combine:
    """The function for an operation, by its name in `atomicrmw`. Packed floats combine one by one."""
    if operation in INTEGER:
        return INTEGER[operation]
    if operation not in FLOAT or form is None:
        raise Unsupported(f"the atomic operation '{operation}'")

    def each(old: Value, operand: Value) -> Value:
        widths = [form.bits] * (old.bits // form.bits)
        pairs = zip(regroup([old], widths), regroup([operand], widths), strict=True)
        return pack([FLOAT[operation](form, a, b) for a, b in pairs])

    return each
