"""`emotune sweep`"""

from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from emotune.cli.hydra_app import run_app


def run(arguments: list[str]) -> None:
    run_app("sweep", worker_job, arguments)


def worker_job(config: DictConfig) -> None:
    """What a launcher's job runs. The sweeper itself is `hydra_plugins.emotune_sweeper`."""
    from emotune.cli.cluster import run_job

    run_job(Path(HydraConfig.get().sweep.dir).parent)
