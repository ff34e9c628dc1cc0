"""Finding kernels, binding memrefs, and reporting at the file's own lines."""

import re
from pathlib import Path

import numpy as np
import pytest

import sim
from sim.readers.mlir.tools import FOLDER_VARIABLE

needs_tools = pytest.mark.usefixtures("mlir_tools")
COPY = """gpu.module @m {
  gpu.func @k(%x: TYPE, %y: memref<3xi32>) kernel {
    %c1 = arith.constant 1 : index
    %t = gpu.thread_id x
    %v = memref.load %x[%c1, %t] : TYPE
    memref.store %v, %y[%t] : memref<3xi32>
    gpu.return
  }
}
"""
X = np.arange(24, dtype="i4")


def copy(kind, x, text=COPY, block=3):
    args = {"x": x, "y": np.zeros(3, "i4")}
    return sim.run(text.replace("TYPE", kind), args, grid=1, block=block, target="gfx942")


@needs_tools
@pytest.mark.parametrize(
    ("kind", "x", "row"),
    [
        ("memref<?x?xi32, 1>", X.reshape(4, 6), [6, 7, 8]),
        ("memref<3x?xi32, strided<[?, ?], offset: ?>>", X.reshape(3, 8).view("u4"), [8, 9, 10]),
        ("memref<2x3xi32, strided<[1, 4], offset: 5>>", X, [6, 10, 14]),
        ("memref<?x3xi32, strided<[?, 2], offset: ?>>", (X, 1, (2, 3), (10, 2)), [11, 13, 15]),
    ],
)
def test_a_memref_is_one_argument(kind, x, row):
    assert copy(kind, x).buffers["y"].tolist() == row


@needs_tools
@pytest.mark.parametrize(
    ("kind", "x", "cause"),
    [
        ("memref<4x?xi32>", X.reshape(3, 8), "has the shape [3, 8]"),
        ("memref<?x?xi32>", X, "has the shape [24]"),
        ("memref<?x?xi32>", X.reshape(3, 8).view("f4"), "holds float32"),
        ("memref<?x?xi32>", 7, "is the number 7"),
        ("memref<2x3xi32, strided<[30, 1]>>", X, "has 96 bytes where 132 are needed"),
        ("memref<?x?xi32, strided<[?, 2]>>", X.reshape(3, 8), "is row-major"),
        (
            "memref<?x3xi32>",
            (X, 0, (2, 3), (10, 1)),
            "has the offset 0, the sizes [2, 3] and the strides [10, 1]",
        ),
    ],
)
def test_an_argument_must_fit_its_memref(kind, x, cause):
    with pytest.raises(sim.InputError, match=re.escape(f"'x' {cause}")):
        copy(kind, x)


@needs_tools
def test_a_finding_has_the_mlir_line_and_the_source_behind_it():
    located = (
        COPY.replace("memref<3xi32>\n", "memref<3xi32> loc(#store)\n") + '#store = loc("model.py":70:2)\n'
    )
    for text, source in ((COPY, ("<text>", 6)), (located, ("model.py", 70))):
        result = copy("memref<?x?xi32>", X.reshape(4, 6), text, block=4)
        (site,) = result.findings[0].sites
        assert (site.ir_line, site.frames[0].file, site.frames[0].line) == (6, *source)
        assert "6 | memref.store %v, %y[%t]" in result.report()


@needs_tools
def test_the_tools_errors_keep_their_lines():
    with pytest.raises(sim.InputError, match=r"<text>:6: mlir-opt.*undeclared SSA value"):
        copy("memref<?x?xi32>", X, COPY.replace("store %v", "store %w"))
    with pytest.raises(sim.Unsupported, match=r"<text>:5: .*other\.load"):
        unknown = '"other.load"(%t) : (index) -> i32 //'
        copy("memref<?x?xi32>", X.reshape(4, 6), COPY.replace("memref.load", unknown))


@needs_tools
def test_kernels_of_one_name_are_told_apart_by_module():
    first = COPY.replace("TYPE", "memref<4x6xi32>")
    text = first + first.replace("@m ", '@n [#nvvm.target<chip = "sm_89">] ').replace(
        "constant 1", "constant 2"
    )
    args = {"x": X.reshape(4, 6), "y": np.zeros(3, "i4")}
    with pytest.raises(sim.InputError, match="m::k, n::k"):
        sim.run(text, args, grid=1, block=3)
    result = sim.run(text, args, grid=1, block=3, kernel="n::k")
    assert (result.target, result.buffers["y"].tolist()) == ("sm_89", [12, 13, 14])


@needs_tools
@pytest.mark.parametrize("target", ["gfx942", "sm_80"])
def test_dynamic_shared_memory_has_the_launchs_size(target):
    text = """!bytes = memref<?xi8, #gpu.address_space<workgroup>>
    gpu.module @m { gpu.func @k(%v: i8) kernel {
      %t = gpu.thread_id x
      %all = gpu.dynamic_shared_memory : !bytes
      memref.store %v, %all[%t] : !bytes
      gpu.return
    } }"""
    for size, kinds in ((8, []), (7, ["out-of-bounds"])):
        result = sim.run(text, {"v": 1}, grid=1, block=8, target=target, shared_bytes=size)
        assert [finding.kind for finding in result.findings] == kinds


def test_missing_tools_say_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(sim.Unsupported, match="apt install mlir-22-tools"):
        copy("memref<?x?xi32>", X)


def test_the_tools_can_be_in_a_folder(mlir_tools, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(Path(mlir_tools).parent))
    monkeypatch.setenv("PATH", "")
    assert copy("memref<?x?xi32>", X.reshape(4, 6)).status == "clean"
