"""Moves, loads, stores and address conversions (PTX ISA 9.7.9)."""

from __future__ import annotations

from sim.common.errors import Unsupported
from sim.isa.emitter import VOLATILE, Address, Atomicity, Emitter
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.isa.llvm.memory import load_value
from sim.isa.nvidia.names import MemorySymbol, Register
from sim.isa.nvidia.nvvm import nvvm
from sim.isa.nvidia.statement import Statement, ptx
from sim.isa.nvidia.types import Type
from sim.program.values import Value, Values, pack, regroup
from sim.readers.ptx.model import Name
from sim.state.codes import RANK_SHIFT, Order, Scope, Space

PARAMETER_SPACES = ("param", "param::entry", "param::func")
PARAMETER_REACH = 1 << 16  # more than any kernel's parameters, and less than the room round them


class ParameterBlock:
    """A PTX kernel's parameters: a global object, which an address of 32 bits is enough for."""

    def __init__(self, b: Emitter) -> None:
        self.address = b.memory.launch_data[0].allocation.address


def _kernel_parameter(s: Statement, address: Value) -> Value:
    block = s.b.state_if_made(ParameterBlock)
    return address if block is None else (address - block.address).resize(32).resize(64) + block.address


@ptx("mov")
def _move(s: Statement) -> None:
    count, kind = s.vector(), s.type()
    s.write(0, s.sources(1, kind) if count > 1 else s.source(1, kind))


def _atomicity(s: Statement) -> Atomicity | None:
    if s.take("volatile"):
        return VOLATILE
    if not {"relaxed", "acquire", "release"}.intersection(s.qualifiers):
        s.take("weak")
        return None
    s.take("mmio")
    return Atomicity(s.scope(Scope.DEVICE), s.order(Order.RELAXED))


def _address(s: Statement, index: int, size: int) -> Address:
    if not s.take(*PARAMETER_SPACES):
        return s.address(index, s.space(), size)
    symbol = s.meaning(s.memory(index).base)
    if isinstance(symbol, MemorySymbol) and symbol.space == Space.PRIVATE:
        return s.address(index, Space.PRIVATE)
    return Address(_kernel_parameter(s, s.address(index, Space.GLOBAL).value), Space.GLOBAL, size)


def _parameter_register(s: Statement, index: int, bits: int) -> tuple[Name, int] | None:
    """A function's scalar parameter is kept in a register. Returns it, and the first bit that is meant."""
    base = s.memory(index).base
    register = s.meaning(base)
    if not isinstance(base, Name) or not isinstance(register, Register) or not register.is_parameter:
        return None
    if not 0 <= 8 * base.offset <= register.variable.bits - bits:
        raise Unsupported(f"an access beyond the parameter {base.text}")
    s.take(*PARAMETER_SPACES)
    return Name(base.text), 8 * base.offset


