"""The special tokens that steer Whisper's decoder."""

from dataclasses import dataclass
from typing import Any, Self

from emotune.errors import UserError

# The English-only models have one token fewer.
MULTILINGUAL_VOCABULARY = 51865


@dataclass(frozen=True)
class WhisperTokens:
    start: int
    end: int
    transcribe: int
    no_timestamps: int
    languages: dict[str, int]
    """By code. Empty for an English-only model."""
    own_language: str | None
    """The one that a fine-tuned model asks for."""
    suppressed: list[int]
    suppressed_first: list[int]

    @classmethod
    def of(cls, model: Any, tokenizer: Any) -> Self:
        """From the tokenizer where possible, since fine-tuned models often lack some or all generation settings."""
        from transformers.models.whisper.tokenization_whisper import LANGUAGES

        settings, ids = model.generation_config, tokenizer.get_vocab()
        names = [f"<|{name}|>" for name in ("startoftranscript", "endoftext", "transcribe", "notimestamps")]
        if missing := [name for name in names if name not in ids]:
            raise UserError(f"The tokenizer lacks Whisper's {missing[0]}. Check transcriber.weights.name.")
        start, end, transcribe, no_timestamps = (ids[name] for name in names)
        is_multilingual = getattr(settings, "is_multilingual", None)
        if is_multilingual is None:
            is_multilingual = model.config.vocab_size >= MULTILINGUAL_VOCABULARY
        known = getattr(settings, "lang_to_id", None) or {f"<|{code}|>": ids.get(f"<|{code}|>") for code in LANGUAGES}
        languages = {name.strip("<|>"): token for name, token in known.items() if is_multilingual and token is not None}
        suppressed = list(settings.suppress_tokens or ()), list(settings.begin_suppress_tokens or ())
        return cls(start, end, transcribe, no_timestamps, languages, getattr(settings, "language", None), *suppressed)

    @property
    def no_speech(self) -> int:
        return self.no_timestamps - 1  # its name differs between versions, and its place does not

    def prompt(self, language: str | None) -> list[int | None]:
        """The tokens after the start token; None is the language, to be detected."""
        from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

        if not self.languages:
            return [self.no_timestamps]
        token = None
        if language := language or self.own_language:
            name = language.lower().strip("<|>")
            if (token := self.languages.get(TO_LANGUAGE_CODE.get(name, name))) is None:
                raise UserError(f"Whisper knows no language {language}. Set transcriber.language to a code such as de.")
        return [token, self.transcribe, self.no_timestamps]
