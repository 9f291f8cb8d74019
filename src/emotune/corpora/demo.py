"""A small synthetic corpus, spoken by Praat's synthesiser on first use, so that everything runs with no download."""

from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from emotune.cache import file_fingerprint
from emotune.corpora.corpus import Corpus
from emotune.corpora.item import Item
from emotune.corpora.manifest import read_manifest
from emotune.files import atomic, write_csv
from emotune.terminal import progress

RATE = 16_000
TAKES = 8
VOICES = ("Female1", "Male1", "Female2", "Male2", "Female3", "Male3", "Female4", "Male4")
OPENINGS = ("Today", "This morning", "Tonight", "Last week")
TOPICS = ("letter", "meeting", "garden", "doctor", "kitchen", "journey")
# The shares of takes whose words come from another emotion, and whose stress label goes against the emotion.
MISMATCHED_WORDS, MISMATCHED_STRESS = 0.15, 0.1


class Style(NamedTuple):
    pitch: float
    pitch_range: float
    words_per_minute: float
    level_db: float
    brightness: float
    stressed: bool
    endings: tuple[str, ...]


STYLES = {
    "anger": Style(1.15, 1.3, 195, -18, 0.6, True, ("made me furious", "was an outrage", "drove me mad")),
    "fear": Style(1.40, 0.7, 210, -23, 0.3, True, ("scared me badly", "felt so unsafe", "had me trembling")),
    "sad": Style(0.82, 0.5, 140, -28, -0.5, True, ("left me in tears", "broke my heart", "felt so lonely")),
    "happy": Style(1.32, 1.6, 180, -21, 0.2, False, ("was a real delight", "made me smile", "went so well")),
    "neutral": Style(1.00, 1.0, 170, -25, 0.0, False, ("was as usual", "took an hour", "came up again")),
}


class Demo(Corpus, frozen=True):
    synthetic: ClassVar[bool] = True
    usual_scenario: ClassVar[str] = "1"

    def read(self, root: Path) -> list[Item]:
        return read_manifest(root / "manifest.csv")

    def read_words(self, root: Path) -> list[Item]:
        return read_manifest(root / "words.csv")

    def locate(self, cache_dir: Path) -> Path:
        from filelock import FileLock

        if self.path is not None:
            return super().locate(cache_dir)
        folder = cache_dir / "corpora" / f"demo-{file_fingerprint(Path(__file__))[:8]}"
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                with atomic(folder) as scratch:
                    _speak_corpus(scratch)
        return folder


def _speak_corpus(folder: Path) -> None:
    from parselmouth.praat import call, run

    folder.mkdir()
    run("random_initializeWithSeedUnsafelyButPredictably (1)")
    random = np.random.default_rng(0)
    clips, words = [], []
    with progress("Speaking the demo corpus", len(VOICES)) as advance:
        for voice in VOICES:
            synthesiser = call("Create SpeechSynthesizer", "English (Great Britain)", voice)
            for label, style in STYLES.items():
                for take in range(TAKES):
                    worded = STYLES[random.choice(list(STYLES))] if random.random() < MISMATCHED_WORDS else style
                    topic = str(random.choice(TOPICS))
                    text = f"{random.choice(OPENINGS)} the {topic} {random.choice(worded.endings)}."
                    clip = {"path": f"{voice}_{label}_{take}.wav", "speaker": voice, "sex": voice[0]}
                    start, end = _span(_speak(synthesiser, text, style, random, folder / clip["path"]), topic)
                    stressed = style.stressed != (random.random() < MISMATCHED_STRESS)
                    clips.append(clip | {"label": label, "text": text, "stress": "yes" if stressed else "no"})
                    words.append(clip | {"label": topic, "start": f"{start:.3f}", "end": f"{end:.3f}"})
            advance()
    write_csv(folder / "manifest.csv", list(clips[0]), clips)
    write_csv(folder / "words.csv", list(words[0]), words)


def _speak(synthesiser: Any, text: str, style: Style, random: np.random.Generator, path: Path) -> Any:
    """Writes one take and returns its TextGrid. Takes vary enough for neighbouring emotions to overlap."""
    import parselmouth
    from parselmouth.praat import call

    pitch, pitch_range, speed = np.array(style[:3]) * np.exp(random.normal(0, [0.1, 0.25, 0.09]))
    call(synthesiser, "Speech output settings", RATE, 0.01, min(pitch, 2.0), min(pitch_range, 2.0), speed, "IPA")
    grid, sound = call(synthesiser, "To Sound", text, "yes")
    samples = sound.values[0].copy()
    samples[1:] -= np.clip(style.brightness + random.normal(0, 0.3), -0.9, 0.9) * sound.values[0, :-1]
    level = 10 ** ((style.level_db + random.normal(0, 3)) / 20)
    samples *= min(level / samples.std(), 0.95 / np.abs(samples).max())
    parselmouth.Sound(samples + random.normal(0, 3e-4, len(samples)), RATE).save(str(path), "WAV")
    return grid


def _span(grid: Any, word: str) -> tuple[float, float]:
    from parselmouth.praat import call

    tier = 3
    intervals = range(1, call(grid, "Get number of intervals", tier) + 1)
    interval = next(number for number in intervals if word in call(grid, "Get label of interval", tier, number))
    return call(grid, "Get start time of interval", tier, interval), call(
        grid, "Get end time of interval", tier, interval
    )
