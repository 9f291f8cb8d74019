"""Speed and memory beside the peers. Run it on an idle machine."""

import json
import re
import shutil
import statistics
import wave

import numpy as np
from common import Bench, measure, read_csv, row

from emotune.audio.reader import read


def peer(name, *arguments, cores=None):
    return json.loads(measure("benchmarks/peers.py", name, *arguments, cores=cores).output.strip().splitlines()[-1])


def emodb_model(bench):
    return bench.run("speed_emodb", *bench.corpus("emodb"), "scenario=emotion")["folder"]


def extraction(bench):
    row("corpus", "openSMILE s, 1 core", "emotune s, 1 core", "ratio", "all cores s", "again s", "extracted again")
    for name in ("emodb", "ravdess"):
        theirs = peer("opensmile_features", bench.data / name, cores=1)
        (one, _), _ = peer("emotune_features", bench.data / name, cores=1)
        (both, _), again = peer("emotune_features", bench.data / name)
        row(name, theirs, one, theirs / one, both, *again)


def fit(bench):
    row("fit", "stock Lightning s", "emotune s", "ratio", "peak MB")
    # Epochs in all, in units of one validated fit's; the refit on all the data counts by its size.
    for name, arguments, epochs in (
        (
            "emodb_10_folds",
            [*bench.corpus("emodb"), "scenario=emotion", "split=cv", "split.folds=10"],
            30 * 5 * (10 + 1 / 0.72),
        ),
        (
            "goemotions_2",
            [*bench.corpus("goemotions"), "scenario='2'", "trainer.patience=null", "trainer.max_epochs=4"],
            4 * 5,
        ),
    ):
        ours = bench.run(f"speed_{name}", *arguments)
        theirs = epochs * peer("lightning_epochs", json.dumps(arguments))[0]
        row(name, theirs, ours["seconds"]["fit"], theirs / ours["seconds"]["fit"], round(ours["megabytes"]))


def cold_runs(bench):
    row("run from an empty cache", "s", "of which the report", "peak MB")
    for name, arguments in (("demo", []), ("ravdess", [*bench.corpus("ravdess"), "scenario=emotion"])):
        ours = bench.run(f"speed_cold_{name}", *arguments, cold=True)
        row(name, ours["wall"], ours["seconds"]["report"], round(ours["megabytes"]))


def _sweep(bench, name, arguments, sample):
    """The peers run a sample of the same trials for a few hundred steps each, and are scaled to full length."""
    common = [*bench.corpus("ravdess"), "scenario=emotion"]
    row("sweep", "trials", "emotune s", "stock Lightning s", "ratio", "Keras s", "ratio", "outside trials", "peak MB")
    ours = bench.run(f"speed_sweep_{name}", *common, *arguments, script="sweep.py")
    trials = read_csv(ours["folder"] / "trials.csv")
    chosen = trials[1::sample]
    specs = [json.dumps([*common, *(f"{key}={trial[key]}" for key in list(trial)[4:-1])]) for trial in chosen]

    def steps(trial):
        return int(trial["trainer.max_epochs"]) * float(trial["data.train_size"]) / int(trial["data.batch_size"])

    scale = sum(map(steps, trials)) / sum(map(steps, chosen))
    epochs = 5 * np.array([int(trial["trainer.max_epochs"]) for trial in chosen])
    lightning, keras = scale * float(epochs @ peer("lightning_epochs", *specs)), float("nan")
    if name == "unraced":
        compiling, per_epoch = np.array(peer("keras_epochs", *specs)).T
        keras = float(len(trials) * compiling.mean() + scale * epochs @ per_epoch)  # compiled once for five folds
    outside = 1 - sum(float(trial["seconds"]) for trial in trials) / ours["search"]["worker_seconds"]
    wall = ours["wall"]
    row(
        name,
        len(trials),
        round(wall),
        round(lightning),
        lightning / wall,
        f"{keras:.0f}",
        keras / wall,
        outside,
        round(ours["megabytes"]),
    )


def unraced_sweep(bench):
    _sweep(bench, "unraced", ["search.racing=false", "search.trials=20"], 2)


def raced_sweep(bench):
    _sweep(bench, "raced", [], 7)


