import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import RATE, encode, experiment, tone, write_wav

from emotune.audio import matching
from emotune.audio.inspection import inspect_recordings
from emotune.audio.reader import from_array, read
from emotune.cache import Cache
from emotune.corpora.item import Item
from emotune.dataset.neighbours import near_pairs
from emotune.dataset.twins import find_twins
from emotune.workspace import Workspace

AUDIO = experiment().data.audio


def twins_of(items, cache=None):
    items = [item if isinstance(item, Item) else Item(path=Path(item)) for item in items]
    workspace = Workspace(Cache(cache), 1)
    return find_twins(items, inspect_recordings(items, AUDIO, workspace), AUDIO, workspace).tolist()


def speech(row):
    return read(Path(row["path"]), RATE)


COPIES = {
    "gain": lambda path, x: write_wav(path, 0.3 * x),
    "polarity and padding": lambda path, x: write_wav(path, np.pad(-x, (3001, 777))),
    "8 kHz": lambda path, x: write_wav(path, from_array(x, RATE, 8000), 8000),
    "44.1 kHz": lambda path, x: write_wav(path, from_array(x, RATE, 44_100), 44_100),
    "mu-law": lambda path, x: encode(path, x, "wav", "pcm_mulaw", 8000),
    "mp3": lambda path, x: encode(path, x, "mp3", "libmp3lame"),
    "opus": lambda path, x: encode(path, x, "ogg", "libopus"),
    "aac": lambda path, x: encode(path, x, "mp4", "aac"),
    "cut": lambda path, x: write_wav(path, x[5003:20_000]),
    "within a longer one": lambda path, x: write_wav(path, np.concatenate([x[::-1], x])),
}


def test_every_kind_of_copy_joins_its_original_and_no_other_take(tmp_path, demo):
    originals = demo[: len(COPIES)]
    copies = [make(tmp_path / f"{n}.wav", speech(originals[n])) for n, make in enumerate(COPIES.values())]
    paths = [*(row["path"] for row in originals), *copies]
    cold = twins_of(paths, tmp_path / "cache")
    assert cold == 2 * list(range(len(COPIES))) == twins_of(paths, tmp_path / "cache")


def test_the_demo_s_very_like_takes_are_no_twins(demo, cache):
    assert twins_of([row["path"] for row in demo], cache) == list(range(len(demo)))


@pytest.mark.parametrize("name", ["emodb", "fsdd"])
def test_real_takes_of_one_sentence_or_word_are_no_twins(corpora, cache, name):
    paths = sorted((corpora / name).rglob("*_nicolas_*.wav" if name == "fsdd" else "*a01*.wav"))
    assert paths and twins_of(paths, cache) == list(range(len(paths)))


def test_tones_of_one_pitch_are_no_twins():
    random = np.random.default_rng(0)
    first, second = (matching.narrowband(tone(seconds=1) + random.normal(0, 1e-3, RATE), RATE) for _ in "ab")
    assert not matching.is_same_sound(first, second, 0) and matching.is_same_sound(first, first / 2, 0)


def test_files_cut_in_a_chain_from_one_recording_are_one_group(tmp_path, demo):
    whole = np.concatenate([speech(row) for row in demo[:3]])
    cuts = [write_wav(tmp_path / f"{n}.wav", whole[n * RATE : (n + 2) * RATE]) for n in range(4)]
    assert twins_of([*cuts, demo[3]["path"]]) == [0, 0, 0, 0, 1]


def test_many_copies_cost_few_comparisons(tmp_path, demo, monkeypatch):
    calls, is_same_sound, samples = [], matching.is_same_sound, speech(demo[0])[:RATE]
    monkeypatch.setattr(matching, "is_same_sound", lambda *pair: calls.append(0) or is_same_sound(*pair))
    paths = [write_wav(tmp_path / f"{n}.wav", samples[n % 2 * 900 :] * (1 - n / 100)) for n in range(60)]
    assert twins_of(paths) == [0] * 60 and len(calls) < 4 * 60


def test_spans_are_twins_by_their_overlap_and_their_recording_s_content(tmp_path, demo, monkeypatch):
    monkeypatch.setattr(matching, "is_same_sound", lambda *_: False)
    first = write_wav(tmp_path / "a.wav", np.concatenate([speech(row) for row in demo[:3]]))
    renamed, other = shutil.copy(first, tmp_path / "b.wav"), Path(demo[3]["path"])
    spans = [(first, 0, 1), (renamed, 0.7, 1.6), (first, 1.6, 2.9), (first, 2.8, 4), (first, 3, 3.5), (other, 0, 1)]
    items = [Item(path=path, start=start, end=end) for path, start, end in spans]
    assert twins_of([*items, other]) == [0, 0, 1, 2, 2, 3, 3]


def test_texts_without_speakers_are_twins_whatever_their_case_spacing_and_punctuation():
    texts = ["It's fine.", "its  FINE", "“It’s fine!”", "its fire", "कि", "का", "?!", "...", "ok 🙂", "ok 🙁"]
    spoken = [Item(text="It's fine.", speaker=name) for name in "ab"]
    assert twins_of([*(Item(text=text) for text in texts), *spoken]) == [0, 0, 0, *range(1, 10)]


def test_near_codes_are_those_that_comparing_every_pair_finds():
    random = np.random.default_rng(0)
    bits = random.random((1000, 256)) < 0.5
    bits = np.vstack([bits, bits[:200] ^ (random.random((200, 256)) < 0.2)])
    signs = 2.0 * bits - 1
    expected = np.argwhere(np.triu((256 - signs @ signs.T) / 2 <= 80, 1))
    first, second, distances = near_pairs(np.packbits(bits, axis=1).view(np.uint64), np.arange(1200), 80)
    assert len(expected) == 200 and np.array_equal(np.column_stack([first, second]), expected)
    assert np.array_equal(distances, (bits[first] != bits[second]).sum(1))
