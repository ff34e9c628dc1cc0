"""The methods of tensors and storages that would show a host address, or ask the real allocator."""

from __future__ import annotations

from typing import Any

import torch

from sim.process.gpu import Gpu
from sim.torch.memory import Memory
from sim.torch.pinned import watch
from sim.torch.shim import storages_on_cpu
from sim.torch.unwritten import poison_for

PYTHON_KEY = torch._C.DispatchKey.Python  # of fake tensors and of wrappers, which have no bytes of their own


def install(gpu: Gpu, memory: Memory) -> None:
    tensor_address, base = torch._C.TensorBase.data_ptr, torch._C.StorageBase

    def data_ptr(self: torch.Tensor) -> int:
        address: int = tensor_address(self)
        if address and self.is_cuda and not torch._C._dispatch_keys(self).has(PYTHON_KEY):
            with gpu.lock:
                if block := memory.of(self):
                    return block.made.address + address - block.start
        elif address and memory.is_pinned(address):
            watch(self)  # a kernel may be about to use it
        return address

    def storage_data_ptr(self: torch.UntypedStorage) -> int:
        start: int = base.data_ptr(self)
        block = memory.of_storage(self, start) if start and self.device.type == "cuda" else None
        return block.made.address if block else start

    def new_storage(cls: type, *args: Any, device: Any = None, **kwargs: Any) -> Any:
        if device is None or torch.device(device).type != "cuda":
            return base.__new__(cls, *args, **kwargs, **({} if device is None else {"device": device}))
        make = torch.tensor if args and not isinstance(args[0], int) else torch.empty
        return make(*(args or [0]), dtype=torch.uint8, device=device).untyped_storage()

    def resize_storage(self: torch.UntypedStorage, size: int) -> torch.UntypedStorage:
        if self.device.type != "cuda":
            return base.resize_(self, size)
        kept = min(size, self.nbytes())
        with storages_on_cpu([self]):
            base.resize_(self, size)
        memory.add_unwritten(self, base.data_ptr(self), poison_for(torch.uint8), kept)
        return self

    torch.Tensor.data_ptr = data_ptr
    torch.UntypedStorage.data_ptr, torch.UntypedStorage.resize_ = storage_data_ptr, resize_storage
    torch.UntypedStorage.__new__ = staticmethod(new_storage)
