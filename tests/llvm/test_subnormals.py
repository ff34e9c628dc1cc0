"""Denormal modes. What flushes is taken from `llc`'s output and from the PTX ISA."""

import itertools

import numpy as np
import pytest
from compilers import tool

import sim
from sim.common.dtypes import numpy_type

FLUSH = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'
KERNELS = {
    "gfx942": ("amdgpu_kernel", "llvm.amdgcn.workitem.id.x"),
    "sm_80": ("ptx_kernel", "llvm.nvvm.read.ptx.sreg.tid.x"),
    "sm_90": ("ptx_kernel", "llvm.nvvm.read.ptx.sreg.tid.x"),
}


def kernel(target, kind, body, attributes, rest=""):
    """The body makes `%r` from `%x` and `%y`, and it replaces `%x` at `%p`."""
    convention, thread = KERNELS[target]
    return f"""define {convention} void @k(ptr %xs, ptr %ys) {attributes} {{
      %t = call i32 @{thread}()
      %p = getelementptr $, ptr %xs, i32 %t
      %q = getelementptr $, ptr %ys, i32 %t
      %x = load $, ptr %p
      %y = load $, ptr %q
      {body}
      store $ %r, ptr %p
      ret void
    }}
    {rest}""".replace("$", kind)


def results(text, target, kind, pairs):
    xs, ys = np.array(pairs).T.astype(numpy_type(kind), order="C")
    outcome = sim.run(text, {"xs": xs, "ys": ys}, grid=1, block=len(pairs), target=target)
    outcome.assert_clean()
    return [repr(float(x)) for x in outcome.buffers["xs"]]  # which tells -0 from 0, and equates NaNs


def run(target, kind, body, attributes, pairs, rest=""):
    return results(kernel(target, kind, body, attributes, rest), target, kind, pairs)


LEAST_NORMAL = {"half": 2.0**-14, "bfloat": 2.0**-126, "float": 2.0**-126, "double": 2.0**-1022}


def products(target, kind, attributes, body="%r = fmul $ %x, %y", rest=""):
    """Whether a product flushes its operands, and whether its result."""
    least = LEAST_NORMAL[kind]
    found = run(target, kind, body, attributes, [(-least / 2, 4), (-least, 0.5)], rest)
    exact = (repr(-2 * least), repr(-least / 2))
    return tuple({"-0.0": True, kept: False}[x] for x, kept in zip(found, exact, strict=True))


BOTH, NEITHER, OPERANDS, RESULTS = (True, True), (False, False), (True, False), (False, True)


@pytest.mark.parametrize(
    ("attributes", "amd_float", "amd_others", "nvidia"),
    [
        ("", NEITHER, NEITHER, NEITHER),
        (FLUSH, BOTH, NEITHER, BOTH),
        ('"denormal-fp-math"="preserve-sign"', BOTH, BOTH, BOTH),
        ('"denormal-fp-math"="preserve-sign" "denormal-fp-math-f32"="ieee"', NEITHER, BOTH, NEITHER),
        ('"denormal-fp-math-f32"="ieee,preserve-sign"', OPERANDS, NEITHER, NEITHER),
        ('"denormal-fp-math-f32"="preserve-sign,ieee"', RESULTS, NEITHER, BOTH),
        ('"denormal-fp-math"="positive-zero"', NEITHER, NEITHER, NEITHER),
        ('"denormal-fp-math"="dynamic"', NEITHER, NEITHER, NEITHER),
        ("denormal_fpenv(float: preservesign)", BOTH, NEITHER, BOTH),
        ("denormal_fpenv(ieee|preservesign, float: preservesign|ieee)", RESULTS, OPERANDS, BOTH),
    ],
)
def test_modes(attributes, amd_float, amd_others, nvidia):
    assert [products("gfx942", kind, attributes) for kind in LEAST_NORMAL] == [
        amd_others,
        amd_float,
        amd_float,
        amd_others,
    ]
    grouped = f"attributes #0 = {{ nounwind {attributes} }}"
    assert [products("sm_90", kind, "#0", rest=grouped) for kind in LEAST_NORMAL] == [
        nvidia,
        NEITHER,
        nvidia,
        NEITHER,
    ]


@pytest.mark.parametrize(
    ("target", "outer", "inner", "expected"),
    [
        ("gfx942", FLUSH, "", BOTH),
        ("gfx942", "", FLUSH, NEITHER),
        ("sm_90", FLUSH, "", NEITHER),
        ("sm_90", "", FLUSH, BOTH),
        ("sm_90", FLUSH, '"denormal-fp-math"="dynamic"', BOTH),
    ],
)
def test_the_mode_is_the_kernels_on_amd_and_the_functions_on_nvidia(target, outer, inner, expected):
    callee = f"define $ @f($ %x, $ %y) {inner} {{\n%r = fmul $ %x, %y\nret $ %r\n}}"
    call = "call $ @f($ %x, $ %y)"
    assert products(target, "float", outer, f"%r = {call}", callee) == expected
    assert products(target, "float", outer, f"{call}\n%r = fmul $ %x, %y", callee) == (
        BOTH if outer else NEITHER
    )


