"""Placing a clip's ends more finely than the speech detector does, and alike with or without a background."""

import numpy as np

from emotune.audio.levels import FRAME
from emotune.settings import Seconds

BACKGROUND_FRAMES = 40
"""Any less beside the speech is as likely a breath."""
SMOOTHED_FRAMES = 15
ABOVE_BACKGROUND_DB, LOUD_DB = 7.0, 22.0
BACKGROUND_PERCENT, BABBLE_DB = 20, 12.0


def foreground_levels(levels: np.ndarray, start: Seconds, end: Seconds) -> np.ndarray:
    """Blanks the frames outside the detected speech, and those inside it that are no louder than the background."""
    first, last = max(round(start / FRAME), 0), min(round(end / FRAME), len(levels))
    peak, outside = levels[first:last].max(), np.concatenate([levels[:first], levels[last:]])
    floor = ABOVE_BACKGROUND_DB + (
        np.percentile(outside, BACKGROUND_PERCENT) if len(outside) >= BACKGROUND_FRAMES else -np.inf
    )
    # The detector can be late for a shouted word, so no cut falls in the middle of loud sound.
    dips = np.flatnonzero(levels < max(peak - LOUD_DB, floor))
    first, last = max(dips[dips < first], default=0), min(dips[dips >= last], default=len(levels))
    before, after = _beside_babble(levels)
    if max(first, before) < min(last, after):
        first, last = max(first, before), min(last, after)
    kept = np.full(len(levels), -np.inf)
    kept[first:last] = levels[first:last]
    return np.where(kept > min(floor, kept.max() - LOUD_DB), kept, -np.inf)


def _beside_babble(levels: np.ndarray) -> tuple[int, int]:
    """The speaker's span, where other voices fill the clip. To the detector they are speech too.

    Unlike soft words, they are heard alone and alike at both ends, and go on beneath, so that little is much fainter.
    """
    whole = 0, len(levels)
    if len(levels) < 3 * BACKGROUND_FRAMES:
        return whole
    power = 10 ** (levels / 10)
    ends = 10 * np.log10([power[:BACKGROUND_FRAMES].mean(), power[-BACKGROUND_FRAMES:].mean()])
    smooth = 10 * np.log10(np.convolve(power, np.ones(SMOOTHED_FRAMES) / SMOOTHED_FRAMES, "same"))
    if np.percentile(levels, BACKGROUND_PERCENT) < ends.max() - BABBLE_DB or smooth.max() < ends.max() + BABBLE_DB:
        return whole
    above = np.flatnonzero(smooth > ends.max() + ABOVE_BACKGROUND_DB)
    first, last = int(above[0]), int(above[-1]) + 1
    return (first, last) if min(first, len(levels) - last) >= BACKGROUND_FRAMES else whole
