"""Triton's autotuner and benchmarks. Each candidate runs once, and takes the time that the cycle model gives it."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Sequence
from typing import Any

from sim.process.checked import Checked
from sim.process.gpu import Gpu

NEVER = [math.inf] * 3  # what the autotuner records for a configuration that does not compile or fit


def install(gpu: Gpu) -> None:
    def bench(
        fn: Callable[[], object],
        *_: Any,
        quantiles: Sequence[float] | None = None,
        return_mode: str = "mean",
        **__: Any,
    ) -> float | list[float]:
        time = gpu.time(fn)
        if quantiles and len(quantiles) > 1:
            return [time] * len(quantiles)
        return [time] if return_mode == "all" else time

    testing, tuner = (
        importlib.import_module("triton.testing"),
        importlib.import_module("triton.runtime.autotuner"),
    )
    vars(testing).update({name: bench for name in vars(testing) if name.startswith("do_bench")})
    # A stored choice would leave the others unchecked, and an estimate must not be stored for a real GPU to use.
    tuner.Autotuner.check_disk_cache = lambda self, key, configs, benchmark: bool(benchmark())
    _sample(gpu, tuner.Autotuner)


def _spread(configs: Sequence[Any], count: int) -> list[Any]:
    """`count` at equal steps come first. The others follow, in case some of those do not fit."""
    first = {at * (len(configs) - 1) // max(count - 1, 1) for at in range(count)}
    return [configs[at] for at in sorted(range(len(configs)), key=lambda at: at not in first)]


def _sample(gpu: Gpu, autotuner: Any) -> None:
    prune, bench = autotuner.prune_configs, autotuner._bench

    def prune_configs(self: Any, kwargs: Any) -> list[Any]:
        configs = _spread(list(prune(self, kwargs)), gpu.rules.configs or 0)
        self.simrun_offered, self.simrun_tried = len(configs), 0
        return configs

    def bench_some(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self.simrun_tried == (count := gpu.rules.configs):
            which = f"only {count} of the {self.simrun_offered} configurations of {self.base_fn.__name__}"
            gpu.listener(Checked(unchecked={f"{which} were checked": None}))
            return NEVER
        times = bench(self, *args, **kwargs)
        self.simrun_tried += times != NEVER
        return times

    autotuner.prune_configs, autotuner._bench = prune_configs, bench_some
