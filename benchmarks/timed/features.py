"""The feature sets that need no encoder, after imports, and runs that share the machine."""

import os
import resource
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import compose, corpus_items, measure, row, spread
from timed.turns import ONE_THREAD, Side, Turns

# The corpus, how many of its items are timed, and the peer.
CASES = [
    ("acoustic204", "emodb", 24, "openSMILE eGeMAPS"),
    ("frames", "emodb", 12, "openSMILE descriptors"),
    ("mfcc38", "emodb", 48, "librosa"),
    ("mfcc38", "fsdd", 200, "librosa"),
    ("bigram", "goemotions", 5000, "CountVectorizer"),
]


def extraction(bench):
    with Turns() as turns:
        for name, corpus, count, peer in CASES:
            sides = {
                "peer": Side([f"peers.features.{name}"]),
                "alike": Side(["timed.features.computed", name]),
                "whole": Side(["timed.features.checked_and_cached", name]),
            }
            times = turns.milliseconds(
                sides, [item.path or item.text for item in spread(corpus_items(bench, corpus), count)]
            )
            ours = (f"{times[side]:.3g} ({times['peer'] / times[side]:.2f})" for side in ("alike", "whole"))
            row(f"`{name}`, {count:,} of {corpus}", peer, times["peer"], *ours)


extraction.header = "| features | peer | its CPU ms an item | emotune's (ratio) | with the check and the cache |"


def _settings(name):
    experiment, _ = compose(f"features={name}", "~augmentation", "audio.detector=none", "scenario=emotion")
    return experiment.branches[0].inputs.features, experiment.data.audio


def computed(name):
    """The peers' work: reading and computing."""
    from emotune.audio.reader import read

    features, audio = _settings(name)
    decoded = str if features.source == "text" else lambda path: read(Path(path), audio.rate)
    return lambda inputs: features.compute(list(map(decoded, inputs)), audio.rate)


def checked_and_cached(name):
    from emotune.audio.inspection import inspect_recordings
    from emotune.cache import Cache
    from emotune.corpora.item import Item
    from emotune.features.extraction import extract
    from emotune.workspace import Workspace

    (features, audio), caches = _settings(name), tempfile.TemporaryDirectory()

    def work(inputs):
        items = [Item(text=own) if features.source == "text" else Item(path=Path(own)) for own in inputs]
        workspace = Workspace(Cache(Path(tempfile.mkdtemp(dir=caches.name))), 1)
        extract(features, audio, items, inspect_recordings(items, audio, workspace), workspace)

    return work


def shared_cores(bench):
    """Cold runs with `workers=1` on two cores, and no thread counts set. Three need at least 1.5 times one."""
    environment = {name: value for name, value in os.environ.items() if name not in ONE_THREAD}

    def cold(_):
        with tempfile.TemporaryDirectory() as folder:
            places = f"cache_dir={folder}/cache", f"output_dir={folder}/run"
            options = "workers=1", "split=holdout", "logger=none"
            return measure("train.py", *options, *places, cores=2, environment=environment).seconds

    for count in (1, 3):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        with ThreadPoolExecutor(count) as pool:
            seconds = max(pool.map(cold, range(count)))
        row(
            f"The demo, {count} at once",
            seconds,
            (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / count,
        )


shared_cores.header = "| runs | s | CPU s a run |"
