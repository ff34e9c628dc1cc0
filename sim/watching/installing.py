"""The process's one GPU. It is made when PyTorch or Triton is first imported, so this module stays light."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING

from sim.common.errors import InputError
from sim.common.importing import when_imported
from sim.process.rules import Rules
from sim.process.versions import check_version

if TYPE_CHECKING:
    from sim.process.checked import Checked
    from sim.process.gpu import Gpu

INSTALLERS = {"torch": "sim.torch.backend", "triton": "sim.triton.driver"}


@dataclass
class Installed:
    rules: Rules
    listener: Callable[[Checked], None]
    on_refusal: Callable[[InputError], None] | None = None
    gpu: Gpu | None = None

    def finish(self) -> None:
        """Wait for the GPU, so that whatever still waits is judged."""
        if self.gpu:
            self.gpu.finish()

    def _stand_in(self, installer: str, library: ModuleType) -> None:
        from sim.process.gpu import Gpu

        try:
            check_version(library)
            self.gpu = self.gpu or Gpu(self.rules, lambda news: self.listener(news))
            importlib.import_module(installer).install(self.gpu)
        except InputError as error:
            if self.on_refusal:
                self.on_refusal(error)
            raise


_installed: list[Installed] = []


def install(rules: Rules, listener: Callable[[Checked], None]) -> Installed:
    """A second call changes the listener and the rules, but cannot change the chip."""
    if not _installed:
        _installed.append(installed := Installed(rules, listener))
        for library, installer in INSTALLERS.items():
            when_imported(library, partial(installed._stand_in, installer))
    installed = _installed[0]
    if installed.gpu and installed.gpu.rules.target != rules.target:
        raise InputError(
            f"this process already simulates {installed.rules.target}; restart it for {rules.target}"
        )
    installed.finish()
    installed.rules, installed.listener, installed.on_refusal = rules, listener, None
    if installed.gpu:
        installed.gpu.obey(rules)
    return installed
