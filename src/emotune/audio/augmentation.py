"""Altered copies of a clip: extra training data, or a harder test."""

import zlib
from contextlib import suppress

import numpy as np

from emotune.audio.effects import EFFECTS, LIMITS
from emotune.audio.errors import AudioError
from emotune.audio.preparation import AudioSettings
from emotune.errors import UserError
from emotune.settings import Seconds

NOTHING = "none"
LONGEST_ROOM: Seconds = 0.6

Choice = tuple[str, list[float]]


def parse(recipe: str) -> list[list[Choice]]:
    """`speed:0.9+noise/babble/none` is two steps: a change of speed by 0.9, then one of three choices."""
    return [[_choice(choice, recipe) for choice in step.split("/")] for step in recipe.split("+")]


def _choice(choice: str, recipe: str) -> Choice:
    name, *values = choice.split(":")
    with suppress(ValueError):
        strengths = [float(value) for value in values]
        if name in EFFECTS and len(strengths) == 1 and not LIMITS[name][0] <= strengths[0] <= LIMITS[name][1]:
            raise UserError(f"In the augmentation {recipe}, {name} takes {LIMITS[name][0]:g} to {LIMITS[name][1]:g}.")
        if (name in EFFECTS or name == NOTHING) and len(strengths) <= 1:
            return name, strengths
    raise UserError(f"{recipe} is not an augmentation. Use {', '.join(EFFECTS)}, as in noise or speed:0.9+noise.")


def augment(samples: np.ndarray, rate: int, recipe: str, seed: int) -> np.ndarray:
    random = np.random.default_rng([seed, zlib.crc32(recipe.encode())])
    for choices in parse(recipe):
        name, strength = choices[random.integers(len(choices))]
        if name != NOTHING:
            altered = EFFECTS[name](samples, rate, random, *strength).astype(np.float32)
            samples = altered if len(altered) else samples  # resampling leaves nothing of a few milliseconds
    return samples


def augmented_clip(trimmed: np.ndarray, audio: AudioSettings, recipe: str, seed: int) -> np.ndarray:
    """As if recorded so: noise and echo run on past the speech, and the clip is then trimmed as any other is."""
    if audio.detector == "trim" and audio.trim_db is not None:
        with suppress(AudioError):
            room = np.random.default_rng(seed).uniform(0, LONGEST_ROOM * audio.rate, 2).astype(int)
            return audio.trimmed(augment(np.pad(trimmed, room), audio.rate, recipe, seed))
    return augment(trimmed, audio.rate, recipe, seed)
