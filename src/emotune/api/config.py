"""From a composed config to the typed objects that everything else takes."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import platformdirs
from msgspec import Meta
from omegaconf import DictConfig, OmegaConf

from emotune.api.overrides import without_interpolation
from emotune.api.training_settings import training_settings
from emotune.audio.augmentation import parse
from emotune.audio.preparation import AudioSettings
from emotune.cache import Cache
from emotune.corpora.corpus import Corpus
from emotune.dataset.settings import DataSettings, InputSettings
from emotune.dataset.splits import SplitSettings
from emotune.errors import UserError, suggestion
from emotune.evaluation.experiment import BranchSettings, Experiment
from emotune.features.feature_set import FeatureSet
from emotune.inference.migrations import migrated_config
from emotune.models.model import Model
from emotune.report.run_folder import new_folder
from emotune.search.storage import without_password
from emotune.settings import Count, Seed, Settings, build, flattened
from emotune.tasks.scenario import Scenario
from emotune.text.transcriber import Transcriber
from emotune.training.setup import BatchSettings
from emotune.workspace import Workspace

Config = dict[str, Any]

GROUP_KEYS = (
    *("data", "test_data", "also", "scenario", "split", "audio", "transcriber", "features", "model"),
    *("optimizer", "trainer", "callbacks", "lightning_module", "logger", "ensemble"),
)
# What an entry of `ensemble` sets anew, beside its batch size.
MEMBER_KEYS = ("audio", "augment", "features", "model", "optimizer", "per_speaker", "trainer")
PATH_KEYS = ("path", "root", "speakers")


class RunSettings(Settings, frozen=True):
    """The top-level keys that are not groups."""

    format_version: int
    seed: Seed
    output_dir: str | None
    cache_dir: str | None
    overwrite: bool
    workers: Count | None
    robustness_clips: Annotated[int, Meta(ge=0)]
    report_figures: bool
    augment: tuple[str, ...]
    per_speaker: bool

    @property
    def cache_folder(self) -> Path:
        return Path(self.cache_dir or platformdirs.user_cache_dir("emotune")).expanduser().absolute()

    @property
    def workspace(self) -> Workspace:
        return Workspace(Cache(self.cache_folder), self.workers)

    def output_folder(self) -> Path:
        return Path(self.output_dir).expanduser() if self.output_dir else new_folder()


class RowPolicy(Settings, frozen=True):
    skip_bad: bool


def resolved(config: DictConfig) -> Config:
    """Plain values in today's format, with paths made absolute so that the saved config works from any folder."""
    task = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    plain: Any = OmegaConf.to_container(task, resolve=True, throw_on_missing=True)
    for corpus in (plain["data"], plain.get("test_data") or {}, *plain["also"].values()):
        paths = {key: Path(str(corpus[key])).expanduser() for key in PATH_KEYS if corpus.get(key) is not None}
        # The others may also be given from where the data lies.
        corpus |= {key: str(path.absolute()) for key, path in paths.items() if key == "path" or path.exists()}
    if storage := plain.get("search", {}).get("storage"):
        plain["search"]["storage"] = without_password(storage)
    return migrated_config(plain)


def as_yaml(config: Config) -> str:
    """A config that repeats the run into a folder of its own."""

    def escaped(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: escaped(part) for key, part in value.items()}
        if isinstance(value, list):
            return list(map(escaped, value))
        return without_interpolation(value) if isinstance(value, str) else value

    return OmegaConf.to_yaml(escaped(config | {"output_dir": None, "overwrite": False}))


def input_paths(config: Config) -> list[Path]:
    """The files and folders that a run reads."""
    named = (value for key, value in flattened(config).items() if key.endswith((".path", ".speakers", ".weights.name")))
    return [Path(value).expanduser() for value in named if isinstance(value, str)]


def run_settings(config: Config, own_keys: Collection[str] = ()) -> RunSettings:
    """`own_keys` are the top-level keys that this command reads beside a run's."""
    known = {*RunSettings.__struct_fields__, *GROUP_KEYS, *own_keys}
    if unknown := [key for key in config if key not in known and config[key] != {}]:
        raise UserError(
            f"This command reads no key {unknown[0]}, so it would do nothing.{suggestion(unknown[0], known)}"
        )
    return build(RunSettings, _picked(config, RunSettings), "")


def corpus_from(config: Config) -> Corpus:
    others = {*BatchSettings.__struct_fields__, *RowPolicy.__struct_fields__}
    return build(Corpus, {key: value for key, value in config["data"].items() if key not in others}, "data")


def _branches(config: Config) -> list[BranchSettings]:
    run, audio = run_settings(config, config.keys()), build(AudioSettings, config["audio"], "audio")
    for augmentation in run.augment:
        parse(augmentation)
    parts = build(Model, config["model"], "model").branches(build(FeatureSet, config["features"], "features"))
    speech: dict[str, Any] = {"augment": run.augment, "per_speaker": run.per_speaker}
    return [
        BranchSettings(
            InputSettings(own, audio, **speech if own.source == "audio" else {}), model, training_settings(config)
        )
        for own, model in parts
    ]


def experiment_from(config: Config) -> Experiment:
    branches = _branches(config)
    for member in config["ensemble"]:
        if unknown := member.keys() - {*MEMBER_KEYS, "data"}:
            raise UserError(f"An entry of ensemble cannot set {unknown.pop()}. Its keys are {', '.join(MEMBER_KEYS)}.")
        branches += _branches(config | member | {"data": config["data"] | member.get("data", {})})
    added = (build(Corpus, spec, f"also.{name}") for name, spec in config["also"].items())
    data = DataSettings(
        corpora=(corpus_from(config), *added),
        test_corpus=build(Corpus, config["test_data"], "test_data") if config.get("test_data") else None,
        skip_bad=build(RowPolicy, _picked(config["data"], RowPolicy), "data").skip_bad,
        scenario=build(Scenario, config["scenario"], "scenario"),
        split=build(SplitSettings, config["split"], "split"),
        audio=build(AudioSettings, config["audio"], "audio"),
        transcriber=build(Transcriber, config["transcriber"], "transcriber") if config.get("transcriber") else None,
        sources=frozenset(branch.inputs.features.source for branch in branches),
    )
    return Experiment(config["seed"], data, tuple(branches), training_settings(config))


def _picked(config: Config, kind: type[Settings]) -> Config:
    return {key: config[key] for key in kind.__struct_fields__ if key in config}
