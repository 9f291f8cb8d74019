"""Altered copies of a clip: extra training data, or a harder test."""

import zlib
from collections.abc import Callable

import numpy as np

from emotune.audio.reader import from_array
from emotune.errors import UserError

Random = np.random.Generator


def noise(samples: np.ndarray, rate: int, random: Random, snr_db: float | None = None) -> np.ndarray:
    """White noise, 10 to 30 dB below the clip unless told."""
    snr_db = random.uniform(10, 30) if snr_db is None else snr_db
    return samples + random.normal(0, samples.std() * 10 ** (-snr_db / 20), len(samples))


def gain(samples: np.ndarray, rate: int, random: Random, db: float | None = None) -> np.ndarray:
    return samples * 10 ** ((random.uniform(-10, 10) if db is None else db) / 20)


def speed(samples: np.ndarray, rate: int, random: Random, factor: float | None = None) -> np.ndarray:
    """Played faster or slower. Pitch and formants move too, as in another speaker."""
    factor = 1 + random.choice([-1, 1]) * random.uniform(0.04, 0.12) if factor is None else factor
    return from_array(samples, round(rate * factor / 100) * 100, rate)


def telephone(samples: np.ndarray, rate: int, random: Random, line_rate: float = 8000) -> np.ndarray:
    return from_array(from_array(samples, rate, int(line_rate)), int(line_rate), rate)


EFFECTS: dict[str, Callable[..., np.ndarray]] = {effect.__name__: effect for effect in (noise, gain, speed, telephone)}


def parse(recipe: str) -> list[tuple[str, list[float]]]:
    """`speed:0.9+noise` applies two effects in turn, the first with a fixed strength."""
    try:
        steps = [
            (name, [float(value) for value in values]) for name, *values in (s.split(":") for s in recipe.split("+"))
        ]
        if all(name in EFFECTS and len(values) <= 1 for name, values in steps):
            return steps
    except ValueError:
        pass
    raise UserError(f"{recipe} is not an augmentation. Use {', '.join(EFFECTS)}, as in noise or speed:0.9+noise.")


def augment(samples: np.ndarray, rate: int, recipe: str, seed: int) -> np.ndarray:
    random = np.random.default_rng([seed, zlib.crc32(recipe.encode())])
    for name, strength in parse(recipe):
        samples = EFFECTS[name](samples, rate, random, *strength).astype(np.float32)
    return samples
