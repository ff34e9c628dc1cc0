"""MFMA, WMMA and their sparse forms: D = A B + C across a wave, all of whose lanes must take part.

Shapes and types come from the name. Products are summed in order of k, as floats, doubles or 32-bit integers;
chips may round differently.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sim.common.errors import Unsupported
from sim.isa import floats, integers, small_floats
from sim.isa.amd.formats import SMALL, WIDE, split, unpack_floats, unpack_integers
from sim.isa.amd.matrix_layouts import (
    Layout,
    broadcast_blocks,
    factor_layout,
    mfma_accumulator,
    regroup_lanes,
    wmma_accumulator,
)
from sim.isa.emitter import Emitter
from sim.isa.floats import F32, F64
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.program.values import Value, Values
from sim.readers.llvm.model import Literal
from sim.readers.llvm.types import BOOL, Int
from sim.state.codes import Meets, Product

ELEMENT = r"f8f6f4|[bx]?f(?:16|32|64|8|4)|fp8|iu?[48]"
NAME = re.compile(rf"(scale(?:16)?\.)?(\w+)\.(\d+)x(\d+)x(\d+)\.?({ELEMENT})(?:\.(fp8|bf8))?(?:\.|$)")
PRODUCTS = {"i32": Product.I32, "f64": Product.F64}
SCALE_FORMATS = {0: small_floats.decode_scale, 2: lambda code: small_floats.decode(code & 0x7F, SMALL["fp8"])}


@dataclass(frozen=True)
class MatrixShape:
    scaled: bool
    result: str
    rows: int
    columns: int
    depth: int
    a: str
    b: str

    @staticmethod
    def of(call: Intrinsic, rest: str) -> MatrixShape:
        if not (found := NAME.match(rest)):
            raise Unsupported(call.name)
        scaled, result, rows, columns, depth, a, b = found.groups()
        a = "fp4" if a == "f4" else a
        return MatrixShape(bool(scaled), result, int(rows), int(columns), int(depth), a, b or a)

    def with_formats(self, a: int, b: int) -> MatrixShape:
        names = list(SMALL)
        return replace(self, a=names[a], b=names[b])


@dataclass(frozen=True)
class Factor:
    """A, or B transposed."""

    elements: Values
    layout: Layout

    @property
    def coordinates(self) -> tuple[Layout, Layout]:
        """The row and the k of each place in the layout."""
        _, rows, depth = self.layout.shape
        return np.arange(rows)[:, None], np.arange(depth)


def _unpack(b: Emitter, values: Values, name: str, signs: bool = True) -> Values:
    if name.startswith("i"):
        return unpack_integers(values, int(name[-1]), signs)
    if name == "xf32":
        return tuple(x & -(1 << small_floats.TF32_DROPPED_BITS) for x in values)
    return unpack_floats(b.target, values, name)


def _factor(b: Emitter, elements: Values, rows: int, depth: int, blocks: int = 1, run: int = 0) -> Factor:
    if not elements or depth % len(elements) or depth // len(elements) * rows * blocks > b.wave_size:
        raise ValueError(f"its operands do not fit a wave of {b.wave_size} lanes")
    return Factor(elements, factor_layout(b.wave_size, blocks, rows, depth, len(elements), run or depth))


def _mixed_factor(b: Emitter, values: Values, name: str, rows: int, depth: int) -> Factor:
    """An operand of an instruction that mixes widths, where the order along k shows. It may have spare words."""
    elements = unpack_floats(b.target, values, name)[: rows * depth // b.wave_size]
    return _factor(b, elements, rows, depth, run=16 if SMALL[name].bits == 8 else 32)


def _scaled(b: Emitter, factor: Factor, scales: Sequence[Value], sources: Layout) -> Factor:
    """Multiply each element by the scale that `sources`, a layout like the factor's, names for it."""
    table = np.zeros((len(factor.elements), b.wave_size), int)
    table.flat[factor.layout] = sources
    distinct, which = np.unique(table, axis=0, return_inverse=True)
    fetched = b.rearrange(scales, distinct)
    pairs = zip(factor.elements, which.ravel(), strict=True)
    return replace(factor, elements=tuple(floats.arithmetic("fmul", F32, x, fetched[at]) for x, at in pairs))


