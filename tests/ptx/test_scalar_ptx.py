"""Scalar instructions against the PTX ISA's definitions, written with Python's integers and NumPy."""

import ml_dtypes
import numpy as np
import pytest

from sim.api import run

LANES = 128
EDGES = [0, 1, 2, 7, 8, 16, 31, 32, 33, 63, 64, 255, 0x7FFF, 0x8000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]
REALS = [0.0, -0.0, 0.5, 1.5, -2.5, 1.0, 1e-40, -1e-40, 448.0, 1e5, 3e9, -3e9, np.inf, -np.inf, np.nan]


def execute(snippets, inputs):
    """What each snippet leaves in `d`, given a row of inputs for each of `a`, `b` and `c`."""
    loads = "".join(f"ld.global.b32 {name}, [from + {4 * LANES * row}];" for row, name in enumerate("abc"))
    body = "\n".join(
        f"{{ {text}; st.global.b32 [to + {4 * LANES * i}], d; }}" for i, text in enumerate(snippets)
    )
    text = f""".version 9.0
    .target sm_100a
    .address_size 64
    .entry k(.param .u64 in, .param .u64 out) {{
      .reg .b32 a, b, c, d, e; .reg .b16 h, g; .reg .b64 from, to, w; .reg .pred p, q;
      ld.param.u64 from, [in]; ld.param.u64 to, [out]; mov.u32 e, %tid.x;
      mad.wide.u32 from, e, 4, from; mad.wide.u32 to, e, 4, to;
      {loads}
      {body}
    }}"""
    result = run(
        text, {"in": inputs, "out": np.zeros((len(snippets), LANES), np.uint32)}, grid=1, block=LANES
    )
    result.assert_clean()
    return dict(zip(snippets, result.buffers["out"], strict=True))


def mixed(special, ordinary):
    rng = np.random.default_rng(0)
    return np.where(rng.random((3, LANES)) < 0.5, rng.choice(special, (3, LANES)), ordinary(rng))


WORDS = mixed(EDGES, lambda rng: rng.integers(0, 1 << 32, (3, LANES))).astype(np.uint32)
FLOATS = mixed(REALS, lambda rng: rng.normal(0, 20, (3, LANES))).astype(np.float32)


