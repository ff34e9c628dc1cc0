"""Installs the simulated device as PyTorch's `cuda`, in a build with CUDA or without."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from sim.process.gpu import Gpu
from sim.process.properties import properties_of
from sim.torch import extensions, inductor, storages, streams
from sim.torch.memory import Memory
from sim.torch.operators import run_operator
from sim.torch.pinned import KEY, host_operator
from sim.torch.references import UNFUSED
from sim.torch.schemas import returns_view, schema_of
from sim.torch.shim import ANSWERER, shim

SHARED_KEYS = ("CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")
# These keep the code that all devices share, which only calls other operators.
COMPOSED = ("_to_copy", "clone", "_pin_memory", "_pack_padded_sequence")
CUDA_VERSION, HIP_VERSION = "13.0", "7.0.0"
_kept: list[object] = []  # registrations last only as long as these do


def install(gpu: Gpu) -> None:
    memory = Memory(gpu)
    answers = streams.Answers(gpu, memory)
    _kept.append(answerer := ANSWERER(answers))
    shim().install(answerer)
    gpu.current_stream, gpu.collect = shim().get_stream, memory.collect
    gpu.settle = memory.settle
    with warnings.catch_warnings(action="ignore"):  # of each kernel that is replaced
        _register_operators(gpu, memory)
    _stand_in_for_cuda(gpu, memory, answers)
    storages.install(gpu, memory)
    inductor.install(gpu)
    extensions.install(gpu)
    # Each of these leads to code that only a real GPU can run.
    torch.backends.cudnn.enabled = False
    torch.backends.mha.set_fastpath_enabled(False)
    torch._C._jit_set_texpr_fuser_enabled(False)
    torch._C._jit_override_can_fuse_on_gpu(False)
    torch.autograd.set_multithreading_enabled(False)  # so that reports name the line that called `backward`


def _register_operators(gpu: Gpu, memory: Memory) -> None:
    def kernel(name: str) -> Callable[..., Any]:
        base, _, overload = name.partition(".")
        schema = functools.cache(
            lambda: schema_of(getattr(getattr(torch.ops.aten, base), overload or "default"))
        )
        return lambda *args, **kwargs: run_operator(gpu, memory, schema(), args, kwargs)

    def names(*keys: str) -> set[str]:
        every = (name for key in keys for name in torch._C._dispatch_get_registrations_for_dispatch_key(key))
        return {name.removeprefix("aten::") for name in every if name.startswith("aten::")}

    def record_stream(tensor: torch.Tensor, stream: torch.Stream) -> None:
        if block := memory.of(tensor):
            block.is_recorded = True

    aten, fallbacks = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    _kept.extend((aten, fallbacks))
    shared = {name for name in names(*SHARED_KEYS) if name not in COMPOSED and not _is_view(name)}
    # A build without CUDA has only the schemas of the operators that need it.
    every = (name for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::"))
    lacking = {
        name.removeprefix("aten::")
        for name in every
        if not torch._C._dispatch_has_computed_kernel_for_dispatch_key(name, "CUDA")
    }
    for name in sorted((names("CUDA") | lacking | shared) - {"record_stream", *UNFUSED}):
        aten.m.impl(name, "CUDA", kernel(name), False)
    aten.m.impl("record_stream", "CUDA", record_stream, False)
    for name, unfused in UNFUSED.items():
        for key in ("CUDA", "AutogradCUDA"):
            aten.m.impl(name, key, unfused, False)
    fallbacks.fallback(functools.partial(host_operator, gpu, memory), KEY)


def _is_view(name: str) -> bool:
    base, _, overload = name.partition(".")
    return returns_view(torch._C._get_schema(f"aten::{base}", overload))


def _stand_in_for_cuda(gpu: Gpu, memory: Memory, answers: streams.Answers) -> None:
    """`torch.cuda` stays as it is, except for what it takes from native code."""
    target, properties = gpu.target, properties_of(gpu.target)

    def choose_device(index: int) -> int:
        if index > 0:
            raise RuntimeError("CUDA error: invalid device ordinal")
        return min(index, 0)

    def statistics(device: int) -> dict[str, Any]:
        memory.collect()
        sizes = {"current": gpu.held_bytes, "peak": memory.peak_bytes, "allocated": 0, "freed": 0}
        none = dict.fromkeys(sizes, 0)
        pooled = {f"{name}_bytes": sizes for name in ("allocated", "reserved", "active", "requested")}
        pooled |= dict.fromkeys(
            ("allocation", "segment", "active", "inactive_split", "inactive_split_bytes"), none
        )
        return {
            **{name: {"all": each, "large_pool": each, "small_pool": none} for name, each in pooled.items()},
            **dict.fromkeys(("oversize_allocations", "oversize_segments"), none),
            **dict.fromkeys(("num_ooms", "num_alloc_retries"), 0),
        }

    def free_and_total(device: int) -> tuple[int, int]:
        return properties.total_memory - gpu.held_bytes, properties.total_memory

    def reset_peak(device: int) -> None:
        memory.collect()
        memory.peak_bytes = gpu.held_bytes

    native: dict[str, Any] = {
        "_has_cuda": True,
        "_has_cudnn": False,
        "_accelerator_getMemoryInfo": free_and_total,
        "_cuda_getDeviceCount": lambda: 1,
        "_cuda_getDevice": lambda: 0,
        "_cuda_setDevice": choose_device,
        "_cuda_getArchFlags": lambda: target.name,
        "_cuda_synchronize": answers.synchronise,
        "_cuda_getCurrentRawStream": lambda device=0: gpu.current_stream(),
        "_cuda_getCurrentStream": lambda device: (gpu.current_stream(), 0, streams.CUDA),
        "_cuda_getDefaultStream": lambda device: (0, 0, streams.CUDA),
        "_cuda_getStreamFromExternal": lambda stream, device: (stream, 0, streams.CUDA),
        "_cuda_setStream": lambda stream_id, **_: shim().set_stream(stream_id),
        "_cuda_memoryStats": statistics,
        "_cuda_resetPeakMemoryStats": reset_peak,
        "_cuda_getAllocatorBackend": lambda: "native",
        "_cuda_cudaCachingAllocator_is_enabled": lambda: True,
        "_cuda_emptyCache": memory.collect,
        "_accelerator_emptyCache": memory.collect,
        "_accelerator_isAllocatorInitialized": lambda: True,
        "_accelerator_getDeviceStats": statistics,
        "_accelerator_resetPeakStats": reset_peak,
    }
    # There is nothing for these to act on.
    idle = [
        f"_cuda_{name}"
        for name in (
            "ipc_collect",
            "sleep",
            "setMemoryFraction",
            "clearCublasWorkspaces",
            "resetAccumulatedMemoryStats",
        )
    ]
    vars(torch._C).update(native | dict.fromkeys([*idle, "_host_emptyCache"], lambda *_: None))
    streams.Event.answers, streams.CUDAGraph.gpu = answers, gpu
    python = {
        "_initialized": True,
        "_cached_device_count": 1,
        "_is_in_bad_fork": lambda: False,
        "_nvml_based_avail": lambda: False,
        "_exchange_device": choose_device,
        "_maybe_exchange_device": functools.partial(choose_device),
        "_get_device_properties": lambda device: properties,
        "_cudart": SimpleNamespace(
            cudaMemGetInfo=free_and_total,
            cudaProfilerStart=int,
            cudaProfilerStop=int,
            cudaError=SimpleNamespace(success=0),
        ),
        "default_generators": (torch.Generator("cuda"),),
    }
    classes = {name: getattr(streams, name) for name in ("Stream", "ExternalStream", "Event", "CUDAGraph")}
    vars(torch.cuda).update(python | classes)
    vars(torch.cuda.streams).update(classes)
    vars(torch.cuda.graphs).update(
        CUDAGraph=streams.CUDAGraph,
        _graph_pool_handle=lambda: streams.CUDAGraph().pool(),
        _cuda_isCurrentStreamCapturing=lambda: gpu.is_capturing(gpu.current_stream()),
    )
    torch.cuda.nvtx._nvtx = _Silent()
    torch.version.cuda, torch.version.hip = (
        (None, torch.version.hip or HIP_VERSION)
        if target.is_amd
        else (torch.version.cuda or CUDA_VERSION, None)
    )
    torch.cuda.default_generators[0].manual_seed(torch.initial_seed())


class _Silent:
    """Marks for a profiler, of which there is none."""

    def __getattr__(self, name: str) -> Callable[..., int]:
        return lambda *_: 0
