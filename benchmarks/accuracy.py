"""Scores on real corpora, as means over seeds."""

import numpy as np
from common import Bench, mean, read_csv, row
from sklearn.metrics import balanced_accuracy_score

import emotune

FOLDS = {"emodb": 10, "ravdess": 6}


def cross_validated(bench, corpus, name, *arguments, seeds=None):
    split = "split=cv", f"split.folds={FOLDS[corpus]}"
    return bench.over_seeds(
        f"{corpus}_{name}", *bench.corpus(corpus), "scenario=emotion", *split, *arguments, seeds=seeds
    )


def with_interval(runs):
    low, high = mean(runs, "test.uar_ci")
    return f"{mean(runs, 'test.uar'):.1f} ({low:.0f} to {high:.0f})"


def speech_table(bench, systems):
    row("system", "EmoDB UAR", "RAVDESS UAR", "fit s, EmoDB")
    for name, arguments in systems.items():
        runs = [cross_validated(bench, corpus, name, *arguments) for corpus in FOLDS]
        row(" ".join(arguments) or "default", *map(with_interval, runs), round(mean(runs[0], "seconds.fit") / 100))


def acoustic(bench):
    speech_table(
        bench,
        {
            "default": [],
            "linear": ["model=linear"],
            "svm": ["model=svm"],
            "best_acoustic": ["experiment=best_acoustic"],
        },
    )
    row("EmoDB, scenario 1", "accuracy", "UAR", "stress UAR (proxy)")
    for split in (["split=random"], ["split=cv", "split.folds=10"]):
        runs = bench.over_seeds(f"emodb_1_{split[0][6:]}", *bench.corpus("emodb"), "scenario=1", *split)
        row(split[0], mean(runs, "test.accuracy"), mean(runs, "test.uar"), mean(runs, "stress.uar"))


def encoders(bench):
    recipe = "experiment=best_speech"
    speech_table(
        bench,
        {
            "best_speech": [recipe],
            "best_speech_speed": [recipe, "augment=[speed]"],
            "best_speech_linear": [recipe, "model=linear"],
            "best_speech_bilstm": [recipe, "model=bilstm_cnn"],
        },
    )
    runs = [
        cross_validated(
            bench, corpus, "best_speech_bilstm_1", "experiment=best_speech", "model=bilstm_cnn", "scenario=1"
        )
        for corpus in FOLDS
    ]
    row("the same in scenario 1, accuracy", *(mean(own, "test.accuracy") for own in runs), "")


def other_features(bench):
    names = "frames", "whisper", "wav2vec2"
    systems = {name: [f"features={name}", "model=linear"] for name in names}
    speech_table(bench, systems)


def transfer(bench):
    row("trained on", "tested on", "classes", "UAR")
    for corpus, other in (("emodb", "ravdess"), ("ravdess", "emodb")):
        runs = bench.over_seeds(
            f"{corpus}_to_{other}",
            *bench.corpus(corpus),
            *bench.corpus(other, "test_data"),
            "scenario=emotion",
            "experiment=best_speech",
        )
        row(corpus, other, len(runs[0]["data"]["classes"]), with_interval(runs))


def text(bench):
    row("scenario", "GoEmotions UAR", "the same, model=linear", "Dreaddit stress AUC", "Dreaddit stress UAR")
    for scenario in "2345":
        common = *bench.corpus("goemotions"), f"scenario={scenario}"
        runs, linear = (
            bench.over_seeds(f"goemotions_{scenario}", *common),
            bench.scores(f"goemotions_{scenario}_linear", *common, "model=linear"),
        )
        row(scenario, mean(runs, "test.uar"), mean([linear], "test.uar"), *_on_dreaddit(bench, runs))
    runs = bench.over_seeds("dreaddit", *bench.corpus("dreaddit"), "scenario=stress")
    row(f"stress (F1 {mean(runs, 'test.f1'):.1f})", "", "", mean(runs, "stress.auc"), mean(runs, "stress.uar"))


def _on_dreaddit(bench, runs):
    """What `test_data=dreaddit` reports, without training each model again."""
    from sklearn.metrics import roc_auc_score

    posts, scores = read_csv(bench.data / "dreaddit/dreaddit-test.csv"), []
    truth = [post["label"] == "1" for post in posts]
    for run in runs:
        result = emotune.load(run["folder"]).predict(texts=[post["text"] for post in posts])
        scores.append(
            [roc_auc_score(truth, result.p_stress), balanced_accuracy_score(truth, result.stress == "stress")]
        )
    return (100 * np.mean(scores, 0)).tolist()


def best_text(bench):
    for corpus, scenario, key in (("dreaddit", "stress", "test.f1"), ("meld", "emotion", "test.f1_weighted")):
        runs = bench.over_seeds(f"{corpus}_best", *bench.corpus(corpus), f"scenario={scenario}", "experiment=best_text")
        row(corpus, key, mean(runs, key), f"UAR {with_interval(runs)}")


def fusion(bench):
    for name, arguments in (("default", []), ("fusion", ["model=fusion"])):
        row(name, with_interval(cross_validated(bench, "emodb", name, *arguments)))


def words(bench):
    timit = *bench.corpus("timit"), "data.min_count=16", "split=cv", "split.folds=4"
    row("system", "FSDD, official test", "TIMIT sample, 4 speaker folds")
    for model in ("ann1", "ann2", "attention", "svm"):
        system = "scenario=words", f"model=autoencoder_{model}"
        runs = (
            bench.over_seeds(f"fsdd_{model}", *bench.corpus("fsdd"), *system),
            bench.over_seeds(f"timit_{model}", *timit, *system),
        )
        row(model, *(mean(own, "test.accuracy") for own in runs))


def best_words(bench):
    for name, arguments in (
        ("fsdd_official", bench.corpus("fsdd")),
        ("fsdd_speakers", [*bench.corpus("fsdd"), "split=cv", "split.folds=6"]),
        ("timit", [*bench.corpus("timit"), "data.min_count=16", "split=cv", "split.folds=4"]),
    ):
        row(name, mean(bench.over_seeds(f"best_words_{name}", *arguments, "experiment=best_words"), "test.accuracy"))


if __name__ == "__main__":
    parts = (acoustic, encoders, other_features, transfer, text, best_text, fusion, words, best_words)
    Bench(__doc__, parts)