def _is_literal_zero(call: Intrinsic, index: int) -> bool:
    return isinstance(call.instruction.operands[index], Literal) and call[index].equals(0)


def _expanded(elements: Values, positions: Value) -> Values:
    """A sparse A in full: each pair of elements lies at two of four places, given by two bits each."""
    dense: list[Value] = []
    for at in range(0, len(elements), 2):
        first, second = (positions.resize(32) >> 2 * (at + side) & 3 for side in range(2))
        dense += [
            first.eq(p).select(elements[at], second.eq(p).select(elements[at + 1], 0)) for p in range(4)
        ]
    return tuple(dense)


def _negated(values: Values, wanted: int) -> Values:
    return tuple(x ^ (wanted & 1) << x.bits - 1 for x in values)


def _multiply(
    b: Emitter, shape: MatrixShape, left: Factor, right: Factor, c: Values, layout: Layout
) -> Values:
    if len(c) * b.wave_size != layout.size:
        raise ValueError(f"its accumulator does not fit a wave of {b.wave_size} lanes")
    return b.matrix_product(
        [left.elements, right.elements, c],
        [left.layout, right.layout.transpose(0, 2, 1), layout],
        PRODUCTS.get(shape.result, Product.F32),
        Meets.ALIGNED,
    )


@intrinsic("llvm.amdgcn.mfma.*")
def _mfma(call: Intrinsic, rest: str) -> Result:
    b, shape, c = call.b, MatrixShape.of(call, rest), call.args[2]
    size, blocks = shape.rows, len(c) * 64 // shape.rows**2
    if shape.scaled:
        shape = shape.with_formats(call.immediate(3), call.immediate(4))
        left, right = (_mfma_scaled_factor(call, shape, side) for side in range(2))
        return _multiply(b, shape, left, right, c, mfma_accumulator(1, size, 32))
    cbsz, abid, blgp = (call.immediate(index) for index in range(3, 6))
    x, y = _unpack(b, call.args[0], shape.a), _unpack(b, call.args[1], shape.b)
    if c[0].bits == F64.bits:  # from gfx940, blgp negates the operands
        signs, cbsz, blgp = blgp * (b.target.version >= 0x940), 0, 0
        x, y, c = _negated(x, signs), _negated(y, signs >> 1), _negated(c, signs >> 2)
    left, right = (_factor(b, elements, size, shape.depth, blocks) for elements in (x, y))
    left = replace(left, layout=broadcast_blocks(left.layout, cbsz, abid))
    right = replace(right, layout=regroup_lanes(right.layout, blgp))
    return _multiply(b, shape, left, right, c, mfma_accumulator(blocks, size, c[0].bits))


