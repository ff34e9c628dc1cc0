"""Plain accesses that are visible, or available, at a scope. `isa.llvm.uncached` says when that matters."""

from __future__ import annotations

from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.isa.llvm.memory import load_value, scope_of, store_value
from sim.isa.llvm.uncached import past_caches


@intrinsic("llvm.amdgcn.av.load.b128")
def _load_visible(call: Intrinsic) -> Result:
    with past_caches(call.b, scope_of(call.context, call.text(1))):
        return load_value(call.context, call.address(0, 4), call.result_type)


@intrinsic("llvm.amdgcn.av.store.b128")
def _store_available(call: Intrinsic) -> None:
    with past_caches(call.b, scope_of(call.context, call.text(2))):
        store_value(call.context, call.address(0, 4), call.type_of(1), call.args[1])
