import gc
import struct
from http.server import BaseHTTPRequestHandler

import av
import numpy as np
import parselmouth
import pytest
from helpers import RATE, encode, serving, tone, write_wav

from emotune.audio.reader import AudioError, from_array, read
from emotune.cli.main import importing
from emotune.parallel import map_unordered

CLEAN = tone(seconds=1) * np.hanning(RATE).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "container", "codec", "rate", "tolerance"),
    [
        ("a.wav", "wav", "pcm_u8", RATE, 1e-2),
        ("a.wav", "wav", "pcm_s24le", 96_000, 1e-3),
        ("a.wav", "wav", "pcm_f32le", 44_100, 1e-3),
        ("a.wav", "wav", "pcm_mulaw", 8_000, 1e-2),
        ("aiff.wav", "aiff", "pcm_s16be", RATE, 1e-4),
        ("é [1], a=b.FLAC", "flac", "flac", 48_000, 1e-3),
        ("a.mp3", "mp3", "libmp3lame", 44_100, 3e-2),
        ("a.ogg", "ogg", "libopus", 48_000, 3e-2),
        ("a.m4a", "ipod", "aac", 44_100, 3e-2),
        ("a.webm", "webm", "libopus", 48_000, 3e-2),
        ("film.mp4", "mp4", "aac", 48_000, 3e-2),
        ("a.wv", "wv", "wavpack", RATE, 1e-2),
        ("a.voc", "voc", "pcm_s16le", RATE, 1e-4),
    ],
)
def test_every_format_gives_the_clean_samples(tmp_path, name, container, codec, rate, tolerance):
    samples = read(encode(tmp_path / name, CLEAN, container, codec, rate, video="film" in name), RATE)
    assert len(samples) == pytest.approx(len(CLEAN), abs=0.05 * RATE)
    assert np.abs(samples[:15_000] - CLEAN[:15_000]).max() < tolerance


@pytest.mark.parametrize(
    ("container", "codec"), [("mpegts", "aac"), ("mpeg", "mp2"), ("flv", "libmp3lame"), ("ac3", "ac3")]
)
def test_broadcast_formats_are_read_whole_and_from_the_middle(tmp_path, container, codec):
    steps = np.concatenate([tone(seconds=1, level=level) for level in (0.05, 0.1, 0.2, 0.4)])
    path = encode(tmp_path / "a", steps, container, codec, 44_100)
    assert len(read(path, RATE)) == pytest.approx(len(steps), abs=0.1 * RATE)
    assert read(path, RATE, 2.1, 2.9).std() == pytest.approx(tone(level=0.2).std(), rel=0.06)


def riff(content, tag=1, bits=16, order="<", stated=None, after=b"", block=None, extra=b""):
    block = block or bits // 8
    form = struct.pack(f"{order}HHIIHH", tag, 1, RATE, RATE * block, block, bits) + extra
    size = len(content) if stated is None else stated
    head = b"WAVEfmt " + struct.pack(f"{order}I", len(form)) + form + b"data" + struct.pack(f"{order}I", size)
    return (b"RIFF" if order == "<" else b"RIFX") + struct.pack(f"{order}I", len(head) + size) + head + content + after


PCM = np.round(CLEAN * 32768).astype("<i2")
NOTE = b"LIST" + struct.pack("<I", 200) + b"INFO" + b"x" * 196


@pytest.mark.parametrize(
    "content",
    [
        riff(PCM.tobytes(), stated=4000),
        riff(PCM.tobytes(), stated=0),
        riff(PCM.tobytes(), after=NOTE),
        riff(PCM.tobytes(), after=b"TAG" + b"x" * 125),
        riff(PCM.tobytes(), after=bytes(4096)),
        riff(PCM.byteswap().tobytes(), order=">", after=NOTE),
        riff(PCM.byteswap().tobytes(), order=">", stated=4000),
        riff(CLEAN.astype(">f4").tobytes(), 3, 32, ">"),
    ],
    ids=["stale", "unwritten", "note", "tag", "padding", "rifx", "stale rifx", "float rifx"],
)
def test_a_wav_gives_all_its_sound_and_nothing_else(content):
    np.testing.assert_allclose(read(content, RATE), CLEAN, atol=1e-4)


@pytest.mark.parametrize(
    ("container", "codec", "name", "offset", "form"),
    [
        ("aiff", "pcm_s16be", b"SSND", 4, ">I"),
        ("w64", "pcm_s16le", b"data", 16, "<Q"),
        ("caf", "pcm_s16be", b"data", 4, ">Q"),
    ],
)
def test_other_stale_headers_are_read_past(tmp_path, container, codec, name, offset, form):
    content = bytearray(encode(tmp_path / "a", CLEAN, container, codec).read_bytes())
    struct.pack_into(form, content, content.index(name) + offset, 4000)
    np.testing.assert_allclose(read(bytes(content), RATE), CLEAN, atol=1e-4)


