"""PyTorch's own operators on the simulated device: run on the CPU, and checked as commands of their stream."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch._C import DispatchKey, DispatchKeySet
from torch.utils._pytree import tree_map_only

from sim.device.streams import Stream
from sim.device.transfers import WIDEST_FLAG, RangeCommand
from sim.process.gpu import Gpu
from sim.state.codes import Access
from sim.torch import schemas
from sim.torch.memory import Block, Memory
from sim.torch.pinned import WATCHED, watch
from sim.torch.references import draw_seed, reference_for, seeded
from sim.torch.schemas import Schema, tensors_in
from sim.torch.shim import shim
from sim.torch.unwritten import Trial, poison_for, use_by_host
from sim.torch.views import Mask, Ranges, View, differences

CPU, GPU = torch.device("cpu"), torch.device("cuda", 0)
LARGEST_INDEXED = 1 << 24  # past this many elements, a gather or a scatter counts as touching them all
ALREADY_DONE = DispatchKeySet(DispatchKey.AutocastCPU) | DispatchKeySet(WATCHED)
WAITING = "an operator of PyTorch behind a launch that waits for another stream is not modelled"
Touched = tuple[Block, Ranges, int]


@contextmanager
def on_cpu(tensors: Sequence[torch.Tensor]) -> Iterator[None]:
    label = shim().label
    for tensor in tensors:
        label(tensor._cdata, False)
    try:
        with (
            torch._C._AutoDispatchBelowADInplaceOrView(),
            torch._C._ExcludeDispatchKeyGuard(ALREADY_DONE),
            torch._C.DisableTorchFunction(),
            torch.no_grad(),
        ):
            yield
    finally:
        for tensor in tensors:
            label(tensor._cdata, True)


def run_operator(
    gpu: Gpu, memory: Memory, schema: Schema, args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    if (reference := reference_for(schema.op)) is None:
        raise gpu.refuse(f"{schema.op.name()} has no kernel for the CPU, so simrun cannot run it")
    if kwargs.get("pin_memory"):
        raise RuntimeError("Only dense CPU tensors can be pinned")
    with gpu.lock:
        call = Call(gpu, memory, schema, reference, args, kwargs)
        if schema.only_looks:
            return call.look()
        memory.collect()
        call.check_devices()
        if schema.base in schemas.UNWRITTEN:
            return call.allocate()
        if gpu.is_capturing(stream := gpu.current_stream()):
            return call.capture(stream)
        return call.run(gpu.stream(stream))


@dataclass
class Call:
    gpu: Gpu
    memory: Memory
    schema: Schema
    reference: Callable[..., Any]
    args: Sequence[Any]
    kwargs: dict[str, Any]
    outputs: list[torch.Tensor] = field(default_factory=list)  # a graph's, which each replay fills

    def __post_init__(self) -> None:
        self.inputs = list(tensors_in((*self.args, *self.kwargs.values())))
        self.on_gpu = [tensor for tensor in self.inputs if tensor.is_cuda]
        self.at, device = self.gpu.calling_line(), self.kwargs.get("device")
        self.stays_on_gpu = device is None or device.type == "cuda"
        if device is not None and self.stays_on_gpu:
            if device.index:
                raise RuntimeError("CUDA error: invalid device ordinal")
            self.kwargs["device"] = CPU

    def check_devices(self) -> None:
        is_mixed = self.on_gpu and any(tensor.is_cpu and tensor.dim() for tensor in self.inputs)
        if is_mixed and not self.schema.base.startswith(schemas.TAKE_HOST_TENSORS):
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu!"
            )

    def _new(self, result: Any) -> list[torch.Tensor]:
        """The result's own tensors, which from now on are on the GPU."""
        given = {id(tensor) for tensor in self.inputs}
        made = (
            [tensor for tensor in tensors_in([result]) if id(tensor) not in given]
            if self.stays_on_gpu
            else []
        )
        for tensor in made:
            shim().label(tensor._cdata, True)
        return made

    def _views(self, tensors: Sequence[torch.Tensor]) -> list[View]:
        blocks = (
            (each, self.memory.of(each) if each.is_cuda else self.memory.known(each)) for each in tensors
        )
        return [View(tensor, block) for tensor, block in blocks if block and tensor.numel()]

    def _poison(self, tensor: torch.Tensor) -> None:
        if not self.memory.known(tensor) and (block := self.memory.of(tensor, written=False)):
            block.made.contents.fill(poison_for(tensor.dtype))

    def look(self) -> Any:
        storages = [
            each
            for each in self.args
            if isinstance(each, torch.UntypedStorage) and each.device.type == "cuda"
        ]
        if self.schema.base == "set_":  # which leaves its old one behind
            storages += [tensor.untyped_storage() for tensor in self.on_gpu]
        was_empty = self.schema.base == "resize_" and not self.args[0].untyped_storage().nbytes()
        for storage in storages:
            shim().label_storage(storage._cdata, False)
        try:
            with on_cpu(self.on_gpu):
                result = self.reference(*self.args, **self.kwargs)
        finally:
            for storage in storages:
                shim().label_storage(storage._cdata, True)
        self._new(result)
        if was_empty:
            self._poison(result)
        return result

    def _check_room(self) -> None:
        """Before the host's memory is asked for a tensor that is too large."""
        if not self.inputs and "size" in self.schema.names:
            size = self.args[self.schema.names.index("size")]
            self.memory.check_room(
                math.prod(size) * (self.kwargs.get("dtype") or torch.get_default_dtype()).itemsize
            )

    def allocate(self) -> Any:
        self._check_room()
        with on_cpu(self.on_gpu):
            result = self.reference(*self.args, **self.kwargs)
        for tensor in self._new(result):
            self._poison(tensor)
        return result

    def capture(self, stream: int) -> Any:
        """Nothing runs yet. The outputs get their shapes from tensors that have no data."""
        if self._waits():
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing")
        originals: dict[int, torch.Tensor] = {}

        def without_data(tensor: torch.Tensor) -> torch.Tensor:
            stand_in = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")
            originals[id(stand_in)] = tensor
            return stand_in

        def with_data(tensor: torch.Tensor) -> torch.Tensor:
            if id(tensor) not in originals:
                self.outputs.append(
                    torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=GPU)
                )
            return originals[id(tensor)] if id(tensor) in originals else self.outputs[-1]

        with on_cpu([]):
            args, kwargs = tree_map_only(torch.Tensor, without_data, (self.args, self.kwargs))
            kwargs |= {
                key: value for key, value in (("device", "meta"), ("generator", None)) if key in kwargs
            }
            result = tree_map_only(torch.Tensor, with_data, self.reference(*args, **kwargs))
        self.gpu.submit(stream, self.run)
        return result

    def _waits(self) -> bool:
        """Whether the host waits for the stream."""
        if self.schema.base != "copy_":
            return self.schema.waits(self.args)
        to, source, *rest = self.args
        is_blocking = not (rest and rest[0])
        if not isinstance(source, torch.Tensor) or to.is_cuda == source.is_cuda:
            return False
        return is_blocking or (to.is_cpu and not self.memory.known(to))

    def _compute(self) -> Callable[..., Any]:
        if not self.schema.is_random:
            return self.reference
        generators = (
            each for each in (*self.args, *self.kwargs.values()) if isinstance(each, torch.Generator)
        )
        seed = draw_seed(next(generators, None))

        def compute(*args: Any, **kwargs: Any) -> Any:
            args, kwargs = tree_map_only(torch.Generator, lambda _: None, (args, kwargs))
            with seeded(seed):
                return self.reference(*args, **kwargs)

        return compute

    def run(self, stream: Stream) -> Any:
        gpu, base, waits = self.gpu, self.schema.base, self._waits()
        self._check_room()
        if stream.is_waiting and gpu.has_side_streams and not waits:
            raise gpu.refuse(WAITING)
        if stream.is_waiting:
            with gpu.running():
                stream.synchronise()
        read, written = self.schema.sort(self.args, self.kwargs)
        reads, compute = self._views(read), self._compute()
        doubtful = [(view, mask) for view in reads if (mask := view.unwritten()) is not None]
        is_indexed = (
            bool(reads) and reads[0].tensor is self.args[0] and self.args[0].numel() <= LARGEST_INDEXED
        )
        with on_cpu(self.on_gpu):
            before = self.args[0].clone() if is_indexed and base in schemas.SCATTERS else None
            result, unwritten = self._follow(
                compute, {id(view.tensor): mask for view, mask in doubtful}, written
            )
            chosen = self._chosen(before) if is_indexed else None
            for output, tensor in zip(self.outputs, tensors_in([result]), strict=False):
                with on_cpu([output]):
                    output.copy_(tensor)
                if unwritten and id(tensor) in unwritten:
                    unwritten[id(output)] = unwritten[id(tensor)]
        writes = self._views([*written, *(self.outputs or self._new(result))])
        source = (doubtful[0][0].block.unwritten_from or doubtful[0][0].block.made) if doubtful else None
        for view in writes:
            mask = (unwritten or {}).get(id(view.tensor)) if view.tensor.is_cuda else None
            view.mark_written(gpu.memory, mask)
            if mask is not None:
                view.block.unwritten_from = source
        with gpu.running():
            if source and unwritten is None:
                gpu.device.queues.ledger.add(use_by_host(source, self.at))
            touch = functools.partial(_touch, self._touched(reads, writes, chosen))
            stream.transfer(f"call of {base}", self.at, touch)
            if waits:
                stream.synchronise()
        for view in () if waits else (*reads, *writes):
            if view.tensor.is_cpu:
                watch(view.tensor)
        return result

    def _follow(
        self, compute: Callable[..., Any], unwritten: Mapping[int, Mask], written: Sequence[torch.Tensor]
    ) -> tuple[Any, dict[int, Mask] | None]:
        """The result, and the unwritten elements of what is written. Those are None if the host gets to see one."""
        if not unwritten:
            return compute(*self.args, **self.kwargs), {}
        if self.schema.base == "copy_":
            to, source = self.args[:2]
            return compute(*self.args, **self.kwargs), {
                id(to): np.broadcast_to(unwritten[id(source)], to.shape)
            }
        trial = Trial.run(compute, self.args, self.kwargs, unwritten, written)
        result = compute(*self.args, **self.kwargs)
        return result, trial.compare(result, written) if trial else {}

    def _chosen(self, before: torch.Tensor | None) -> np.ndarray | None:
        """The elements of the first argument that a gather read, or that a scatter changed."""
        table = self.args[0]
        if before is not None:
            return np.flatnonzero(differences(before, table))
        if self.schema.base not in schemas.GATHERS or "out" in self.kwargs:
            return None
        places = torch.arange(table.numel(), dtype=torch.int32).view(table.shape)
        return np.asarray(self.reference(places, *self.args[1:], **self.kwargs).numpy(), np.int64).reshape(-1)

    def _touched(self, reads: list[View], writes: list[View], chosen: np.ndarray | None) -> list[Touched]:
        def ranges(view: View) -> Ranges:
            return (
                view.ranges_of(chosen)
                if chosen is not None and view.tensor is self.args[0]
                else view.ranges()
            )

        changed = {id(view.tensor) for view in writes}
        touched = [
            (view.block, ranges(view), int(Access.READ)) for view in reads if id(view.tensor) not in changed
        ]
        for view in writes:
            flags = Access.WRITE
            if self.schema.base in schemas.ATOMIC:
                flags |= Access.STRONG | Access.UPDATES
            elif view.tensor.numel() * view.tensor.element_size() <= WIDEST_FLAG:
                flags |= Access.STRONG | Access.COPY
            touched.append((view.block, ranges(view), flags))
        return touched


def _touch(touched: Sequence[Touched], command: RangeCommand) -> None:
    for block, (starts, size), flags in touched:
        command.touch(block.made, starts, size, flags)
