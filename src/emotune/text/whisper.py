"""Local transcription with Whisper."""

import math
from collections import deque
from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention

from emotune.audio.activity import split_at_pauses
from emotune.audio.levels import frame_levels, is_steady
from emotune.code_identity import code_identity
from emotune.parallel import chunked
from emotune.pretrained import Pretrained, device
from emotune.text.transcriber import RATE, Transcriber, Transcript
from emotune.text.whisper_tokens import WhisperTokens
from emotune.transformers_loading import load_model, load_tokenizer
from emotune.whisper_encoder import load_encoder, log_mel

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

    def identity(self) -> Any:
        return [super().identity(), code_identity(type(self))]

    def pinned(self) -> Self:
        return msgspec.structs.replace(self, weights=self.weights.pinned())

    def warm_up(self) -> bool:
        model, _, special = _load(self.weights)
        special.prompt(self.language)
        load_encoder(self.weights, model.config.encoder_layers)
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

    def _encoded(self, window: np.ndarray, seconds: int, depth: int) -> torch.Tensor:
        encoder = load_encoder(self.weights, depth)
        frames = encoder.embedded(log_mel(np.pad(window, (0, max(0, seconds * RATE - len(window)))), encoder.bands))
        layers = encoder.layers(frames, range(depth), lambda _, *inputs: scaled_dot_product_attention(*inputs))
        return encoder.normed(deque(layers, maxlen=1)[0], "layer_norm")

    def _decode(self, windows: Sequence[np.ndarray], seconds: int) -> list[str]:
        """Greedy. Unlike `generate`, it encodes once for language, silence and words, and drops finished clips."""
        model, tokenizer, special = _load(self.weights)
        where = model.device
        # One clip at a time keeps the encoder's activations in the processor's cache.
        heard = torch.stack([self._encoded(window, seconds, model.config.encoder_layers) for window in windows])
        live = torch.arange(len(windows), device=where)
        memory: Any = None

        def step(tokens: torch.Tensor) -> torch.Tensor:
            nonlocal memory
            states = model.model.decoder(tokens, encoder_hidden_states=heard, cache=memory, use_cache=True)
            memory = states.cache
            return model.proj_out(states[0][:, -1]).float()

        logits = step(torch.full_like(live, special.start)[:, None])
        seems_silent = logits.softmax(-1)[:, special.no_speech] > NO_SPEECH_PROBABILITY
        languages = torch.tensor(list(special.languages.values()) or [0], device=where)
        detected = languages[logits[:, languages].argmax(-1)]
        prompt = [detected if own is None else torch.full_like(live, own) for own in special.prompt(self.language)]
        logits = step(torch.stack(prompt, 1))
        logits[:, special.suppressed_first] = -math.inf
        limits = torch.tensor(
            [min(440, 8 + TOKENS_PER_SECOND * len(window) // RATE) for window in windows], device=where
        )
        written: list[list[int]] = [[] for _ in windows]
        totals = torch.zeros(len(windows), device=where)
        for count in range(int(limits.max()) + 1):
            logits[:, special.suppressed] = -math.inf
            scores, tokens = logits[:, : special.end + 1].log_softmax(-1).max(-1)
            totals[live] += scores
            going = (tokens != special.end) & (count < limits[live])
            if not going.all():
                if not going.any():
                    break
                live, tokens, heard = live[going], tokens[going], heard[going]
                memory.batch_select_indices(going.nonzero()[:, 0])
            for window, token in zip(live.tolist(), tokens.tolist(), strict=True):
                written[window].append(token)
            logits = step(tokens[:, None])
        return [
            "" if silent and total / (len(tokens) + 1) < UNSURE_LOG_PROBABILITY else tokenizer.decode(tokens).strip()
            for tokens, total, silent in zip(written, totals, seems_silent, strict=True)
        ]


def _context(window: np.ndarray) -> int:
    return (
        SHORT_WINDOW_SECONDS if len(window) / RATE + LEAST_PADDING_SECONDS <= SHORT_WINDOW_SECONDS else WINDOW_SECONDS
    )


@cache
def _load(weights: Pretrained) -> tuple[Any, Any, WhisperTokens]:
    weights.folder("generation_config.json")
    tokenizer, model = load_tokenizer(weights), load_model(weights, "WhisperForConditionalGeneration")
    model.model.encoder = None  # `load_encoder`'s is used
    return model, tokenizer, WhisperTokens.of(model, tokenizer)