def _mfma_scaled_factor(call: Intrinsic, shape: MatrixShape, side: int) -> Factor:
    """Each group of lanes has the scales of 32 places along k. Two literal zeros mean no scaling."""
    factor = _mixed_factor(call.b, call.args[side], (shape.a, shape.b)[side], shape.rows, shape.depth)
    if _is_literal_zero(call, 6) and _is_literal_zero(call, 8):
        return factor
    scale = small_floats.decode_scale(call[6 + 2 * side] >> 8 * (call.immediate(5 + 2 * side) & 3))
    row, k = factor.coordinates
    return _scaled(call.b, factor, [scale], k // 32 * shape.rows + row)


@intrinsic("llvm.amdgcn.smfmac.*")
def _sparse_mfma(call: Intrinsic, rest: str) -> Result:
    b, shape = call.b, MatrixShape.of(call, rest)
    x, y = _unpack(b, call.args[0], shape.a), _unpack(b, call.args[1], shape.b)
    sets = split(call.args[3], 2 * len(x))
    positions = sets[0 if call.immediate(4) & 3 else call.immediate(5) % len(sets)]
    left = _factor(b, _expanded(x, positions), shape.rows, shape.depth)
    right = _factor(b, y, shape.rows, shape.depth, run=8 if shape.b in WIDE else 16)
    return _multiply(b, shape, left, right, call.args[2], mfma_accumulator(1, shape.rows, 32))


def _wmma_scaled_factor(
    call: Intrinsic, shape: MatrixShape, side: int, values: Values, controls: int
) -> Factor:
    """A row's lane has all its scales. The arguments at `controls` are its half of the wave, their type and them."""
    b, name, rows = call.b, (shape.a, shape.b)[side], (shape.rows, shape.columns)[side]
    words = len(values) * 16 // rows
    tiles = [
        _mixed_factor(b, values[at : at + words], name, 16, shape.depth)
        for at in range(0, len(values), words)
    ]
    layouts = [tile.layout + index * tile.layout.size for index, tile in enumerate(tiles)]
    factor = Factor(tuple(x for tile in tiles for x in tile.elements), np.concatenate(layouts, axis=1))
    if not shape.scaled or _is_literal_zero(call, controls + 2):
        return factor
    if call.immediate(controls + 1) not in SCALE_FORMATS:
        raise Unsupported(f"{call.name} with scales of format {call.immediate(controls + 1)}")
    scales = [SCALE_FORMATS[call.immediate(controls + 1)](code) for code in split(call.args[controls + 2], 8)]
    row, k = factor.coordinates
    half = 16 * (call.immediate(controls) & 1) if rows == 16 else 0
    return _scaled(b, factor, scales, k * len(scales) // shape.depth * b.wave_size + half + row)


@intrinsic("llvm.amdgcn.{wmma,swmmac}.*")
def _wmma(call: Intrinsic, family: str, rest: str) -> Result:
    """A and B may each follow a sign, a negation or a format, and C may follow a modifier."""
    b, shape, is_sparse = call.b, MatrixShape.of(call, rest), family == "swmmac"
    has_modes = call.type_of(0) == BOOL or shape.a == "f8f6f4"
    modes = (call.immediate(0), call.immediate(2)) if has_modes else (0, 0)
    values, after_b = (call.args[1:4:2], 4) if has_modes else (call.args[:2], 2)
    modifier = call.immediate(after_b) if call.type_of(after_b) == Int(16) else 0
    c_at = after_b + (call.type_of(after_b) == Int(16))
    if shape.a in ("f8f6f4", "fp4"):
        shape = shape.with_formats(*modes) if has_modes else shape
        left, right = (_wmma_scaled_factor(call, shape, n, values[n], c_at + 1 + 3 * n) for n in range(2))
    else:
        x, y = (_unpack(b, values[n], (shape.a, shape.b)[n], bool(modes[n])) for n in range(2))
        if shape.result != "i32":
            x, y = _negated(x, modes[0]), _negated(y, modes[1])
        if is_sparse and (b.target.version >= 0x1250 or 2 * len(x) != len(y)):
            raise Unsupported(f"{call.name} on {b.target.name} in waves of {b.wave_size}")
        x = _expanded(x, call[c_at + 1]) if is_sparse else x
        left, right = (_factor(b, elements, 16, shape.depth) for elements in (x, y))
    layout, c = wmma_accumulator(b.target.generation, b.wave_size, shape.rows), call.args[c_at]
    if shape.result == "i32":
        has_clamp = is_sparse or len(call.args) - c_at != 3  # two flags after C are only hints for reuse
        if not (has_clamp and call.immediate(len(call.args) - 1)):
            return _multiply(b, shape, left, right, c, layout)
        products = _multiply(b, shape, left, right, call.context.zeros(call.result_type), layout)
        return [integers.saturating("add", p, q, True) for p, q in zip(products, c, strict=True)]
    result = WIDE[shape.result.removesuffix("f32") or "f32"]
    # gfx11 keeps a 16-bit accumulator in one half of each register.
    used = slice(call.immediate(3), None, 2) if b.target.generation == 11 and result != F32 else slice(None)
    addends = tuple(x if x.bits == F32.bits else floats.convert(x, result, F32) for x in c[used])
    addends = _negated(tuple(floats.absolute(x, F32) if modifier & 2 else x for x in addends), modifier)
    d = list(c)
    d[used] = [floats.convert(x, F32, result) for x in _multiply(b, shape, left, right, addends, layout)]
    return d
