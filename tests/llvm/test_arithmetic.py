"""Every arithmetic instruction and intrinsic, on seeded operands, against Python's integers and NumPy."""

import math
import operator
import random
from fractions import Fraction

import numpy as np
import pytest
from test_rounding import each_format, number, rounded, samples

import sim
from sim.common.dtypes import numpy_type
from sim.isa.floats import FORMATS
from sim.isa.rounding import Rounding

THREADS, FOLDED = 128, 2  # how many triples of operands are loaded, and how many are also given as literals


def run(kind, bits, triples, snippets, literals=0):
    """Each snippet makes `%r`, of the type that is its key's second part, from `%x`, `%y` and `%z`."""
    lines = ["%t = call i32 @llvm.amdgcn.workitem.id.x()"]
    for at, name in enumerate("xyz"):
        lines += [f"%p{name} = getelementptr [3 x i128], ptr %in, i32 %t, i32 {at}"]
        lines += [f"%{name} = load {kind}, ptr %p{name}"]
    cases = [(text, result, given) for given in [None, *triples[:literals]] for text, result in snippets]
    for row, (text, result, given) in enumerate(cases):
        for name, value in zip("xyz", given or (), strict=False):
            text = text.replace(f"%{name}", str(value))
        lines += [text.replace("%r", f"%r{row}").replace("%w", f"%w{row}").replace("$", kind)]
        lines += [f"%o{row} = getelementptr [{THREADS} x i128], ptr %out, i32 {row}, i32 %t"]
        lines += [f"store {result.replace('$', kind)} %r{row}, ptr %o{row}"]
    ir = "define amdgpu_kernel void @k(ptr %in, ptr %out) {\n" + "\n".join(lines) + "\nret void\n}"
    data = b"".join((value % (1 << bits)).to_bytes(16, "little") for triple in triples for value in triple)
    args = {"in": np.frombuffer(data, np.uint8), "out": np.zeros((len(cases), THREADS, 16), np.uint8)}
    outcome = sim.run(ir, args, grid=1, block=THREADS, target="gfx942")
    outcome.assert_clean()
    rows = [[int.from_bytes(cell.tobytes(), "little") for cell in row] for row in outcome.buffers["out"]]
    for at in range(literals):
        for index, snippet in enumerate(snippets):
            assert rows[(at + 1) * len(snippets) + index][0] == rows[index][at], (snippet, triples[at])
    return rows[: len(snippets)]


def call(name, arity, extra="", result="$"):
    return f"%r = call {result} @llvm.{name}({', '.join(['$ %x', '$ %y', '$ %z'][:arity])}{extra})", result


