"""Which chips have which intrinsics and mnemonics, as LLVM says. One with no row is on every chip.

Buffer atomics on floats have no rows, since they are emulated where the chip lacks them.
"""

from __future__ import annotations

from sim.isa.availability.rules import Availability
from sim.isa.emitter import Emitter

PREFIX = "llvm.amdgcn."
TO_GFX10, TO_GFX11 = "gfx8xx gfx9xx gfx10xx", "gfx8xx gfx9xx gfx10xx gfx11xx"
CDNA, CDNA2, CDNA3 = "gfx908 gfx90a gfx94x gfx950", "gfx90a gfx94x gfx950", "gfx94x gfx950"
OLD_DOTS = f"gfx906 {CDNA} gfx1011 gfx1012 gfx103x"
BUFFER = r"(raw|struct)(\.ptr)?\.buffer"
FP8 = "fp8|bf8"

ARITHMETIC = {
    r"s\.bitreplicate": "gfx900+",
    r"fma\.legacy": "gfx1030+",
    r"fmad\.ftz f32": "gfx8xx gfx90x gfx101x",
    "[su]dot2": OLD_DOTS,
    "[su]dot[48]": f"{OLD_DOTS} gfx1100+",
    "sudot[48]": "gfx1100+",
    "fdot2": f"{OLD_DOTS} gfx11xx gfx120x",
    r"fdot2\.f32\.bf16": "gfx950 gfx11xx gfx120x",
    r"fdot2\.b?f16": "gfx11xx gfx120x",
    "fdot2c": "gfx950",
    "dot4": "gfx117x gfx120x",
    r"ashr\.pk|bitop3|prng": "gfx950 gfx1250+",
    "tanh": "gfx1250+",
    rf"cvt(\.pk)?\.(f32\.({FP8})|({FP8})\.f32)": f"{CDNA3} gfx1170+",
    rf"cvt(\.pk)?\.(f16\.({FP8})|({FP8})\.f16)": "gfx1250+",
    r"cvt\.scalef32(?!\.pk\d+\.[bf][fp]6|\.pk8)": "gfx950",
    r"cvt\.scalef32\.pk32": "gfx950 gfx13xx",
    r"cvt\.scale(f32)?\.pk8": "gfx1250+",
    r"cvt\.scale(f32)?\.pk16": "gfx125x",
}
LANES = {
    r"mov\.dpp8|permlanex?16(?!\.swap)": "gfx1010+",
    "permlane64": "gfx1100+",
    r"permlanex?16\.var|ds\.bpermute\.fi|wave\.id": "gfx1200+",
    r"permlane16\.swap": "gfx950 gfx1250+",
    r"permlane32\.swap": "gfx950",
    r"permlane\.(bcast|up|down|xor)": "gfx1250+",
}
MEMORY = {
    rf"(global|{BUFFER})\.load(\.async)?\.lds|load(\.async)?\.to\.lds": "gfx9xx gfx10xx",
    rf"{BUFFER}\.atomic\.sub\.clamp": "gfx1010+",
    rf"{BUFFER}\.atomic\.cond\.sub": "gfx1200+",
    r"buffer\.wbinvl1(?!\.sc)": "gfx8xx gfx90x",
    r"s\.dcache\.wb": "gfx8xx gfx9xx gfx101x",
    r"s\.dcache vol": "gfx8xx gfx9xx",
    r"s(\.buffer)?\.prefetch|global\.load\.tr": "gfx1200+",
    r"ds\.read\.tr\d+": "gfx950",
    r"ds\.load\.tr(8|16)|global\.load\.async\.to|tensor": "gfx1250+",
    r"(ds|global)\.load\.tr[46]|(flat|global)\.prefetch|cluster\.load|global\.store\.async": "gfx125x",
}
SYNCHRONISATION = {
    r"s\.waitcnt": f"{TO_GFX11} gfx120x",
    r"s\.wait\.(ds|km|load|store)cnt|s\.sleep\.var": "gfx1200+",
    r"s\.wait\.(bvh|sample)cnt": "gfx120x gfx13xx",
    r"s\.wait\.expcnt": "gfx120x",
    r"s\.barrier\.\w+|s\.get(\.named)?\.barrier|s\.cluster\.barrier": "gfx1200+",
    r"s\.wait\.(async|tensor)cnt|s\.wakeup\.barrier|s\.monitor|cluster\.workgroup\.flat": "gfx1250+",
    r"ds\.atomic(\.async)?\.barrier|s\.setprio\.inc": "gfx125x",
    r"s\.mem(real)?time": TO_GFX10,
    r"s\.get\.waveid": "gfx101x",
    r"s\.ttracedata\.imm": "gfx1010+",
    r"s\.sendmsg\.rtn": "gfx1100+",
}
MATRICES = {
    "mfma": CDNA,
    r"mfma \d+x\d+x\d+bf16(?!\.1k)|16x16x16i8|32x32x8i8": "gfx908 gfx90a",
    "mfma 1k|f64": CDNA2,
    f"mfma {FP8}|i8": CDNA3,
    "mfma xf32": "gfx94x",
    "mfma scale|b?f16|16x16x64|32x32x32": "gfx950",
    "smfmac": CDNA3,
    r"smfmac 16x16x128|32x32x64|(16x16x64|32x32x32)\.b?f16": "gfx950",
    "wmma 16x16x16": "gfx11xx gfx120x",
    # gfx11 holds a whole row of A in each lane, and later chips half of one or less.
    r"wmma 16x16x16 v16[fi]16|iu8\.v\di32\.v4i32|iu4\.v\di32\.v2i32": "gfx110x gfx115x",
    rf"wmma 16x16x16 {FP8}|v[48][fi]16$|iu8\.v\di32\.(v2)?i32|iu4\.v\di32\.i32": "gfx117x gfx120x",
    r"wmma 16x16x32\.iu4": "gfx117x gfx120x",
    "swmmac": "gfx117x gfx12xx",
    r"wmma \d+x16x(4|32|64|128)(?!\.iu4)": "gfx125x",
    r"swmmac 16x16x(64|128)(?!\.iu4)": "gfx125x",
}
# By the name after the prefix, with its types.
INTRINSICS = Availability(ARITHMETIC | LANES | MEMORY | SYNCHRONISATION | MATRICES)
# By the bytes that a lane loads to LDS.
LDS_LOAD_SIZES = Availability({"12|16": "gfx950"})
# By the assembler's name for the control. CDNA calls `row_share` `row_newbcast`.
DPP_CONTROLS = Availability(
    {r"wave_\w+|row_bcast\d+": "gfx8xx gfx9xx", "row_share": f"{CDNA2} gfx1010+", "row_xmask": "gfx1010+"}
)
MNEMONICS = Availability(
    {
        "s_waitcnt": f"{TO_GFX11} gfx120x",
        "s_barrier": TO_GFX11,
        "s_mem(real)?time": TO_GFX10,
        "s_dcache_wb": "gfx8xx gfx9xx gfx101x",
        "buffer_wbinvl1(_vol)?": "gfx8xx gfx90x",
        "buffer_invl2": "gfx90a",
        "buffer_wbl2": CDNA2,
        "buffer_inv": CDNA3,
        r"v_accvgpr_\w+": CDNA,
        "v_mov_b64": f"{CDNA3} gfx1250+",
        r"s_waitcnt_\w+cnt|s_gl1_inv|buffer_gl[01]_inv": "gfx10xx gfx11xx",
        "s_clause|s_waitcnt_depctr|s_wait_idle": "gfx1010+",
        r"s_delay_alu|ds_(load|store)_b\d+": "gfx1100+",
        r"s_wait_(alu|(ds|km|load|store)cnt\w*)|s_sleep_var|global_(inv|wb|wbinv)": "gfx1200+",
        r"s_barrier_\w+|s_get_barrier_state": "gfx1200+",
        "s_wait_(bvh|exp|sample)cnt": "gfx120x gfx13xx",
        "s_wait_(async|tensor|x)cnt|s_wakeup_barrier": "gfx1250+",
    }
)


def check_intrinsic(b: Emitter, name: str) -> None:
    if b.target.is_amd and name.startswith(PREFIX):
        INTRINSICS.check(b, name.removeprefix(PREFIX), name)