def prediction(bench):
    model, clips = emodb_model(bench), sorted((bench.data / "emodb").rglob("*.wav"))
    commands = {
        "import torch": ["-c", "import torch"],
        "predict one file": ["predict.py", f"model={model}", f"input={clips[0]}"],
        "the same from Python": ["-c", f"import emotune; emotune.load({str(model)!r}).predict({str(clips[0])!r})"],
        "emotune --help": ["-m", "emotune", "--help"],
    }
    rounds = [[measure(*command).seconds for command in commands.values()] for _ in range(5)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    row("command", "s", "against import torch")
    for name, seconds in zip(commands, medians, strict=True):
        row(name, seconds, seconds / medians[0])
    row("recording", "s", "times real time", "peak MB")
    pause = np.zeros(12_000, np.float32)
    speech = np.concatenate([part for clip in clips for part in (read(clip, 16_000), pause)])
    for minutes in (6, 60):
        with wave.open(str(path := bench.work / "long.wav"), "wb") as file:
            file.setparams((1, 2, 16_000, 0, "NONE", ""))
            file.writeframes((np.resize(speech, minutes * 60 * 16_000) * 32767).astype("<i2").tobytes())
        cost = measure(
            "predict.py", f"model={model}", f"input={path}", f"output={bench.work / 'long.csv'}", "overwrite=true"
        )
        row(f"{minutes} minutes", cost.seconds, round(minutes * 60 / cost.seconds), round(cost.megabytes))
    cost = measure("-m", "emotune", "export", f"model={model}", "overwrite=true")
    row("export", cost.seconds, "", round(cost.megabytes))


def _sample(bench, name, paths):
    shutil.rmtree(folder := bench.work / name, ignore_errors=True)
    folder.mkdir()
    for number, path in enumerate(paths):
        shutil.copy(path, folder / f"{number:03}.wav")
    return folder


def _is_intact(sphere):
    content = sphere.read_bytes()
    return len(content) == 1024 + 2 * int(re.search(rb"sample_count -i (\d+)", content)[1])


def transcription(bench):
    import jiwer

    from emotune.text.cleaning import words

    # Some of the sample's files have lost a byte, and are loud noise from there on.
    paths = [path for path in sorted((bench.data / "timit-sample").rglob("*.wav")) if _is_intact(path)]
    folder, output = _sample(bench, "sentences", paths), bench.work / "sentences.csv"
    theirs = measure("benchmarks/peers.py", "pipeline_transcripts", folder)
    arguments = [
        f"input={folder}",
        f"output={output}",
        f"cache_dir={folder / '.cache'}",
        "transcriber.language=en",
        "overwrite=true",
    ]
    ours = measure("-m", "emotune", "transcribe", *arguments)
    written = [line["text"] for line in read_csv(output)]
    truth = [" ".join(words(path.with_suffix(".txt").read_text())) for path in paths]
    row("system", "s", "ratio", "word error rate %", "peak MB")
    for name, cost, texts in (
        ("pipeline", theirs, json.loads(theirs.output.strip().splitlines()[-1])),
        ("emotune", ours, written),
    ):
        row(
            name,
            cost.seconds,
            theirs.seconds / cost.seconds,
            100 * jiwer.wer(truth, [" ".join(words(text)) for text in texts]),
            round(cost.megabytes),
        )


def encoder(bench):
    clips = sorted((bench.data / "emodb").rglob("*.wav"))[::9]
    folder = _sample(bench, "clips", clips)
    theirs = peer("padded_whisper", folder, cores=1)
    row("precision", "stock s a clip", "emotune s a clip", "ratio")
    for precision in ("bfloat16", "float32"):
        ours = peer("emotune_features", folder, "whisper", f"features.weights.precision={precision}", cores=1)[0][
            0
        ] / len(clips)
        row(precision, theirs, ours, theirs / ours)


def autoencoder(bench):
    row("frames a step", "padded, stock Lightning s an epoch", "emotune s", "ratio")
    for size in (1, 6):
        theirs, ours = peer(
            "autoencoder_epochs", *bench.corpus("fsdd"), "scenario=words", f"model.autoencoder.frames_per_step={size}"
        )
        row(size, theirs, ours, theirs / ours)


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

    row("items", "s", "ms an item", "peak MB")
    for make, usual, arguments in (
        (clip, 1500, ["scenario=emotion"]),
        (comment, 40_000, ["scenario=2", "trainer.max_epochs=2"]),
    ):
        for count in (usual, 10 * usual):
            write_csv(table := bench.work / "scale.csv", list(make(0)), map(make, range(count)))
            data = "data=manifest", f"data.path={table}", "data.skip_bad=true"
            ours = bench.run(f"scale_{count}", *data, *arguments, "trainer.members=2", cold=True)
            row(f"{count} {make.__name__}s", ours["wall"], 1000 * ours["wall"] / count, round(ours["megabytes"]))


if __name__ == "__main__":
    parts = (
        extraction,
        fit,
        cold_runs,
        unraced_sweep,
        raced_sweep,
        prediction,
        transcription,
        encoder,
        autoencoder,
        scale,
    )
    Bench(__doc__, {part.__name__: part for part in parts})
