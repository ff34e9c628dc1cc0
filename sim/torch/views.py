"""Which bytes of its storage a tensor is, and which of those something has written."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from sim.memory.allocations import GlobalMemory
from sim.memory.unwritten import set_written, set_written_from
from sim.native.structs import I64s
from sim.torch.memory import Block

Mask = NDArray[np.bool_]
Ranges = tuple[NDArray[np.int64], int]  # ascending starts, and the size of each


@dataclass(slots=True)
class View:
    tensor: torch.Tensor
    block: Block

    @property
    def _first(self) -> int:
        return int(self.tensor.storage_offset() * self.tensor.element_size())

    @property
    def _strides(self) -> list[int]:
        return [stride * self.tensor.element_size() for stride in self.tensor.stride()]

    def ranges(self) -> Ranges:
        size, starts = self.tensor.element_size(), np.array([self._first])
        if self.tensor.is_contiguous():
            return starts, size * self.tensor.numel()
        for stride, count in sorted(zip(self._strides, self.tensor.shape, strict=True)):
            if stride <= size:
                size += (count - 1) * stride
            else:
                starts = (np.arange(count)[:, None] * stride + starts).reshape(-1)
        return np.sort(starts), size

    def ranges_of(self, chosen: NDArray[np.int64]) -> Ranges:
        """Of some elements, by their places in row-major order."""
        index = np.unravel_index(chosen, self.tensor.shape or (1,))
        offsets = sum((at * stride for at, stride in zip(index, self._strides, strict=False)), 0 * chosen)
        return np.unique(self._first + offsets), self.tensor.element_size()

    def _written_bytes(self) -> tuple[int, Mask, Mask]:
        """Where a stretch that holds the tensor starts, its bits, and the same by element and byte."""
        extent, shape, strides, size = (
            self.block.made.extent,
            self.tensor.shape,
            self._strides,
            self.tensor.element_size(),
        )
        start, end = (
            self._first & -64,
            self._first + size + sum((n - 1) * s for n, s in zip(shape, strides, strict=True)),
        )
        if extent.written:
            words = extent.written.view(end + 63 >> 6)[start >> 6 :]
            bits = np.unpackbits(words.view(np.uint8), count=end - start, bitorder="little").view(bool)
        else:
            bits = np.full(end - start, not extent.unwritten)
        return start, bits, np.ndarray((*shape, size), bool, bits, self._first - start, (*strides, 1))

    def unwritten(self) -> Mask | None:
        """The elements with a byte that nothing has written, if there are any."""
        extent = self.block.made.extent
        if not extent.unwritten:
            return None
        if extent.unwritten == extent.size:
            return np.ones(self.tensor.shape, bool)
        written = self._written_bytes()[2]
        return None if written.all() else np.asarray(~written.all(-1))

    def mark_written(self, memory: GlobalMemory, but: Mask | None = None) -> None:
        extent, tensor = self.block.made.extent, self.tensor
        if but is None and not extent.unwritten:
            return
        if but is None and tensor.is_contiguous():
            set_written(memory.store, extent, self._first, tensor.numel() * tensor.element_size())
            return
        start, bits, by_element = self._written_bytes()
        by_element[...] = True if but is None else ~but[..., None]
        words = np.packbits(np.pad(bits, (0, -bits.size % 64)), bitorder="little")
        set_written_from(memory.store, extent, start, bits.size, I64s(words.ctypes.data), 0)


def bits_of(tensor: torch.Tensor) -> torch.Tensor:
    """With one more dimension, for the bytes of each element. It is a copy unless the tensor is contiguous."""
    flat = tensor.resolve_conj().resolve_neg().contiguous().view(-1)
    return flat.as_strided(flat.shape, (1,)).view(torch.uint8).view(*tensor.shape, tensor.element_size())


def differences(one: torch.Tensor, other: torch.Tensor) -> Mask:
    """Element by element, and bit for bit."""
    return np.asarray((bits_of(one) != bits_of(other)).any(-1).numpy())
