"""Runs `suite/` on simulated chips. Its tests name the findings that they must fail with."""

from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    not (find_spec("torch") and find_spec("triton")), reason="needs PyTorch and Triton"
)


@pytest.mark.parametrize("target", ["sm_90a", "gfx942"])
def test_each_test_ends_as_its_name_says(run_pytest, target):
    done = run_pytest(Path(__file__).with_name("suite"), f"--simrun={target}", ".")
    assert len(done.outcomes) > 60, done.stdout + done.stderr
    for name, text in done.outcomes.items():
        kind = name.partition("[")[0].partition("__")[2].replace("_", "-")
        if not (text.startswith("skipped") and "it needs NVIDIA" in text and target == "gfx942"):
            assert f"error[{kind}]" in text if kind else not text, f"{name}\n{text}"
