"""Compiled extensions with GPU code, which simrun cannot see run. A call that gives one GPU memory is refused."""

from __future__ import annotations

import ctypes
import functools
import importlib.machinery
import mmap
import struct
import types
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from sim.process.checked import Checked
from sim.process.gpu import Gpu

GPU_SECTIONS = {b".nv_fatbin", b".hip_fatbin", b"__nv_relfatbin"}
C_DATA: Any = ctypes.Structure.__base__
BY_REFERENCE: Any = type(ctypes.byref(ctypes.c_int()))
SECTION_TABLE, SECTION = struct.Struct("<40xQ10xHHH"), struct.Struct("<24xQQ")  # of 64-bit ELF


@functools.cache
def has_gpu_code(file: str) -> bool:
    with suppress(OSError, ValueError, struct.error), Path(file).open("rb") as stream:
        image = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        table, entry_size, _, names_entry = SECTION_TABLE.unpack_from(image)
        start, size = SECTION.unpack_from(image, table + names_entry * entry_size)
        return not GPU_SECTIONS.isdisjoint(image[start : start + size].split(b"\0"))
    return False


def _mapped_code() -> set[str]:
    fields = (
        line.split(maxsplit=5)
        for line in Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
    )
    return {each[5] for each in fields if len(each) == 6 and "x" in each[1]}


def _cuda_operators() -> set[str]:
    return set(torch._C._dispatch_get_registrations_for_dispatch_key("CUDA"))


def _is_in_python(operator: str) -> bool:
    entry = next(line for line in torch._C._dispatch_dump(operator).splitlines() if line.startswith("CUDA:"))
    return ".py:" in entry or "/dev/null" in entry


def _kept_by(data: Any) -> list[Any]:
    return list(data._objects.values()) if isinstance(data._objects, dict) else []


class _Guard:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu, self._registrations = gpu, list[Any]()
        self._mapped, self._operators = _mapped_code(), _cuda_operators()

    def _refuse(self, name: str, file: str, *_: Any, **__: Any) -> None:
        raise self._gpu.refuse(
            f"{name} runs the compiled kernels of {Path(file).name}, which simrun cannot check"
        )

    def _is_on_gpu(self, value: Any) -> bool:
        if isinstance(value, list | tuple | dict):
            return any(map(self._is_on_gpu, value.values() if isinstance(value, dict) else value))
        if isinstance(value, torch.Tensor):
            return bool(value.is_cuda)
        if isinstance(value, BY_REFERENCE):
            return self._is_on_gpu(value._obj)
        if isinstance(value, C_DATA):  # which holds addresses itself, and keeps alive what those point to
            words = memoryview(bytes(value)[: ctypes.sizeof(value) & -8]).cast("Q").tolist()
            return self._is_on_gpu(words) or self._is_on_gpu(
                [each for each in _kept_by(value) if each is not value]
            )
        if type(value).__name__ == "PyCapsule":
            return "dltensor" in repr(value)
        return isinstance(value, int) and self._gpu.memory.at(value) is not None

    def guarded(self, function: Any, name: str, file: str) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            if self._is_on_gpu((*args, *kwargs.values())):
                self._refuse(name, file)
            return function(*args, **kwargs)

        return functools.wraps(function)(call)

    def after_loading(self, file: str | None) -> str | None:
        """A library with GPU code among those that came with this one, if there is any."""
        mapped = _mapped_code()
        new, self._mapped = mapped - self._mapped, mapped
        if not (found := next(filter(has_gpu_code, [*filter(None, [file]), *sorted(new)]), None)):
            return None
        # It is named in any case, since the methods of a type that is written in C cannot be guarded.
        self._gpu.listener(
            Checked(unchecked={f"{Path(found).name} was loaded, and its kernels are not run": None})
        )
        for name in sorted(_cuda_operators() - self._operators):
            if not _is_in_python(name):
                self._registrations.append(library := torch.library.Library(name.partition("::")[0], "IMPL"))
                with warnings.catch_warnings(action="ignore"):
                    library.m.impl(name, "CUDA", functools.partial(self._refuse, name, found), False)
        self._operators = _cuda_operators()
        return found

    def wrap_module(self, module: types.ModuleType, file: str) -> None:
        for name, member in list(vars(module).items()):
            if isinstance(member, types.ModuleType) and member.__name__.startswith(f"{module.__name__}."):
                self.wrap_module(member, file)
            elif isinstance(member, type) and member.__module__ == module.__name__:
                methods = {
                    key: each for key, each in vars(member).items() if callable(each) and key[:2] != "__"
                }
                for key, method in methods.items():
                    if type(method).__name__ == "instancemethod":  # as pybind11 makes them
                        setattr(member, key, self.guarded(method.__func__, f"{name}.{key}", file))
            elif callable(member) and not isinstance(member, type):
                setattr(module, name, self.guarded(member, f"{module.__name__}.{name}", file))


def install(gpu: Gpu) -> None:
    guard, loader = _Guard(gpu), importlib.machinery.ExtensionFileLoader
    execute, open_library = loader.exec_module, ctypes.CDLL.__init__

    def exec_module(self: Any, module: types.ModuleType) -> None:
        execute(self, module)
        if file := guard.after_loading(self.path):
            guard.wrap_module(module, file)

    def open_and_guard(self: Any, name: Any, *args: Any, **kwargs: Any) -> None:
        open_library(self, name, *args, **kwargs)
        if name and (file := guard.after_loading(str(name))):
            plain = self._FuncPtr

            def call(function: Any, *values: Any) -> Any:
                return guard.guarded(functools.partial(plain.__call__, function), function.__name__, file)(
                    *values
                )

            self._FuncPtr = type("Guarded", (plain,), {"_flags_": plain._flags_, "__call__": call})

    setattr(loader, "exec_module", exec_module)  # noqa: B010 (mypy refuses to assign to a method)
    setattr(ctypes.CDLL, "__init__", open_and_guard)  # noqa: B010
