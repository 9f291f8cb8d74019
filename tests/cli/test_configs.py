"""Every file under conf/ is composed, and then run through the command line on a few clips."""

import json
from fnmatch import fnmatch

import pytest
import yaml
from helpers import QUICK, compose, manifest, read_rows, train

from emotune.api.candidates import Candidates
from emotune.api.composition import CONF, Composer
from emotune.api.config import experiment_from
from emotune.inference.exportable import obstacle_in
from emotune.search.portfolio import Portfolio
from emotune.settings import build, flattened

SHIPPED = sorted(path.relative_to(CONF).with_suffix("").as_posix() for path in CONF.glob("*/*.yaml"))
MODELS = [name.removeprefix("model/") for name in SHIPPED if name.startswith("model/")]
# Corpora are read in tests/corpora, and the others that are left out here have tests of their own.
RUN_HERE = [
    name
    for name in SHIPPED
    if not name.startswith(
        ("data/", "transcriber/", "augmentation/", "portfolio/", "promising/", "trainer/gpu", "trainer/ddp")
    )
]
WORDS = ["scenario=words", "model.autoencoder.epochs=1", "model.autoencoder.code_units=16"]
WHISPER = ["features.weights.name={whisper}", "features.layers=[1,1]"]
TEXT = ["features.weights.name={encoders}/text", "features.layers=[1,2]"]
# What makes a config small enough for a test, or gives it the parts that it works with.
COMPANIONS = {
    "*/autoencoder_*": WORDS,
    "scenario/words": WORDS,
    "*whisper": WHISPER,
    "experiment/best_speech": WHISPER,
    "experiment/best_words": WHISPER,
    "features/joined": [override.replace("features", "features.first") for override in WHISPER],
    "*/finetune": WHISPER,
    "model/finetune": ["model.frame_dropout=0.25"],
    "*/*wav2vec2": ["features.weights.name={encoders}/speech", "features.layers=[1,2]"],
    "*/*text_encoder": TEXT,
    "experiment/best_text*": TEXT,
    "experiment/best_ratings": [*WHISPER, "ensemble=[]"],
    "split/[acr]*": ["split.folds=2"],
    "audio/*": ["~augmentation"],
    "model/bilstm_cnn": ["~tuning"],
    "callbacks/lr_monitor": ["logger=tensorboard"],
    "space/none": ["model.dropout=interval(0.1,0.5)"],
    "hparams_search/*": ["model=linear", "++hparams_search.initial_trials=2"],
}


def stated_values(name):
    """What a file and the files that it builds on say, under the keys where they belong."""
    text, group = (CONF / f"{name}.yaml").read_text(), name.partition("/")[0]
    values, inherited = yaml.safe_load(text), {}
    for base in values.pop("defaults", ()):
        if isinstance(base, str) and (CONF / group / f"{base}.yaml").exists():
            inherited |= stated_values(f"{group}/{base}")
    own = flattened(values, "" if "# @package" in text else f"{group}.")
    return inherited | {key: value for key, value in own.items() if "${" not in str(value)}


def choosing(name):
    group, option = name.split("/")
    if group == "augmentation":
        return [f"features={option}"]
    if group == "tuning":
        model = max((model for model in MODELS if option.startswith(model)), key=len)
        return [f"model={model}", f"features={option.removeprefix(f'{model}_')}"]
    return [f"{group}='{option}'", *[f"model={option}"] * (group == "space" and option in MODELS)]


@pytest.mark.parametrize("name", SHIPPED)
def test_it_composes_into_an_experiment(name):
    chosen = *choosing(name), *["features=mfcc38"] * ("autoencoder" in name)
    if name.startswith("portfolio/"):
        composer = Composer.of("auto")
        portfolio = build(Portfolio, compose(*chosen, name="auto")["portfolio"], "")
        candidates = Candidates({name: own for name, own in portfolio.families.items() if own}, composer, [])
        points = [point for family in candidates.families for point in candidates.points(family, 1)]
        features = [experiment_from(candidates.config(point)).branches[0].inputs.features for point in points]
        assert any(map(obstacle_in, features)) == (name != "portfolio/exportable")
        assert len({json.dumps(candidates.config(point)) for point in points}) == len(points)
        return
    if name.startswith("augmentation/"):
        assert compose(*chosen)["augment"] and not compose(*chosen, "~augmentation")["augment"]
        return
    made = experiment_from(compose(*chosen, name="sweep"))
    if name.startswith("tuning/"):
        assert made != experiment_from(compose(*chosen, "~tuning"))


@pytest.mark.parametrize("name", RUN_HERE)
def test_it_runs(request, tmp_path, demo, name):
    companions = [own for pattern, owns in COMPANIONS.items() if fnmatch(name, pattern) for own in owns]
    for mark, fixture in (("{whisper}", "whisper_tiny"), ("{encoders}", "tiny_encoders")):
        if mark in "".join(companions):
            companions = [own.replace(mark, str(request.getfixturevalue(fixture))) for own in companions]
    is_search = name.startswith(("space/", "hparams_search/"))
    rows = [row | {"arousal": len(row["label"])} if name.endswith("ratings") else row for row in demo[::5]]
    metrics = train(
        tmp_path / "run",
        *manifest(tmp_path / "m.csv", rows),
        *(override.replace("'", "") for override in choosing(name)),
        *companions,
        "trainer.max_epochs=1",
        "trainer.members=1",
        *["logger=" + name.removeprefix("logger/")] * name.startswith("logger/"),
        *["search.trials=3", "search.folds=2"] * is_search,
        command="sweep" if is_search else "train",
    )
    assert metrics["test"]["items"] == len(read_rows(tmp_path / "run/predictions.csv")) > 0
    stored = flattened(yaml.safe_load((tmp_path / "run/config.yaml").read_text()))
    overridden = {override.lstrip("+").partition("=")[0] for override in (*QUICK, *companions)}
    expected = {key: value for key, value in stated_values(name).items() if key not in overridden}
    if name.startswith("space/"):
        assert set(read_rows(tmp_path / "run/trials.csv")[0]) >= {*expected, *overridden & {"model.dropout"}}
    elif name in ("scenario/auto", "scenario/default"):
        assert metrics["data"]["scenario"] == "emotion"
    elif expected:
        assert {key: stored[key] for key in expected} == expected
    else:
        assert not stored.get(name.partition("/")[0])
    if is_search:
        trials = read_rows(tmp_path / "run/trials.csv")
        assert len(trials) == 3 and all(trial["value"] for trial in trials)
    if name.startswith("experiment/paper_"):
        assert metrics["data"]["scenario"] == name[-1]
