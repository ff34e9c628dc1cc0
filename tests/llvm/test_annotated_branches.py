import numpy as np
from compilers import clang, tool

import sim

SOURCE = """
KERNEL k(volatile int *out) {
  int t = THREAD;
  for (int i = 0; i < t % 7; i++) {
    if ((t + i) % 3) out[t] = out[t] + i;
    else out[t + 64] = out[t + 64] * 3 + 1;
    for (int j = t; j % 4; j++) {
      if (out[t] > 9) break;
      out[t] = out[t] + 2;
    }
  }
}"""


def expected():
    out = np.zeros(128, np.int32)
    for t in range(64):
        for i in range(t % 7):
            if (t + i) % 3:
                out[t] += i
            else:
                out[t + 64] = out[t + 64] * 3 + 1
            for _ in range(-t % 4):
                out[t] += 2 * (out[t] <= 9)
    return out


def test_branches_that_the_back_end_has_restated_with_masks():
    passes = (
        "-passes=amdgpu-unify-divergent-exit-nodes,unify-loop-exits,structurizecfg,si-annotate-control-flow"
    )
    text = tool("opt", "-S", "-mcpu=gfx942", passes, given=clang("hip", SOURCE)).decode()
    assert all(f"@llvm.amdgcn.{name}.i64" in text for name in ("if", "else", "if.break", "loop", "end.cf"))
    result = sim.run(text, {"out": np.zeros(128, np.int32)}, grid=1, block=64)
    result.assert_clean()
    assert (result.buffers["out"] == expected()).all()
