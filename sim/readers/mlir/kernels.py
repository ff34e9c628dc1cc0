"""Finds a file's kernels, with their parameters and what the file says about their launches."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from sim.readers.mlir.generic import Operation, bracketed, position_in, read_generic
from sim.readers.mlir.preparation import Origins, prepared
from sim.readers.mlir.tools import optimised

OUTLINING = "gpu-launch-sink-index-computations,gpu-kernel-outlining"
FUNCTIONS = ("gpu.func", "func.func", "llvm.func")
KERNEL_MARK = r"\b((?:gpu|nvvm|rocdl)\.kernel|amdgpu_kernelcc|ptx_kernelcc|kernel(?=[,}]))"
SYMBOL = r'sym_name = "([^"]*)"'
VENDORS = {"amdgpu": "amd", "rocdl": "amd", "nvgpu": "nvidia", "nvvm": "nvidia"}
VALUE_NAME = r"%([-\w$.]+)"
# The operands of `gpu.launch_func`, in the order of its `operandSegmentSizes`.
LAUNCH_OPERANDS = ("after", *["grid"] * 3, *["block"] * 3, *["cluster"] * 3, "shared_bytes", "arguments")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    value: int | float | None = None  # if the file launches the kernel with a constant


@dataclass(frozen=True)
class Kernel:
    name: str
    function: Operation
    module: Operation
    parameters: tuple[Parameter, ...]
    attributions: tuple[str, ...]  # the names of those in workgroup memory
    launch: dict[str, tuple[int, ...]]  # what is constant of `grid`, `block`, `cluster` and `shared_bytes`

    @property
    def line(self) -> int:
        return self.function.position[0]

    @property
    def vendor(self) -> str | None:
        """That of its own operations, or else of those beside it."""
        for scope in (self.function, self.module):
            vendors = {VENDORS.get(made.name.partition(".")[0]) for made in scope.walk()} - {None}
            if len(vendors) == 1:
                return vendors.pop()
        return None

    @property
    def chip(self) -> str | None:
        return self.module.find(r'\bchip = "([^"]+)"')

    def known(self, shape: str) -> tuple[int, ...]:
        """The only `grid`, `block` or `cluster` that its code is right for."""
        return self.function.integers(f"known_{shape}_size")


@dataclass(frozen=True)
class File:
    path: Path
    lines: list[str]
    origins: Origins
    kernels: dict[str, Kernel]  # as `module::name` where the name alone is not enough
    resources: str


def looks_like_mlir(content: bytes) -> bool:
    return bool(re.search(rb'^[ \t]*"?(gpu\.(module|launch)|(func|llvm)\.func)\b', content, re.MULTILINE))


def is_kernel(made: Operation) -> bool:
    return made.name in FUNCTIONS and bool(made.find(KERNEL_MARK))


def read(text: str, path: Path) -> File:
    plain, origins = prepared(text)
    top = read_generic(optimised(plain, OUTLINING, path, blames_input=True))
    top.tail, _, resources = top.tail.partition("\n")
    lines = text.split("\n")
    reader = _Reader(top, lines)
    modules = [made for made in top.walk() if made.name == "gpu.module"]
    modules = modules or [made for made in top.walk() if made.name == "builtin.module"]
    defined = [(f, module) for module in modules for f in module.children if f.name in FUNCTIONS and f.body]
    # Without a mark to go by, any function may be the kernel.
    kernels = [reader.kernel(*pair) for pair in [pair for pair in defined if is_kernel(pair[0])] or defined]
    uses = Counter(kernel.name for kernel in kernels)
    named = {k.name if uses[k.name] == 1 else f"{k.module.find(SYMBOL)}::{k.name}": k for k in kernels}
    return File(path, lines, origins, named, resources)


class _Reader:
    """The generic form numbers its values, so their names are read from the file, at their locations."""

    def __init__(self, top: Operation, lines: list[str]) -> None:
        self.lines, operations = lines, list(top.walk())
        self.launches = [made for made in operations if made.name == "gpu.launch_func"]
        self.definitions = {made.result: made for made in operations}
        self.arguments = {text.partition(":")[0]: text for made in operations for text in made.arguments}

    def kernel(self, function: Operation, module: Operation) -> Kernel:
        name = function.find(SYMBOL) or ""
        signature = (function.head + function.tail).partition("function_type = ")[2]
        count = len(bracketed(signature, 0)[0]) if signature.startswith("(") else None
        parameters = [self._parameter(text.partition(":")[0]) for text in function.arguments]
        parameters, attributions = parameters[:count], parameters[len(parameters[:count]) :]
        operands = self._launch_operands(f"@{module.find(SYMBOL)}::@{name}")
        passed = [self._parameter(value) for value in operands.pop("arguments", ())]
        if len(passed) == len(parameters):
            parameters = [
                replace(own, name=own.name or given.name, value=given.value)
                for own, given in zip(parameters, passed, strict=True)
            ]
        constants = {
            key: [self._parameter(value).value for value in values] for key, values in operands.items()
        }
        launch = {
            key: tuple(int(value or 0) for value in values)
            for key, values in constants.items()
            if values and None not in values
        }
        names = tuple(attribution.name for attribution in attributions)
        return Kernel(name, function, module, tuple(parameters), names, launch)

    def _launch_operands(self, symbol: str) -> dict[str, list[str]]:
        launch = next((made for made in self.launches if made.find(r"\bkernel = ([^,}]+)") == symbol), None)
        operands: dict[str, list[str]] = {}
        if launch:
            rest = iter(launch.operands)
            for key, count in zip(LAUNCH_OPERANDS, launch.integers("operandSegmentSizes"), strict=False):
                operands.setdefault(key, []).extend(next(rest) for _ in range(count))
        return operands

    def _parameter(self, value: str) -> Parameter:
        if text := self.arguments.get(value):
            name = re.match(VALUE_NAME, self._around(position_in(text))[1])
            return Parameter(name[1] if name else "", text.partition(": ")[2].rpartition(" loc(")[0])
        if not (made := self.definitions.get(value)):
            return Parameter("", "")
        name = re.search(rf"{VALUE_NAME}\s*=\s*$", self._around(made.position)[0])
        number = made.find(r"\bvalue = (-?\d+(?:\.\d+e[-+]\d+)?) :") if "constant" in made.name else None
        constant = None if number is None else float(number) if "." in number else int(number)
        return Parameter(name[1] if name else "", "", constant)

    def _around(self, position: tuple[int, int]) -> tuple[str, str]:
        line, column = position
        text = self.lines[line - 1] if 0 < line <= len(self.lines) else ""
        return text[: column - 1], text[column - 1 :]
