import torch
import triton
import triton.language as tl


@triton.jit
def double_kernel(source, to, stride, BLOCK: tl.constexpr):
    at = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)) * stride
    tl.store(to + at, 2 * tl.load(source + at))


@triton.jit
def copy_kernel(source, to, BLOCK: tl.constexpr):
    tl.store(to + tl.arange(0, BLOCK), tl.load(source + tl.arange(0, BLOCK)))


@triton.jit
def last_program_wins(out):
    tl.store(out, tl.program_id(0))


def double(source, to=None, blocks=None):
    to = torch.empty_like(source) if to is None else to
    double_kernel[(blocks or len(source) // 128,)](source, to, source.stride(0), 128)
    return to


def race():
    last_program_wins[(2,)](torch.zeros(1, dtype=torch.int32, device="cuda"))


def ones(*shape, **options):
    return torch.ones(shape or 128, device="cuda", **options)
