"""The host's own use of a pinned tensor, once a copy that does not block has been given it."""

from __future__ import annotations

from typing import Any

import torch
from torch._C import DispatchKeySet

from sim.device.transfers import RangeCommand
from sim.diagnosis.commands import Command
from sim.process.gpu import Gpu
from sim.state.codes import Access
from sim.torch.memory import Memory
from sim.torch.schemas import schema_of, tensors_in
from sim.torch.shim import shim
from sim.torch.views import View

KEY = "TESTING_ONLY_GenericWrapper"  # no part of PyTorch uses it
WATCHED = torch._C._dispatch_key_parse(KEY)
BEFORE_RAW_READS = "resolve_conj"  # `tolist` and `numpy` call it, and no other operator


def watch(tensor: torch.Tensor) -> None:
    for each in (tensor, tensor._base):
        if each is not None:
            shim().watch(each._cdata)


def host_operator(gpu: Gpu, memory: Memory, op: Any, *args: Any, **kwargs: Any) -> Any:
    schema, given = schema_of(op), list(tensors_in((*args, *kwargs.values())))
    with torch._C._ExcludeDispatchKeyGuard(DispatchKeySet(WATCHED)):
        result = op(*args, **kwargs)
    is_for_gpu = any(tensor.is_cuda for tensor in (*given, *tensors_in([result])))
    if is_for_gpu or (schema.only_looks and schema.base != BEFORE_RAW_READS):
        return result
    with gpu.running():
        queues = gpu.device.queues
        command = RangeCommand(queues, Command("access", None, gpu.calling_line()), queues.ordering.host)
        for tensors, flags in zip(schema.sort(args, kwargs), (Access.READ, Access.WRITE), strict=True):
            for tensor in tensors:
                if (block := memory.known(tensor)) and tensor.numel():
                    command.touch(block.made, *View(tensor, block).ranges(), flags, command.keeps)
        command.end()
    return result
