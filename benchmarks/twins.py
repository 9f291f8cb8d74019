"""Which copies are found, whether different takes are mistaken for copies, and what the search costs. Needs ffmpeg."""

import subprocess
import time
import tracemalloc
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import Bench, row
from scipy.io import wavfile

from emotune.audio.inspection import ClipInfo, inspect_recordings
from emotune.audio.matching import CODE_WORDS, Landmarks
from emotune.audio.reader import read
from emotune.cache import Cache
from emotune.corpora.demo import Demo
from emotune.corpora.item import Item
from emotune.dataset.copies import candidates
from emotune.dataset.twins import find_twins
from emotune.workspace import Workspace

RATE, GAP = 16_000, 6400
CODECS = {
    "gain": "-af volume=-9dB -f wav",
    "8 kHz": "-ar 8000 -f wav",
    "mu-law": "-ar 8000 -c:a pcm_mulaw -f wav",
    "GSM": "-ar 8000 -c:a libgsm_ms -f wav",
    "MP3, 24 kbit/s": "-b:a 24k -f mp3",
    "AAC, 24 kbit/s": "-b:a 24k -aac_coder fast -f mp4",
    "Opus, 12 kbit/s": "-c:a libopus -b:a 12k -application voip -compression_level 3 -f ogg",
}
CUTS = {
    "its loudest second": lambda clip: clip[max(0, np.abs(clip).argmax() - RATE // 3) :][:RATE],
    "less its first fifth": lambda clip: clip[len(clip) // 5 :],
}


def recoded(clips, options, folder, random):
    """All clips pass through one ffmpeg, and come back with up to 0.2 s of padding at each end."""
    parts = [np.pad(clip * (0.5 / np.abs(clip).max()), GAP) for clip in clips]
    wavfile.write(folder / "all.wav", RATE, np.concatenate(parts))
    subprocess.run(
        ["ffmpeg", "-v", "error", "-y", "-i", folder / "all.wav", *options.split(), folder / "coded"], check=True
    )
    whole, ends = read(folder / "coded", RATE), np.cumsum([len(part) for part in parts])
    margins = GAP - random.integers(GAP // 2, size=(len(parts), 2))
    return [
        whole[end - len(part) + left : end - right]
        for part, end, (left, right) in zip(parts, ends, margins, strict=True)
    ]


def copies(bench):
    """Each kind of copy has originals of its own, and is looked for in the whole corpus."""
    from emotune.api.composition import Composer
    from emotune.api.config import experiment_from, resolved

    audio = experiment_from(resolved(Composer.of("train")([]))).data.audio
    roots = {name: bench.data / name for name in ("emodb", "ravdess", "emotale", "turev", "fsdd")}
    roots["demo"] = Demo(name="demo").locate(Path(bench.cache))
    random, found, kinds = np.random.default_rng(0), defaultdict(list), [*CODECS, *CUTS]
    for root in roots.values():
        paths = sorted(path for path in root.rglob("*") if path.suffix in (".wav", ".flac"))
        count, folder = len(paths), bench.work / "copies"
        folder.mkdir(exist_ok=True)
        originals = random.choice(count, (len(kinds), bench.options.copies), replace=False)
        for kind, own in zip(kinds, originals, strict=True):
            clips = [read(paths[index], RATE) for index in own]
            for copy in recoded(clips, CODECS[kind], folder, random) if kind in CODECS else map(CUTS[kind], clips):
                paths.append(folder / f"{len(paths)}.wav")
                wavfile.write(paths[-1], RATE, copy)
        items, workspace = [Item(path=path) for path in paths], Workspace(Cache(None), 1)
        clips = [clip if isinstance(clip, ClipInfo) else None for clip in inspect_recordings(items, audio, workspace)]
        started = time.process_time()
        twins = find_twins(items, clips, audio, workspace)
        found["ms of CPU for each clip"].append(f"{1000 * (time.process_time() - started) / len(items):.1f}")
        distinct = {clip.fingerprint: twin for clip, twin in zip(clips[:count], twins, strict=False) if clip}
        found["false twins"].append(f"{len(distinct) - len({*distinct.values()})} of {count:,}")
        for kind, hits in zip(kinds, twins[originals] == twins[count:].reshape(originals.shape), strict=True):
            found[kind].append(hits.sum())
    row(f"found, of {bench.options.copies}", *roots)
    for kind, cells in found.items():
        row(kind, *cells)


def growth(bench):
    """Made-up clips of seven landmarks. A tenth are copies, with a fifth of their bits changed."""
    row("clips", "CPU seconds", "peak MB", "copies paired, %")
    for count in (1_500, 15_000):
        random, copied = np.random.default_rng(0), count // 10
        bits = random.random((count, 7, 64 * CODE_WORDS), np.float32) < 0.5
        bits[-copied:] = bits[:copied] ^ (random.random(bits[:copied].shape) < 0.2)
        marks = [Landmarks(np.arange(7) / 3, codes) for codes in np.packbits(bits, axis=2).view(np.uint64)]
        tracemalloc.start()
        started = time.process_time()
        pairs, _ = candidates(marks, np.arange(count))
        seconds, peak = time.process_time() - started, tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        row(count, seconds, peak, 100 * np.sum(np.ptp(pairs, 1) == count - copied) / copied)


if __name__ == "__main__":
    Bench(__doc__, [copies, growth], copies=30)
