"""A launch: its shape, its arguments, and where its objects lie in memory."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.common.errors import Unsupported
from sim.common.findings import Coordinates
from sim.program.builder import ProgramTooLarge
from sim.program.past import Past
from sim.program.targets import Target
from sim.program.values import LocalObject
from sim.state.codes import FIRST_GLOBAL_WINDOW, WINDOW_COUNT, WINDOW_MIDDLE, WINDOW_SHIFT, Space

LARGEST_OBJECT = (1 << 31) - 1
RESERVED_SHARED = "the driver's shared memory"  # the name of the object that CUDA keeps for itself
MOST_PRIVATE_BYTES = 1 << 20


@dataclass(frozen=True)
class Scalar:
    name: str
    value: int | float
    line: int | None = None  # in the scenario
    dtype: np.dtype[Any] | None = None  # for when the parameter does not say


@dataclass(frozen=True)
class TensorMap:
    box: tuple[int, ...]
    swizzle: int = 0


@dataclass(frozen=True, eq=False)
class Buffer:
    name: str
    contents: NDArray[Any]  # at launch; a run never changes it
    initialised: bool = True
    tensor_map: TensorMap | None = None
    line: int | None = None


@dataclass(frozen=True)
class SharedBytes:
    name: str
    size: int
    line: int | None = None


@dataclass(frozen=True)
class Alias:
    """A second pointer into a buffer."""

    name: str
    buffer: str
    offset: int = 0  # in bytes
    line: int | None = None


@dataclass(frozen=True)
class Struct:
    """A struct, an array or a vector that is passed by value."""

    name: str
    fields: tuple[Argument, ...]
    offsets: dict[str, int] = field(default_factory=dict)  # of the fields that do not lie where C puts them
    line: int | None = None


Argument = Scalar | Buffer | SharedBytes | Alias | Struct


def leaves(arguments: Iterable[Argument]) -> Iterator[Argument]:
    """The arguments, with each struct replaced by its fields."""
    for argument in arguments:
        yield from leaves(argument.fields) if isinstance(argument, Struct) else [argument]


@dataclass(frozen=True)
class Launch:
    kernel: str
    target: Target
    wave_size: int
    grid: Coordinates
    block: Coordinates
    arguments: tuple[Argument, ...]
    cluster: Coordinates = (1, 1, 1)
    shared_bytes: int = 0
    resident_workgroups: int | None = None
    ir: Path = Path()
    module: Hashable = None  # launches with the same one share its variables
    past: Past | None = None  # what earlier launches left
    has_dependent: bool | None = None  # whether the next launch may overlap this one; None if there is none

    @property
    def index(self) -> int:
        return self.past.launches if self.past else 0

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    @property
    def waves(self) -> int:
        return -(-self.threads // self.wave_size)

    @property
    def cluster_size(self) -> int:
        return math.prod(self.cluster)

    @property
    def clusters(self) -> Coordinates:
        x, y, z = (groups // size for groups, size in zip(self.grid, self.cluster, strict=True))
        return x, y, z

    def workgroup_at(self, index: int) -> Coordinates:
        """The coordinates of a workgroup. The engine numbers them cluster by cluster."""
        cluster = _coordinates(index // self.cluster_size, self.clusters)
        inside = _coordinates(index % self.cluster_size, self.cluster)
        x, y, z = (c * size + i for c, size, i in zip(cluster, self.cluster, inside, strict=True))
        return x, y, z

    def thread_at(self, index: int) -> Coordinates:
        return _coordinates(index, self.block)


def _coordinates(index: int, extent: Coordinates) -> Coordinates:
    return index % extent[0], index // extent[0] % extent[1], index // (extent[0] * extent[1])


@dataclass(eq=False)
class GlobalObject:
    name: str
    address: int
    contents: NDArray[Any]
    initialised: bool = True
    read_only: bool = False
    checked: bool = True  # for races


@dataclass
class MemoryMap:
    globals: list[GlobalObject] = field(default_factory=list)
    buffers: dict[str, GlobalObject] = field(default_factory=dict)  # those that are arguments
    locals: list[LocalObject] = field(default_factory=list)
    shared_bytes: int = 0
    private_bytes: int = 0
    stack_top: int = 0  # where the next private object goes; a returning call lowers it again
    module: Hashable = None
    variables: dict[tuple[Hashable, str], GlobalObject] = field(default_factory=dict)

    @staticmethod
    def at_start_of(launch: Launch) -> MemoryMap:
        """Earlier launches' objects keep their addresses, since memory may hold pointers to them."""
        if not launch.past:
            return MemoryMap(module=launch.module)
        before = launch.past.memory
        return MemoryMap(
            list(before.globals), dict(before.buffers), module=launch.module, variables=dict(before.variables)
        )

    def add_variable(self, name: str, size: int, initialised: bool, read_only: bool) -> GlobalObject:
        """A module's variable, which all launches from that file share."""
        key = self.module, name
        if key not in self.variables:
            self.variables[key] = self.add_global(name, np.zeros(size, np.uint8), initialised, read_only)
        return self.variables[key]

    def add_global(
        self, name: str, contents: NDArray[Any], initialised: bool = True, read_only: bool = False
    ) -> GlobalObject:
        window = FIRST_GLOBAL_WINDOW + len(self.globals)
        if window == WINDOW_COUNT:
            raise Unsupported(f"a launch can have at most {len(self.globals)} global objects")
        self.globals.append(
            GlobalObject(name, window << WINDOW_SHIFT | WINDOW_MIDDLE, contents, initialised, read_only)
        )
        return self.globals[-1]

    def add_constant(self, name: str, contents: bytes) -> GlobalObject:
        return self.add_global(name, np.frombuffer(contents, np.uint8), read_only=True)

    def add_buffer(self, buffer: Buffer) -> GlobalObject:
        if buffer.name not in self.buffers:
            self.buffers[buffer.name] = self.add_global(buffer.name, buffer.contents, buffer.initialised)
        return self.buffers[buffer.name]

    def add_shared(
        self, name: str, size: int, align: int, element_bytes: int = 1, at: int | None = None
    ) -> LocalObject:
        offset = self.shared_bytes + -self.shared_bytes % align if at is None else at
        self.shared_bytes = max(self.shared_bytes, offset + size)
        self.locals.append(LocalObject(name, Space.SHARED, offset, size, element_bytes))
        return self.locals[-1]

    def add_private(self, name: str, size: int, align: int, element_bytes: int = 1) -> LocalObject:
        offset = max(self.stack_top, 1)  # unoptimised code compares pointers with null
        offset += -offset % align
        if offset + size > MOST_PRIVATE_BYTES:
            raise ProgramTooLarge(f"a thread can have at most {MOST_PRIVATE_BYTES:,} bytes of private memory")
        self.stack_top = offset + size
        self.private_bytes = max(self.private_bytes, self.stack_top)
        self.locals.append(LocalObject(name, Space.PRIVATE, offset, size, element_bytes))
        return self.locals[-1]

    def global_at(self, address: int) -> GlobalObject | None:
        index = (address >> WINDOW_SHIFT) - FIRST_GLOBAL_WINDOW
        return self.globals[index] if 0 <= index < len(self.globals) else None
