"""Shuffles and reductions give what the `gpu` dialect defines, on part of a wave too."""

import ml_dtypes
import numpy as np
import pytest

import sim

pytestmark = pytest.mark.usefixtures("mlir_tools")
CHIPS = pytest.mark.parametrize(
    ("target", "wave"), [("gfx942", 64), ("gfx1100", 32), ("gfx1100", 64), ("sm_80", 32)]
)
TYPES = {"i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8", "f16": "f2", "f32": "f4", "f64": "f8"}
TYPES |= {"bf16": ml_dtypes.bfloat16, "i1": bool}
# Each with a type, and with values among which a zero from an absent lane would show.
REDUCTIONS = [
    ("add", "i8", np.add, (1, 100)),
    ("add", "f32", np.add, (1, 100)),
    ("mul", "i64", np.multiply, (1, 3, -5)),
    ("mul", "bf16", np.multiply, (1, -1)),
    ("minsi", "i32", np.minimum, range(7, 1000)),
    ("maxsi", "i16", np.maximum, range(-1000, -7)),
    ("minui", "i64", np.minimum, range(1 << 40, 1 << 41, 1 << 30)),
    ("maxui", "i8", np.maximum, range(100)),
    ("and", "i32", np.bitwise_and, (-2, -3, -1, -1, -1)),
    ("and", "i1", np.bitwise_and, (1,)),
    ("or", "i16", np.bitwise_or, (0, 0, 1, 256)),
    ("xor", "i64", np.bitwise_xor, range(1, 1 << 40, 99_999_999_977)),
    ("minnumf", "f16", np.fmin, (np.nan, *range(1, 9))),
    ("maxnumf", "f64", np.fmax, (np.nan, *range(-9, 0))),
    ("minimumf", "f32", np.minimum, (np.nan, *range(1, 99))),
    ("maximumf", "f16", np.maximum, range(-99, 0)),
]
RANDOM = np.random.default_rng(5)


def outputs(target, wave, block, steps, condition="%yes"):
    """Each step is a type, an input, and text that makes `%r` of `%v`. Threads that skip it leave 0."""
    parameters, body, args = [], [], {}
    for n, (kind, x, text) in enumerate(steps):
        memref = f"memref<?x{kind}>"
        parameters += [f"%x{n}: {memref}", f"%y{n}: {memref}"]
        args |= {f"x{n}": x, f"y{n}": np.zeros_like(x)}
        body.append(f"""scf.if {condition} {{
            %v = memref.load %x{n}[%t] : {memref}
            {text}
            memref.store %r, %y{n}[%t] : {memref}
        }}
        gpu.barrier""")
    text = f"""gpu.module @m {{ gpu.func @k({", ".join(parameters)}) kernel {{
        %x = gpu.thread_id x
        %y = gpu.thread_id y
        %width = gpu.block_dim x
        %t = affine.apply affine_map<(x, y)[width] -> (x + y * width)>(%x, %y)[%width]
        %yes = arith.constant true
        %c0 = arith.constant 0 : index
        %c3 = arith.constant 3 : index
        %rest = arith.remui %t, %c3 : index
        %some = arith.cmpi ne, %rest, %c0 : index
        {chr(10).join(body)}
        gpu.return
    }} }}"""
    result = sim.run(text, args, grid=1, block=block, target=target, wave_size=wave)
    assert (result.status, result.notes) == ("clean", []), result.report()
    return [result.buffers[f"y{n}"] for n in range(len(steps))]


def reduced(function, x, groups):
    return np.array([function.reduce(x[groups == group], dtype=x.dtype) for group in groups])


def reductions(operation, threads):
    return [
        (
            kind,
            RANDOM.choice(values, threads).astype(TYPES[kind]),
            f"%r = {operation % name} : ({kind}) -> {kind}",
        )
        for name, kind, _, values in REDUCTIONS
    ]


@CHIPS
@pytest.mark.parametrize("operation", ["subgroup_reduce %s %%v", "all_reduce %s %%v uniform {}"])
def test_every_kind_of_reduction_on_part_of_a_wave(target, wave, operation):
    steps, t = reductions(f"gpu.{operation}", 171), np.arange(171)
    groups = t // wave if "subgroup" in operation else t * 0
    for y, (_, x, _), (name, _, function, _) in zip(
        outputs(target, wave, (19, 9), steps), steps, REDUCTIONS, strict=True
    ):
        np.testing.assert_array_equal(y, reduced(function, x, groups), name)


