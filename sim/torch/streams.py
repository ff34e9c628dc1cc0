"""Streams, events and graphs. Autograd and `torch.accelerator` reach the same ones through the shim."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar

import torch

from sim.common.errors import SimrunError
from sim.process.gpu import CYCLES_PER_MILLISECOND, Capture, Gpu, Marker
from sim.torch.memory import Memory
from sim.torch.shim import Question, shim

CUDA = int(torch._C._autograd.DeviceType.CUDA.value)


class Answers:
    """To the shim. An event is a small number, so it is never the address of a storage."""

    def __init__(self, gpu: Gpu, memory: Memory) -> None:
        self._gpu, self._memory, self._numbers = gpu, memory, itertools.count(1)
        self._events: dict[int, Marker] = {}
        memory.on_dropped_event = lambda event: self._events.pop(event, None)
        self._table: dict[int, Callable[[int, int], int | None]] = {
            Question.NEW_STREAM: lambda *_: gpu.new_stream(),
            Question.RECORD: self._record,
            Question.WAIT: lambda event, stream: gpu.wait(stream, self._events.get(event, Marker())),
            Question.AWAIT_EVENT: lambda event, blocks: self._await(
                self._events.get(event, Marker()), blocks
            ),
            Question.AWAIT_STREAM: lambda stream, blocks: self._await(gpu.record(stream), blocks),
            Question.AWAIT_DEVICE: lambda *_: self.synchronise(),
            Question.ELAPSED: self.nanoseconds,
            Question.IS_CAPTURING: lambda stream, _: gpu.is_capturing(stream),
            Question.PIN: lambda size, _: memory.pin(size),
            Question.IS_PINNED: lambda address, _: memory.is_pinned(address),
        }

    def __call__(self, question: int, first: int, second: int) -> int:
        with suppress(
            RuntimeError, SimrunError
        ):  # nothing can be raised through C, and the listener has heard
            return int(self._table[question](first, second) or 0)
        return 0

    def synchronise(self) -> None:
        if self._gpu.is_capturing(self._gpu.current_stream()):
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing")
        self._gpu.synchronise()
        self._memory.settle()

    def _record(self, event: int, stream: int) -> int:
        self._events[event := event or next(self._numbers)] = self._gpu.record(stream)
        return event

    def _await(self, marker: Marker, blocks: int) -> bool:
        """A query that says yes orders the host, as a wait does."""
        if not blocks and marker.event and not marker.event.has_happened:
            return False
        self._gpu.synchronise(marker)
        return True

    def start_timing(self) -> None:
        self._gpu.device.launches.is_timed = True

    def nanoseconds(self, start: int, end: int) -> int:
        return max(
            int((self._events[end].cycles - self._events[start].cycles) * 1e6 / CYCLES_PER_MILLISECOND), 1
        )


class Stream(torch.Stream):
    def __new__(cls, device: Any = None, priority: int = 0, **known: int) -> Any:
        made = super().__new__(cls, **known) if known else super().__new__(cls, torch.device("cuda", 0))
        made.priority = priority
        return made

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -3

    @property
    def cuda_stream(self) -> int:
        return int(self.stream_id)

    @property
    def _as_parameter_(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.cuda_stream)

    def record_event(self, event: Any = None) -> Any:
        (event := event or Event()).record(self)
        return event


class ExternalStream(Stream):
    def __new__(cls, stream_ptr: int, device: Any = None) -> Any:
        return super().__new__(cls, stream_id=stream_ptr, device_index=0, device_type=CUDA)


class Event(torch.Event):
    answers: ClassVar[Answers]

    def __new__(cls, enable_timing: bool = False, blocking: bool = False, *_: bool, **__: bool) -> Any:
        if enable_timing:
            cls.answers.start_timing()
        return super().__new__(cls, "cuda", enable_timing=enable_timing, blocking=blocking)

    @property
    def cuda_event(self) -> int:
        return int(self.event_id)

    def elapsed_time(self, end: torch.Event) -> float:
        if not (self.event_id and end.event_id):
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        return self.answers.nanoseconds(self.event_id, end.event_id) / 1e6


class CUDAGraph:
    gpu: ClassVar[Gpu]
    pools = itertools.count(1)

    def __init__(self, keep_graph: bool = False) -> None:
        self._capture: Capture | None = None
        self._pool = (0, next(self.pools))

    def capture_begin(self, pool: Any = None, *_: Any, **__: Any) -> None:
        if not (stream := shim().get_stream()):
            raise RuntimeError("CUDA graphs must be captured on a non-default stream.")
        self.gpu.capture, self._pool = Capture(stream, {stream: 0}), pool or self._pool

    def capture_end(self) -> None:
        capture, self.gpu.capture = self.gpu.capture, None
        if capture and not capture.is_joined:
            raise RuntimeError("CUDA error: capturing stream has unjoined work")
        self._capture = capture

    def replay(self) -> None:
        if self._capture is None:
            raise RuntimeError("Called CUDAGraph::replay without a preceding successful capture.")
        self.gpu.replay(self._capture)

    def reset(self) -> None:
        self._capture = None

    def pool(self) -> tuple[int, int]:
        return self._pool

    def instantiate(self) -> None:
        """A capture can be replayed as it is."""

    def register_generator_state(self, generator: torch.Generator) -> None:
        """Each replay draws from every generator as an ordinary call does."""
