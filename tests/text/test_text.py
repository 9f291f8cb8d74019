import io
import json
import time
import wave
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from helpers import RATE, emotune, experiment, manifest, read_rows, refusal, serving, tone, train, write_rows, write_wav
from xxhash import xxh3_64_intdigest

import emotune as package
from emotune.audio.reader import read
from emotune.features.bigram import Bigram
from emotune.text.cleaning import words

TOKEN = "SECRET7TOKEN"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I  DON’T know,it's 42!", ["i", "dont", "know", "its"]),
        ("Größe — ПРИВЕТ", ["grösse", "привет"]),
        ("cafe\u0301 मैं खुश हूँ।", ["café", "मैं", "खुश", "हूँ"]),
        ("我很好。", ["我", "很", "好"]),
        ("?! 123", []),
    ],
)
def test_cleaning(text, expected):
    assert words(text) == expected


def token(gram):
    """As saved vocabularies hold them."""
    return (xxh3_64_intdigest(gram.encode()) >> 2) + 1


def test_each_step_is_a_word_and_the_bigram_it_starts():
    full, empty = Bigram().compute(["Not good.", "..."], RATE)
    assert full.tolist() == [[token("not"), token("not good")], [token("good"), token("good ")]] and empty.shape == (
        1,
        2,
    )


@pytest.mark.parametrize(("scenario", "positive"), [(2, "anger"), (3, "fear"), (4, "sad"), (5, "happy")])
def test_text_scenarios_learn_and_score_stress(tmp_path, scenario, positive):
    emotune(
        "train",
        f"scenario={scenario}",
        "model.lstm_units=32",
        "trainer.members=2",
        "logger=none",
        "workers=1",
        f"output_dir={tmp_path}",
    )
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert set(metrics["data"]["classes"]) == {positive, f"non_{positive}"} and metrics["test"]["uar"] > 0.8
    result = package.load(tmp_path).predict(["furious", "zzyzx qwerty", "?!"])
    assert list(result.status) == ["ok"] * 3
    np.testing.assert_allclose(result.p_stress, 1 - result.p_happy if scenario == 5 else result[f"p_{positive}"])


def test_an_emotion_model_is_tested_on_a_corpus_with_only_stress_labels(tmp_path, demo):
    tests = manifest(
        tmp_path / "m.csv",
        [
            {"text": "So. " + row["text"], "label": "stress" if row["stress"] == "yes" else "not stressed"}
            for row in demo
        ],
    )
    metrics = train(tmp_path / "run", "scenario=5", "model=linear", *(f"test_{argument}" for argument in tests))
    assert (
        metrics["stress"]["labels"] == "given" and metrics["stress"]["auc"] > 0.55 and metrics["test"]["items"] == 320
    )


def test_a_table_of_text_needs_no_choice_of_features(tmp_path, demo):
    data = manifest(tmp_path / "m.csv", [{"text": row["text"], "stress": row["stress"]} for row in demo])
    assert train(tmp_path / "run", *data, "scenario=stress", "model=linear")["test"]["f1"] > 0.7


def test_fusion_beats_both_halves_when_each_knows_something_else(tmp_path, demo):
    rows = [row for row in demo if row["label"] in ("anger", "sad")]
    rows = [
        row | {"label": row["label"] + word, "text": f"it was {word} indeed"}
        for row, word in zip(rows, ["warm", "cold"] * 64, strict=True)
    ]
    common = *manifest(tmp_path / "m.csv", rows), "scenario=emotion", "trainer.max_epochs=15"
    fusion, speech, text = (
        train(tmp_path / str(n), *common, *own)["test"]["uar"]
        for n, own in enumerate([["model=fusion", "transcriber=none"], [], ["features=bigram", "model=linear"]])
    )
    assert fusion > max(speech, text) + 0.2
    assert package.load(tmp_path / "0").predict(rows[0]["path"]).predicted[0].startswith("anger")


def test_transcripts_without_signal_are_pointed_out(tmp_path, demo):
    data = manifest(tmp_path / "m.csv", [row | {"text": f"sentence {'abcd'[n % 4]}"} for n, row in enumerate(demo)])
    assert "no signal" in train(tmp_path / "run", *data, "scenario=2", "model=linear")["notes"][0]


