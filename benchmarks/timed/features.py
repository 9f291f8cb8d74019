"""Each feature set on one core, for a few inputs and for many, after imports and model loading."""

import resource
import tempfile
import time
from pathlib import Path

from common import compose, job, timing
from peers import features as peers

# The corpus, the two sizes, the peer, and the most inputs that it is timed on before scaling.
CASES = {
    "acoustic204": ("ravdess", (12, 360), "openSMILE eGeMAPS", 360),
    "frames": ("ravdess", (12, 180), "openSMILE descriptors", 180),
    "mfcc38": ("fsdd", (60, 3000), "librosa", 3000),
    "bigram": ("goemotions", (500, 50_000), "CountVectorizer", 50_000),
    "whisper": ("emodb", (6, 60), "The padded encoder", 2),
    "whisper float32": ("emodb", (6, 30), "The padded encoder", 2),
    "wav2vec2": ("emodb", (6, 40), "transformers", 40),
    "joined": ("emodb", (6, 30), "Both peers", 2),
    "text_encoder": ("meld", (32, 640), "transformers, sorted batches", 640),
}


def extraction(bench):
    for case, (corpus, sizes, peer, _) in CASES.items():
        theirs, ours = (job(f"timed.features.{side}", bench.data, case, cores=1).result for side in ("peer", "emotune"))
        for size, peer_seconds, cost in zip(sizes, theirs, ours, strict=True):
            timing(f"`{case}`, {size:,} of {corpus}", *cost, peer, peer_seconds)


def _samples(data, case):
    """Items spread over the corpus: a pair to warm up on, then each size."""
    corpus, sizes, *_ = CASES[case]
    items = compose(f"data={corpus}")[0].corpora[0].read(Path(data) / corpus)
    return [items[1:3], *(items[:: len(items) // size][:size] for size in sizes)]


def _seconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def peer(data, case):
    work, limit, seconds = getattr(peers, case.split()[0])(), CASES[case][3], []
    for items in _samples(data, case):
        inputs = [item.path or item.text for item in items[:limit]]
        seconds.append(_seconds(work, inputs) * len(items) / len(inputs))
    return seconds[1:]


def emotune(data, case):
    """With the check of each recording, and with writing the cache."""
    from emotune.audio.inspection import inspect_recordings
    from emotune.features.extraction import extract

    name, *precision = case.split()

    def work(features, audio, items, workspace):
        extract(features, audio, items, inspect_recordings(items, audio, workspace), workspace)

    costs = []
    for items in _samples(data, case):
        with tempfile.TemporaryDirectory() as cache:
            changes = [f"features.weights.precision={value}" for value in precision]
            experiment, settings = compose(f"features={name}", "~augmentation", f"cache_dir={cache}", *changes)
            seconds = _seconds(
                work, experiment.branches[0].inputs.features.pinned(), experiment.data.audio, items, settings.workspace
            )
        costs.append([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024])
    return costs[1:]
