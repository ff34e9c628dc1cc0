"""Follows unwritten elements through any operator: it runs again with others in their place, to see what changes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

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


def _other_byte(dtype: torch.dtype) -> int:
    return 0x3F if dtype.is_floating_point or dtype.is_complex else 0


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
        copies = {id(tensor): tensor.contiguous().clone() for tensor in written}

        def changed(tensor: torch.Tensor) -> torch.Tensor:
            if id(tensor) in unwritten:
                if id(tensor) not in copies:
                    copies[id(tensor)] = tensor.contiguous().clone()
                bits_of(copies[id(tensor)]).numpy()[unwritten[id(tensor)]] = _other_byte(tensor.dtype)
            return copies.get(id(tensor), tensor)

        args, kwargs = tree_map_only(torch.Tensor, changed, (args, kwargs))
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
