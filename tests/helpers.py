import csv
import json
import subprocess
import sys
import threading
import wave
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

import av
import numpy as np
import pytest

from emotune.api.composition import Composer
from emotune.api.config import experiment_from, resolved
from emotune.cli import main

ROOT = Path(__file__).parents[1]
RATE = 16_000
QUICK = (
    "trainer.max_epochs=4",
    "trainer.members=2",
    "logger=none",
    "workers=1",
    "split=holdout",
    "augment=[]",
    "robustness_clips=0",
    "report_figures=false",
)


def emotune(command, *arguments):
    """The command line's own entry point, in this process, which saves importing torch again."""
    main.run(command, [str(argument) for argument in arguments])


def refusal(command, *arguments):
    with pytest.raises(SystemExit) as stop:
        emotune(command, *arguments)
    assert str(stop.value.code).startswith("error: ")
    return stop.value.code


def train(folder, *arguments, command="train"):
    emotune(command, *QUICK, *arguments, f"output_dir={folder}")
    return json.loads((folder / "metrics.json").read_text())


def script(name, *arguments, **options):
    return subprocess.run(
        [sys.executable, ROOT / name, *map(str, arguments)], capture_output=True, text=True, **options
    )


def compose(*overrides, name="train"):
    return resolved(Composer.of(name)(overrides))


def experiment(*overrides):
    return experiment_from(compose(*overrides))


def read_rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def manifest(path, rows):
    return "data=manifest", f"data.path={write_rows(path, rows)}"


def probabilities(rows):
    return np.array([[float(value) for key, value in row.items() if key.startswith("p_")] for row in rows])


def write_wav(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = np.asarray(samples).reshape(len(samples), -1)
    with wave.open(str(path), "wb") as file:
        file.setparams((frames.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes(np.round(frames * 32768).clip(-32768, 32767).astype("<i2").tobytes())
    return path


def encode(path, samples, container, codec, rate=RATE, video=False):
    with av.open(str(path), "w", container) as output:
        picture = output.add_stream("mpeg4", 5, width=32, height=32) if video else None
        if codec:
            track = output.add_stream(codec, rate, layout="mono")
            frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            output.mux([*track.encode(frame), *track.encode(None)])
        if picture:
            frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")
            output.mux([*picture.encode(frame), *picture.encode(None)])
    return path


def tone(hertz=200, seconds=0.5, rate=RATE, level=0.2):
    time = np.arange(round(seconds * rate)) / rate
    return (level * sum(np.sin(2 * np.pi * hertz * k * time) / k**2 for k in range(1, 6))).astype(np.float32)


@contextmanager
def serving(handler):
    handler.log_message = lambda *_: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
