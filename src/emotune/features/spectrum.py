"""Energy, spectral, cepstral and linear-prediction descriptors of 25 ms frames, every 10 ms."""

from functools import cache

import numpy as np
import torch
from torchaudio.functional import create_dct, melscale_fbanks

from emotune.features.voice import HOP
from emotune.settings import Seconds

FRAME: Seconds = 0.025
MEL_BANDS, MFCC_COUNT, LPC_ORDER = 26, 15, 12
TOP_HZ = 8000
ROLLOFF_SHARE = 0.85
FLOOR = 1e-10
LOG_OFFSETS = {"rms": 1e-6, "loudness": 0, "centroid": 1, "flux": 1e-3, "rolloff": 50, "variability": 1e-7, "zcr": 100}


@cache
def _filters(rate: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    size = round(FRAME * rate)
    bins = (1 << (size + LPC_ORDER).bit_length()) // 2 + 1
    window = torch.hann_window(size)
    mel = melscale_fbanks(bins, 20.0, min(TOP_HZ, rate / 2), MEL_BANDS, rate)
    return window / window.sum(), torch.linspace(0, rate / 2, bins), mel, create_dct(MFCC_COUNT, MEL_BANDS, "ortho")


def analyse_spectrum(samples: np.ndarray, rate: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Frame times, and descriptors of shape (frames,), or (frames, coefficients) for `mfcc` and `lpc`."""
    window, hertz, mel, dct = _filters(rate)
    size, hop = len(window), round(HOP * rate)
    signal = np.pad(samples - samples.mean(), (0, max(0, size + 2 * hop - len(samples))))
    frames = torch.from_numpy(signal).unfold(0, size, hop)
    spectrum = torch.fft.rfft(frames * window, 2 * len(hertz) - 2)  # torchaudio's Spectrogram takes twice as long
    power = spectrum.real.square() + spectrum.imag.square()
    magnitude = power.sqrt()
    shape = magnitude / (magnitude.sum(1, keepdim=True) + FLOOR)
    log_bands = (power @ mel + FLOOR).log()
    flux = shape.diff(dim=0).norm(dim=1)
    cumulative = power.cumsum(1)
    crossings = np.flatnonzero(np.diff(np.signbit(signal)))
    starts = np.arange(len(frames)) * hop
    descriptors = {
        "rms": frames.norm(dim=1) / size**0.5,
        "loudness": log_bands.mul(0.3).exp().sum(1),  # Stevens's power law, band by band
        "centroid": shape @ hertz,
        "flux": torch.cat([flux[:1], flux]),
        "rolloff": hertz[torch.searchsorted(cumulative, ROLLOFF_SHARE * cumulative[:, -1:])[:, 0]],
        "variability": (magnitude - magnitude.mean(1, keepdim=True)).norm(dim=1) / (len(hertz) - 1) ** 0.5,
        "mfcc": log_bands @ dct,
    }
    return (starts + size / 2) / rate, {name: values.numpy() for name, values in descriptors.items()} | {
        "zcr": (crossings.searchsorted(starts + size - 1) - crossings.searchsorted(starts)) * rate / size,
        "lpc": levinson(torch.fft.irfft(power)[:, : LPC_ORDER + 1].double().numpy()),
    }


def compressed(descriptors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """On scales where equal steps matter about equally: logarithms, and log area ratios for `lpc`."""
    logarithms = {name: np.log(descriptors[name] + offset) for name, offset in LOG_OFFSETS.items()}
    return logarithms | {"mfcc": descriptors["mfcc"], "lpc": np.arctanh(descriptors["lpc"].clip(-1, 1) * 0.999)}


def levinson(autocorrelation: np.ndarray) -> np.ndarray:
    """Reflection coefficients (frames, order) of the linear predictor: bounded, unlike its taps."""
    lags = autocorrelation.T
    order = len(lags) - 1
    taps, reflections = np.zeros((2, order, lags.shape[1]))
    error = lags[0] * (1 + 1e-5) + 1e-20  # a trace of white noise keeps pure tones and silence solvable
    for step in range(order):
        reflections[step] = reflection = (lags[step + 1] - (taps[:step] * lags[step:0:-1]).sum(0)) / error
        taps[:step] -= reflection * taps[:step][::-1]
        taps[step] = reflection
        error = error * (1 - reflection**2)
    return reflections.T
