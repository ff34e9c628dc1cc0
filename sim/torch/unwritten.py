"""Follows unwritten elements through any operator: it runs again with others in their place, to see what changes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from sim.common.findings import Finding, Kind, Place
from sim.common.locations import SourceLine
from sim.memory.allocations import Allocation
from sim.torch.schemas import tensors_in
from sim.torch.views import Mask, bits_of, differences


def poison_for(dtype: torch.dtype) -> int:
    """The byte that new memory is full of. Floats are then NaN, so a test that compares them fails."""
    return 1 if dtype == torch.bool else 0xFF


def _change(tensor: torch.Tensor, unwritten: Mask) -> None:
    """Floats go from NaN to about 1, and from anything else to NaN. Integers go to 1, or from 1 to 0."""
    elements = bits_of(tensor).numpy()
    old = elements[unwritten]
    if tensor.dtype.is_floating_point or tensor.dtype.is_complex:
        elements[unwritten] = np.where(old[:, -1:] & 0x7F == 0x7F, 0x3F, 0xFF)
    else:
        one = np.arange(tensor.element_size()) == 0
        elements[unwritten] = one & (old != one).any(axis=1, keepdims=True)


@dataclass
class Trial:
    """The other run. It changes copies of the tensors that the operator writes."""

    result: Any
    written: list[torch.Tensor]

    @staticmethod
    def run(
        call: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        unwritten: Mapping[int, Mask],
        written: Sequence[torch.Tensor],
    ) -> Trial | None:
        """`unwritten` is by the `id` of each tensor. None if the operator refuses the other values."""
        changing = {id(each): each for each in tensors_in((*args, *kwargs.values())) if id(each) in unwritten}
        changing |= {id(each): each for each in written}
        copies = {key: each.clone(memory_format=torch.contiguous_format) for key, each in changing.items()}
        for key, mask in unwritten.items():
            _change(copies[key], mask)
        args, kwargs = tree_map_only(torch.Tensor, lambda each: copies.get(id(each), each), (args, kwargs))
        try:
            return Trial(call(*args, **kwargs), [copies[id(tensor)] for tensor in written])
        except (RuntimeError, IndexError):
            return None

    def compare(self, result: Any, written: Sequence[torch.Tensor]) -> dict[int, Mask] | None:
        """What differs in each tensor, by its `id`. None if the host would see a difference, in a number or a shape."""
        ours, others = [*tensors_in([result]), *written], [*tensors_in([self.result]), *self.written]
        pairs = list(zip(ours, others, strict=False))
        if any(one.shape != other.shape for one, other in pairs) or (
            not ours and repr(result) != repr(self.result)
        ):
            return None
        masks = {id(one): differences(one, other) for one, other in pairs if one.numel()}
        return {key: mask for key, mask in masks.items() if mask.any()}


def use_by_host(source: Allocation, at: SourceLine) -> Finding:
    return Finding(
        kind=Kind.UNINITIALIZED_READ,
        message=f"nothing has written part of {source.name}, but a value that depends on it reaches the host",
        sites=[Place.of_host("reaches the host", at), *filter(None, [source.made])],
    )
