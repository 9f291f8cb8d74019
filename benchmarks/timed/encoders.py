"""The pretrained encoders: from files or texts to pooled layers, after loading."""

from pathlib import Path

import numpy as np
from common import corpus_items, row, spread
from timed.turns import AVX2, Side, Turns

# The weights, the layers, the corpus and how many of its items are timed.
CASES = {
    "whisper": ("openai/whisper-small", 4, 8, "emodb", 7),
    "best_speech": ("openai/whisper-medium", 8, 13, "emodb", 6),
    "wav2vec2": ("facebook/wav2vec2-base-960h", 1, 5, "emodb", 6),
    "text_encoder": ("FacebookAI/roberta-base", 7, 12, "meld", 64),
}


def own(case, precision):
    """It uses only names that earlier versions have too."""
    from emotune.audio.reader import read
    from emotune.features.transformers_encoders import TextEncoder, Wav2Vec2
    from emotune.features.whisper import Whisper
    from emotune.parallel import chunked
    from emotune.pretrained import Pretrained

    name, first, last, corpus, _ = CASES[case]
    options = {"weights": Pretrained(name, None, precision), "layers": (first, last), "pooling": "mean"}
    if "whisper" in name:
        features = Whisper(padding="summary", halve_after=3 if case == "best_speech" else None, **options)
    else:
        features = (TextEncoder if corpus == "meld" else Wav2Vec2)(**options)
    decoded = str if corpus == "meld" else lambda path: read(Path(path), 16_000)
    return lambda inputs: [
        own for batch in chunked(map(decoded, inputs), features.batch_size) for own in features.compute(batch, 16_000)
    ]


def _inputs(items):
    return [str(item.path or item.text) for item in items]


def encoders(bench):
    """The error is the root mean square, against the same code's float32, in deviations between items."""
    with Turns() as turns:
        for case, (name, first, last, corpus, count) in CASES.items():
            inputs = sorted(_inputs(spread(corpus_items(bench, corpus), count)), key=len)
            for limit, precision in (((), "bfloat16"), (tuple(AVX2.items()), "float32")):
                sides = {"emotune": Side(["timed.encoders.own", case, "int8"], limit)}
                if earlier := bench.options.earlier:
                    environment = (*limit, ("PYTHONPATH", str(earlier.absolute())))
                    sides[f"The earlier version, {precision}"] = Side(
                        ["timed.encoders.own", case, precision], environment
                    )
                if case != "best_speech":  # no peer halves the frames
                    sides[f"transformers, {precision}"] = Side(
                        ["peers.encoders.stock", name, first, last, precision], limit
                    )
                if case != "best_speech" and not limit:  # ONNX Runtime cannot be limited to AVX2
                    maker = ["peers.encoders.onnx_int8", name, first, last, bench.work, inputs[-1]]
                    sides["ONNX Runtime, int8"] = Side(maker)
                times = turns.milliseconds(sides, inputs, 2 if limit else 3)
                errors = {} if limit or case == "best_speech" else _errors(turns, sides, inputs)
                if case == "whisper" and not limit:
                    times |= turns.milliseconds(
                        {"Padded, float32": Side(["peers.encoders.padded", name])}, inputs[:1], 1
                    )
                for side, time in times.items():
                    row(
                        f"`{case}`{', AVX2' * bool(limit)}",
                        side,
                        f"{time:.1f}",
                        f"{time / times['emotune']:.2f}",
                        errors.get(side, ""),
                    )


encoders.header = "| encoder | run by | CPU ms an item | ratio | error |"


def _errors(turns, sides, inputs):
    ours, stock = (
        turns.values(Side([*sides[side].maker[:-1], "float32"]), inputs)
        for side in ("emotune", "transformers, bfloat16")
    )
    exact = {"emotune": ours, "transformers, bfloat16": stock, "ONNX Runtime, int8": stock}
    return {
        side: f"{np.sqrt(np.mean(((turns.values(sides[side], inputs) - own) / own.std(0)) ** 2)):.3f}"
        for side, own in exact.items()
    }


def rounding(bench):
    """What int8 costs a ridge classifier, over 30 splits that each hold out a third of the speakers."""
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import GroupShuffleSplit, cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    with Turns() as turns:
        for case in ("whisper", "wav2vec2", "text_encoder"):
            items = spread(corpus_items(bench, CASES[case][3]), 1500)
            items.sort(key=lambda item: len(item.text or ""))
            labels, speakers = [item.label for item in items], [item.speaker for item in items]
            splits = list(GroupShuffleSplit(30, test_size=1 / 3, random_state=0).split(labels, labels, speakers))
            model = make_pipeline(StandardScaler(), RidgeClassifier(3000, class_weight="balanced"))
            scores = []
            for precision in ("bfloat16", "int8"):
                values = turns.values(Side(["timed.encoders.own", case, precision]), _inputs(items)).astype(np.float32)
                scores.append(
                    100 * cross_val_score(model, values, labels, cv=splits, scoring="balanced_accuracy").mean()
                )
            row(f"`{case}`, {len(items):,} of {CASES[case][3]}", *(f"{score:.1f}" for score in scores))


rounding.header = "| encoder | UAR in bfloat16 | in int8 |"