def s(x, bits=32):
    return (x + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def clip(x, low, high):
    return max(low, min(high, x))


def parts(x, bits=8):
    return [x >> low & (1 << bits) - 1 for low in range(0, 32, bits)]


def joined(items, bits=8):
    return sum(x % (1 << bits) << bits * i for i, x in enumerate(items))


def bfe(a, start, length):
    sign = a >> min(start + length - 1, 31) & 1 if length else 0
    return joined([a >> start + i & 1 if i < length and start + i < 32 else sign for i in range(32)], 1)


def fns(mask, base, offset):
    path = range(base, 32) if offset > 0 else range(base, -1, -1) if offset else [base]
    found = [i for i in path if mask >> i & 1][max(abs(offset) - 1, 0) :]
    return found[0] if found else -1


def prmt(a, b, c):
    chosen = [((parts(a) + parts(b))[n & 7], n & 8) for n in parts(c, 4)[:4]]
    return joined([-(byte >> 7) if replicates else byte for byte, replicates in chosen])


INTEGER = {
    "add.sat.s32 d, a, b": lambda a, b, c: clip(s(a) + s(b), -(2**31), 2**31 - 1),
    "add.s16x2 d, a, b": lambda a, b, c: joined([a + b, (a >> 16) + (b >> 16)], 16),
    "add.cc.u32 e, a, b; addc.cc.u32 e, c, 0; addc.u32 d, a, 0": lambda a, b, c: (
        a + (c + (a + b >> 32) >> 32)
    ),
    "sub.cc.u32 e, a, b; subc.u32 d, c, a": lambda a, b, c: c - a - (a < b),
    # ptxas makes each of these an IADD3 of `~y`, with one predicate as the carry of sums and differences alike.
    "sub.cc.u32 e, a, b; addc.u32 d, c, 0": lambda a, b, c: c + (a >= b),
    "sub.cc.u32 e, a, 0; addc.u32 d, c, 0": lambda a, b, c: c + 1,
    "add.cc.u32 e, a, b; subc.u32 d, c, a": lambda a, b, c: c + ~a + (a + b >> 32),
    "sub.cc.u32 e, a, b; subc.cc.u32 e, c, a; addc.u32 d, 0, 0": lambda a, b, c: (c, a) >= (a, b),
    "add.cc.u32 e, a, b; subc.cc.u32 e, c, c; addc.u32 d, 0, 0": lambda a, b, c: a + b >> 32,
    "sub.cc.s32 e, a, b; madc.lo.s32 d, a, b, c": lambda a, b, c: a * b + c + (a >= b),
    "mad.lo.cc.u32 e, a, b, c; subc.u32 d, 0, 0": lambda a, b, c: (a * b % 2**32 + c >> 32) - 1,
    "mov.b64 w, {a, b}; sub.cc.u64 w, w, 64; addc.u32 d, 0, 0": lambda a, b, c: (b, a) >= (0, 64),
    "mad.lo.cc.u32 e, a, b, c; madc.hi.u32 d, a, b, 0": lambda a, b, c: a * b + c >> 32,
    "mul.hi.s32 d, a, b": lambda a, b, c: s(a) * s(b) >> 32,
    "mul.wide.s32 w, a, b; mul.hi.u64 w, w, w; mov.b64 {_, d}, w": lambda a, b, c: (
        (s(a) * s(b) % 2**64) ** 2 >> 96
    ),
    "mad24.hi.s32 d, a, b, c": lambda a, b, c: (s(a, 24) * s(b, 24) >> 16) + c,
    "div.s32 d, a, -7": lambda a, b, c: int(s(a) / -7),
    "rem.s32 d, a, 7": lambda a, b, c: s(a) - 7 * int(s(a) / 7),
    "min.relu.s32 d, a, b": lambda a, b, c: max(0, min(s(a), s(b))),
    "sad.s32 d, a, b, c": lambda a, b, c: abs(s(a) - s(b)) + c,
    "dp4a.s32.u32 d, a, b, c": lambda a, b, c: (
        c + sum(s(x, 8) * y for x, y in zip(parts(a), parts(b), strict=True))
    ),
    "dp2a.hi.u32.s32 d, a, b, c": lambda a, b, c: c + a % 65536 * s(b >> 16, 8) + (a >> 16) * s(b >> 24, 8),
    "shl.b32 d, a, b": lambda a, b, c: a << min(b, 32),
    "shr.s32 d, a, b": lambda a, b, c: s(a) >> b,
    "shf.l.clamp.b32 d, a, b, c": lambda a, b, c: (b << 32 | a) << min(c, 32) >> 32,
    "shf.r.wrap.b32 d, a, b, c": lambda a, b, c: (b << 32 | a) >> c % 32,
    "bfe.s32 d, a, b, c": lambda a, b, c: bfe(a, b % 256, c % 256),
    "bfe.u32 d, a, b, c": lambda a, b, c: a >> b % 256 & (1 << c % 256) - 1,
    "bfi.b32 d, a, b, c, 9": lambda a, b, c: b & ~(511 << c % 256) | a % 512 << c % 256,
    "bfind.s32 d, a": lambda a, b, c: max(s(a), ~s(a)).bit_length() - 1,
    "bfind.shiftamt.u32 d, a": lambda a, b, c: 32 - a.bit_length() if a else -1,
    "and.b32 e, b, 31; bfe.s32 d, c, 0, 4; fns.b32 d, a, e, d": lambda a, b, c: fns(a, b % 32, s(c, 4)),
    "bmsk.clamp.b32 d, a, b": lambda a, b, c: (1 << min(b, 32)) - 1 << min(a, 32),
    "szext.wrap.s32 d, a, b": lambda a, b, c: s(a, b % 32) if b % 32 else 0,
    "lop3.b32 d, a, b, c, (0xF0 & 0xCC) ^ 0xAA": lambda a, b, c: a & b ^ c,
    "prmt.b32 d, a, b, c": prmt,
    "prmt.b32.b4e d, a, b, c": lambda a, b, c: joined([(parts(a) + parts(b))[c % 4 - i] for i in range(4)]),
    "setp.lo.u32 p, b, c; setp.lt.or.s32 p|q, a, b, !p; selp.b32 d, 5, 6, q": (
        lambda a, b, c: 5 if s(a) >= s(b) or b >= c else 6
    ),
    "set.ge.u32.s32 d, a, b": lambda a, b, c: -(s(a) >= s(b)),
    "slct.b32.s32 d, a, b, c": lambda a, b, c: a if s(c) >= 0 else b,
    "cvt.s8.u32 d, a": lambda a, b, c: s(a, 8),
    "cvt.sat.u16.s32 d, a": lambda a, b, c: clip(s(a), 0, 65535),
    "cvt.pack.sat.s8.s32.b32 d, a, b, c": lambda a, b, c: (
        joined([clip(s(x), -128, 127) for x in (b, a)]) | c << 16
    ),
    "vadd4.s32.s32.s32.sat d, a, b, c": lambda a, b, c: joined(
        [clip(s(x, 8) + s(y, 8), -128, 127) for x, y in zip(parts(a), parts(b), strict=True)]
    ),
    "vabsdiff2.u32.u32.u32.add d.h0, a.h01, b, c": lambda a, b, c: c + abs((a >> 16) - b % 65536),
    "vshr.u32.u32.u32.clamp.add d, a, b, c": lambda a, b, c: (a >> b) + c,
    "vsub.s32.u32.s32.sat d.b1, a.b2, b.h0, c": lambda a, b, c: (
        c & ~0xFF00 | clip(parts(a)[2] - s(b, 16), -128, 127) % 256 << 8
    ),
}


def flushed(x):
    return np.where(np.abs(x) < np.finfo(np.float32).tiny, 0 * x, x)


def down(exact):
    near = exact.astype(np.float32)
    return np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near)


