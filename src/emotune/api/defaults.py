"""The defaults that depend on the data: how a path is read, the scenario, and speech or text."""

from collections.abc import Sequence

from omegaconf import DictConfig

from emotune.api.composition import Composer
from emotune.api.config import Config, corpus_from, experiment_from, resolved, run_settings
from emotune.api.overrides import quoted
from emotune.terminal import say


def suited_to_data(composed: DictConfig, overrides: Sequence[str], compose: Composer) -> tuple[Config, list[str]]:
    """Settles what the user left open. Also returns the overrides that compose the result."""
    config, overrides = resolved(composed), list(overrides)
    corpus, scenario = corpus_from(config), config["scenario"]["name"]
    is_chosen = "features" in compose.replacements or any(
        override.lstrip("+").startswith(("features", "experiment=")) for override in overrides
    )
    may_be_text = corpus.may_lack_audio and not is_chosen and experiment_from(config).data.sources == {"audio"}
    if not may_be_text and scenario not in ("default", "auto"):
        return config, overrides
    items = corpus.load(run_settings(config, config.keys()).cache_folder)
    if scenario in ("default", "auto"):
        overrides.append(f"scenario={quoted(corpus.default_scenario(items, by_name=scenario == 'default'))}")
    if may_be_text and not any(item.path for item in items):
        say("The data has no recordings, so features=bigram is used.")
        overrides.append("features=bigram")
    return resolved(compose(overrides)), overrides