@CHIPS
@pytest.mark.parametrize("condition", ["%yes", "%some"])
def test_clusters_reduce_the_lanes_that_take_part(target, wave, condition):
    shapes, t = [(1, 1), (4, 1), (8, 2), (2, 16), (wave, 1)], np.arange(109)
    x, takes_part = RANDOM.integers(1, 1000, 109, "i4"), (t % 3 != 0) | (condition == "%yes")
    text = "%r = gpu.subgroup_reduce add %v cluster(size = {}, stride = {}) : (i32) -> i32"
    steps = [("i32", x, text.format(*shape)) for shape in shapes]
    for y, (size, stride) in zip(outputs(target, wave, 109, steps, condition), shapes, strict=True):
        groups = t // (size * stride) * stride + t % stride
        np.testing.assert_array_equal(y, reduced(np.add, x * takes_part, groups) * takes_part)


@CHIPS
def test_a_uniform_reduction_of_vectors(target, wave):
    x = RANDOM.integers(1, 99, 45).astype("f2")
    text = """%minus = arith.negf %v : f16
        %three = vector.from_elements %v, %v, %minus : vector<3xf16>
        %most = gpu.subgroup_reduce maxnumf %three uniform : (vector<3xf16>) -> vector<3xf16>
        %r = vector.extract %most[2] : f16 from vector<3xf16>"""
    (y,) = outputs(target, wave, 45, [("f16", x, text)])
    np.testing.assert_array_equal(y, reduced(np.maximum, -x, np.arange(45) // wave))


@CHIPS
@pytest.mark.parametrize("threads", [1, 96, 1024])
def test_a_reduction_with_a_body_in_a_loop(target, wave, threads):
    x = RANDOM.integers(1, 9, threads)
    text = """%c1 = arith.constant 1 : index
        %first = arith.constant 1 : i64
        %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%last = %first) -> i64 {
          %own = arith.addi %v, %last : i64
          %all = gpu.all_reduce %own uniform {
          ^bb0(%a: i64, %b: i64):
            %sum = arith.addi %a, %b : i64
            cf.br ^next
          ^next:
            %one = arith.constant 1 : i64
            %more = arith.addi %sum, %one : i64
            gpu.yield %more : i64
          } : (i64) -> i64
          scf.yield %all : i64
        }"""
    expected = 1
    for _ in range(3):
        expected = (x + expected).sum() + threads - 1
    assert outputs(target, wave, threads, [("i64", x, text)])[0].tolist() == [expected] * threads


@CHIPS
@pytest.mark.parametrize("absent", [0, 11, 16])
def test_shuffles_among_the_first_lanes(target, wave, absent):
    width = wave - absent
    x, t, offset = RANDOM.integers(1, 1 << 50, width), np.arange(width), width // 2
    sources = {"xor": t ^ offset, "up": t - offset, "down": t + offset, "idx": t * 0 + offset}
    text = f"""%offset = arith.constant {offset} : i32
        %lanes = arith.constant {width} : i32
        %none = arith.constant -1 : i64
        %got, %valid = gpu.shuffle MODE %v, %offset, %lanes : i64
        %r = arith.select %valid, %got, %none : i64"""
    steps = [("i64", x, text.replace("MODE", mode)) for mode in sources]
    for y, source in zip(outputs(target, wave, width, steps), sources.values(), strict=True):
        np.testing.assert_array_equal(y, np.where((source >= 0) & (source < width), x[source % width], -1))


@CHIPS
def test_a_rotation_and_a_broadcast(target, wave):
    x, t = RANDOM.integers(1, 999, 16).astype("f4"), np.arange(16)
    (y,) = outputs(target, wave, 16, [("f32", x, "%r, %valid = gpu.rotate %v, 3, 16 : f32")])
    np.testing.assert_array_equal(y, np.roll(x, -3))
    step = ("f32", x, "%r = gpu.subgroup_broadcast %v, first_active_lane : f32")
    np.testing.assert_array_equal(outputs(target, wave, 16, [step], "%some")[0], x[1] * (t % 3 != 0))


@pytest.mark.parametrize(
    ("operation", "cause"),
    [
        ("subgroup_reduce add %v cluster(size = 64)", "spans 64 lanes"),
        ("all_reduce add %v {}", "not `uniform`"),
    ],
)
def test_what_has_no_meaning_on_the_chip_is_incomplete(operation, cause):
    with pytest.raises(sim.Unsupported, match=f"<text>:13: .*{cause}"):
        outputs("sm_80", 32, 32, [("i32", np.ones(32, "i4"), f"%r = gpu.{operation} : (i32) -> i32")])
