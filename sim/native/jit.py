"""Turns LLVM IR or an object file into machine code in this process."""

from __future__ import annotations

import functools
from typing import Any

import llvmlite.binding as llvm

from sim.common.errors import Unsupported


@functools.cache
def host_description() -> tuple[str, str, str]:
    """The triple, the CPU and its features."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def host_machine(effort: int) -> Any:
    triple, cpu, features = host_description()
    target = llvm.Target.from_triple(triple)
    if "+avx512f" in features:
        features += ",-prefer-256-bit"
    return target.create_target_machine(cpu, features, opt=effort, reloc="pic", codemodel="small", jit=True)


class MachineCode:
    """Loaded code. Its addresses are valid for as long as this object lives."""

    def __init__(self, object_file: bytes) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), host_machine(effort=0))
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
        self._engine.finalize_object()

    def address_of(self, symbol: str) -> int:
        address = int(self._engine.get_function_address(symbol))
        if not address:
            raise Unsupported(f"the compiled code lacks {symbol}")
        return address


def compile_text(text: str) -> MachineCode:
    """Generate code for IR that needs no optimising."""
    module = llvm.parse_assembly(text)
    module.verify()
    return MachineCode(host_machine(effort=1).emit_object(module))
