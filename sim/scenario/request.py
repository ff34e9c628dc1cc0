"""A launch as a user asks for it, and the checks that complete it from the IR."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path

from sim.common.errors import InputError
from sim.common.findings import Coordinates
from sim.frontends import limits
from sim.frontends.frontend import Frontend, KernelFacts
from sim.program.launch import Argument, Buffer, Launch, leaves
from sim.program.past import Past
from sim.program.targets import Target, find_target
from sim.scenario.document import suggestion
from sim.scenario.expectations import Expectations
from sim.scenario.suppressions import Suppression

NAMES, EXTENTS = ("kernel", "target"), ("grid", "block", "cluster")
COUNTS = {
    "wave_size": 1,
    "shared_bytes": 0,
    "resident_workgroups": 1,
    "max_steps": 1,
}  # and their least values
MOST_LAUNCHES = 256
FIRST_WITH_DEPENDENTS = 90
MOST_BUFFER_BYTES = 16 << 30


@dataclass(frozen=True, kw_only=True)
class Request:
    ir: Path
    ir_content: bytes | None = None  # if it is not to be read from `ir`
    ir_origins: tuple[
        int, ...
    ] = ()  # if that is a patched copy: the line of `ir` that each of its own stands for
    kernel: str | None = None
    target: str | None = None
    wave_size: int | None = None
    grid: tuple[int, ...]
    block: tuple[int, ...]
    cluster: tuple[int, ...] = (1,)
    shared_bytes: int = 0
    resident_workgroups: int | None = None
    max_steps: int | None = None
    arguments: tuple[Argument, ...] = ()
    expectations: Expectations = field(default_factory=Expectations)
    suppressions: tuple[Suppression, ...] = ()
    dependent: bool = False  # it may start before the launch before it has finished
    later: tuple[Request, ...] = ()  # the launches that follow; expectations are of them all
    past: Past | None = None  # these two are set as the launches are made in turn
    has_dependent: bool | None = None
    scenario: Path | None = None
    variant: str | None = None
    lines: dict[str, int] = field(default_factory=dict)  # where the scenario gives each key

    def error(self, key: str, cause: str) -> InputError:
        return InputError(cause, self.scenario, self.lines.get(key, self.lines.get("ir")))

    def launch(self, frontend: Frontend) -> Launch:
        self._check_amounts()
        kernel, facts = self._kernel(frontend.kernels())
        target = self._target(facts)
        grid, block = self._extent("grid", self.grid), self._extent("block", self.block)
        cluster = limits.cluster_of(facts, self._extent("cluster", self.cluster))
        if refused := limits.refusal(target, facts, grid, block, cluster, self.shared_bytes, self.wave_size):
            raise self.error(*refused)
        self._check_order(target)
        return Launch(
            kernel,
            target,
            self.wave_size or limits.wave_size_of(target, facts),
            grid,
            block,
            self.arguments,
            cluster,
            self.shared_bytes,
            self.resident_workgroups,
            self.ir,
            (os.path.normpath(self.ir), self.ir_content),
            self.past,
            self.has_dependent,
        )

    def _check_order(self, target: Target) -> None:
        if self.dependent and not self.past:
            raise self.error("dependent", "the first launch has none to depend on")
        if self.dependent and (target.is_amd or target.version < FIRST_WITH_DEPENDENTS):
            raise self.error("dependent", f"a dependent launch needs sm_90 or later, not {target.name}")
        if self.past and self.past.target != target.name:
            raise self.error(
                "target", f"the launches share a chip, but this is for {target.name}, not {self.past.target}"
            )

    def _check_amounts(self) -> None:
        for key in NAMES:
            if not isinstance(name := getattr(self, key), str | None):
                raise self.error(key, f"'{key}' must be a name, not {name!r}")
        for key, least in COUNTS.items():
            if not isinstance(count := getattr(self, key), Integral | None):
                raise self.error(key, f"'{key}' must be a whole number, not {count!r}")
            if count is not None and int(count) < least:
                raise self.error(key, f"'{key}' must be at least {least}, not {count}")
        buffers = (leaf for leaf in leaves(self.arguments) if isinstance(leaf, Buffer))
        if sum(buffer.contents.nbytes for buffer in buffers) > MOST_BUFFER_BYTES:
            raise self.error(
                "args", f"the buffers are over the limit of {MOST_BUFFER_BYTES >> 30} GiB in all"
            )

    def _kernel(self, kernels: dict[str, KernelFacts]) -> tuple[str, KernelFacts]:
        if not kernels:
            raise self.error("ir", f"{self.ir.name} defines no kernel")
        if self.kernel is None and len(kernels) > 1:
            raise self.error(
                "ir", f"{self.ir.name} has several kernels, so set 'kernel' to one of: {', '.join(kernels)}"
            )
        name = self.kernel or next(iter(kernels))
        if name not in kernels:
            raise self.error("kernel", f"{self.ir.name} has no kernel '{name}'; {suggestion(name, kernels)}")
        return name, kernels[name]

    def _target(self, facts: KernelFacts) -> Target:
        name = self.target or facts.target
        if not name:
            raise self.error("ir", f"{self.ir.name} names no chip, so set 'target'")
        try:
            return find_target(name)
        except InputError as error:
            raise self.error("target", error.cause) from None

    def _extent(self, key: str, sizes: tuple[int, ...]) -> Coordinates:
        if not 1 <= len(sizes) <= 3 or not all(isinstance(size, int) and size >= 1 for size in sizes):
            raise self.error(key, f"'{key}' must be one to three positive whole numbers")
        return limits.in_three_axes(sizes)
