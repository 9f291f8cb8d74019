"""A saved model as an ONNX file. Nothing is handed over before onnxruntime has run it and agreed with prediction."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from emotune.audio.errors import AudioError
from emotune.audio.reader import read
from emotune.corpora.item import Item
from emotune.errors import UserError
from emotune.inference.exportable import require_exportable
from emotune.inference.graph.features import Precision, TracedEncoder, encoders_in
from emotune.inference.graph.files import serialised, session_of, simplified
from emotune.inference.graph.from_features import FeaturesGraph
from emotune.inference.graph.whole import whole_graph
from emotune.inference.inputs import Source
from emotune.inference.predictor import Predictor
from emotune.inference.probes import probes
from emotune.settings import describe
from emotune.tasks.ratings import Ratings
from emotune.tasks.task import Task

# In probability, or in a rating's standard deviations. Rounded encoders never repeat one another's rounding errors.
NETWORK_TOLERANCE, FLOAT_TOLERANCE, ROUNDED_TOLERANCE = 1e-4, 5e-3, 0.15
AGREEING_SHARE = 0.9
"""A clip may lie so near a threshold that the two forms trim it a frame apart."""


class Export(NamedTuple):
    content: bytes
    tokenizers: dict[str, str]
    """By file name."""
    differences: np.ndarray
    """The largest for each input that was tried."""
    changed_labels: int


def export_network(predictor: Predictor) -> Export:
    """From features."""
    graph = FeaturesGraph(_frozen(predictor))
    features = [describe(branch.features) for branch in graph.readers.values()]
    content = serialised(graph.model(), predictor.summary() | {"features": features})
    return _checked(content, {}, graph.classifier.task, *graph.compared(session_of(content)), NETWORK_TOLERANCE)


def export_whole(predictor: Predictor, precision: Precision = "auto", items: Sequence[Item] = ()) -> Export:
    """From samples, or from a text's token numbers. It is checked on `items`, or else on made-up speech and text."""
    classifier, audio = _frozen(predictor), predictor.saved.audio
    require_exportable(classifier)
    readers = [classifier.branches[leader].features for leader in dict.fromkeys(predictor.leaders)]
    saved = [encoder.weights.precision for features in readers for encoder in encoders_in(features)]
    if precision == "int8" and not saved:
        raise UserError("Only an encoder has weights worth rounding, and this model has none. Leave out precision=.")
    tokenizers = {
        f"_{number}" * (number > 1): TracedEncoder(features, precision).tokenizer()
        for number, features in enumerate((own for own in readers if own.source == "text"), 1)
    }

    def feed(source: Source, text: str | None) -> dict[str, np.ndarray]:
        given = {"samples": _samples(source, audio.rate)} if predictor.reads_audio else {}
        for suffix, tokenizer in tokenizers.items():
            given[f"input_ids{suffix}"] = np.array([] if text is None else tokenizer.encode(text).ids, np.int64)
        return given

    made_up = probes(predictor.saved, predictor.reads_audio)
    examples = {name: torch.from_numpy(own) for name, own in feed(made_up[0], made_up[0][0].text).items()}
    content = serialised(simplified(whole_graph(predictor.saved, examples, precision)), predictor.summary())
    session, sources = session_of(content), [(item, None) for item in items] or made_up
    rows = predictor.rows(sources, segment=False, workers=None if items else 1)
    if unreadable := [row for row in rows if row["status"] == "unreadable"]:
        raise UserError(f"{unreadable[0]['name']} cannot serve as a check: {unreadable[0]['problem']}")
    prefix = "p" if classifier.task.chooses else "predicted"
    ours = np.array([[row.get(f"{prefix}_{name}", np.nan) for name in classifier.task.names] for row in rows])
    theirs = np.array([session.run(None, feed(sources[row["source"]], row["text"]))[0] for row in rows])
    tolerance = FLOAT_TOLERANCE if precision != "int8" and set(saved) <= {"float32"} else ROUNDED_TOLERANCE
    files = {f"tokenizer{suffix}.json": tokenizer.to_str() for suffix, tokenizer in tokenizers.items()}
    return _checked(content, files, classifier.task, ours, theirs, tolerance)


def _frozen(predictor: Predictor) -> Any:
    """A trace takes as constants only weights that need no gradient."""
    for network in (network for branch in predictor.saved.classifier.branches for network in branch.networks):
        network.requires_grad_(False)
    return predictor.saved.classifier


def _samples(source: Source, rate: int) -> np.ndarray:
    item, in_memory = source
    if (recording := in_memory or item.path) is None:
        raise AudioError("A check of a speech model needs recordings.")
    return read(recording, rate, item.start, item.end)


def _checked(
    content: bytes, tokenizers: dict[str, str], task: Task, ours: np.ndarray, theirs: np.ndarray, tolerance: float
) -> Export:
    """An input with no label is NaN, and must be so in both."""
    gaps = np.abs(ours - theirs) / (task.units if isinstance(task, Ratings) else 1)
    differences = np.where(np.isnan(ours) & np.isnan(theirs), 0, np.nan_to_num(gaps, nan=np.inf)).max(1)
    if (difference := np.quantile(differences, AGREEING_SHARE, method="higher")) > tolerance:
        remedy = "Try precision=float32, or use" if tolerance == ROUNDED_TOLERANCE else "Use"
        raise UserError(
            f"onnxruntime differs from predict by {difference:.1e}, so nothing was written. {remedy} emotune serve."
        )
    changed = (ours.argmax(1) != theirs.argmax(1)) | np.isinf(differences)
    return Export(content, tokenizers, differences, int(changed.sum()) * task.chooses)