def _loaded(s: Statement, kind: Type, count: int) -> Values:
    bits, widths = kind.bits * count, [kind.bits] * count
    if found := _parameter_register(s, 1, bits):
        return regroup([s.value(found[0], found[1] + bits).field(found[1], bits)], widths)
    at, block = _address(s, 1, bits // 8), s.b.state_if_made(ParameterBlock)
    is_parameter = block and abs((at.value.const or 0) - block.address) < PARAMETER_REACH
    if is_parameter and (known := s.b.known_load(at.value, bits)) is not None:
        return regroup([known], widths)
    unit = min(kind.bits, 64)
    return regroup(s.b.load(at, unit, bits // unit, _atomicity(s)), widths)


@ptx("ld")
def _load(s: Statement, uniform: bool = False) -> None:
    s.ignore_cache_hints()
    s.take("ca", "cg", "cs", "lu", "cv")
    is_invariant, count, kind = bool(s.take("nc") or uniform), s.vector(), s.type()
    with s.b.invariant(is_invariant):
        s.write(0, _loaded(s, kind, count), kind.signs)


@ptx("ldu")
def _load_uniform(s: Statement) -> None:
    s.b.require_uniform([s.value(s.memory(1).base, 64)], "addresses")
    _load(s, uniform=True)


@ptx("st")
def _store(s: Statement) -> None:
    s.refuse_constant()
    s.ignore_cache_hints()
    s.take("wb", "cg", "cs", "wt")
    count, kind = s.vector(), s.type()
    values = s.sources(1, kind) if count > 1 else (s.source(1, kind),)
    if len(values) != count:
        raise ValueError(f"it needs {count} values")
    bits, unit = kind.bits * count, min(kind.bits, 64)
    if found := _parameter_register(s, 0, bits):
        name, low = found
        s.assign(name, pack([s.value(name, low), *values] if low else values))
    else:
        s.b.store(_address(s, 0, bits // 8), regroup(values, [unit] * (bits // unit)), _atomicity(s))


@ptx("cvta")
def _convert_address(s: Statement) -> None:
    to_space, kind = s.take("to"), s.type()
    address = s.source(1, kind)
    if s.take(*PARAMETER_SPACES):
        s.write(0, address if to_space else _kernel_parameter(s, address))
    elif to_space:
        s.write(0, s.b.from_flat(address.resize(64), s.space(), kind.bits))
    else:
        s.write(0, s.b.to_flat(address, s.space()))


@ptx("isspacep")
def _is_in_space(s: Statement) -> None:
    address, block = s.source(1, 64), s.b.state_if_made(ParameterBlock)
    if block and s.take(*PARAMETER_SPACES):
        s.write(0, (address - block.address).compare("ult", PARAMETER_REACH))
        return
    if "const" in s.qualifiers:
        raise Unsupported(s.b.name)
    space = s.space()
    inside = s.b.lies_in(address, space)
    s.write(
        0, inside & (address.resize(32) >> RANK_SHIFT).eq(s.b.rank()) if space == Space.SHARED else inside
    )


@ptx("prefetch", "prefetchu", "applypriority")
def _prefetch(s: Statement) -> None:
    s.ignore_cache_hints()
    s.take("L1", "L2", "global", "local", "const", "param", "tensormap")


@ptx("createpolicy")
def _create_policy(s: Statement) -> None:
    """A policy is opaque, and only steers caches."""
    s.ignore_cache_hints()
    s.take("range", "fractional", "cvt", "global", "L2", "b64")
    s.write(0, s.b.const(64, 0))


@intrinsic("llvm.nvvm.{ldg,ldu}.global.{i,f,p}")
def _load_read_only(call: Intrinsic, name: str, _: str) -> Result:
    if name == "ldu":
        call.b.require_uniform([call[0]], "addresses")
    with call.b.invariant():
        return load_value(call.context, call.address(0, call.immediate(1)), call.result_type)


@intrinsic("llvm.nvvm.ptr.{global,shared,constant,local,param}.to.gen")
@intrinsic("llvm.nvvm.ptr.gen.to.{global,shared,constant,local,param}")
def _cast_pointer(call: Intrinsic, _: str) -> Result:
    at = call.address(0)
    flat = call.b.to_flat(at.value, at.space)
    return call.b.from_flat(flat, call.context.space_of(call.result_type), call.result_widths[0])


@intrinsic("llvm.nvvm.move.{i16,i32,i64,float,double,ptr}", "llvm.nvvm.bitcast.{f2i,i2f,ll2d,d2ll}")
@intrinsic("llvm.nvvm.internal.{addrspace}.wrap")
def _same_bits(call: Intrinsic, _: str) -> Result:
    return call[0].resize(call.result_widths[0])


nvvm("llvm.nvvm.isspacep.{global,local,shared}", "isspacep.#0 $d, $0;")
nvvm("llvm.nvvm.isspacep.shared.cluster", "isspacep.shared::cluster $d, $0;")
nvvm(
    "llvm.nvvm.prefetch{,u,.global,.local}.{L1,L2,L2.evict.last,L2.evict.normal,tensormap}", "prefetch [$0];"
)
nvvm("llvm.nvvm.applypriority{,.global}.L2.evict.normal", "applypriority [$0], $1;")
nvvm("llvm.nvvm.lohi.i2d", "mov.b64 $d, {$0, $1};")
nvvm("llvm.nvvm.d2i.lo", "mov.b64 {$d, _}, $0;")
nvvm("llvm.nvvm.d2i.hi", "mov.b64 {_, $d}, $0;")
