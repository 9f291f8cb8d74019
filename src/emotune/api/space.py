"""From a sweep's space and command line to the experiment of any trial."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra_plugins.hydra_optuna_sweeper._impl import create_params_from_overrides
from omegaconf import Container, DictConfig, OmegaConf
from optuna.distributions import BaseDistribution, CategoricalDistribution

from emotune.api.composition import Composer
from emotune.api.config import MEMBER_KEYS, Config, experiment_from, resolved
from emotune.errors import UserError, suggestion
from emotune.evaluation.experiment import Experiment
from emotune.search.distributions import Params
from emotune.settings import flattened, nested

# A search may not choose its own test set, nor how it is itself run.
SEARCHABLE = (
    "model",
    "optimizer",
    "trainer",
    "features",
    "audio",
    "augment",
    "per_speaker",
    "data.batch_size",
    "data.train_size",
)
BATCH_KEYS = ("batch_size", "train_size")
VARIANTS = "variants"
_ABSENT = object()

Variant = tuple[dict[str, str], Config]
"""An option of each searched group, and the config with those. The default comes first."""


@dataclass(frozen=True)
class Configurator:
    """Hydra composes once for each combination of searched groups, which leaves a trial only values to set."""

    groups: list[str]
    bases: dict[str, Config]

    def config(self, params: Params) -> Config:
        if (options := json.dumps([params[group] for group in self.groups])) not in self.bases:
            raise UserError(f"This stored sweep has no options {options}. Start a new sweep to search them.")
        config = OmegaConf.create(self.bases[options])
        for key, value in params.items():
            if key not in self.groups and OmegaConf.select(config, key, default=_ABSENT) is not _ABSENT:
                OmegaConf.update(config, key, _parsed(value), merge=False)
        return resolved(config)

    def __call__(self, params: Params) -> Experiment:
        return experiment_from(self.config(params))


@dataclass(frozen=True)
class Space:
    searched: dict[str, Any]
    defaults: Params
    pinned: Params
    configurator: Configurator
    ranges: dict[str, str]
    """`searched` as it was written."""
    queue: Sequence[Params] = ()
    passes: Sequence[Params] = ()


def combined(configs: Sequence[Config]) -> Config:
    """One model of several."""
    members = [
        {key: config[key] for key in MEMBER_KEYS} | {"data": {key: config["data"][key] for key in BATCH_KEYS}}
        for config in configs[1:]
    ]
    return configs[0] | {"ensemble": [*configs[0]["ensemble"], *members]}


def fixed_overrides(arguments: Sequence[str]) -> list[str]:
    parsed = OverridesParser.create().parse_overrides(list(arguments))
    return [argument for argument, override in zip(arguments, parsed, strict=True) if not override.is_sweep_override()]


def distributions(ranges: Mapping[str, str]) -> dict[str, Any]:
    found = create_params_from_overrides([f"{key}={text}" for key, text in ranges.items()])[0]
    return {key: _typed(kind) for key, kind in found.items()}


def read_space(arguments: Sequence[str], fixed: list[str], compose: Composer) -> Space:
    """The command line adds to the YAML space, replaces a key's range, or pins it."""
    base = compose(fixed)
    listed: Mapping[str, Any] = base.hydra.sweeper.params or {}
    entries = [f"{key}={value}" for key, value in listed.items()]
    if plain_entries := fixed_overrides(entries):  # a space may hold plain values too
        base = compose(fixed := [*plain_entries, *fixed])
    swept, given, _ = create_params_from_overrides([*entries, *arguments])
    pinned = {key: _parsed(value) for key, value in given.items() if key in listed}
    written = dict(entry.partition("=")[::2] for entry in [*entries, *arguments])
    ranges = {key: written[key] for key in swept if key not in given}
    searched = distributions(ranges)
    if not searched:
        raise UserError("There is nothing to search. Choose a space, or give a range: 'model.dropout=interval(0,0.5)'.")
    if barred := [key for key in searched if not key.startswith(SEARCHABLE)]:
        raise UserError(
            f"{barred[0]} cannot be searched: the data and its splits are fixed for all trials. Use train.py -m for it."
        )

    variants = _stored_variants(base) or _composed_variants(base, searched, lambda more: compose([*fixed, *more]))
    groups, default_choice = list(variants[0][0]), variants[0][0]
    defaults = {key: default_choice[key] if key in groups else OmegaConf.select(base, key) for key in searched}
    defaults = {
        key: json.dumps(list(value), separators=(",", ":")) if OmegaConf.is_list(value) else value
        for key, value in defaults.items()
    }
    bases = {json.dumps(list(choice.values())): config for choice, config in variants}
    space = Space(searched, defaults, pinned, Configurator(groups, bases), ranges)
    _check(space)
    return space