def integer_cases(n):
    """None stands for a result that LLVM leaves undefined."""

    def s(x):
        return x - (x >> n - 1 << n)

    def quotient(x, y):
        return math.trunc(Fraction(s(x), s(y)))

    def binary(name):
        return f"%r = {name} $ %x, %y", "i1" if name.startswith("icmp") else "$"

    cases = {
        binary("udiv"): lambda x, y, z: x // y if y else None,
        binary("urem"): lambda x, y, z: x % y if y else None,
        binary("sdiv"): lambda x, y, z: quotient(x, y) if y else None,
        binary("srem"): lambda x, y, z: s(x) - s(y) * quotient(x, y) if y else None,
        binary("shl"): lambda x, y, z: x << y if y < n else None,
        binary("lshr"): lambda x, y, z: x >> y if y < n else None,
        binary("ashr"): lambda x, y, z: s(x) >> y if y < n else None,
        binary("xor"): lambda x, y, z: x ^ y,
        call("abs", 1, ", i1 false"): lambda x, y, z: abs(s(x)),
        call("ctpop", 1): lambda x, y, z: x.bit_count(),
        call("ctlz", 1, ", i1 false"): lambda x, y, z: n - x.bit_length(),
        call("cttz", 1, ", i1 false"): lambda x, y, z: n - len(f"{x:0{n}b}".rstrip("0")),
        call("bitreverse", 1): lambda x, y, z: sum((x >> i & 1) << n - 1 - i for i in range(n)),
        call("fshl", 3): lambda x, y, z: (x << n | y) << z % n >> n,
        call("fshr", 3): lambda x, y, z: (x << n | y) >> z % n,
    }
    if n % 16 == 0:
        cases[call("bswap", 1)] = lambda x, y, z: int.from_bytes(x.to_bytes(n // 8, "little"), "big")

    def add_cases(sign, read, low, high):
        def held(value):
            return min(max(value, low), high)

        cases[binary(f"icmp {sign}lt")] = lambda x, y, z: read(x) < read(y)
        cases[call(f"{sign}min", 2)] = lambda x, y, z: min(read(x), read(y))
        cases[call(f"{sign}max", 2)] = lambda x, y, z: max(read(x), read(y))
        cases[call(f"{sign}cmp", 2, result="i8")] = lambda x, y, z: (read(x) > read(y)) - (read(x) < read(y))
        cases[call(f"{sign}shl.sat", 2)] = lambda x, y, z: held(read(x) << y) if y < n else None
        cases[call(f"{sign}mul.fix.sat", 2, f", i32 {n // 2}")] = lambda x, y, z: held(
            read(x) * read(y) >> n // 2
        )
        for name in ("add", "sub", "mul"):
            exact = lambda x, y, z, name=name: getattr(operator, name)(read(x), read(y))  # noqa: E731
            overflow = f"%w = call {{$, i1}} @llvm.{sign}{name}.with.overflow($ %x, $ %y)"
            cases[binary(name)] = exact
            cases[f"{overflow}\n%r = extractvalue {{$, i1}} %w, 1", "i1"] = lambda *v, f=exact: (
                held(f(*v)) != f(*v)
            )
            if name != "mul":
                cases[call(f"{sign}{name}.sat", 2)] = lambda *v, f=exact: held(f(*v))
        for form in FORMATS.values():
            cases[f"%r = {sign}itofp $ %x to {form.name}", form.name] = lambda x, y, z, form=form: (
                x and rounded(Fraction(read(x)), form, Rounding.NEAREST_EVEN)
            )

    add_cases("u", int, 0, (1 << n) - 1)
    add_cases("s", s, -(1 << n - 1), (1 << n - 1) - 1)
    return cases


def width(kind, own):
    return own if kind == "$" else FORMATS[kind].bits if kind in FORMATS else int(kind[1:])


@pytest.mark.parametrize("bits", [1, 7, 16, 32, 48, 64, 128])
def test_integers(bits):
    draw = random.Random(bits)

    def operand():
        size, near = draw.randrange(bits + 1), draw.choice([0, 0, 1 << bits - 1, 1 << draw.randrange(bits)])
        return (near + draw.choice([-1, 1]) * draw.getrandbits(draw.choice([1, 4, size, bits]))) % (1 << bits)

    triples, cases = [[operand() for _ in "xyz"] for _ in range(THREADS)], integer_cases(bits)
    for (snippet, function), row in zip(
        cases.items(), run(f"i{bits}", bits, triples, cases, FOLDED), strict=True
    ):
        for triple, found in zip(triples, row, strict=True):
            if (expected := function(*triple)) is not None:
                assert found == expected % (1 << width(snippet[1], bits)), (snippet, triple)


def part(name, fields, index):
    kind = f"{{{', '.join(fields)}}}"
    return f"%w = call {kind} @llvm.{name}($ %x)\n%r = extractvalue {kind} %w, {index}", fields[index]


def saturated(bits, signs):
    low, high = (-(1 << bits - 1), (1 << bits - 1) - 1) if signs else (0, (1 << bits) - 1)
    return lambda x, y: [0 if math.isnan(v) else int(min(max(v, low), high)) for v in x.tolist()]


# They compute in double, which is exact enough to be rounded again.
FLOAT_CASES = {
    **{
        (f"%r = {name} $ %x, %y", "$"): function
        for name, function in zip(
            ("fadd", "fsub", "fmul", "fdiv", "frem"),
            (np.add, np.subtract, np.multiply, np.divide, np.fmod),
            strict=True,
        )
    },
    **{
        call(name, 1): lambda x, y, name=name: getattr(np, name)(x)
        for name in ("sqrt", "floor", "ceil", "trunc", "rint", "fabs")
    },
    **{(f"%r = fcmp {name} $ %x, %y", "i1"): f for name, f in (("olt", np.less), ("une", np.not_equal))},
    **{
        call(f"fpto{sign}i.sat", 1, result=f"i{bits}"): saturated(bits, sign == "s")
        for sign in "su"
        for bits in (5, 32, 64, 128)
    },
    ("%r = fcmp uge $ %x, %y", "i1"): lambda x, y: ~(x < y),
    ("%r = fneg $ %x", "$"): lambda x, y: -x,
    call("round", 1): lambda x, y: np.copysign(np.trunc(x) + np.sign(x) * (abs(x - np.trunc(x)) >= 0.5), x),
    call("copysign", 2): np.copysign,
    call("maximum", 2): lambda x, y: np.where(x == y, np.where(np.signbit(x), y, x), np.maximum(x, y)),
    call("minimumnum", 2): lambda x, y: np.where(x == y, np.where(np.signbit(x), x, y), np.fmin(x, y)),
    call("is.fpclass", 1, ", i32 519", "i1"): lambda x, y: ~np.isfinite(x),
    call("is.fpclass", 1, ", i32 448", "i1"): lambda x, y: np.isfinite(x) & ~np.signbit(x),
    call("ldexp", 1, ", i32 -9"): lambda x, y: np.ldexp(x, -9),
    part("frexp", ("$", "i32"), 0): lambda x, y: np.frexp(x)[0],
    part("frexp", ("$", "i32"), 1): lambda x, y: np.where(np.isfinite(x), np.frexp(x)[1], 0),
    part("modf", ("$", "$"), 0): lambda x, y: np.modf(x)[0],
}
APPROXIMATE = {
    **{
        call(name, 1): lambda x, y, name=name: getattr(np, name)(x)
        for name in ("exp", "exp2", "log", "log2", "log10", "sin", "cos", "tan", "asin", "sinh", "tanh")
    },
    call("pow", 2): np.power,
    call("atan2", 2): np.arctan2,
    call("exp10", 1): lambda x, y: 10**x,
    call("powi", 1, ", i32 -3"): lambda x, y: x**-3,
    part("sincos", ("$", "$"), 1): lambda x, y: np.cos(x),
}


@each_format
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_floats(form):
    special = [form.encode(x) for x in (0.0, -0.0, math.inf, -math.inf, math.nan, 2.5, -0.5)]
    pairs = [(x, y) for x in special for y in special]
    pairs += zip(*(samples(form, THREADS - len(pairs), seed) for seed in (1, 2)), strict=True)
    x, y = (np.array([number(bits, form) for bits in column]) for column in zip(*pairs, strict=True))
    cases = FLOAT_CASES | APPROXIMATE
    rows = run(form.name, form.bits, [(*pair, 0) for pair in pairs], cases)
    for (snippet, function), row in zip(cases.items(), rows, strict=True):
        if snippet[1] != "$":
            assert row == [int(value) % (1 << width(snippet[1], 0)) for value in function(x, y)], snippet
            continue
        expected = function(x, y).astype(numpy_type(form.name)).astype(float)
        found = np.array([number(bits, form) for bits in row])
        slack = 2.0 ** (2 - form.fraction_bits) * (snippet in APPROXIMATE)
        np.testing.assert_allclose(found, expected, rtol=slack, err_msg=str(snippet))
        assert (np.signbit(found) == np.signbit(expected))[~np.isnan(found)].all(), snippet


def test_vectors():
    def reduced(name):
        return call(f"vector.reduce.{name}", 1, result="i8")

    cases = {
        ("%r = mul $ %x, %y", "$"): lambda x, y: x * y,
        ("%r = shufflevector $ %x, $ %y, <2 x i32> <i32 5, i32 0>", "<2 x i8>"): lambda x, y: [y[1], x[0]],
        ("%w = icmp slt $ %x, %y\n%r = bitcast <4 x i1> %w to i4", "i4"): lambda x, y: (x < y) @ [1, 2, 4, 8],
        call("smax", 2): np.maximum,
        call("stepvector", 0): lambda x, y: range(4),
        call("vector.reverse", 1): lambda x, y: x[::-1],
        call("vector.splice", 2, ", i32 -1"): lambda x, y: [x[3], *y[:3]],
        call("vector.interleave2", 2, result="<8 x i8>"): lambda x, y: np.stack([x, y], 1),
        reduced("add"): lambda x, y: x.sum(),
        reduced("xor"): lambda x, y: np.bitwise_xor.reduce(x),
        reduced("smin"): lambda x, y: x.min(),
        reduced("umax"): lambda x, y: x.view(np.uint8).max(),
    }
    data = np.random.default_rng(0).integers(-128, 128, (THREADS, 3, 4), np.int8)
    rows = run("<4 x i8>", 32, data.view(np.uint32)[..., 0].tolist(), cases)
    for (snippet, function), row in zip(cases.items(), rows, strict=True):
        expected = [np.array(function(x, y)).astype(np.uint8).tobytes() for x, y, _ in data]
        assert row == [int.from_bytes(octets, "little") for octets in expected], snippet
