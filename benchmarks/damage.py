"""Damage made by sox, which shares no code with the augmentation that models are trained with."""

import subprocess
from functools import cache

import numpy as np

RATE = 16_000
RAW = f"-t f32 -r {RATE} -c 1 -"
PCM = f"-t s16 -r {RATE} -c 1 -"


def _run(arguments, content=b""):
    return subprocess.run(
        ["sox", "-V1", "-R", *arguments.split()], input=content, capture_output=True, check=True
    ).stdout


def sox(samples, effects="", through=PCM):
    """Stored as `through`, by default in 16 bits with dither, and read again."""
    stored = _run(f"{RAW} {through} {effects}", samples.astype(np.float32).tobytes())
    return np.frombuffer(_run(f"{through} {RAW}", stored), np.float32)


@cache
def synthesised(effects):
    return np.frombuffer(_run(f"-n {RAW} synth {effects}"), np.float32)


def _excerpt(sound, size, random):
    part = sound.take(np.arange(size) + random.integers(len(sound)), mode="wrap")
    return part / part.std()


def _speech_rms(samples):
    """From the first to the last 10 ms within 30 dB of the loudest, so that silent ends do not soften the damage."""
    power = np.square(samples[: len(samples) // 160 * 160]).reshape(-1, 160).mean(1)
    loud = np.flatnonzero(power > power.max() / 1000)
    return np.sqrt(power[loud[0] : loud[-1] + 1].mean())


def noise(samples, random, snr_db, colour="pink"):
    background = _excerpt(synthesised(f"30 {colour}noise"), len(samples), random)
    return samples + background * _speech_rms(samples) * 10 ** (-snr_db / 20)


def babble(samples, random, snr_db, talk):
    """Six talkers, from the speech of another corpus."""
    crowd = sum(_excerpt(talk, len(samples), random) for _ in range(6))
    return samples + crowd / crowd.std() * _speech_rms(samples) * 10 ** (-snr_db / 20)


def echo(samples, reverberance):
    """As strong as the direct sound. By Schroeder's method, a reverberance of 23 is 0.5 s, and 50 is 1.5 s."""
    dry = np.pad(samples, (0, RATE // 2)) / np.abs(samples).max() / 4
    wet = sox(dry, f"reverb -w {reverberance}", RAW)
    mix = dry + wet * dry.std() / wet.std()
    return mix * np.linalg.norm(samples) / np.linalg.norm(mix)


def padded(samples, random):
    """The room's noise lies 25 dB below the speech."""
    ends = [noise(samples, random, 25) - samples for _ in range(2)]
    return np.concatenate([np.resize(ends[0], 3 * RATE), samples, np.resize(ends[1], 3 * RATE)])


OTHER_SOUNDS = {
    "noise": (
        "{seconds} whitenoise",
        "{seconds} pinknoise",
        "{seconds} brownnoise",
        "{seconds} pinknoise tremolo 3 80",
    ),
    "hum": ("{seconds} sine {mains}", "{seconds} sawtooth {mains} lowpass 600", "{seconds} square {mains}"),
    "beeps": ("0.3 sine {hertz} pad 0.4 0.3 repeat 2", "0.5 square {hertz} pad 1 1", "{seconds} sine {hertz}-400"),
    "melodies": ("0.3 pluck {hertz}", "0.4 triangle {hertz} fade 0.05 0.4 0.1", "0.3 sawtooth {hertz} lowpass 2000"),
}


def other_sound(choices, random):
    """A melody is eight notes."""
    effects = choices[random.integers(len(choices))]
    parts = [
        effects.format(seconds=random.integers(1, 5), mains=random.choice([50, 60]), hertz=random.integers(130, 1000))
        for _ in range(8 if choices is OTHER_SOUNDS["melodies"] else 1)
    ]
    return np.concatenate([synthesised(part) for part in parts]) * np.float32(10 ** random.uniform(-2, -0.5))


def conditions(talk):
    """Each but the first is a function of samples and a random generator."""
    return {
        "clean": None,
        "pink noise at 20 dB": lambda samples, random: noise(samples, random, 20),
        "babble at 15 dB": lambda samples, random: babble(samples, random, 15, talk),
        "echo, RT60 0.5 s": lambda samples, random: echo(samples, 23),
        "telephone": lambda samples, random: sox(samples, "gain -3 sinc 300-3400", "-t ul -r 8000 -c 1 -"),
        "25 dB quieter": lambda samples, random: sox(samples, "gain -25"),
        "3 s of room noise at each end": padded,
    }


def severe_conditions(talk):
    return {
        "white noise at 0 dB": lambda samples, random: noise(samples, random, 0, "white"),
        "pink noise at 5 dB": lambda samples, random: noise(samples, random, 5),
        "babble at 3 dB": lambda samples, random: babble(samples, random, 3, talk),
        "echo, RT60 1.5 s": lambda samples, random: echo(samples, 50),
        "nothing above 1 kHz": lambda samples, random: sox(samples, "gain -3 sinc -1000"),
        "clipped by 25 dB": lambda samples, random: sox(samples / np.abs(samples).max(), "gain 25"),
        "GSM": lambda samples, random: sox(samples, "gain -3", "-t gsm -r 8000 -c 1 -"),
    }
