"""Made-up speech to run a model on, since a saved model holds none of its training data."""

import numpy as np

from emotune.audio.arrays import Samples
from emotune.audio.reader import from_array
from emotune.corpora.item import Item
from emotune.inference.inputs import Source
from emotune.inference.saved_model import SavedModel

SENTENCES = ("Today the letter made me furious.", "The garden felt so lonely.", "Well, that was a real delight!")
VOICES = ("Female1", "Male2", "Female3")


def probes(saved: SavedModel, with_audio: bool) -> list[Source]:
    """Sentences, and then what takes other paths: several windows or parts, a brief word amid noise, and no speech."""
    texts = [*SENTENCES, " ".join(SENTENCES * 30), "Well", ""]
    if not with_audio:
        return [(Item(text=text), None) for text in texts]
    rate, longest = saved.audio.rate, max(branch.audio.window_seconds for branch in saved.classifier.branches)
    clips = [spoken(number, rate) for number in range(len(SENTENCES))]
    noise = np.random.default_rng(0).normal(0, 2e-3, 2 * rate).astype(np.float32)
    word = np.pad(clips[2][: rate // 2], (rate // 2, rate))
    clips += [np.resize(np.concatenate(clips), round((longest + 2) * rate)), word + noise[: len(word)], 0 * noise]
    return [(Item(text=text), Samples(clip, rate)) for text, clip in zip(texts, clips, strict=True)]


def spoken(number: int, rate: int) -> np.ndarray:
    """A sentence from Praat's synthesiser, over faint noise."""
    from parselmouth.praat import call

    synthesiser = call("Create SpeechSynthesizer", "English (Great Britain)", VOICES[number % len(VOICES)])
    _, sound = call(synthesiser, "To Sound", SENTENCES[number % len(SENTENCES)], "yes")
    samples = from_array(sound.values[0] / 2, round(sound.sampling_frequency), rate)
    return samples + np.random.default_rng(number).normal(0, 3e-4, len(samples)).astype(np.float32)
