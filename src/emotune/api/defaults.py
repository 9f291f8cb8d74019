"""The defaults that depend on the data: how a path is read, the scenario, and speech or text."""

from collections.abc import Sequence

from omegaconf import DictConfig

from emotune.api.composition import Composer
from emotune.api.config import Config, corpus_from, experiment_from, resolved, run_settings
from emotune.api.overrides import quoted
from emotune.models.model import Model
from emotune.settings import build
from emotune.terminal import say


def suited_to_data(
    composed: DictConfig, overrides: Sequence[str], compose: Composer, *, needs_labels: bool = True
) -> tuple[Config, list[str]]:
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
    if scenario in ("default", "auto") and (needs_labels or corpus.usual_scenario):
        is_named = config["scenario"].get("targets") is not None
        scenario = "ratings" if is_named else corpus.default_scenario(items, by_name=scenario == "default")
        if scenario == "ratings" and not is_named:
            say("The labels are ratings, so scenario=ratings is used.")
        overrides.append(f"scenario={quoted(scenario)}")
    if may_be_text and not any(item.path for item in items):
        features = build(Model, config["model"], "model").features_for_text
        say(f"The data has no recordings, so features={features} is used.")
        overrides.append(f"features={features}")
    return resolved(compose(overrides)), overrides