def test_whisper_hears_words_and_invents_none_in_noise(tmp_path, demo, whisper_tiny):
    clips = [read(Path(demo[n]["path"]), RATE) for n in (73, 74, 153)]
    for name, samples in zip("abcd", [*clips, np.random.default_rng(0).normal(0, 0.02, 3 * RATE)], strict=True):
        write_wav(tmp_path / "in" / f"{name}.wav", samples)
    model = f"transcriber.weights.name={whisper_tiny}", "transcriber.language=en"
    emotune("transcribe", f"input={tmp_path / 'in'}", f"output={tmp_path / 'out.csv'}", *model)
    rows = read_rows(tmp_path / "out.csv")
    assert rows[3] == {"path": "in/d.wav", "text": "", "label": ""}
    said = [set(words(demo[n]["text"])) for n in (73, 74, 153)]
    assert (
        sum(len(own & set(words(row["text"]))) for own, row in zip(said, rows, strict=False)) > sum(map(len, said)) / 3
    )

    train(tmp_path / "run", "scenario=2", "model=linear", *model)
    result = package.load(tmp_path / "run").predict(tmp_path / "in", workers=1)
    assert list(result.status) == ["ok", "ok", "ok", "no_speech"] and list(result.text[:3]) == [
        row["text"] for row in rows[:3]
    ]


def test_transcribing_a_table_keeps_its_other_columns(tmp_path, demo, whisper_tiny):
    table = write_rows(tmp_path / "in.csv", [demo[0] | {"age": "31"}])
    emotune(
        "transcribe", f"input={table}", f"output={tmp_path / 'out.csv'}", f"transcriber.weights.name={whisper_tiny}"
    )
    assert read_rows(tmp_path / "out.csv")[0]["age"] == "31"


def test_whisper_transcribes_real_speech_detecting_the_language_and_past_30_seconds(corpora, whisper_tiny):
    clip = read(corpora / "timit-sample/dr1-fvmh0/sa2.wav", RATE)
    transcriber = experiment(f"transcriber.weights.name={whisper_tiny}").data.transcriber
    short, long = transcriber.transcribe([clip, np.concatenate([clip, np.zeros(31 * RATE, np.float32), clip])])
    assert " ".join(words(short.text)).startswith("dont ask me to carry an oily")
    assert words(long.text).count("carry") == 2


@pytest.fixture
def wit(monkeypatch):
    """A mock of the service. `faults` are played in order before it answers properly."""
    faults, received = [], []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            with wave.open(io.BytesIO(self.rfile.read(int(self.headers["Content-Length"])))) as sound:
                received.append((time.monotonic(), sound.getnframes() / sound.getframerate()))
            final = {
                "type": "FINAL_UNDERSTANDING",
                "text": "help me",
                "intents": [{"name": "Stress", "confidence": 0.9}],
            }
            status, messages = (
                200,
                [
                    {"type": "PARTIAL_TRANSCRIPTION", "text": "hel"},
                    {"type": "FINAL_TRANSCRIPTION", "text": "help me"},
                    final,
                ],
            )
            fault = faults.pop(0) if faults else None
            if self.path.partition("v=")[2] < "20240307":
                status, messages = 400, [{"error": "This version's replies have no type"}]
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                status, messages = 400, [{"error": "Bad auth", "code": "no-auth"}]
            elif fault == "throttle":
                status, messages = 400, [{"error": f"Too many requests for {TOKEN}", "code": "rate-limit"}]
            elif fault == "late error":
                messages = [messages[0], {"error": "Something went wrong", "code": "wit"}]
            elif fault in ("untyped", "untyped and cut"):
                messages = [{"text": "help me", "is_final": True}, {"text": "help", "intents": []}]
                messages += [{"text": "help me", "intents": final["intents"], "is_final": True}] * (fault == "untyped")
            elif fault == "hang":
                time.sleep(0.8)
                return
            self.send_response(status)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            body = "\r\n".join(json.dumps(message, indent=2) for message in messages).encode()
            for part in (body[:25], body[25:], b""):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))

    with serving(Handler) as address:
        monkeypatch.setenv("WIT_AI_URL", f"{address}/speech")
        monkeypatch.setenv("WIT_AI_TOKEN", TOKEN)
        yield faults, received