HALVES = "cvt.rn.f16x2.f32 e, a, b; "
LOW_HALF = "; mov.b32 {h, _}, d; cvt.f32.f16 d, h"
FLOAT = {
    "mul.ftz.f32 d, a, b": lambda a, b, c: flushed(flushed(a) * flushed(b)),
    "mul.rm.f32 d, a, b": lambda a, b, c: down(a.astype(float) * b),
    "add.sat.f32 d, a, 0f3E800000": lambda a, b, c: np.nan_to_num(np.clip(a + np.float32(0.25), 0, 1)),
    "fma.rn.f32 d, a, -0.5, c": lambda a, b, c: a.astype(float) * -0.5 + c,
    "div.full.f32 d, a, b": lambda a, b, c: a / b,
    "rsqrt.approx.f32 d, a": lambda a, b, c: 1 / np.sqrt(a.astype(float)),
    "ex2.approx.ftz.f32 d, a": lambda a, b, c: flushed(np.exp2(a.astype(float))),
    "min.f32 d, a, b": lambda a, b, c: np.fmin(a, b),
    "max.NaN.abs.f32 d, a, b, c": lambda a, b, c: np.abs([a, b, c]).max(0),
    "copysign.f32 d, a, b": lambda a, b, c: np.copysign(b, a),
    "testp.subnormal.f32 p, a; selp.f32 d, 1.0, 0.0, p": lambda a, b, c: (a != 0) & (flushed(a) == 0),
    "set.ltu.f32.f32 d, a, b": lambda a, b, c: ~(a >= b),
    "cvt.rni.f32.f32 d, a": lambda a, b, c: np.rint(a),
    "cvt.rmi.s32.f32 e, a; cvt.rn.f32.s32 d, e": lambda a, b, c: np.nan_to_num(np.floor(a)).clip(
        -(2**31), 2**31
    ),
    "cvt.rn.relu.bf16.f32 h, a; cvt.f32.bf16 d, h": lambda a, b, c: np.maximum(a, 0).astype(
        ml_dtypes.bfloat16
    ),
    "cvt.rn.satfinite.f16.f32 h, a; cvt.f32.f16 d, h": lambda a, b, c: a.clip(-65504, 65504).astype(
        np.float16
    ),
    HALVES + "mul.f16x2 d, e, e" + LOW_HALF: lambda a, b, c: b.astype(np.float16) ** 2,
    "cvt.rn.f16.f32 h, a; add.f32.f16 d, h, c": lambda a, b, c: a.astype(np.float16) + c,
    "mov.b64 w, {a, b}; add.f32x2 w, w, w; mov.b64 {e, d}, w": lambda a, b, c: b + b,
    "cvt.rn.satfinite.e4m3x2.f32 h, a, b; cvt.rn.f16x2.e4m3x2 d, h" + LOW_HALF: (
        lambda a, b, c: b.clip(-448, 448).astype(ml_dtypes.float8_e4m3fn)
    ),
}