def repeatable(config: Config, space: Space) -> Config:
    """The config that repeats a sweep. It has each searched option as it was, since the YAML files may change."""
    configurator, variants = space.configurator, []
    for key in configurator.bases if configurator.groups else ():
        choice = dict(zip(configurator.groups, json.loads(key), strict=True))
        own, usual = configurator.config(choice), flattened(config)
        rest = flattened({name: value for name, value in own.items() if name not in choice})
        changes = nested({name: value for name, value in rest.items() if usual.get(name) != value})
        variants.append({"choice": choice, "groups": {group: own[group] for group in choice}, "changes": changes})
    sweeper = {"mode": "MULTIRUN", "sweeper": {"params": space.ranges}}
    defaults = ["_self_", {"override hydra/sweeper": "emotune"}]
    return {"defaults": defaults} | config | ({VARIANTS: variants} if variants else {}) | {"hydra": sweeper}


def plain(composed: Container) -> Config:
    """With its interpolations left open, since they may refer to searched keys."""
    config: Any = OmegaConf.to_container(composed)
    return {key: value for key, value in config.items() if key not in ("hydra", VARIANTS)}


def _stored_variants(base: DictConfig) -> list[Variant]:
    stored: Any = OmegaConf.to_container(base[VARIANTS]) if VARIANTS in base else []
    return [
        (own["choice"], plain(OmegaConf.unsafe_merge(plain(base), own["changes"])) | own["groups"]) for own in stored
    ]


def _composed_variants(
    base: DictConfig, searched: dict[str, Any], compose: Callable[[list[str]], DictConfig]
) -> list[Variant]:
    default = {key: base.hydra.runtime.choices[key] for key in searched if key in base.hydra.runtime.choices}
    choices = (dict(zip(default, options, strict=True)) for options in product(*(searched[g].choices for g in default)))
    return [
        (default, plain(base)),
        *((choice, plain(compose([f"{k}={v}" for k, v in choice.items()]))) for choice in choices if choice != default),
    ]


def _check(space: Space) -> None:
    """Builds every choice and bound now, so that a slip in the space does not cost trials."""
    known = {key for base in space.configurator.bases.values() for key in flattened(base)}
    if unknown := [key for key in space.searched if key not in known and key not in space.configurator.groups]:
        raise UserError(
            f"The space searches {unknown[0]}, which this configuration lacks.{suggestion(unknown[0], known)}"
        )
    values: dict[str, Any] = {
        key: getattr(kind, "choices", None) or (kind.low, kind.high) for key, kind in space.searched.items()
    }
    for index in range(max(map(len, values.values()))):
        space.configurator({key: own[index % len(own)] for key, own in values.items()})


def _typed(kind: BaseDistribution) -> BaseDistribution:
    """The stock sweeper leaves some choices as text, since it only ever writes them back into overrides."""
    if not isinstance(kind, CategoricalDistribution):
        return kind
    return CategoricalDistribution(
        [choice if isinstance(value := _parsed(choice), list | dict) else value for choice in kind.choices]
    )


def _parsed(value: Any) -> Any:
    return _parse_text(value) if isinstance(value, str) else value


@cache
def _parse_text(text: str) -> Any:
    value = OverridesParser.create().parse_override(f"key={text}").value()
    return getattr(value, "text", value)