WIT = "transcriber=witai", "transcriber.requests_per_minute=3000", "transcriber.timeout_seconds=0.5"


def test_wit_gets_at_most_20_seconds_at_a_bounded_pace_and_is_retried(wit):
    faults, received = wit
    faults += ["throttle", "late error", "hang"]
    (transcript,) = experiment(*WIT, "transcriber.requests_per_minute=600").data.transcriber.transcribe(
        [tone(seconds=25)]
    )
    assert transcript == ("help me help me", True) and len(received) == 5
    times, lengths = np.array(received).T
    assert lengths.max() <= 20 and lengths[-2:].sum() == pytest.approx(25) and times[-1] - times[0] >= 0.4


def test_wit_s_older_replies_end_at_the_final_understanding(wit):
    faults, received = wit
    faults += ["untyped and cut", "untyped"]
    assert experiment(*WIT).data.transcriber.transcribe([tone()]) == [("help me", True)] and len(received) == 2


def test_wit_never_gets_a_finished_clip_twice_and_the_token_is_written_nowhere(tmp_path, wit, monkeypatch):
    faults, received = wit
    for hertz in (100, 200, 300):
        write_wav(tmp_path / "in" / f"{hertz}.wav", tone(hertz))
    arguments = *WIT, f"input={tmp_path / 'in'}", f"output={tmp_path / 'out.csv'}", f"cache_dir={tmp_path / 'cache'}"
    arguments += ("audio.detector=none",)
    faults += [None, "throttle", "throttle"]
    message = refusal("transcribe", *arguments, "transcriber.attempts=2")
    assert "failed 2 times" in message and TOKEN not in message
    emotune("transcribe", *arguments)
    assert len(received) == 5 and {(row["text"], row["stress_intent"]) for row in read_rows(tmp_path / "out.csv")} == {
        ("help me", "True")
    }
    assert not any(TOKEN.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    monkeypatch.setenv("WIT_AI_TOKEN", "wrong")
    assert "refused the token" in refusal("transcribe", *arguments, "overwrite=true", f"cache_dir={tmp_path / 'other'}")


def test_wit_s_intent_never_replaces_a_given_stress_label(tmp_path, demo, wit):
    rows = [{key: row[key] for key in ("path", "speaker")} | {"label": row["stress"]} for row in demo[::8]]
    metrics = train(tmp_path / "run", *manifest(tmp_path / "m.csv", rows), *WIT, "scenario=stress", "features=bigram")
    given = {row["path"]: "stress" if row["label"] == "yes" else "non_stress" for row in rows}
    assert metrics["stress"]["labels"] == "given" and len(wit[1]) >= len(rows)
    assert all(row["label"] == given[row["path"]] for row in read_rows(tmp_path / "run/predictions.csv"))


@pytest.mark.parametrize("kept", [("anger",), ("anger", "fear", "sad")])
def test_fusion_trains_when_whole_classes_have_no_transcript(tmp_path, demo, kept):
    data = manifest(tmp_path / "m.csv", [row | {"text": row["text"] * (row["label"] in kept)} for row in demo])
    metrics = train(tmp_path / "run", *data, "model=fusion", "transcriber=none", "trainer.max_epochs=12")
    assert metrics["test"]["uar"] > 0.6


def test_test_data_s_lines_leave_the_training_data(tmp_path, demo):
    rows = [{key: row[key] for key in ("text", "speaker", "label")} for row in demo]
    tests = (f"test_{argument}" for argument in manifest(tmp_path / "test.csv", rows[::4]))
    metrics = train(tmp_path / "run", *manifest(tmp_path / "m.csv", rows), *tests, "scenario=2", "model=linear")
    assert int(metrics["notes"][0].split()[0]) >= len(rows[::4])
