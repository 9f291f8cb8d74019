"""Transcription and the stress intent from wit.ai, as in the paper. Opt-in: it sends the audio to that service."""

import io
import json
import os
import time
import wave
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from emotune.audio.activity import split_at_pauses
from emotune.corpora.labels import stress_value
from emotune.errors import UserError
from emotune.settings import Count, Positive
from emotune.text.transcriber import RATE, Transcriber, Transcript

TOKEN_VARIABLE = "WIT_AI_TOKEN"
# Not a setting: a saved model or a shared config must not be able to send the token elsewhere.
ADDRESS_VARIABLE, ADDRESS = "WIT_AI_URL", "https://api.wit.ai/speech"
API_VERSION = "20250213"  # replies have a `type` since 20240307
LONGEST_SECONDS = 19.5  # the service refuses more than 20
MAX_REPLY_BYTES = 2**22

_last_request = 0.0


class _Passing(Exception):
    """A fault that another attempt may not meet."""


class WitTranscriber(Transcriber, frozen=True):
    requests_per_minute: Positive
    timeout_seconds: Positive
    attempts: Count

    def identity(self) -> Any:
        return "wit.ai"  # pacing does not change a transcript, so changing it must not send clips again

    def transcribe(self, clips: Sequence[np.ndarray]) -> list[Transcript]:
        transcripts = []
        for clip in clips:
            parts = [self._request(part) for part in split_at_pauses(clip, RATE, LONGEST_SECONDS)]
            intents = [part.stress for part in parts if part.stress is not None]
            transcripts.append(
                Transcript(" ".join(part.text for part in parts if part.text), any(intents) if intents else None)
            )
        return transcripts

    def _request(self, samples: np.ndarray) -> Transcript:
        global _last_request
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not (token and token.isascii() and token.isprintable()):
            raise UserError(f"transcriber=witai needs your app's access token in the variable {TOKEN_VARIABLE}.")
        for attempt in range(self.attempts):
            pause = 60 / self.requests_per_minute * 3**attempt
            time.sleep(max(0.0, _last_request + min(pause, 60) - time.monotonic()))
            _last_request = time.monotonic()
            try:
                return _understood(*self._post(_as_wav(samples), token))
            except _Passing as fault:
                reason = str(fault).replace(token, "***")
        raise UserError(
            f"wit.ai failed {self.attempts} times ({reason}). Finished clips are kept: run the command again."
        )

    def _post(self, body: bytes, token: str) -> tuple[int, str]:
        import requests

        deadline, reply = time.monotonic() + self.timeout_seconds, bytearray()
        try:
            with requests.post(
                os.environ.get(ADDRESS_VARIABLE, ADDRESS),
                body,
                params={"v": API_VERSION},
                headers={"Authorization": f"Bearer {token}", "Content-Type": "audio/wav"},
                timeout=self.timeout_seconds,
                allow_redirects=False,
                stream=True,
            ) as response:
                for chunk in response.iter_content(None):
                    reply += chunk
                    if time.monotonic() > deadline or len(reply) > MAX_REPLY_BYTES:
                        raise _Passing("the reply did not end")
                return response.status_code, reply.decode(errors="replace")
        except requests.RequestException as error:
            raise _Passing(type(error).__name__) from None


def _understood(status: int, reply: str) -> Transcript:
    messages = list(_objects(reply))
    error = next((message for message in messages if "error" in message), {})
    if status == 401 or error.get("code") == "no-auth":
        raise UserError(f"wit.ai refused the token. Check {TOKEN_VARIABLE}.")
    if error or status != 200:  # throttling has come as 400, so the status does not tell what will pass
        raise _Passing(f"HTTP {status} {error.get('error', '')}".strip())
    finals = list(filter(_is_final_understanding, messages))
    if not finals:
        raise _Passing("the reply was cut short")
    intents = sorted((i for final in finals for i in final.get("intents") or ()), key=lambda i: -i.get("confidence", 0))
    stress = next((value for intent in intents if (value := stress_value(intent["name"])) is not None), None)
    return Transcript(" ".join(final.get("text") or "" for final in finals).strip(), stress)


def _is_final_understanding(message: dict[str, Any]) -> bool:
    if "type" in message:
        return bool(message["type"] == "FINAL_UNDERSTANDING")
    # Replies without a type mark the last transcription as final too. It has only the text.
    return bool(message.get("is_final")) and not message.keys().isdisjoint({"intents", "entities", "traits"})


def _objects(reply: str) -> Iterator[dict[str, Any]]:
    """The reply is JSON objects of several lines each, one after another."""
    decoder = json.JSONDecoder()
    while (reply := reply.lstrip()).startswith("{"):
        try:
            message, end = decoder.raw_decode(reply)
        except ValueError:
            raise _Passing("the reply was cut short") from None
        yield message
        reply = reply[end:]


def _as_wav(samples: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
    return buffer.getvalue()
