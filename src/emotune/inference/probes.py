"""Made-up speech to run a model on, since a saved model holds none of its training data."""

import numpy as np

from emotune.audio.reader import from_array

SENTENCES = ("Today the letter made me furious.", "The garden felt so lonely.", "Well, that was a real delight!")
VOICES = ("Female1", "Male2", "Female3")


def spoken(number: int, rate: int) -> np.ndarray:
    """A sentence from Praat's synthesiser, over faint noise."""
    from parselmouth.praat import call

    synthesiser = call("Create SpeechSynthesizer", "English (Great Britain)", VOICES[number % len(VOICES)])
    _, sound = call(synthesiser, "To Sound", SENTENCES[number % len(SENTENCES)], "yes")
    samples = from_array(sound.values[0] / 2, round(sound.sampling_frequency), rate)
    return samples + np.random.default_rng(number).normal(0, 3e-4, len(samples)).astype(np.float32)
