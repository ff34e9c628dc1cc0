"""`simrun --init` writes a scenario that loads and runs."""

import pytest
import yaml

import sim
from sim.cli import main
from sim.common.errors import Unsupported
from sim.readers.mlir.tools import OPT, find_tool

LLVM = """
@tile = external addrspace(3) global [0 x half]
define amdgpu_kernel void @scale(ptr addrspace(1) %0, ptr addrspace(1) %out, {float, i32} %by) #0
    !dbg !1 !reqd_work_group_size !0 {
  %group = call range(i32 0, 3) i32 @llvm.amdgcn.workgroup.id.x()
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr i8, ptr addrspace(1) %0, i32 8
  %bits = load i16, ptr addrspace(1) %from
  %v = bitcast i16 %bits to half
  %own = getelementptr half, ptr addrspace(3) @tile, i32 %t
  store half %v, ptr addrspace(3) %own
  %to = getelementptr [128 x i32], ptr addrspace(1) %out, i32 %group, i32 %t
  store i32 %t, ptr addrspace(1) %to
  ret void
}
attributes #0 = { "target-cpu"="gfx1100" }
!0 = !{i32 128, i32 1, i32 1}
!1 = distinct !DISubprogram(name: "scale")
!2 = !DILocalVariable(name: "on", arg: 1, scope: !1)
"""
PTX = """
.version 8.0
.target sm_86
.address_size 64
.visible .entry first(.param .u64 first_param_0, .param .b32 gain, .param .align 8 .b8 view[16]) .reqntid 1 {
  .reg .b64 %rd<3>;
  .reg .b32 %r<3>;
  ld.param.u64 %rd0, [first_param_0];
  ld.param.b32 %r0, [gain];
  ld.param.u64 %rd2, [view+8];
  cvta.to.global.u64 %rd1, %rd0;
  ld.global.b32 %r1, [%rd1+4];
  mul.f32 %r2, %r1, %r0;
  st.u8 [%rd2], 1;
  ret;
}
.visible .entry second(.param .u64 size) { ret; }
"""
MLIR = """
func.func @fill(%y: memref<2x32xbf16>, %x: memref<?xbf16, strided<[3], offset: 1>>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c32 = arith.constant 32 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c2, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %v = memref.load %x[%tx] : memref<?xbf16, strided<[3], offset: 1>>
    memref.store %v, %y[%by, %tx] : memref<2x32xbf16>
    gpu.terminator
  }
  return
}
"""


def drafted(path, text, *flags):
    path.write_text(text)
    assert main(["--init", str(path), *flags]) == 0
    for result in sim.run_scenario(path.with_suffix(".yaml")):
        result.assert_clean()
    return yaml.safe_load(path.with_suffix(".yaml").read_text())


def test_llvm_ir(tmp_path):
    draft = drafted(tmp_path / "k.ll", LLVM)
    assert [draft[key] for key in ("target", "grid", "block", "shared_bytes")] == ["gfx1100", 3, 128, 65536]
    source, out, by = draft["args"]
    assert (source["name"], source["dtype"], source["init"]) == ("on", "f16", "random")
    assert (out["name"], out["dtype"], "init" in out) == ("out", "i32", False)
    assert [type(field["value"]) for field in by["fields"]] == [float, int]


def test_ptx_with_a_variant_for_each_kernel(tmp_path):
    first, second = drafted(tmp_path / "k.ptx", PTX)["variants"].values()
    source, gain, view = first["args"]
    assert (first["target"], first["block"], source["dtype"], repr(gain["value"])) == (
        "sm_86",
        1,
        "f32",
        "1.0",
    )
    assert [(field["dtype"], field["at"]) for field in view["fields"]] == [("i8", 8)]
    assert second["args"] == [{"name": "size", "value": 64}]


def test_mlir(tmp_path):
    try:
        find_tool(OPT)
    except Unsupported as missing:
        pytest.skip(missing.cause)
    draft = drafted(tmp_path / "k.mlir", MLIR, "--target", "sm_80")
    assert (draft["target"], draft["grid"], draft["block"]) == ("sm_80", [1, 2, 1], 32)
    x, y = draft["args"]
    assert (x["name"], [field["value"] for field in x["fields"][1:]]) == ("x", [1, [64], [3]])
    assert y == {"name": "y", "dtype": "bf16", "shape": [2, 32]}


def test_nothing_is_overwritten_and_bad_input_writes_nothing(tmp_path, capsys):
    for name, text in {"k.ll": LLVM, "k.yaml": "mine", "bad.ll": "define"}.items():
        (tmp_path / name).write_text(text)
    assert main(["--init", str(tmp_path / "k.ll"), str(tmp_path / "bad.ll")]) == 2
    assert [path.read_text() for path in tmp_path.glob("*.yaml")] == ["mine"]
    complaints = capsys.readouterr().err
    assert "k.yaml: the file exists" in complaints
    assert "bad.ll:1: " in complaints
