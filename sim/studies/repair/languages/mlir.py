"""Patching MLIR."""

from __future__ import annotations

from typing import ClassVar

from sim.readers.mlir.commits import COMMIT, STAND_IN
from sim.readers.mlir.generic import MlirOperation
from sim.readers.mlir.kernels import File
from sim.readers.mlir.written import OperationText
from sim.studies.repair.languages.language import Language, Mbarrier
from sim.studies.repair.remedies import Fence, Insertion, IntrinsicCall, Remedy, mbarrier_wait


class Mlir(Language):
    """What a line does is read from the generic form. Only the names of values come from the author's text."""

    ORDERS: ClassVar = {4: "acquire", 5: "release"}

    def __init__(self, file: File) -> None:
        super().__init__(file.lines)
        modules = dict.fromkeys(kernel.module for kernel in file.kernels.values())
        self._has_gpu_barrier = any(kernel.function.name == "gpu.func" for kernel in file.kernels.values())
        self._operations: dict[int, tuple[MlirOperation, OperationText]] = {}
        for made in (made for module in modules for made in module.walk()):
            if statement := file.statements.get(made.position):
                self._operations.setdefault(made.position[0], (made, statement))

    def meaning(self, line: int) -> str:
        if line not in self._operations:
            return ""
        made = self._operations[line][0]
        order = self.ORDERS.get(made.integer("ordering", 0), "")
        return f"{made.name} {order} {made.attributes.get('asm_string', '')}"

    def extent(self, line: int) -> tuple[int, ...]:
        return tuple(self._operations[line][1].lines) if line in self._operations else (line,)

    def spelled(self, remedy: Remedy) -> list[str]:
        is_gpu_barrier = (
            remedy.steps == ("bar.sync 0;",) or IntrinsicCall("llvm.amdgcn.s.barrier") in remedy.steps
        )
        return ["gpu.barrier"] if is_gpu_barrier and self._has_gpu_barrier else super().spelled(remedy)

    def step(self, step: Insertion) -> str:
        if isinstance(step, Fence):
            return f'llvm.fence syncscope("{step.scope}") {step.order}'
        if isinstance(step, IntrinsicCall):
            operation = step.name.replace("llvm.amdgcn", "rocdl")
            return operation if step.argument is None else f"{operation} {step.argument}"
        return f'llvm.inline_asm has_side_effects "{step}", "~{{memory}}" : () -> ()'

    def mbarrier_at(self, line: int) -> Mbarrier | None:
        if not self.meaning(line).startswith(("nvvm.mbarrier", COMMIT, STAND_IN)):
            return None
        made, statement = self._operations[line]
        return Mbarrier(statement.values[0]) if made.operand_types[:1] == ["!llvm.ptr<3>"] else None

    def phase_variables(self) -> list[str]:
        return []

    def mbarrier_wait(self, address: str, parity: str, line: int) -> list[str]:
        loop = mbarrier_wait("$0", parity, "wait_again", is_generic=False)
        return [
            f'llvm.inline_asm has_side_effects "{loop}", "r,~{{memory}}" {address} : (!llvm.ptr<3>) -> ()'
        ]

    def movable(self, line: int, to: int) -> str | None:
        is_one_line = self._is_alone(line) and len(self.extent(line)) == 1
        return super().movable(line, to) if is_one_line else None

    def without(self, line: int) -> list[str] | None:
        return [] if self._is_alone(line) and not self._operations[line][1].results else None

    def _is_alone(self, line: int) -> bool:
        return line in self._operations and self._operations[line][1].is_alone
