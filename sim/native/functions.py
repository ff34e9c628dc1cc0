"""`@native`: a function that Numba compiles, callable from Python and from other native functions.

Its parameters and result are `int`, `bool` or pointer classes. Integers are signed and 64 bits wide, so
a mask that includes lane 63 is negative.
"""

from __future__ import annotations

import ctypes
import functools
import typing
from collections.abc import Callable
from typing import Any, TypeVar, cast

from sim.native.structs import Pointer

Function = TypeVar("Function", bound=Callable[..., Any])


class NativeFunction:
    def __init__(self, source: Callable[..., Any], always_inline: bool) -> None:
        functools.update_wrapper(self, source)
        self.source, self.always_inline = source, always_inline
        self.symbol = f"{source.__module__}.{source.__name__}"

    @functools.cached_property
    def signature(self) -> tuple[list[type], type]:
        hints = typing.get_type_hints(self.source)
        result = hints.pop("return")
        return list(hints.values()), result

    @functools.cached_property
    def _compiled(self) -> Callable[..., int]:
        from sim.native.core import address_of

        parameters, _ = self.signature
        prototype = ctypes.PYFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * len(parameters))
        return prototype(address_of(f"{self.symbol}.entry"))

    def __call__(self, *args: Any) -> Any:
        value = self._compiled(*[arg.address if isinstance(arg, Pointer) else int(arg) for arg in args])
        result = self.signature[1]
        return None if result is type(None) else result(value)


def native(function: Function) -> Function:
    return cast(Function, NativeFunction(function, always_inline=False))


def native_inline(function: Function) -> Function:
    """As `native`, for a small hot function whose constant arguments should fold at each call."""
    return cast(Function, NativeFunction(function, always_inline=True))
