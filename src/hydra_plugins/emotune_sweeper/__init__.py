"""Hydra finds sweepers only in this namespace. Every Hydra program imports this file, so it loads nothing early."""

from typing import Any

from hydra.plugins.sweeper import Sweeper


class EmotuneSweeper(Sweeper):
    """Reads spaces with hydra-optuna-sweeper, and replaces its batch loop with resumable, racing workers."""

    def __init__(self, params: Any) -> None:
        """The space is read again from each composition, where it follows the chosen model."""

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.arguments = config, hydra_context, task_function

    def sweep(self, arguments: list[str]) -> None:
        from emotune.cli.sweep import sweep

        sweep(*self.arguments, arguments)
