"""Fitting each model, and whole runs from an empty cache."""

import json

from common import job, timing


def _tasks(bench):
    emotions = "scenario=emotion", "split=cv"
    return {
        "demo": ("the demo", ["split=holdout"]),
        "emodb": ("EmoDB, 10 folds", [*bench.corpus("emodb"), *emotions, "split.folds=10"]),
        "ravdess": ("RAVDESS, holdout", [*bench.corpus("ravdess"), "scenario=emotion", "split=holdout"]),
        "goemotions": ("GoEmotions, scenario 2", [*bench.corpus("goemotions"), "scenario='2'"]),
    }


def _time_fit(bench, model, task, peer, peer_seconds, *changes):
    title, arguments = _tasks(bench)[task]
    arguments = [*arguments, f"model={model}", "augment=[]", "robustness_clips=0", *changes]
    ours = bench.run(f"fit_{model}_{task}", *arguments)
    timing(f"`{model}`, {title}", ours["seconds"]["fit"], ours["megabytes"], peer, peer_seconds(arguments))
    return ours["seconds"]["fit"]


def fit(bench):
    def network(task, epochs, *changes):
        """`epochs` in all, in units of one validated fit's. A refit on all the data counts by its size."""

        def lightning(arguments):
            return epochs * job("peers.networks.lightning_epochs", json.dumps(arguments)).result[0]

        return _time_fit(bench, "bilstm_cnn", task, "Stock Lightning", lightning, *changes)

    speech = network("demo", 30 * 5)
    network("emodb", 30 * 5 * (10 + 1 / 0.72))
    network("ravdess", 30 * 5)
    network("goemotions", 4 * 5, "trainer.patience=null", "trainer.max_epochs=4")
    _time_fit(bench, "fusion", "demo", "(its speech half alone)", lambda _: speech)


def solve(bench):
    def grid_search(arguments):
        return job("peers.scripts.grid_search", *arguments).result

    for model, task in [*(("linear", task) for task in _tasks(bench)), ("svm", "emodb"), ("svm", "ravdess")]:
        _time_fit(bench, model, task, "GridSearchCV", grid_search)


def autoencoder(bench):
    for size in (6, 1):
        arguments = *bench.corpus("fsdd"), "scenario=words", f"model.autoencoder.frames_per_step={size}"
        both = job("peers.networks.autoencoder_epochs", *arguments)
        theirs, ours = both.result
        timing(f"An epoch on FSDD, {size} frame(s) a step", ours, both.megabytes, "Padded, stock Lightning", theirs)


def cold_runs(bench):
    for name, arguments in (("demo", []), ("ravdess", _tasks(bench)["ravdess"][1])):
        ours = bench.run(f"cold_{name}", *arguments, cold=True)
        timing(f"`train.py` on {name}", ours["wall"], ours["megabytes"])
        timing("Its report", ours["seconds"]["report"], ours["megabytes"])


def recipes(bench):
    for name, corpus, arguments in (
        ("best_speech", "emodb", ["experiment=best_speech", "scenario=emotion", "split=cv", "split.folds=10"]),
        ("words", "fsdd", ["scenario=words"]),
        ("best_text", "meld", ["experiment=best_text", "scenario=emotion"]),
        ("best_text", "dreaddit", ["experiment=best_text", "scenario=stress"]),
    ):
        ours = bench.run(f"cold_{corpus}_{name}", *bench.corpus(corpus), *arguments, cold=True)
        timing(f"`{name}` on {corpus}", ours["wall"], ours["megabytes"])


def scale(bench):
    """Ten times the usual size. Clips are shifted 0.6 s spans of EmoDB; texts are GoEmotions' with words rotated."""
    from emotune.corpora.emodb import EmoDB
    from emotune.corpora.goemotions import GoEmotions
    from emotune.files import write_csv

    clips, comments = EmoDB(name="").read(bench.data / "emodb"), GoEmotions(name="").read(bench.data / "goemotions")

    def clip(number):
        item, start = clips[number % len(clips)], 0.15 + 0.01 * (number // len(clips))
        return {"path": item.path, "label": item.label, "speaker": item.speaker, "start": start, "end": start + 0.6}

    def comment(number):
        item, turn = comments[number % len(comments)], number // len(comments)
        words = item.text.split()
        return {"text": " ".join(words[turn:] + words[:turn]), "label": item.label}

    for make, usual, arguments in (
        (clip, 1500, ["scenario=emotion"]),
        (comment, 40_000, ["scenario=2", "trainer.max_epochs=2"]),
    ):
        for count in (usual, 10 * usual):
            write_csv(table := bench.work / "scale.csv", list(make(0)), map(make, range(count)))
            data = "data=manifest", f"data.path={table}", "data.skip_bad=true"
            ours = bench.run(f"scale_{count}", *data, *arguments, "trainer.members=2", cold=True)
            timing(f"{count:,} {make.__name__}s", ours["wall"], ours["megabytes"])
