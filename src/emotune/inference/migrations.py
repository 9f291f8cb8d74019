"""Bringing what earlier releases stored up to date. No other module knows an old format."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from emotune.errors import UserError
from emotune.settings import TARGET, flattened, nested

MODEL_VERSION = 2
CONFIG_VERSION = 2
STUDY_VERSION = 2

Spec = dict[str, Any]

# What version 1 did where it had no setting, by the class that has one now.
_VERSION_1_SETTINGS: dict[str, Spec] = {
    "emotune.features.whisper.Whisper": {"padding": "none", "halve_after": None},
    "emotune.models.bilstm_cnn.BiLSTMCNN": {"input_gain": 1.0},
}
_VERSION_1_AUDIO: Spec = {"trim_margin": 0.0, "detector": "none", "mask_db": None}
# Keys that a config of any version may lack, by their class, with what their absence means.
_LATER_SETTINGS: dict[str, Spec] = {"emotune.corpora.emotale.EmoTale": {"perceived": False}}
_LATER_KEYS: dict[str, Spec] = {"scenario": {"votes": "shares"}}


def migrated_model(description: Spec, tensors: dict[str, Any]) -> tuple[Spec, dict[str, Any]]:
    """From `model.json` and the weights by name."""
    if description["format_version"] == MODEL_VERSION:
        return description, tensors
    model = _with_settings(description, _VERSION_1_SETTINGS)
    model["audio"] = _VERSION_1_AUDIO | model["audio"] | {"detector": "check"}  # which changes no answer on speech
    unchecked = dict.fromkeys(("least_clarity_db", "least_contrast_db", "least_decay_db", "most_clipped_share"))
    model["familiarity"] = model["familiarity"] and unchecked | model["familiarity"]
    per_speaker, stress = model.pop("per_speaker"), model.pop("stress")
    for branch in model["branches"]:
        branch |= {"audio": model["audio"], "per_speaker": per_speaker}
    model["task"] = {
        TARGET: "emotune.tasks.classification.Classification",
        "classes": model.pop("classes"),
        "stress": stress and _without_target(stress),
    }
    model["calibration"] = _without_target(model["calibration"])
    renamed = {re.sub(r"^(\d+\.\d+\.(?:body\.head\.)?)front\.", r"\1preprocessor.", k): v for k, v in tensors.items()}
    return model | {"format_version": MODEL_VERSION}, renamed


def migrated_config(config: Spec) -> Spec:
    """From a run's `config.yaml` or `best.yaml`. Version 1 did not state its version."""
    version = config.get("format_version", 1)
    config = _with_settings(config, _LATER_SETTINGS)
    config |= {group: keys | config[group] for group, keys in _LATER_KEYS.items() if group in config}
    if version == CONFIG_VERSION:
        return config
    if version != 1:
        raise UserError(f"This config has format version {version}; this emotune reads {CONFIG_VERSION}. Upgrade it.")
    config = {
        "callbacks": {},
        "ensemble": [],
        "lightning_module": None,
        "robustness_clips": 0,
        "report_figures": True,
    } | _with_settings(config, _VERSION_1_SETTINGS)
    config["audio"] = _VERSION_1_AUDIO | config["audio"]
    if "search" in config:
        config["search"] = {"contender": 1.0, "minutes": None, "start": "random", "selection": "highest"} | config[
            "search"
        ]
    return config | {"format_version": CONFIG_VERSION}


def migrated_study(attributes: Spec) -> Spec:
    """From a study's own attributes. Its identity holds a flattened config."""
    identity = attributes["identity"]
    settings = flattened(migrated_config(nested(identity["settings"])))
    return attributes | {"format_version": STUDY_VERSION, "identity": identity | {"settings": settings}}


def _with_settings(stored: Spec, by_class: dict[str, Spec]) -> Spec:
    stored = deepcopy(stored)
    for spec in _specs(stored):
        spec |= by_class.get(spec.get(TARGET, ""), {}) | spec
    return stored


def _specs(value: Any) -> Iterator[Spec]:
    if isinstance(value, dict):
        yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _specs(part)


def _without_target(spec: Spec) -> Spec:
    return {key: value for key, value in spec.items() if key != TARGET}