def test_a_gsm_wav_may_count_its_pad_byte():
    blocks = np.random.default_rng(0).bytes(3 * 65)  # any 65 bytes are 320 samples
    assert len(read(riff(blocks + b"\0", 0x31, 0, block=65, extra=struct.pack("<HH", 2, 320)), RATE)) == 960


def test_a_film_is_heard_by_its_default_track(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as output:
        tracks = [output.add_stream("flac", RATE, layout="mono") for _ in range(2)]
        tracks[1].disposition = av.stream.Disposition.default.value
        for track, samples in zip(tracks, (0 * CLEAN, CLEAN), strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            output.mux([*track.encode(frame), *track.encode(None)])
    np.testing.assert_allclose(read(tmp_path / "a.mkv", RATE), CLEAN, atol=1e-4)


def test_sphere_named_wav(tmp_path):
    parselmouth.Sound(CLEAN, RATE).save(str(tmp_path / "a.wav"), "NIST")
    np.testing.assert_allclose(read(tmp_path / "a.wav", RATE), CLEAN, atol=1e-4)


@pytest.mark.parametrize("gains", [[1, 1], [0, 1], [1, -1], [1.2, -0.8], [0, 1, -1, 1, -1]])
def test_a_downmix_keeps_the_level(tmp_path, gains):
    np.testing.assert_allclose(read(write_wav(tmp_path / "a.wav", np.outer(CLEAN, gains)), RATE), CLEAN, atol=1e-4)


def test_arrays_of_any_layout_match():
    for array in (
        CLEAN.astype(float),
        np.stack([CLEAN] * 2),
        np.stack([CLEAN] * 2, 1),
        *(PCM.astype(kind) for kind in (np.int16, np.int32, np.int64, np.float32)),
        PCM.tolist(),
        *(PCM.astype(kind) << 16 for kind in (np.int32, np.int64)),
        (CLEAN * 2**23).astype(np.int32),
        (PCM.astype(int) + 32768).astype(np.uint32),
    ):
        np.testing.assert_allclose(from_array(array, RATE, RATE), CLEAN, atol=1e-4)


@pytest.mark.parametrize(("container", "codec"), [("wav", "pcm_s16le"), ("flac", "flac")])
def test_a_span_is_cut_to_the_sample(tmp_path, container, codec):
    path = encode(tmp_path / "long", np.random.default_rng(0).uniform(-0.5, 0.5, 20 * RATE), container, codec)
    np.testing.assert_array_equal(read(path, RATE, 12.25, 17.5), read(path, RATE)[196_000:280_000])
    with pytest.raises(AudioError, match="ends before"):
        read(path, RATE, 25, 26)
    assert len(read(path, RATE, 19, 20.4)) == RATE
    for start in (None, 19):
        with pytest.raises(AudioError, match=r"ends at 20\.00 s"):
            read(path, RATE, start, 2500)


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "Git LFS"),
        (lambda path: path.write_text("hello " * 99), "not audio"),
        (lambda path: cut(write_wav(path, CLEAN)), "truncated"),
        (lambda path: cut(encode(path, np.tile(CLEAN, 4), "flac", "flac")), "truncated|damaged"),
        (lambda path: cut(encode(path, np.tile(CLEAN, 4), "mp3", "libmp3lame")), "truncated|damaged"),
        (lambda path: cut(encode(path, np.tile(CLEAN, 4), "aiff", "pcm_s16be")), "truncated"),
        (lambda path: encode(path, CLEAN * np.nan, "wav", "pcm_f32le"), "NaN"),
        (lambda path: path.write_bytes(2 * riff(PCM.tobytes())), "several files joined"),
        (lambda path: encode(path, None, "mp4", None, video=True), "no sound"),
        (lambda path: write_wav(path, np.zeros((99, 32))), "32 channels"),
        (lambda path: write_wav(path, CLEAN, 1000), "rate is 1000 Hz"),
        (lambda path: write_wav(path, np.zeros(601 * 4000), 4000), "over 10 minutes"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, make, cause):
    make(path := tmp_path / "a.wav")
    with pytest.raises(AudioError, match=cause):
        read(path, RATE)


def test_a_playlist_opens_nothing_else(tmp_path):
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    write_wav(tmp_path / "other.wav", CLEAN)
    (tmp_path / "script.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with serving(Handler) as address:
        (tmp_path / "list.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}/a.ts\n#EXT-X-ENDLIST\n"
        )
        for name in ("script.wav", "list.m3u8"):
            with pytest.raises(AudioError):
                read(tmp_path / name, RATE)
    assert not requests


def collect(_):
    return gc.collect() >= 0


def test_a_worker_does_not_hang_on_the_decoders_that_its_parent_left(tmp_path):
    with importing():  # as if no collection had happened to run since the decoding
        read(write_wav(tmp_path / "a.wav", CLEAN), 8000)
        assert [result for _, result in map_unordered(collect, range(2), 2)] == [True, True]
