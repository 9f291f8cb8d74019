"""The defaults that depend on the data."""

from collections.abc import Sequence

from omegaconf import DictConfig

from emotune.api.composition import Composer
from emotune.api.config import Config, corpus_from, experiment_from, resolved, run_settings
from emotune.terminal import say


def suited_to_data(composed: DictConfig, overrides: Sequence[str], compose: Composer) -> tuple[Config, list[str]]:
    """Data with no recordings takes text features, unless the user chose. Also returns the overrides used."""
    config, overrides = resolved(composed), list(overrides)
    corpus, cache = corpus_from(config), run_settings(config, config.keys()).workspace.cache
    is_chosen = any(override.lstrip("+").startswith(("features", "experiment=")) for override in overrides)
    if is_chosen or not corpus.may_lack_audio or experiment_from(config).data.sources != {"audio"}:
        return config, overrides
    assert cache.folder is not None
    if any(item.path for item in corpus.load(cache.folder)):
        return config, overrides
    say("The data has no recordings, so features=bigram is used.")
    overrides.append("features=bigram")
    return resolved(compose(overrides)), overrides
