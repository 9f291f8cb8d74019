"""What rooms, microphones and lines do to speech. Each effect draws its own strength unless it is given one."""

from collections.abc import Callable
from typing import Any

import av
import numpy as np

from emotune.audio.backgrounds import Random, coloured, crowd
from emotune.audio.reader import from_array

CODECS = (("libopus", "opus", 16_000), ("libmp3lame", "mp3", 16_000), ("pcm_mulaw", "pcm_mulaw", 8_000))
"""Encoder, decoder and rate."""
OTHER_VOICES = 0.75, 0.8, 0.875, 1.125, 1.2, 1.3
"""Speeds at which a voice is no longer the same person's."""


def noise(samples: np.ndarray, rate: int, random: Random, snr_db: float | None = None) -> np.ndarray:
    """White noise."""
    snr_db = random.uniform(10, 30) if snr_db is None else snr_db
    return samples + random.normal(0, _spoken(samples).std() * 10 ** (-snr_db / 20), len(samples))


def ambience(samples: np.ndarray, rate: int, random: Random, snr_db: float | None = None) -> np.ndarray:
    """Noise of any colour from white to brown."""
    background = coloured(len(samples), rate, random, random.uniform(-0.3, 1.8), ripple_db=3)
    return _mixed(samples, background, random.uniform(10, 35) if snr_db is None else snr_db)


def babble(samples: np.ndarray, rate: int, random: Random, snr_db: float | None = None) -> np.ndarray:
    return _mixed(samples, crowd(len(samples), rate, random), random.uniform(10, 25) if snr_db is None else snr_db)


def crosstalk(samples: np.ndarray, rate: int, random: Random, snr_db: float | None = None) -> np.ndarray:
    """Babble from the clip itself, at other speeds and times, half of it backwards. An encoder hears real voices."""
    voices = np.zeros(len(samples))
    for _ in range(random.integers(2, 7)):
        voice = speed(_spoken(samples), rate, random, random.choice(OTHER_VOICES))[:: random.choice([1, -1])]
        voices += np.resize(np.roll(voice, random.integers(len(samples))), len(samples))
    return _mixed(samples, voices / (voices.std() + 1e-30), random.uniform(10, 22) if snr_db is None else snr_db)


def reverb(samples: np.ndarray, rate: int, random: Random, rt60: float | None = None) -> np.ndarray:
    """The direct sound, some early reflections, and a tail that falls by 60 dB in `rt60` seconds."""
    rt60 = random.uniform(0.25, 0.85) if rt60 is None else rt60
    times = np.arange(1, round(rt60 * rate) + 2) / rate
    density = (times / random.uniform(0.01, 0.08)) ** 2  # reflections come ever thicker
    tail = coloured(len(times), rate, random, random.uniform(0, 0.5)) * 10 ** (-3 * times / rt60)
    tail *= (random.random(len(times)) < density) / np.sqrt(density.clip(0.02, 1))
    response = np.concatenate([[np.linalg.norm(tail) * 10 ** (random.uniform(-8, 4) / 20) + 1e-9], tail])
    length = 1 << (len(samples) + len(response)).bit_length()
    wet = np.fft.irfft(np.fft.rfft(samples, length) * np.fft.rfft(response, length), length)[: len(samples)]
    return wet * samples.std() / (wet.std() + 1e-30)


def band(samples: np.ndarray, rate: int, random: Random, top_hz: float | None = None) -> np.ndarray:
    """A microphone or a line that passes nothing above `top_hz`, and little of the bass."""
    is_telephone = random.random() < 0.8
    if top_hz is None:
        top_hz = random.uniform(3300, 3800) if is_telephone else random.uniform(3800, 7500)
    bottom_hz = random.uniform(260, 380) if is_telephone and random.random() < 0.85 else random.uniform(30, 200)
    length = 1 << (len(samples) + rate // 20).bit_length()
    hertz = np.fft.rfftfreq(length, 1 / rate).clip(1)
    response = 1 / np.hypot(1, (bottom_hz / hertz) ** random.choice([3, 5, 8, 20]))
    response /= np.hypot(1, (hertz / top_hz) ** random.choice([20, 40, 80]))
    return np.fft.irfft(np.fft.rfft(samples, length) * response, length)[: len(samples)]


def codec(samples: np.ndarray, rate: int, random: Random, kbps: float | None = None) -> np.ndarray:
    """Through Opus or MP3 at a low bit rate, or through a telephone's mu-law."""
    encoding, decoding, own_rate = CODECS[random.integers(len(CODECS) if kbps is None else 2)]
    encoder: Any = av.CodecContext.create(encoding, "w")
    decoder: Any = av.CodecContext.create(decoding, "r")
    encoder.bit_rate = round(1000 * (random.uniform(10, 32) if kbps is None else kbps))
    encoder.format, encoder.options = encoder.codec.audio_formats[0], {"compression_level": "5"}
    for context in (encoder, decoder):
        context.sample_rate, context.layout, context.thread_count = own_rate, "mono", 1
    scale = 2 * np.abs(samples).max() + 1e-9
    frame = av.AudioFrame.from_ndarray((samples / scale)[None].astype(np.float32), "flt", "mono")
    frame.sample_rate, frame.pts = rate, 0
    packets = [*encoder.encode(frame), *encoder.encode(None)]
    frames = [decoded for packet in packets for decoded in decoder.decode(packet)]
    return scale * from_array(np.hstack([part.to_ndarray() for part in frames])[0], frames[0].sample_rate, rate)


def gain(samples: np.ndarray, rate: int, random: Random, db: float | None = None) -> np.ndarray:
    return samples * 10 ** ((random.uniform(-10, 10) if db is None else db) / 20)


def speed(samples: np.ndarray, rate: int, random: Random, factor: float | None = None) -> np.ndarray:
    """Played faster or slower. Pitch and formants move too, as in another speaker."""
    factor = 1 + random.choice([-1, 1]) * random.uniform(0.04, 0.12) if factor is None else factor
    return from_array(samples, round(rate * factor / 100) * 100, rate)


def telephone(samples: np.ndarray, rate: int, random: Random, line_rate: float = 8000) -> np.ndarray:
    return from_array(from_array(samples, rate, int(line_rate)), int(line_rate), rate)


EFFECTS: dict[str, Callable[..., np.ndarray]] = {
    effect.__name__: effect
    for effect in (noise, ambience, babble, crosstalk, reverb, band, codec, gain, speed, telephone)
}
LIMITS = dict.fromkeys(("noise", "ambience", "babble", "crosstalk", "gain"), (-100.0, 100.0)) | {
    "reverb": (0.01, 10),
    "band": (200, 200_000),
    "codec": (8, 160),
    "speed": (0.25, 4),
    "telephone": (4000, 384_000),
}
"""Of the strength that may be given."""


def _mixed(samples: np.ndarray, background: np.ndarray, snr_db: float) -> np.ndarray:
    return samples + background * _spoken(samples).std() * 10 ** (-snr_db / 20)


def _spoken(samples: np.ndarray) -> np.ndarray:
    """Without the silence that was put around it, which would lower its power."""
    return np.trim_zeros(samples) if samples.any() else samples
