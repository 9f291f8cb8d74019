"""A real server on loopback, as its clients meet it."""

import base64
import http.client
import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import RATE, encode, manifest, read_rows, refusal, train, write_wav

import emotune
from emotune.audio.reader import read
from emotune.errors import UserError
from emotune.inference.server.limits import check_host

TOKEN = "a secret"


@contextmanager
def served(run, *options):
    command = [sys.executable, "-m", "emotune", "serve", f"model={run}", "port=0", "workers=1", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            process.port = int(re.search(r"http://127.0.0.1:(\d+)/", process.stderr.readline())[1])
            threading.Thread(target=sys.stderr.writelines, args=[process.stderr], daemon=True).start()
            yield process
        finally:
            children = psutil.Process(process.pid).children()
            process.terminate()
        assert process.wait(60) == 0
        assert not any(child.is_running() for child in children)


@pytest.fixture(scope="module")
def server(trained):
    with served(trained, "max_megabytes=1", "max_seconds=20", "queue=4", "upload_seconds=3") as process:
        yield process


@pytest.fixture(scope="module")
def text_server(tmp_path_factory, demo_folder):
    run, rows = tmp_path_factory.mktemp("text") / "run", read_rows(demo_folder / "manifest.csv")
    texts = manifest(run.with_suffix(".csv"), [{key: row[key] for key in ("text", "label")} for row in rows])
    train(run, *texts, "features=bigram", "model=linear", "transcriber=none")
    with served(run, f"token={TOKEN}") as process:
        process.run = run
        yield process


def ask(server, body=None, address="/predict", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    headers = {name.replace("_", "-"): value for name, value in headers.items()} | {"Connection": "close"}
    connection.request("GET" if body is None else "POST", address, body, headers)
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def same_rows(rows, frame):
    assert [list(row) for row in rows] == [list(frame.columns)] * len(frame)
    for row, expected in zip(rows, frame.astype(object).where(frame.notna(), None).to_dict("records"), strict=True):
        assert row == pytest.approx(expected, abs=1e-5)


def conversation(demo, path):
    pause = np.zeros(RATE, np.float32)
    parts = [part for row in demo[:24:8] for part in (pause, read(Path(row["path"]), RATE))]
    return write_wav(path, np.concatenate([*parts, pause]))


def test_each_of_several_clients_gets_the_rows_of_predict(server, trained, demo, tmp_path):
    model, talk = emotune.load(trained), conversation(demo, tmp_path / "talk.wav")
    mp3 = encode(tmp_path / "a.mp3", read(Path(demo[9]["path"]), RATE), "mp3", "mp3", 44_100)
    silence = write_wav(tmp_path / "silence.wav", np.zeros(RATE))
    bodies = [Path(path).read_bytes() for path in (demo[0]["path"], mp3, silence)]
    with ThreadPoolExecutor(4) as clients:
        *answers, junk = clients.map(lambda body: ask(server, body), [*bodies, b"junk"])
    assert [status for status, _ in [*answers, junk]] == [200, 200, 200, 422]
    for body, (_, rows) in zip(bodies, answers, strict=True):
        same_rows(rows, model.predict(body))
    speech = read(talk, RATE)
    call = write_wav(tmp_path / "call.wav", np.column_stack([speech, np.roll(speech, RATE // 2)])[: 9 * RATE])
    rows = ask(server, call.read_bytes(), "/predict?segment=true&channels=separate")[1]
    same_rows(rows, model.predict(call.read_bytes(), segment=True, channels="separate"))
    assert {row["channel"] for row in rows} == {1, 2}
    assert "/predict" in ask(server, address="/openapi.json")[1]["paths"]


def test_what_is_too_large_too_long_or_junk_is_refused(server, demo, tmp_path):
    clip = Path(demo[0]["path"])
    long = encode(tmp_path / "long.flac", np.zeros(30 * RATE), "flac", "flac").read_bytes()
    unstated = long[:21] + bytes([long[21] & 0xF0, 0, 0, 0, 0]) + long[26:]  # STREAMINFO's count of samples
    as_json = {"Content_Type": "application/json"}
    for expected, body, options in [
        (413, bytes(20_000_000), {}),
        (413, iter([bytes(300_000)] * 5), {}),
        (413, long, {}),
        (413, unstated, {}),
        (422, b"", {}),
        (422, clip.read_bytes()[:9000], {}),
        (422, str(clip).encode(), {}),
        (422, f"ffconcat version 1.0\nfile '{clip}'\n".encode(), {}),
        (422, json.dumps({"path": str(clip)}).encode(), as_json),
        (422, b'{"texts": ["words"]}', as_json),
        (422, clip.read_bytes(), {"address": "/predict?channels=3"}),
        (415, b"--x", {"Content_Type": "multipart/form-data; boundary=x"}),
        (403, clip.read_bytes(), {"Origin": "http://other.invalid"}),
        (403, clip.read_bytes(), {"Host": "other.invalid"}),
    ]:
        status, answer = ask(server, body, **options)
        assert (status, list(answer)) == (expected, ["detail"]), (options, answer)
    assert ask(server, clip.read_bytes())[0] == 200


def test_a_slow_client_holds_up_nobody_and_is_dropped(server, demo):
    slow = [socket.create_connection(("127.0.0.1", server.port), 60) for _ in range(8)]
    for client in slow:
        client.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 900000\r\n\r\nRIFF")
    assert ask(server, Path(demo[0]["path"]).read_bytes())[0] == 200
    for client in slow:
        with client:
            assert client.recv(12) == b"HTTP/1.1 408"


def test_a_full_queue_gives_503_while_the_worker_is_stuck_and_a_dead_worker_is_replaced(server, demo):
    (worker,), body = psutil.Process(server.pid).children(), Path(demo[0]["path"]).read_bytes()
    worker.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(12) as clients:
        try:
            asked = [clients.submit(ask, server, body) for _ in range(12)]
            assert next(as_completed(asked)).result()[0] == 503
            assert ask(server, address="/health") == (200, {"status": "ok", "waiting": 4})
        finally:
            worker.kill()
    statuses = [future.result()[0] for future in asked]
    assert set(statuses) == {200, 503} and statuses.count(200) > 4


def test_texts_need_the_token_and_are_never_taken_for_paths(text_server, demo):
    texts, allowed = ["it made me furious", demo[0]["path"], ""], {"Authorization": f"Bearer {TOKEN}"}
    body, as_json = json.dumps({"texts": texts}), {"Content_Type": "application/json"}
    same_rows(ask(text_server, body, **allowed, **as_json)[1], emotune.load(text_server.run).predict(texts=texts))
    assert ask(text_server, texts[0], **allowed, Content_Type="text/plain")[1][0]["predicted"] == "anger"
    for junk in (b"{", b'{"texts": []}', b'{"texts": [1]}', b'{"texts": ["\xff"]}', b"[" * 100_000):
        assert ask(text_server, junk, **allowed, **as_json)[0] == 422
    assert ask(text_server, Path(demo[0]["path"]).read_bytes(), **allowed)[0] == 422  # it has no transcriber
    assert ask(text_server, json.dumps({"texts": ["a"] * 1001}), **allowed, **as_json)[0] == 413
    for wrong in ({}, {"Authorization": "Bearer a secreT"}, {"Authorization": "Bearer é"}):
        assert ask(text_server, body, **wrong, **as_json)[0] == ask(text_server, None, "/model", **wrong)[0] == 401
    assert ask(text_server, address="/health")[0] == 200


def test_only_loopback_needs_no_token(monkeypatch):
    for host in ("127.0.0.1", "127.0.0.2", "::1", "localhost"):
        check_host(host, None)
    for host in ("0.0.0.0", "::", "", "192.0.2.1", "localhost.invalid", "0"):
        check_host(host, TOKEN)
        with pytest.raises(UserError, match="EMOTUNE_TOKEN"):
            check_host(host, "")
    monkeypatch.delenv("EMOTUNE_TOKEN", raising=False)
    assert "EMOTUNE_TOKEN" in refusal("serve", "model=absent", "host=0.0.0.0")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_page_draws_a_dropped_file_the_microphone_and_texts(server, text_server, trained, demo, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    talk = conversation(demo, tmp_path / "talk.wav")
    expected, seconds = emotune.load(trained).predict(talk, segment=True), len(read(talk, RATE)) / RATE
    microphone = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    microphone += [f"--use-file-for-fake-audio-capture={demo[0]['path']}", "--disable-gpu", "--disable-quic"]
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=microphone).new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(f"http://127.0.0.1:{server.port}/")
        expect(page.locator("#drop")).to_be_visible()
        dropped = page.evaluate_handle(
            """async (content) => {
                const dropped = new DataTransfer(), bytes = Uint8Array.from(atob(content), (c) => c.charCodeAt(0));
                dropped.items.add(new File([bytes], "<b>talk</b>.wav"));
                return dropped;
            }""",
            base64.b64encode(talk.read_bytes()).decode(),
        )
        page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
        expect(page.locator("#status")).to_have_text("<b>talk</b>.wav: 3 of 3 labelled.")
        expect(page.locator("#player")).to_have_js_property("readyState", 4)
        bars = page.locator(".lane:not(.tall) > div").evaluate_all(
            "bars => bars.map(b => [b.offsetLeft / b.parentNode.offsetWidth, b.parentNode.previousSibling.innerText])"
        )
        assert [name for _, name in sorted(bars)] == list(expected["predicted"])
        np.testing.assert_allclose([left for left, _ in sorted(bars)], expected["start"] / seconds, atol=0.005)

        page.set_input_files("#file", {"name": "notes.wav", "mimeType": "audio/wav", "buffer": b"not sound"})
        expect(page.locator("#status.error")).to_contain_text("not audio")
        page.get_by_text("Record", exact=True).click()
        expect(page.locator("#status")).to_contain_text("Recording")
        page.wait_for_timeout(2000)
        page.get_by_text("Stop").click()
        expect(page.locator("#status")).to_have_text(re.compile(r"The microphone: [1-9] of"))

        page.goto(f"http://127.0.0.1:{text_server.port}/")
        page.fill("#token", TOKEN)
        page.get_by_text("Unlock").click()
        page.fill("#texts", "<img src=x> made me furious")
        page.get_by_text("Label", exact=True).click()
        expect(page.locator("td").first).to_have_text("<img src=x> made me furious")
        assert not faults
