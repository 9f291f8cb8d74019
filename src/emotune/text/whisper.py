"""Local transcription with Whisper."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
import torch
from torch.nn.functional import gelu

from emotune.audio.activity import split_at_pauses
from emotune.audio.preparation import frame_levels, is_steady
from emotune.errors import UserError
from emotune.parallel import chunked
from emotune.pretrained import Pretrained, device
from emotune.text.transcriber import RATE, Transcriber, Transcript

WINDOW_SECONDS = 30
# A short clip is padded to this instead. With much less silence after the words, Whisper starts to repeat itself.
SHORT_WINDOW_SECONDS, LEAST_PADDING_SECONDS = 15, 5
# Whisper can loop on noise. No language is spoken faster than this.
TOKENS_PER_SECOND = 15
# Whisper's own rule: words are dropped only when it both suspects silence and is unsure of them.
NO_SPEECH_PROBABILITY, UNSURE_LOG_PROBABILITY = 0.6, -1.0


class WhisperTranscriber(Transcriber, frozen=True):
    weights: Pretrained
    language: str | None
    """A code or name, such as `de` or `german`. None detects it for each clip."""

    batch_size: ClassVar[int] = 12

    def pinned(self) -> Self:
        return msgspec.structs.replace(self, weights=self.weights.pinned())

    def warm_up(self) -> bool:
        self._prompt(*_load(self.weights))
        return device() == "cpu"

    @torch.inference_mode()
    def transcribe(self, clips: Sequence[np.ndarray]) -> list[Transcript]:
        parts = [
            [part for part in split_at_pauses(clip, RATE, WINDOW_SECONDS) if not is_steady(frame_levels(part, RATE))]
            for clip in clips
        ]
        windows = [window for clip in parts for window in clip]
        written = [""] * len(windows)
        for seconds in set(map(_context, windows)):
            for batch in chunked(
                (n for n, window in enumerate(windows) if _context(window) == seconds), self.batch_size
            ):
                for number, text in zip(batch, self._decode([windows[n] for n in batch], seconds), strict=True):
                    written[number] = text
        texts = iter(written)
        return [Transcript(" ".join(filter(None, islice(texts, len(clip))))) for clip in parts]

    def _prompt(self, model: Any, processor: Any) -> list[int | None]:
        """The tokens after the start token; None is the language, to be detected."""
        from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

        settings = model.generation_config
        if not getattr(settings, "is_multilingual", False):
            return [settings.no_timestamps_token_id]
        language = None
        if self.language:
            code = TO_LANGUAGE_CODE.get(self.language.lower(), self.language.lower())
            if (language := settings.lang_to_id.get(f"<|{code}|>")) is None:
                raise UserError(
                    f"Whisper knows no language {self.language}. Set transcriber.language to a code such as de."
                )
        return [language, settings.task_to_id["transcribe"], settings.no_timestamps_token_id]

    def _decode(self, windows: Sequence[np.ndarray], seconds: int) -> list[str]:
        """Greedy. Unlike `generate`, it encodes once for language, silence and words, and drops finished clips."""
        model, processor = _load(self.weights)
        settings, where = model.generation_config, model.device
        spectra = processor.feature_extractor(
            list(windows), sampling_rate=RATE, max_length=seconds * RATE, return_tensors="pt"
        ).input_features
        # One clip at a time keeps the encoder's activations in the processor's cache.
        heard = torch.cat([_encoded(model.model.encoder, one[None].to(where, model.dtype)) for one in spectra])
        live = torch.arange(len(windows), device=where)
        memory: Any = None

        def step(tokens: torch.Tensor) -> torch.Tensor:
            nonlocal memory
            states = model.model.decoder(tokens, encoder_hidden_states=heard, cache=memory, use_cache=True)
            memory = states.cache
            return model.proj_out(states[0][:, -1]).float()

        logits = step(torch.full_like(live, settings.decoder_start_token_id)[:, None])
        seems_silent = logits.softmax(-1)[:, settings.no_timestamps_token_id - 1] > NO_SPEECH_PROBABILITY
        languages = torch.tensor(list(getattr(settings, "lang_to_id", {"": 0}).values()), device=where)
        detected = languages[logits[:, languages].argmax(-1)]
        logits = step(
            torch.stack(
                [detected if t is None else torch.full_like(live, t) for t in self._prompt(model, processor)], 1
            )
        )
        logits[:, settings.begin_suppress_tokens] = -math.inf
        limits = torch.tensor(
            [min(440, 8 + TOKENS_PER_SECOND * len(window) // RATE) for window in windows], device=where
        )
        written: list[list[int]] = [[] for _ in windows]
        totals = torch.zeros(len(windows), device=where)
        for count in range(int(limits.max()) + 1):
            logits[:, settings.suppress_tokens] = -math.inf
            scores, tokens = logits[:, : settings.eos_token_id + 1].log_softmax(-1).max(-1)
            totals[live] += scores
            going = (tokens != settings.eos_token_id) & (count < limits[live])
            if not going.all():
                if not going.any():
                    break
                live, tokens, heard = live[going], tokens[going], heard[going]
                memory.batch_select_indices(going.nonzero()[:, 0])
            for window, token in zip(live.tolist(), tokens.tolist(), strict=True):
                written[window].append(token)
            logits = step(tokens[:, None])
        return [
            ""
            if silent and total / (len(tokens) + 1) < UNSURE_LOG_PROBABILITY
            else processor.tokenizer.decode(tokens).strip()
            for tokens, total, silent in zip(written, totals, seems_silent, strict=True)
        ]


def _context(window: np.ndarray) -> int:
    return (
        SHORT_WINDOW_SECONDS if len(window) / RATE + LEAST_PADDING_SECONDS <= SHORT_WINDOW_SECONDS else WINDOW_SECONDS
    )


def _encoded(encoder: Any, spectrum: torch.Tensor) -> torch.Tensor:
    """The stock forward pass insists on 30 s."""
    states = gelu(encoder.conv2(gelu(encoder.conv1(spectrum)))).transpose(1, 2)
    states = states + encoder.embed_positions.weight[: states.shape[1]]
    for layer in encoder.layers:
        states = layer(states, None)
    return encoder.layer_norm(states)


@cache
def _load(weights: Pretrained) -> tuple[Any, Any]:
    model = weights.load("WhisperForConditionalGeneration", dtype=weights.dtype, use_safetensors=True)
    return model.to(device()).eval(), weights.load("WhisperProcessor")
