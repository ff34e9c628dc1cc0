"""A parameter that is declared as plain bits takes a number as the type that the kernel reads it as."""

import numpy as np
import pytest

from sim.api import run
from sim.common.errors import InputError

KERNEL = """.version 8.0
.target sm_90
.address_size 64
.func (.param .b32 result) same(.param .b32 x) {
  .reg .b32 %r; ld.param.b32 %r, [x]; st.param.b32 [result], %r; ret;
}
.func never_called() { this is not PTX }
.entry k(.param .b64 out, .param .bBITS n) {
  .reg .b64 %out; .reg .bBITS %n, %m; .reg .b32 %r;
  ld.param.b64 %out, [out]; ld.param.bBITS %n, [n];
  BODY
  st.global.b32 [%out], %r;
}
"""
CALL = "{ .param .b32 a, b; st.param.b32 [a], %n; call (b), same, (a); ld.param.b32 %m, [b]; }"


def result(bits, body, n):
    text = KERNEL.replace("BITS", str(bits)).replace("BODY", body)
    return run(text, {"out": np.zeros(1, np.float32), "n": n}, grid=1, block=1).buffers["out"][0]


@pytest.mark.parametrize(
    ("bits", "body"),
    [
        (32, "neg.f32 %r, %n;"),
        (32, "mov.b32 %m, %n; neg.f32 %r, %m;"),
        (32, f"{CALL} neg.f32 %r, %m;"),
        (32, "cvt.rn.f32.s32 %r, %n; neg.f32 %r, %r;"),
        (64, "cvt.rn.f32.f64 %r, %n; neg.f32 %r, %r;"),
        (16, "cvt.f32.f16 %r, %n; neg.f32 %r, %r;"),
        (16, "cvt.f32.bf16 %r, %n; neg.f32 %r, %r;"),
    ],
)
def test_whole_number_keeps_its_value(bits, body):
    assert result(bits, body, 2) == -2


def test_dtype_overrules_the_use():
    assert result(32, "neg.f32 %r, %n;", np.int32(0x40400000)) == -3


def test_error_in_a_function_that_is_called_has_its_line():
    with pytest.raises(InputError, match=":7"):
        result(32, "call never_called;", 0)
