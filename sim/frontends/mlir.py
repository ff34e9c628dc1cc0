"""An MLIR file as a source of kernels. Each is lowered when it is launched, since that depends on the chip."""

from __future__ import annotations

import re
from dataclasses import replace

from sim.common.errors import InputError
from sim.frontends.frontend import Frontend, KernelFacts
from sim.frontends.llvm import LlvmFrontend
from sim.frontends.memrefs import lowered_arguments
from sim.isa.emitter import Emitter
from sim.readers.mlir.kernels import File, Kernel
from sim.readers.mlir.lowering import lowered
from sim.readers.mlir.writer import Machine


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
        machine = Machine(b.target.vendor, b.target.name, b.target.generation, b.launch.wave_size)
        return LlvmFrontend(lowered(self.file, kernel, machine))


def _facts(kernel: Kernel) -> KernelFacts:
    integers, wave = kernel.function.integers, re.search(r"\+wavefrontsize(\d+)", kernel.target("features"))
    threads = integers("rocdl.flat_work_group_size")
    return KernelFacts(
        kernel.line,
        kernel.vendor,
        kernel.target("chip") or None,
        int(wave[1]) if wave else None,
        block=kernel.known("block")
        or integers("nvvm.reqntid", "rocdl.reqd_work_group_size", "reqd_work_group_size"),
        largest_block=threads[1:2] or integers("nvvm.maxntid", "rocdl.max_flat_work_group_size"),
        cluster=kernel.known("cluster") or integers("nvvm.cluster_dim"),
        largest_cluster=kernel.function.integer("nvvm.cluster_max_blocks", 0),
        fewest_threads=min(threads, default=1),
    )
