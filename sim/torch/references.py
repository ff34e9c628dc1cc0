"""The CPU's code for an operator, mended where CUDA's computes differently or has no counterpart."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

NARROW = (torch.float16, torch.bfloat16)
# CUDA accumulates these in 32 bits. On the CPU they lose precision, or are very slow. The numbers are those of the
# results that stay 32 bits wide.
WIDENED: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(
        ("mm", "bmm", "addmm", "baddbmm", "addbmm", "mv", "addmv", "dot", "cumsum", "cumprod"), ()
    ),
    **dict.fromkeys(("convolution", "convolution_backward", "embedding_dense_backward"), ()),
    **dict.fromkeys(("native_layer_norm_backward", "native_group_norm_backward"), ()),
    **dict.fromkeys(
        ("avg_pool3d", "avg_pool3d_backward", "multi_margin_loss", "multi_margin_loss_backward"), ()
    ),
    **{f"_upsample_{kind}2d_aa{way}": () for kind in ("bilinear", "bicubic") for way in ("", "_backward")},
    **dict.fromkeys(("nll_loss_forward", "nll_loss2d_forward", "native_group_norm"), ()),
    "native_layer_norm": (1, 2),
}
OFFSET_OF_A_DRAW = 4
aten = torch.ops.aten


def _widened(op: Any, stay_wide: Sequence[int]) -> Callable[..., Any]:
    def run(*args: Any, **kwargs: Any) -> Any:
        if (dtype := args[0].dtype) not in NARROW or kwargs.get("dtype"):
            return op(*args, **kwargs)
        if op.overloadpacket in (aten.mm, aten.bmm, aten.dot) and args[1].dtype != dtype:
            return op(*args, **kwargs)  # which refuses them
        wide = op(
            *tree_map_only(torch.Tensor, _wide, args),
            **kwargs,
        )
        if isinstance(wide, torch.Tensor):
            return wide.to(dtype)
        return tuple(
            each if each is None or at in stay_wide else each.to(dtype) for at, each in enumerate(wide)
        )

    return run


def _with_result_type(op: Any) -> Callable[..., Any]:
    def run(*args: Any, out: Any = None, **kwargs: Any) -> Any:
        result = op(*(each.float() for each in args[:-1]), **kwargs).to(args[-1])
        return result if out is None else out.resize_(result.shape).copy_(result)

    return run


def _wide(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.float() if tensor.dtype in NARROW else tensor


def _softmax(op: Any) -> Callable[..., Any]:
    return lambda values, dim, stays_wide: op(_wide(values), dim, False).to(
        torch.float32 if stays_wide else values.dtype
    )


def _softmax_backward(op: Any) -> Callable[..., Any]:
    return lambda gradient, output, dim, dtype: op(
        wide := _wide(gradient), _wide(output), dim, wide.dtype
    ).to(dtype)


def _scaled_product(
    a: Any, b: Any, scale_a: Any, scale_b: Any, bias: Any = None, _: Any = None, dtype: Any = None, *__: Any
) -> Any:
    product = (a.float() * scale_a) @ (b.float() * scale_b)
    return (product if bias is None else product + bias).to(dtype or a.dtype)


REPLACED: dict[str, Callable[..., Any]] = {
    **{
        f"{name}.{overload}": _with_result_type(getattr(aten, name).default)
        for name in ("mm", "bmm", "addmm", "baddbmm")
        for overload in ("dtype", "dtype_out")
    },
    **{name: _softmax(getattr(aten, name).default) for name in ("_softmax", "_log_softmax")},
    **{
        name: _softmax_backward(getattr(aten, name).default)
        for name in ("_softmax_backward_data", "_log_softmax_backward_data")
    },
    "_scaled_mm": _scaled_product,
    **dict.fromkeys(("_use_cudnn_ctc_loss", "_use_cudnn_ctc_loss.Tensor"), lambda *_: False),
}


@functools.cache
def reference_for(op: Any) -> Callable[..., Any] | None:
    name = op.name().removeprefix("aten::")
    if name in WIDENED:
        return _widened(op, WIDENED[name])
    if name in REPLACED or torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name(), "CPU"):
        return REPLACED.get(name, op)
    decomposed: Callable[..., Any] | None = importlib.import_module("torch._decomp").decomposition_table.get(
        op
    )
    return decomposed


def draw_seed(generator: torch.Generator | None) -> int:
    """Random numbers follow from the state of a CUDA generator, although they are not those that a GPU gives."""
    generator = generator or torch.cuda.default_generators[0]
    if generator.device.type != "cuda":
        raise RuntimeError(f"Expected a 'cuda' device type for generator but found '{generator.device.type}'")
    generator.set_offset((offset := generator.get_offset()) + OFFSET_OF_A_DRAW)
    return hash((generator.initial_seed(), offset)) & 0xFFFF_FFFF


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """The CPU's generator, which is left as it was."""
    state = torch.default_generator.get_state()
    torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        torch.default_generator.set_state(state)


def attention(
    q: Any, k: Any, v: Any, mask: Any = None, dropout: float = 0.0, is_causal: bool = False, **options: Any
) -> Any:
    if mask is not None and mask.dtype == torch.bool:
        mask = torch.where(mask, 0.0, -torch.inf).to(q.dtype)
    return aten._scaled_dot_product_attention_math(q, k, v, mask, dropout, is_causal, **options)[0]


def rms_norm(x: Any, shape: Sequence[int], weight: Any = None, eps: float | None = None) -> Any:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    mean = wide.square().mean(list(range(-len(shape), 0)), keepdim=True)
    normal = wide * (mean + (torch.finfo(wide.dtype).eps if eps is None else eps)).rsqrt()
    return (normal if weight is None else normal * weight).to(x.dtype)


def _with_bias(gates: Any, bias: Any) -> Any:
    return gates if bias is None else gates + bias


def lstm_cell(
    from_input: Any, from_hidden: Any, cell: Any, input_bias: Any = None, hidden_bias: Any = None
) -> Any:
    gates = _with_bias(from_input, input_bias) + _with_bias(from_hidden, hidden_bias)
    take, keep, new, show = gates.chunk(4, 1)
    cell = keep.sigmoid() * cell + take.sigmoid() * new.tanh()
    return show.sigmoid() * cell.tanh(), cell, gates


def gru_cell(
    from_input: Any, from_hidden: Any, hidden: Any, input_bias: Any = None, hidden_bias: Any = None
) -> Any:
    x, h = _with_bias(from_input, input_bias).chunk(3, 1), _with_bias(from_hidden, hidden_bias).chunk(3, 1)
    new = (x[2] + (x[0] + h[0]).sigmoid() * h[2]).tanh()
    return new + (x[1] + h[1]).sigmoid() * (hidden - new), new


# These are fused kernels that only CUDA has, or would ask the real GPU which of those to use.
UNFUSED = {
    "scaled_dot_product_attention": attention,
    "rms_norm": rms_norm,
    "_thnn_fused_lstm_cell": lstm_cell,
    "_thnn_fused_gru_cell": gru_cell,
}
