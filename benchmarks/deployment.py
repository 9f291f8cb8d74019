"""The audio-in export, the server and live input. The timed parts need an idle machine."""

import csv
import http.client
import io
import os
import re
import subprocess
import sys
import threading
import time
import wave
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import psutil
from common import ROOT, Bench, job, memory, row
from sklearn.metrics import balanced_accuracy_score

from emotune.audio.reader import read
from emotune.corpora.emodb import EmoDB
from emotune.files import write_csv

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
RATE, CLIENTS = 16_000, 16
PLAIN = "scenario=emotion", "robustness_clips=0", "report_figures=false"
SCRIPT = re.search(r"```python\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)[1]
EACH_CLIP = """import json, sys, wave, numpy as np, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
for path in sys.argv[2:]:
    samples = np.frombuffer(wave.open(path).readframes(-1), "<i2") / np.float32(32768)
    print(classes[session.run(None, {"samples": samples})[0].argmax()])"""


def _pcm(samples):
    return np.round(samples * 32768).clip(-32768, 32767).astype("<i2").tobytes()


def _wav(path, samples):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(_pcm(samples))
    return path


def _emodb(bench):
    """Its items, as WAV files, which a bare Python can read."""
    (folder := bench.work / "emodb_wav").mkdir(exist_ok=True)
    items = EmoDB(name="emodb").read(bench.data / "emodb")
    paths = [folder / f"{item.path.stem}.wav" for item in items]
    for item, path in zip(items, paths, strict=True):
        if not path.exists():
            _wav(path, read(item.path, RATE))
    return [item.having(path=path) for item, path in zip(items, paths, strict=True)]


def _bare_python(bench):
    if not (python := bench.work / "onnxruntime_only/bin/python").exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
        subprocess.check_output([python, "-m", "pip", "install", "-c", ROOT / "constraints.txt", "onnxruntime"])
    return python, "-I"


def _exported(run, precision="auto"):
    from emotune.cli.main import run as command

    if not (path := run / f"{precision}.onnx").exists():
        command("export", [f"model={run}", "input=audio", f"precision={precision}", f"output={path}"])
    return path


def _model(bench, features="acoustic204"):
    arguments = *bench.corpus("emodb"), *PLAIN, "split=holdout", f"features={features}"
    return bench.scores(f"deployed_{features}", *arguments)["folder"]


def _labels(bench, run, items, precision):
    import emotune

    paths = [item.path for item in items]
    command = [*_bare_python(bench), "-c", EACH_CLIP, _exported(run, precision), *paths]
    return {
        "predict": list(emotune.load(run).predict(paths)["predicted"]),
        f"export, precision={precision}": subprocess.check_output(command, text=True).split(),
    }


def _report(title, items, labels):
    for name, own in labels.items():
        uar = 100 * balanced_accuracy_score([item.label for item in items], own)
        row(title, name, f"{np.sum(np.equal(own, labels['predict']))} of {len(own)} as predict", f"UAR {uar:.2f}")


def agreement(bench):
    """On all of EmoDB, most of which the model was trained on."""
    _report("all speakers", items := _emodb(bench), _labels(bench, _model(bench, "whisper"), items, "auto"))


def rounding(bench):
    """A float32 Whisper model is trained on each half of the speakers, and labels the other."""
    items = _emodb(bench)
    speakers = sorted({item.speaker for item in items})
    halves, found = [[item for item in items if item.speaker in speakers[side::2]] for side in (0, 1)], []
    for side, half in enumerate(halves):
        rows = [{"path": item.path, "label": item.label, "speaker": item.speaker} for item in halves[1 - side]]
        write_csv(table := bench.work / f"half{side}.csv", list(rows[0]), rows)
        settings = "features=whisper", "features.weights.precision=float32", "model=svm", "augment=[]", *PLAIN
        run = bench.scores(f"deployed_half{side}", "data=manifest", f"data.path={table}", *settings)["folder"]
        found.append(_labels(bench, run, half, "int8"))
    _report("unseen speakers", halves[0] + halves[1], {name: found[0][name] + found[1][name] for name in found[0]})


def start_up(bench):
    run, folder = _model(bench, "whisper"), bench.clear("one_clip")
    folder.mkdir()
    (folder / "model.onnx").symlink_to(_exported(run))
    (folder / "clip.wav").symlink_to(_emodb(bench)[0].path)
    commands = {
        "The manual's script": [*_bare_python(bench), "-c", SCRIPT],
        "predict.py": [sys.executable, ROOT / "predict.py", f"model={run}", "input=clip.wav"],
    }

    def seconds(command):
        before = os.times()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        spent = np.subtract(os.times(), before)
        return spent[4], spent[2] + spent[3]

    ours, theirs = np.median([[seconds(command) for command in commands.values()] for _ in range(5)], 0)
    for name, (wall, cpu) in zip(commands, (ours, theirs), strict=True):
        row(name, f"{wall:.2f} s", f"{cpu:.2f} CPU s")
    row("Ratio", *(f"{share:.2f}" for share in ours / theirs))


@contextmanager
def _running(*arguments, **options):
    """Yields the command's process once it has said that it is ready, and what it said."""
    command = [sys.executable, "-m", "emotune", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, **options) as process:
        try:
            yield process, process.stderr.readline().decode()
        finally:
            process.terminate()


def _cpu(pid):
    process = psutil.Process(pid)
    return sum(sum(part.cpu_times()[:4]) for part in [process, *process.children()])


def batch_cost(run, table):
    """Seconds and CPU seconds, with the model loaded and warm."""
    import emotune

    (predictor := emotune.load(run)).rehearse()
    before = os.times()
    predictor.predict(table)
    spent = np.subtract(os.times(), before)
    return spent[4], sum(spent[:4])


def load(bench):
    """FSDD's clips last half a second, so the server's own work counts for as much as it can."""
    _load(bench, sorted((bench.data / "fsdd").rglob("*.wav"))[::3], bench.options.requests)


def load_sentences(bench):
    _load(bench, [item.path for item in _emodb(bench)], bench.options.requests // 5)


def _load(bench, paths, count):
    run, table = _model(bench), bench.work / "load.csv"
    write_csv(table, ["path"], [{"path": path} for path in paths])
    batch = np.array(job("deployment.batch_cost", run, table).result) / len(paths)
    bodies, local = [path.read_bytes() for path in paths], threading.local()
    with _running("serve", f"model={run}", "port=0") as (server, line), ThreadPoolExecutor(CLIENTS) as clients:

        def ask(number):
            if not hasattr(local, "connection"):
                local.connection = http.client.HTTPConnection("127.0.0.1", re.search(r":(\d+)/", line)[1], timeout=60)
            started = time.perf_counter()
            local.connection.request("POST", "/predict", bodies[number % len(bodies)])
            (response := local.connection.getresponse()).read()
            return response.status, time.perf_counter() - started

        answers, megabytes, started, cpu = [], [], time.perf_counter(), _cpu(server.pid)
        for answer in clients.map(ask, range(count)):
            answers.append(answer)
            megabytes += [memory(server.pid) / 2**20] if len(answers) % (count // 5) == 0 else []
        served = np.array([time.perf_counter() - started, _cpu(server.pid) - cpu]) / count
    statuses, waits = np.transpose(answers)
    for name, (wall, cpu) in {"Batch": batch, "Server": served}.items():
        row(name, f"{1 / wall:.0f} clips a second", f"{1000 * cpu:.2f} CPU ms a clip")
    row("Ratio", *(f"{share:.0%}" for share in batch / served))
    row(
        f"{count} requests", f"{np.sum(statuses != 200)} errors", f"99% within {1000 * np.quantile(waits, 0.99):.0f} ms"
    )
    row("MB after each fifth", *(f"{own:.0f}" for own in megabytes))


def _talk(bench, count):
    """EmoDB's sentences with a second of faint noise after each, and where each ends."""
    clips = [np.pad(read(item.path, RATE), (0, RATE)) for item in _emodb(bench)[:: 535 // count][:count]]
    samples = np.concatenate(clips)
    ends = np.cumsum([len(clip) for clip in clips]) / RATE - 1
    return _pcm(samples + np.random.default_rng(0).normal(0, 1e-3, len(samples))), ends


@contextmanager
def _listening(bench):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        _running("predict", f"model={_model(bench)}", "input=-", **pipes) as (process, _),
        ThreadPoolExecutor() as reader,
    ):
        rows = csv.DictReader(io.TextIOWrapper(process.stdout))
        arrivals = reader.submit(lambda: [(float(own["end"]), time.perf_counter()) for own in rows])
        try:
            process.stdin.write(_wav(bench.work / "header.wav", np.zeros(0)).read_bytes())
            yield process, arrivals
        finally:
            process.stdin.close()


def latency(bench):
    """From the end of each sentence's file to its last row, with the sound sent at the pace of speech."""
    (content, ends), step = _talk(bench, 12), 2 * RATE // 50
    with _listening(bench) as (process, arrivals):
        started, cpu = time.perf_counter(), _cpu(process.pid)
        for at in range(0, len(content), step):
            time.sleep(max(0, started + (at + step) / (2 * RATE) - time.perf_counter()))
            process.stdin.write(content[at : at + step])
            process.stdin.flush()
        share = (_cpu(process.pid) - cpu) / (time.perf_counter() - started)
    rows = np.array(arrivals.result())
    waits = [rows[np.abs(rows[:, 0] - end).argmin(), 1] - started - end for end in ends]
    row(
        f"{len(ends)} sentences",
        f"median {np.median(waits):.2f} s",
        f"at most {max(waits):.2f} s",
        f"{share:.0%} of a core",
    )


def endurance(bench):
    content, megabytes = _talk(bench, 200)[0][: 600 * 2 * RATE], []
    with _listening(bench) as (process, arrivals):
        for _ in range(6):
            process.stdin.write(content)
            megabytes.append(memory(process.pid) / 2**20)
        cpu = _cpu(process.pid)
    row("An hour", f"{len(arrivals.result())} rows", f"{cpu:.0f} CPU s")
    row("MB after each ten minutes", *(f"{own:.0f}" for own in megabytes))


if __name__ == "__main__":
    Bench(__doc__, [agreement, rounding, start_up, load, load_sentences, latency, endurance], requests=5000)
