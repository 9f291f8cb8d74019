"""From a composed config to the typed objects that everything else takes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import platformdirs
from omegaconf import DictConfig, OmegaConf

from emotune.audio.augmentation import parse
from emotune.audio.preparation import AudioSettings
from emotune.cache import Cache
from emotune.corpora.corpus import Corpus
from emotune.evaluation.intake import read_corpus
from emotune.evaluation.recipe import Recipe
from emotune.evaluation.scenario import Scenario
from emotune.evaluation.splits import SplitSettings
from emotune.features.feature_set import FeatureSet
from emotune.features.survey import Workspace
from emotune.models.model import Model
from emotune.search.storage import without_password
from emotune.settings import Count, Seed, Settings, build
from emotune.terminal import say
from emotune.text.transcriber import Transcriber
from emotune.training.job import BatchSettings, TrainerSettings
from emotune.training.optimizers import Optimizer

Config = dict[str, Any]


class RunSettings(Settings, frozen=True):
    seed: Seed
    output_dir: str | None
    cache_dir: str | None
    overwrite: bool
    workers: Count | None
    augment: tuple[str, ...]
    per_speaker: bool

    @property
    def cache_folder(self) -> Path:
        return Path(self.cache_dir or platformdirs.user_cache_dir("emotune")).expanduser().absolute()

    @property
    def workspace(self) -> Workspace:
        return Workspace(Cache(self.cache_folder), self.workers)


class RowPolicy(Settings, frozen=True):
    skip_bad: bool


def resolved(config: DictConfig) -> Config:
    """Plain values, with paths made absolute so that the saved config works from any folder."""
    task = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    plain: Any = OmegaConf.to_container(task, resolve=True, throw_on_missing=True)
    for corpus in (plain["data"], plain.get("test_data") or {}, *plain["also"].values()):
        if corpus.get("path") is not None:
            corpus["path"] = str(Path(str(corpus["path"])).expanduser().absolute())
    if storage := plain.get("search", {}).get("storage"):
        plain["search"]["storage"] = without_password(storage)
    return plain


def as_yaml(config: Config) -> str:
    """A config that repeats the run into a folder of its own."""
    return OmegaConf.to_yaml(config | {"output_dir": None, "overwrite": False})


def run_settings(config: Config) -> RunSettings:
    return build(RunSettings, _picked(config, RunSettings), "")


def recipe_from(config: Config) -> Recipe:
    run, data = run_settings(config), config["data"]
    batches, policy = _picked(data, BatchSettings), _picked(data, RowPolicy)
    corpus = {key: value for key, value in data.items() if key not in batches | policy}
    for augmentation in run.augment:
        parse(augmentation)
    return Recipe(
        seed=run.seed,
        corpora=(
            build(Corpus, corpus, "data"),
            *(build(Corpus, spec, f"also.{name}") for name, spec in config["also"].items()),
        ),
        test_corpus=build(Corpus, config["test_data"], "test_data") if config.get("test_data") else None,
        skip_bad=build(RowPolicy, policy, "data").skip_bad,
        scenario=build(Scenario, config["scenario"], "scenario"),
        split=build(SplitSettings, config["split"], "split"),
        audio=build(AudioSettings, config["audio"], "audio"),
        transcriber=build(Transcriber, config["transcriber"], "transcriber") if config.get("transcriber") else None,
        augment=run.augment,
        per_speaker=run.per_speaker,
        features=build(FeatureSet, config["features"], "features"),
        model=build(Model, config["model"], "model"),
        optimizer=build(Optimizer, config["optimizer"], "optimizer"),
        trainer=build(TrainerSettings, config["trainer"], "trainer"),
        batches=build(BatchSettings, batches, "data"),
    )


def suited_to_data(
    config: Config, overrides: Sequence[str], recompose: Callable[[list[str]], DictConfig]
) -> tuple[Config, list[str]]:
    """Data with no recordings takes text features, unless the user chose. Also returns the overrides used."""
    recipe = recipe_from(config)
    is_chosen = any(override.lstrip("+").startswith(("features", "experiment=")) for override in overrides)
    if is_chosen or len(recipe.branches) > 1 or not recipe.reads("audio") or not recipe.corpora[0].may_lack_audio:
        return config, list(overrides)
    if any(item.path for item in read_corpus(recipe.corpora[0], recipe, run_settings(config).cache_folder)):
        return config, list(overrides)
    say("The data has no recordings, so features=bigram is used.")
    overrides = [*overrides, "features=bigram"]
    return resolved(recompose(overrides)), overrides


def _picked(config: Config, kind: type[Settings]) -> Config:
    return {key: config[key] for key in kind.__struct_fields__}
