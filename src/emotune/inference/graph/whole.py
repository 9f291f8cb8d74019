"""A saved model as a graph: from samples or token numbers to probabilities or ratings."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from emotune.inference.classifier import Branch
from emotune.inference.graph.builder import Builder, Value
from emotune.inference.graph.features import Precision, TracedEncoder, window_features
from emotune.inference.graph.heads import calibrated, mean_logits, output_names
from emotune.inference.graph.operators import size_of
from emotune.inference.graph.preparation import prepared, window
from emotune.inference.saved_model import SavedModel
from emotune.inference.sharing import leaders


def whole_graph(saved: SavedModel, examples: dict[str, Tensor], precision: Precision) -> Any:
    """`examples` names the inputs: `samples` if any branch reads speech, then one for each distinct text encoder."""
    classifier, builder, leading = saved.classifier, Builder(), leaders(saved.classifier)
    inputs = {name: builder.input(name, example, [f"{name}_length"]) for name, example in examples.items()}
    samples, texts = inputs.pop("samples", None), iter(inputs.values())
    heard = [saved.audio, *(own.audio for own in classifier.branches if own.features.source == "audio")]
    clips = {
        audio: builder.call(partial(prepared, audio, saved.audio.rate), samples)
        for audio in dict.fromkeys(heard)
        if samples
    }
    counts, logits, order = [], [], []
    for leader in dict.fromkeys(leading):
        order += (numbers := [number for number, own in enumerate(leading) if own == leader])
        group = [classifier.branches[number] for number in numbers]
        if group[0].features.source == "audio":
            clip, count = clips[group[0].audio]
            logits.append(_speech_logits(builder, group, clip, count, precision))
        else:
            count, own = _text_logits(builder, group, next(texts), precision)
            counts.append(count)
            logits.append(own)

    def answers(count: Tensor, *by_group: Tensor) -> list[Tensor]:
        by_branch = torch.cat(by_group)[torch.tensor(order).argsort()]
        return [torch.where(count > 0, own, torch.nan) for own in calibrated(classifier, list(by_branch.unbind()))]

    results = builder.call(answers, clips[saved.audio][1] if samples else counts[0], *logits)
    for name, result in zip(output_names(classifier), results, strict=True):
        builder.output(name, result, [classifier.task.outputs])
    return builder.model


def _logits(group: list[Branch], features: Tensor) -> Tensor:
    """(branches, outputs), from one window's (steps, width)."""
    return torch.cat([mean_logits(branch, features[None], size_of(features)[None]) for branch in group])


def _speech_logits(builder: Builder, group: list[Branch], clip: Value, count: Value, precision: Precision) -> Value:
    features = window_features(group[0].features, group[0].audio.rate, precision)

    def add_window(number: Tensor, mean: Tensor, clip: Tensor, count: Tensor) -> Tensor:
        count = count.clamp(min=1)  # the clip that is traced may be one that the model refuses
        return mean + _logits(group, features(window(clip, number, count))) / count

    return builder.loop(add_window, count, builder.constant(torch.zeros(len(group), group[0].outputs)), clip, count)


def _text_logits(builder: Builder, group: list[Branch], tokens: Value, precision: Precision) -> list[Value]:
    """The number of parts that the encoder reads the text in, and the logits. No tokens at all mark a missing text."""
    encoder = TracedEncoder(group[0].features, precision)
    tokenizer, config = encoder.floats.loaded()[1], encoder.floats.config
    marks = tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
    before, after = marks.index(0), marks[::-1].index(0)
    room = min(tokenizer.model_max_length, config["max_position_embeddings"] - 2) - before - after

    def parts(tokens: Tensor) -> Tensor:
        return ((size_of(tokens) - before - after).clamp(min=1) + room - 1) // room * (size_of(tokens) > 0)

    def add_part(number: Tensor, states: Tensor, tokens: Tensor) -> Tensor:
        end = size_of(tokens) - after
        part = torch.cat([tokens[:before], tokens[before:end][number * room : (number + 1) * room], tokens[end:]])
        with encoder.dense:
            return torch.cat([states, encoder.floats._states(input_ids=part[None])[0]], 1)

    def logits(states: Tensor, count: Tensor) -> Tensor:
        return _logits(group, encoder.pooled(states[:, count.clamp(max=1) :])) * (count > 0)

    (count,) = builder.call(parts, tokens)
    # One blank step, so that a missing text has something to pool.
    blank = torch.zeros_like(encoder.floats._states(input_ids=tokens.example[None])[0, :, :1])
    return [count, *builder.call(logits, builder.loop(add_part, count, builder.constant(blank), tokens), count)]
