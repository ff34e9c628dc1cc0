"""An MLIR file as a source of kernels. Each is lowered when it is launched, since that depends on the chip."""

from __future__ import annotations

from dataclasses import replace

from sim.common.errors import InputError
from sim.frontends.frontend import Frontend, KernelFacts
from sim.frontends.llvm import LlvmFrontend
from sim.frontends.memrefs import lowered_arguments
from sim.isa.emitter import Emitter
from sim.readers.mlir.expansions import Machine
from sim.readers.mlir.kernels import File, Kernel
from sim.readers.mlir.lowering import lowered


class MlirFrontend(Frontend):
    def __init__(self, file: File) -> None:
        self.file, self.path, self.lines = file, file.path, file.lines

    def kernels(self) -> dict[str, KernelFacts]:
        return {name: _facts(kernel) for name, kernel in self.file.kernels.items()}

    def place_variables(self, b: Emitter) -> None:
        launch, kernel = b.launch, self.file.kernels[b.launch.kernel]
        b.launch = replace(launch, kernel=kernel.name)
        self._lowered(b, kernel).place_variables(b)
        b.launch = launch

    def translate(self, b: Emitter) -> None:
        launch, kernel = b.launch, self.file.kernels[b.launch.kernel]
        if (grid := kernel.known("grid")) and grid != launch.grid:
            raise InputError(f"the kernel is written for a grid of {list(grid)}, not {list(launch.grid)}")
        arguments = tuple(lowered_arguments(kernel, launch.arguments))
        b.launch = replace(launch, kernel=kernel.name, arguments=arguments)
        self._lowered(b, kernel).translate(b)
        b.launch = launch

    def _lowered(self, b: Emitter, kernel: Kernel) -> LlvmFrontend:
        machine = Machine(b.target.vendor, b.target.name, b.launch.wave_size)
        return LlvmFrontend(lowered(self.file, kernel, machine))


def _facts(kernel: Kernel) -> KernelFacts:
    function, wave_size = kernel.function, kernel.module.find(r"\+wavefrontsize(\d+)")
    return KernelFacts(
        kernel.line,
        kernel.vendor,
        kernel.chip,
        int(wave_size) if wave_size else None,
        block=kernel.known("block")
        or function.integers("reqntid")
        or function.integers("reqd_work_group_size"),
        largest_block=function.integers("maxntid"),
        cluster=kernel.known("cluster") or function.integers("cluster_dim"),
    )