X, LANE = WORDS[0].reshape(-1, 32), np.arange(32)
THIRDS = "rem.u32 e, %laneid, 3; shl.b32 e, 0x49249249, e; "  # the mask of every third lane
WARP = {
    "shfl.sync.up.b32 d, a, 3, 0x1800, -1": X[:, np.where(LANE % 8 >= 3, LANE - 3, LANE)],
    "shfl.sync.down.b32 e|p, a, 5, 0x101f, -1; selp.b32 d, e, 0, p": np.where(
        LANE % 16 < 11, np.roll(X, -5, 1), 0
    ),
    "shfl.sync.idx.b32 d, a, 9, 0x1c1f, -1": X[:, LANE // 4 * 4 + 1],
    "setp.lt.s32 p, a, 0; vote.sync.ballot.b32 d, !p, -1": ((X < 2**31) << LANE).sum(1).repeat(32),
    THIRDS + "redux.sync.add.u32 d, a, e": X @ (LANE[:, None] % 3 == LANE % 3),
    THIRDS + "elect.sync d|p, e": np.tile(LANE % 3, 4),
    "redux.sync.min.s32 d, a, -1": X.view(np.int32).min(1).view(np.uint32).repeat(32),
    "match.any.sync.b32 d, a, -1": ((X[:, :, None] == X[:, None, :]) << LANE).sum(2),
    "setp.lt.u32 p, %laneid, 4; mov.b32 d, 0; @p activemask.b32 d": np.tile(15 * (LANE < 4), 4),
    "mov.u32 d, %lanemask_le": np.tile((2 << LANE) - 1, 4),
}


@pytest.fixture(scope="module")
def results():
    return execute([*INTEGER, *WARP], WORDS) | execute(FLOAT, FLOATS)


@pytest.mark.parametrize("snippet", INTEGER)
def test_integer(results, snippet):
    assert results[snippet].tolist() == [INTEGER[snippet](*row) % 2**32 for row in WORDS.T.tolist()]


@pytest.mark.parametrize("snippet", FLOAT)
def test_float(results, snippet):
    with np.errstate(all="ignore"):
        expected = FLOAT[snippet](*FLOATS).astype(np.float32)
    np.testing.assert_array_equal(results[snippet].view(np.float32), expected)


@pytest.mark.parametrize("name", ["min", "max"])
def test_positive_zero_is_above_negative_zero(name):
    """As the ISA says. The host's `__hmax_nan`, and that for chips before sm_80, take the first of two zeros."""
    signs = np.resize([[0, 0], [0, 1], [1, 0], [1, 1]], (LANES, 2)).T
    wanted = signs.min(0) if name == "max" else signs.max(0)
    halves = "mov.b32 {_, h}, a; mov.b32 {_, g}, b; OP h, h, g; mov.b16 g, 0; mov.b32 d, {g, h}"
    forms = dict.fromkeys(["f32", "f16x2", "bf16x2"], "OP d, a, b")
    forms |= dict.fromkeys(["f16", "bf16"], halves)
    snippets = [
        text.replace("OP", f"{name}{nan}.{kind}") for kind, text in forms.items() for nan in ("", ".NaN")
    ]
    for snippet, result in execute(snippets, (signs[[0, 1, 1]] << 31).astype(np.uint32)).items():
        np.testing.assert_array_equal(result, wanted << 31, snippet)


@pytest.mark.parametrize("snippet", WARP)
def test_warp(results, snippet):
    np.testing.assert_array_equal(results[snippet], WARP[snippet].ravel())
