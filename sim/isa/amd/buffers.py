"""Loads and stores through buffer resources (IntrinsicsAMDGPU.td). `isa.buffer_resources` has the range check."""

from __future__ import annotations

from sim.isa.buffer_resources import BufferAddress, buffer_address, encode
from sim.isa.emitter import Atomicity
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.isa.llvm.memory import load_value, store_value
from sim.isa.llvm.uncached import past_caches
from sim.state.codes import Scope

# The intrinsics carry no ordering, and their cache policy can only widen the scope.
BUFFER_ATOMICITY = Atomicity(Scope.DEVICE)
SC0, SC1, VOLATILE = 1, 1 << 4, 1 << 31  # before gfx940, SC0 is called GLC


def operand_address(call: Intrinsic, first: int, form: str, align: int = 1) -> BufferAddress:
    """The address in the arguments from `first` on: a resource, an index if `form` is "struct", two offsets."""
    indexed = form == "struct"
    index, offsets = call[first + 1] if indexed else None, first + 1 + indexed
    return buffer_address(call.b, call.args[first], index, call[offsets], call[offsets + 1], align)


def _cache_scope(call: Intrinsic) -> Scope:
    """How far the cache policy, the last argument, takes a load or a store."""
    policy, target = call[-1].const or 0, call.b.target
    if policy & VOLATILE:
        return Scope.DEVICE
    if target.generation >= 12:
        return (Scope.WAVE, Scope.CLUSTER, Scope.DEVICE, Scope.DEVICE)[policy >> 3 & 3]
    if 0x940 <= target.version < 0x1000:
        return Scope.DEVICE if policy & SC1 else Scope.WORKGROUP if policy & SC0 else Scope.WAVE
    writes_through = not call.result_widths
    return Scope.DEVICE if policy & SC0 or writes_through else Scope.WAVE


@intrinsic("llvm.amdgcn.make.buffer.rsrc")
def _make_resource(call: Intrinsic) -> Result:
    words = encode(call.b, call[0].resize(64), call[1], call[2], call[3])
    return (*call.context.zeros(call.result_type)[:-4], *words)


@intrinsic("llvm.amdgcn.{raw,struct}{,.ptr}{,.atomic}.buffer.load")
def _load(call: Intrinsic, form: str, _: str, atomic: str) -> Result:
    at = operand_address(call, 0, form)
    with past_caches(call.b, _cache_scope(call)):
        return load_value(call.context, at, call.result_type, BUFFER_ATOMICITY if atomic else None)


@intrinsic("llvm.amdgcn.{raw,struct}{,.ptr}.buffer.store")
def _store(call: Intrinsic, form: str, _: str) -> None:
    with past_caches(call.b, _cache_scope(call)):
        store_value(call.context, operand_address(call, 1, form), call.type_of(0), call.args[0])


@intrinsic("llvm.amdgcn.s.buffer.load")
def _scalar_load(call: Intrinsic) -> Result:
    return load_value(call.context, buffer_address(call.b, call.args[0], None, call[1]), call.result_type)