OPERATIONS = [
    *(f"%r = {name} $ %x, %y" for name in ("fadd", "fsub", "fmul", "fdiv")),
    *(f"%r = call $ @llvm.{name}($ %x)" for name in ("fabs", "sqrt", "floor", "ceil", "canonicalize")),
    *(f"%r = call $ @llvm.{name}($ %x, $ %y)" for name in ("minnum", "maximum")),
    "%r = fneg $ %x",
    "%r = call $ @llvm.fma($ %x, $ %y, $ %x)",
    "%c = fcmp olt $ %x, %y\n%r = select i1 %c, $ 1.0, $ 2.0",
    "%wide = fpext $ %x to double\n%big = fmul double %wide, 3.0\n%r = fptrunc double %big to $",
]


@pytest.mark.parametrize(("target", "kind"), [("sm_90", "float"), ("sm_90", "half"), ("sm_80", "bfloat")])
def test_nvidia_ir_flushes_as_its_ptx_does(target, kind):
    least = LEAST_NORMAL[kind]
    pairs = list(itertools.product([least / 2, -least / 4, least, -1.5 * least, 0.5, 4.0], repeat=2))
    for body in OPERATIONS:
        if kind == "bfloat" and "canonicalize" in body:  # llc cannot select it
            continue
        ir = kernel(target, kind, body, FLUSH)
        ptx = tool("llc", "-mtriple=nvptx64-nvidia-cuda", f"-mcpu={target}", given=ir).decode()
        assert results(ir, target, kind, pairs) == results(ptx, target, kind, pairs), body


TINY = 2.0**-130


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%r = fneg $ %x", -TINY),
        ("%r = call $ @llvm.fabs.f32($ %x)", TINY),
        ("%r = call $ @llvm.copysign.f32($ %x, $ %y)", TINY),
        ("%r = call $ @llvm.amdgcn.readfirstlane.f32($ %x)", TINY),
        ("%r = call $ @__ocml_fabs_f32($ %x)", TINY),
        ("%r = call $ @__ocml_sqrt_f32($ %x)", 0.0),
        ("%r = call $ @llvm.canonicalize.f32($ %x)", 0.0),
        ("%r = call $ @llvm.ldexp.f32.i32($ %x, i32 20)", 0.0),
        ("%r = call $ @llvm.amdgcn.fmed3.f32($ %x, $ %y, $ -1.0)", 0.0),
        ("%pair = call {$, i32} @llvm.frexp.f32.i32($ %x)\n%r = extractvalue {$, i32} %pair, 0", 0.0),
        ("%r = call $ @llvm.vector.reduce.fmul($ %y, <2 x $> <$ 0x3810000000000000, $ 4.0>)", 0.0),
    ],
)
def test_amd_flushes_arithmetic_but_not_moves(body, expected):
    declared = "declare $ @__ocml_fabs_f32($)\ndeclare $ @__ocml_sqrt_f32($)"
    assert run("gfx942", "float", body, FLUSH, [(TINY, 0.5)], declared) == [repr(expected)]


@pytest.mark.parametrize(
    ("target", "attributes", "in_global", "in_shared"),
    [("sm_90", "", 0.0, 2 * TINY), ("gfx942", "", 2 * TINY, 2 * TINY), ("gfx942", FLUSH, 2 * TINY, 0.0)],
)
def test_atomic_sums_flush_by_where_they_land(target, attributes, in_global, in_shared):
    cell = "@cell = addrspace(3) global $ undef"
    either = """%is_first = icmp eq i32 %t, 0
      %at = select i1 %is_first, ptr %p, ptr addrspacecast (ptr addrspace(3) @cell to ptr)"""
    cases = [
        (either, "ptr %at", [in_global, in_shared]),
        ("%at = addrspacecast ptr %p to ptr addrspace(1)", "ptr addrspace(1) %at", [in_global]),
        ("", "ptr addrspace(3) @cell", [in_shared]),
    ]
    for start, at, expected in cases:
        body = f"{start}\nstore $ %x, {at}\natomicrmw fadd {at}, $ %y monotonic\n%r = load $, {at}"
        texts = [kernel(target, "float", body, attributes, cell)]
        if target == "sm_90":
            texts.append(tool("llc", "-mtriple=nvptx64-nvidia-cuda", "-mcpu=sm_90", given=texts[0]).decode())
        for text in texts:
            assert results(text, target, "float", [(TINY, TINY)] * len(expected)) == list(map(repr, expected))


@pytest.mark.parametrize(
    "call",
    [
        'asm "div.approx.f32 \\240, \\241, \\242;", "=f,f,f"',
        "@llvm.nvvm.div.approx.f",
        "@llvm.nvvm.div.approx.ftz.f",
        "@__nv_fast_fdividef",
    ],
)
def test_the_fast_quotient_of_a_huge_divisor_is_zero(call):
    edge = 2.0**126
    cases = {
        (edge, edge): 1.0,
        (edge, 2 * edge): 0.0,
        (edge, -3 * edge): -0.0,
        (np.inf, 2 * edge): np.nan,
        (1, np.nan): np.nan,
    }
    found = run(
        "sm_90",
        "float",
        f"%r = call $ {call}($ %x, $ %y)",
        "",
        list(cases),
        "declare $ @__nv_fast_fdividef($, $)",
    )
    assert found == list(map(repr, cases.values()))
