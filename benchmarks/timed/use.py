"""Start-up, prediction, export and transcription."""

import re
import shutil
import time
import wave

import numpy as np
from common import job, measure, read_csv, timing

SMILE_SCRIPT = "An openSMILE and SVM script"


def _median(*command):
    return sorted(measure(*command) for _ in range(3))[1]


def _copied(bench, name, paths):
    (folder := bench.clear(name)).mkdir()
    for number, path in enumerate(paths):
        shutil.copy(path, folder / f"{number:03}{path.suffix}")
    return folder


def start_up(bench):
    for command, floor in (
        (["-m", "emotune", "--help"], "pass"),
        (["train.py", "--cfg", "job"], "import hydra"),
    ):
        name = " ".join(command).removeprefix("-m ")
        timing(f"`{name}`", *_median(*command)[:2], f"(`python -c '{floor}'`)", _median("-c", floor).seconds)


def loaded_model(model, source):
    """Seconds for a second call."""
    import emotune

    predictor = emotune.load(model)
    predictor.predict(source)
    started = time.perf_counter()
    predictor.predict(source)
    return time.perf_counter() - started


def prediction(bench):
    from emotune.audio.reader import read

    model = bench.scores("emodb_holdout", *bench.corpus("emodb"), "scenario=emotion")["folder"]
    job("peers.scripts.train_smile_svm", bench.data / "emodb", svm := bench.work / "svm.pickle")
    clips = sorted(path for path in (bench.data / "ravdess").rglob("*.*") if path.stem.startswith("03-"))
    folder = _copied(bench, "clips", clips[::4])
    predict = "predict.py", f"model={model}", f"output={bench.work / 'labels.csv'}", "overwrite=true"
    script = "benchmarks/job.py", "peers.scripts.predict_smile_svm", svm

    one = _median(*predict, f"input={clips[0]}")[:2]
    timing("One file, `predict.py`", *one, SMILE_SCRIPT, _median(*script, clips[0]).seconds)
    timing("The same", *one, "(`python -c 'import torch'`)", _median("-c", "import torch").seconds)
    ours = job("timed.use.loaded_model", model, clips[0])
    timing("One file, a loaded model", ours.result, ours.megabytes, SMILE_SCRIPT, measure(*script, clips[0], 2).result)
    theirs, ours = measure(*script, folder), job("timed.use.loaded_model", model, folder)
    count = len(clips[::4])
    timing(f"{count} files, `predict.py`", *measure(*predict, f"input={folder}")[:2], SMILE_SCRIPT, theirs.seconds)
    timing(f"{count} files, a loaded model", ours.result, ours.megabytes, SMILE_SCRIPT, theirs.result)

    pause = np.zeros(12_000, np.float32)
    speech = np.concatenate([part for clip in clips[::4] for part in (read(clip, 16_000), pause)])
    for minutes in (6, 60):
        with wave.open(str(path := bench.work / "long.wav"), "wb") as file:
            file.setparams((1, 2, 16_000, 0, "NONE", ""))
            file.writeframes((np.resize(speech, minutes * 60 * 16_000) * 32767).astype("<i2").tobytes())
        timing(f"A recording of {minutes} minutes", *measure(*predict, f"input={path}")[:2])
    imports = "import torch, onnx, onnxruntime"
    export = measure("-m", "emotune", "export", f"model={model}", "overwrite=true")
    timing("`emotune export`", *export[:2], "(its imports alone)", _median("-c", imports).seconds)


def _is_intact(sphere):
    content = sphere.read_bytes()
    return len(content) == 1024 + 2 * int(re.search(rb"sample_count -i (\d+)", content)[1])


def transcription(bench):
    import jiwer

    from emotune.text.cleaning import words

    def error_rate(texts):
        truth = [" ".join(words(path.with_suffix(".txt").read_text())) for path in paths]
        return f"word error rate {jiwer.wer(truth, [' '.join(words(text)) for text in texts]):.1%}"

    # Some of the sample's files have lost a byte, and are loud noise from there on.
    paths = [path for path in sorted((bench.data / "timit-sample").rglob("*.wav")) if _is_intact(path)]
    folder, output = _copied(bench, "sentences", paths), bench.work / "sentences.csv"
    theirs = job("peers.scripts.pipeline_transcripts", folder)
    arguments = f"input={folder}", f"output={output}", f"cache_dir={folder / '.cache'}", "transcriber.language=en"
    ours = measure("-m", "emotune", "transcribe", *arguments, "overwrite=true")
    work = f"{len(paths)} sentences, {error_rate(line['text'] for line in read_csv(output))}"
    timing(work, *ours[:2], f"A transformers pipeline, {error_rate(theirs.result)}", theirs.seconds)
