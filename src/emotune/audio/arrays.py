"""Sound that a caller has already decoded."""

from typing import Any, NamedTuple

import numpy as np

from emotune.audio.errors import AudioError, check_format


class Samples(NamedTuple):
    """Floats in -1..1 or integer PCM; mono, or with the channels along the shorter axis."""

    array: Any
    rate: int

    def channels(self) -> np.ndarray:
        """(channels, samples), float32."""
        array = np.asarray(self.array)
        if array.ndim not in (1, 2) or array.dtype.kind not in "fiu":
            raise AudioError(f"it is a {array.dtype} array of shape {array.shape}. Pass numbers in 1 or 2 dimensions.")
        if not array.size:
            return np.zeros((1, 0), np.float32)
        channels = np.atleast_2d(array.T if array.ndim == 2 and array.shape[0] > array.shape[1] else array)
        check_format(len(channels), self.rate)
        return _scaled(channels).astype(np.float32)


def _scaled(array: np.ndarray) -> np.ndarray:
    """PCM is often held in a wider type than it was recorded in, so its values tell its bits, not its type."""
    is_unsigned, width = array.dtype.kind == "u", 8 * array.dtype.itemsize
    peak = max(float(array.max()), -float(array.min()) - 1)
    if array.dtype.kind == "f":
        if not 2 < peak < 2**31 or (array != np.round(array)).any():
            return array
        width = 32
    fitting = [bits for bits in (16, 24, 32) if bits < width and peak < 2 ** (bits - 1 + is_unsigned)]
    if width == 32 and array.dtype.kind == "i" and not (array & 0xFF).any():  # shifted up to fill the type, and faint
        fitting = []
    return array / 2.0 ** (min(fitting, default=width) - 1) - is_unsigned
