"""A PTX module as a source of kernels."""

from __future__ import annotations

from dataclasses import replace

from sim.common.errors import Unsupported
from sim.common.locations import Location
from sim.frontends.arguments import Parameter, bind
from sim.frontends.frontend import Frontend, KernelFacts
from sim.frontends.limits import check_static_shared
from sim.isa.availability.nvidia import check_file
from sim.isa.emitter import Emitter
from sim.isa.nvidia.bodies import layout
from sim.isa.nvidia.functions import FileTranslator
from sim.isa.nvidia.moves import ParameterBlock
from sim.isa.nvidia.names import Meaning, Symbol
from sim.isa.nvidia.statement import SPACES
from sim.isa.nvidia.types import TYPES
from sim.isa.nvidia.variables import Statics
from sim.isa.registry import load_families
from sim.program.launch import Scalar
from sim.readers.ptx.model import Declaration, Function, Module
from sim.readers.ptx.readings import Readings
from sim.readers.ptx.uses import reachable_from
from sim.state.codes import Space


class PtxFrontend(Frontend):
    def __init__(self, module: Module) -> None:
        self.module, self.path, self.lines = module, module.path, module.lines

    def kernels(self) -> dict[str, KernelFacts]:
        kernels = (
            function
            for function in self.module.functions.values()
            if function.is_kernel and function.read_body
        )
        return {kernel.name: self._facts(kernel) for kernel in kernels}

    def _facts(self, kernel: Function) -> KernelFacts:
        stated = kernel.directives
        return KernelFacts(
            kernel.line,
            "nvidia",
            self.module.target,
            block=stated.get("reqntid", ()),
            largest_block=stated.get("maxntid", ()),
            cluster=stated.get("reqnctapercluster", ()),
            largest_cluster=max(stated.get("maxclusterrank", ()), default=0),
        )

    def place_variables(self, b: Emitter) -> None:
        uses = reachable_from(self.module, self.module.functions[b.launch.kernel])
        Statics(
            b, self.module, [one for used in uses.values() for one in used.statics]
        ).place_dynamic_shared()

    def translate(self, b: Emitter) -> None:
        load_families("sim.isa.nvidia")
        kernel = self.module.functions[b.launch.kernel]
        b.target = b.target.running(self.module.target)
        b.location = Location(kernel.line)
        uses = reachable_from(self.module, kernel)
        check_file(b.target, self.module, uses.values())
        statics = Statics(b, self.module, [declared for used in uses.values() for declared in used.statics])
        check_static_shared(b.target, b.memory.shared_bytes, self.path, kernel.line)
        parameters = _bind_parameters(b, self.module, kernel)
        statics.place_dynamic_shared()
        FileTranslator(b, self.module, uses, statics).run_function(kernel, parameters)
        b.jump(b.exit)


def _parameter(declared: Declaration) -> Parameter:
    """Compilers declare pointers and floats as plain bits too, so a type says little."""
    size, align, _ = layout(declared)
    form = None if declared.shape else TYPES[declared.type].form
    spelling = f".{declared.type}" + "".join(f"[{count}]" for count in declared.shape)
    space = SPACES.get(declared.points_to or "", Space.FLAT if size == 8 and not form else None)
    return Parameter(spelling, 8 * size, form, space, typeless=form is None, align=align)


def _typed_parameters(b: Emitter, module: Module, kernel: Function) -> list[Parameter]:
    """Plain bits that get a number are a float if that is all that the kernel reads them as."""
    parameters, readings = [_parameter(declared) for declared in kernel.parameters], None
    for index, (declared, argument) in enumerate(zip(kernel.parameters, b.launch.arguments, strict=False)):
        if declared.type.startswith("b") and isinstance(argument, Scalar) and argument.dtype is None:
            readings = readings or Readings(module, kernel)
            forms = {TYPES[name].form for name in readings.of(declared.name) if name in TYPES}
            if len(forms) == 1 and (form := forms.pop()) and form.bits == parameters[index].bits:
                parameters[index] = replace(parameters[index], form=form, space=None)
    return parameters


def _bind_parameters(b: Emitter, module: Module, kernel: Function) -> dict[str, Meaning]:
    parameters = _typed_parameters(b, module, kernel)
    if any(value.const is None for value in bind(b, parameters)):
        raise Unsupported(
            "shared memory as an argument of a PTX kernel that runs in clusters is not modelled"
        )
    contents = b.shared_state["kernarg"]
    address = b.memory.add_constant("the kernel's parameters", contents or b"\0").address
    b.shared_state[ParameterBlock] = ParameterBlock(address, contents)
    symbols: dict[str, Meaning] = {}
    for declared, parameter in zip(kernel.parameters, parameters, strict=True):
        address += -address % parameter.align
        symbols[declared.name] = Symbol(b.const(64, address), Space.GLOBAL)
        address += parameter.bits // 8
    return symbols
