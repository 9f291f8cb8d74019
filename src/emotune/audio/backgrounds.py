"""Sounds to mix into a clip, all generated, so that no other clip and no speaker enters it."""

from functools import cache

import numpy as np

from emotune.audio.levels import active_level, bandwidth

Random = np.random.Generator

MASK_SECONDS = 5
NARROW_HZ, TELEPHONE_TOP_HZ = 5000, 4500
"""Resampled, a recording at 8 kHz measures up to 4,700 Hz."""
VOICES, VOICE_SECONDS = 16, 4
SYLLABLES_PER_SECOND = 5
FORMANT_RANGES_HZ = ((280, 850), (850, 2300), (2300, 3100), (3300, 4200))


def coloured(size: int, rate: int, random: Random, slope: float, ripple_db: float = 0) -> np.ndarray:
    """Its power falls as frequency to the `slope`: 0 is white, 1 pink and 2 brown."""
    length = 1 << (size - 1).bit_length()
    hertz = np.fft.rfftfreq(length, 1 / rate).clip(60)
    shape = hertz ** (-slope / 2) * _rippled(hertz, random, ripple_db)
    noise = np.fft.irfft(np.fft.rfft(random.normal(size=length)) * shape, length)[:size]
    return noise / (noise.std() + 1e-30)


def masked(samples: np.ndarray, rate: int, below_db: float) -> np.ndarray:
    """Over pink noise. It is fainter above a telephone's band, or a telephone would be taken for a soft voice."""
    level = np.float32(10 ** ((active_level(samples, rate) - below_db) / 20))
    return samples + level * np.resize(masking_noise(rate, bandwidth(samples, rate) < NARROW_HZ), len(samples))


@cache
def masking_noise(rate: int, is_narrow: bool) -> np.ndarray:
    """The same for every clip and in every release: the stream of `RandomState` is frozen, unlike a `Generator`'s."""
    size = MASK_SECONDS * rate
    hertz = np.fft.rfftfreq(size, 1 / rate)
    spectrum = np.fft.rfft(np.random.RandomState(0).normal(size=size)) / np.sqrt(hertz.clip(20))
    spectrum /= np.fft.irfft(spectrum, size).std()
    spectrum[is_narrow & (hertz > TELEPHONE_TOP_HZ)] /= 4
    return np.fft.irfft(spectrum, size).astype(np.float32)


def _rippled(hertz: np.ndarray, random: Random, deviation_db: float) -> np.ndarray:
    """A smooth response with a random gain in each octave."""
    return 10 ** (np.interp(np.log2(hertz.clip(1)), range(6, 15), random.normal(0, deviation_db, 9)) / 20)


def crowd(size: int, rate: int, random: Random) -> np.ndarray:
    """Two to eight voices at once."""
    voices = _voices(rate)
    chosen = random.choice(len(voices), random.integers(2, 9), replace=False)
    mix = np.sum([np.resize(np.roll(voices[one], random.integers(voices.shape[1])), size) for one in chosen], 0)
    return mix / (mix.std() + 1e-30)


@cache
def _voices(rate: int) -> np.ndarray:
    return np.stack([_voice(rate, np.random.default_rng(seed)) for seed in range(VOICES)])


def _voice(rate: int, random: Random) -> np.ndarray:
    """Wordless talk: a buzz with a wandering pitch, through another vowel's formants in each syllable."""
    size, count = VOICE_SECONDS * rate, VOICE_SECONDS * SYLLABLES_PER_SECOND
    span = size // count
    octaves = np.interp(np.arange(size), np.linspace(0, size, count), random.normal(0, 0.2, count))
    buzz = np.cumsum(random.uniform(90, 260) * 2**octaves / rate) % 1 - 0.5
    hertz, voice = np.fft.rfftfreq(2 * span, 1 / rate), np.zeros(size)
    for start in range(0, size, span):
        places = np.arange(start, start + 2 * span) % size
        if random.random() < 0.2:  # a fricative
            source, response = random.normal(0, 0.03, 2 * span), _resonance(hertz, random.uniform(2500, 7000), 2000)
        else:
            source = buzz[places] + random.normal(0, 0.01, 2 * span)
            formants = [_resonance(hertz, random.uniform(*limits), 120) for limits in FORMANT_RANGES_HZ]
            response = np.sum(formants, 0) + 0.1
        envelope = np.hanning(2 * span) ** 3 * 10 ** (random.normal(0, 5) / 20)
        voice[places] += np.fft.irfft(np.fft.rfft(source) * response, 2 * span) * envelope
    return (voice / voice.std()).astype(np.float32)


def _resonance(hertz: np.ndarray, centre: float, width: float) -> np.ndarray:
    return 1 / np.hypot(1, 2 * (hertz - centre) / width)
