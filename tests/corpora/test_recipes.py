import hashlib
import io
import socket
import zipfile
from collections import Counter
from http.server import BaseHTTPRequestHandler

import pytest
from helpers import experiment, refusal, serving

from emotune.corpora.download import Source, download, listing_digest
from emotune.dataset.checking import Entry, reject_bad
from emotune.errors import UserError


def read(name, root, *overrides):
    return experiment(f"data={name}", f"data.path='{root}'", *overrides).data.corpora[0].load(root)


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.mark.parametrize(
    ("corpus", "name", "label", "speaker"),
    [
        ("emodb", "wav/03a01Fa.wav", "happy", "03"),
        ("emodb", "x/y/16b10Ab.WAV", "fear", "16"),
        ("ravdess", "Actor_12/03-01-05-01-02-01-12.wav", "anger", "12"),
        ("cremad", "AudioWAV/1001_DFA_SAD_XX.wav", "sad", "1001"),
        ("tess", "OAF_Pleasant_surprise/OAF_back_ps.wav", "surprise", "OAF"),
        ("tess", "OAF_neutral/OA_bite_neutral.wav", "neutral", "OAF"),
        ("savee", "DC/sa01.wav", "sad", "DC"),
        ("savee", "ALL/KL_a15.wav", "anger", "KL"),
        ("fsdd", "recordings/7_theo_13.wav", "7", "theo"),
    ],
)
def test_a_file_name_gives_label_and_speaker_among_litter(tmp_path, corpus, name, label, speaker):
    touch(tmp_path, name, f"__MACOSX/{name}", ".DS_Store", "notes.txt", name.replace("/", "/._"))
    assert [(item.label, item.speaker) for item in read(corpus, tmp_path)] == [(label, speaker)]


def test_cremad_counts_a_take_once_when_it_is_there_as_mp3_too(tmp_path):
    touch(tmp_path, "AudioMP3/1001_DFA_SAD_XX.mp3", "AudioWAV/1001_DFA_SAD_XX.wav", "V/1001_DFA_SAD_XX.flv")
    assert [item.path.suffix for item in read("cremad", tmp_path)] == [".wav"]


def test_cremad_s_known_bad_files_are_left_out_unasked(tmp_path, capsys):
    touch(tmp_path, "1006_TIE_HAP_XX.wav", "1006_TIE_NEU_XX.wav", "1076_MTI_SAD_XX.wav", "1006_TIE_SAD_XX.wav")
    kept, skipped = reject_bad([Entry(item, None) for item in read("cremad", tmp_path)], may_skip=False)
    assert [item.path.stem for item, _ in kept] == ["1006_TIE_SAD_XX"] and len(skipped) == 3
    assert "3 files that are known to be bad" in capsys.readouterr().err


@pytest.mark.parametrize("layout", ["{}/{}", "corpus/{}/{}", "{}/wav/{}"])
def test_label_folders_are_found_at_any_level(tmp_path, layout):
    touch(tmp_path, layout.format("Angry", "ann_1.wav"), layout.format("sad ", "bo_1.FLAC"))
    items = read("folders", tmp_path, "data.speaker_pattern='^([a-z]+)_'")
    assert [(item.label, item.speaker) for item in items] == [("anger", "ann"), ("sad", "bo")]


def test_labels_are_told_from_speaker_and_split_folders_or_asked_for(tmp_path):
    touch(tmp_path / "a", "train/ann/anger/1.wav", "train/ann/sad/2.wav", "test/bo/sad/3.wav")
    items = read("folders", tmp_path / "a", "data.speaker_pattern='/([a-z]+)/'")
    assert {(i.split, i.speaker, i.label) for i in items} == {
        ("train", "ann", "anger"),
        ("train", "ann", "sad"),
        ("test", "bo", "sad"),
    }
    touch(tmp_path / "b", "ann/up/1.wav", "ann/down/2.wav", "bo/up/3.wav")
    with pytest.raises(UserError, match="1 for ann, bo or 2 for down, up"):
        read("folders", tmp_path / "b")
    assert {item.label for item in read("folders", tmp_path / "b", "data.label_level=2")} == {"up", "down"}


def test_a_copy_inside_the_corpus_is_not_a_label(tmp_path):
    touch(tmp_path, "anger/a.wav", "sad/b.wav", "copy/anger/a.wav", "copy/sad/b.wav")
    assert {item.label for item in read("folders", tmp_path)} == {"anger", "sad"}


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_timit_is_cut_into_its_frequent_words(tmp_path, case):
    for part, speaker in (("train", "fcjf0"), ("test", "mdab0")):
        touch(tmp_path, case(f"{part}/dr1/{speaker}/sa1.wav"))
        (tmp_path / case(f"{part}/dr1/{speaker}/sa1.wrd")).write_text(f"0 480 she\n480 8000 had\n8000 9000 {part}\n")
    items = read("timit", tmp_path, "data.min_count=2")
    assert {(i.label, i.start, i.end, i.sex, i.split) for i in items if i.speaker == "mdab0"} == {
        ("she", 0, 0.03, "male", "test"),
        ("had", 0.03, 0.5, "male", "test"),
    }
    with pytest.raises(UserError, match="she 2, had 2"):
        read("timit", tmp_path)


@pytest.mark.parametrize(
    ("name", "parts", "speakers"),
    [
        ("emodb", {None: 535}, 10),
        ("ravdess", {None: 1440}, 24),
        ("fsdd", {"train": 2700, "test": 300}, 6),
        ("meld", {"train": 9989, "validation": 1109, "test": 2610}, 304),
        ("goemotions", {"train": 43410, "validation": 5426, "test": 5427}, 0),
        ("dreaddit", {"train": 2838, "test": 715}, 0),
    ],
)
def test_real_corpora_have_their_published_sizes(corpora, name, parts, speakers):
    items = read(name, corpora / name)
    assert Counter(item.split for item in items if not item.problem) == parts
    assert len({item.speaker for item in items} - {None}) == speakers


@pytest.fixture
def archive():
    buffer, requests = io.BytesIO(), []
    with zipfile.ZipFile(buffer, "w") as file:
        file.writestr("wav/03a01Fa.wav", "sound")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.headers["User-Agent"])
            self.send_response(403 if "barred" in self.path else 200)
            self.send_header("Content-Length", str(len(buffer.getvalue())))
            self.end_headers()
            self.wfile.write(buffer.getvalue()[: 20 if "cut" in self.path else None])

    with serving(Handler) as address:
        yield address, f"md5:{hashlib.md5(buffer.getvalue()).hexdigest()}", requests


def test_a_corpus_is_downloaded_once_and_unpacked(tmp_path, archive):
    address, checksum, requests = archive
    for _ in range(2):
        assert (download([Source(f"{address}/a.zip", checksum)], tmp_path) / "wav/03a01Fa.wav").read_text() == "sound"
    assert len(requests) == 1 and requests[0].startswith("emotune/")


def test_an_archive_made_on_request_is_verified_by_its_contents(tmp_path, archive):
    listing = f"{hashlib.sha256(b'sound').hexdigest()}  03a01Fa.wav\n"
    source = Source(f"{archive[0]}/a.zip", f"sha256:{hashlib.sha256(listing.encode()).hexdigest()}", "wav/*.wav")
    assert (download([source], tmp_path) / "wav/03a01Fa.wav").exists()


def test_fsdd_s_checksum_is_that_of_the_six_speakers(corpora):
    (source,) = experiment("data=fsdd").data.corpora[0].sources
    assert source.checksum == f"sha256:{listing_digest(sorted(corpora.glob(f'fsdd{source.contents[1:]}')), 'sha256')}"


def test_a_wrong_or_cut_download_leaves_nothing(tmp_path, archive):
    address, checksum, _ = archive
    for source, cause in (
        (Source(f"{address}/a.zip", "md5:" + "0" * 32), "checksum"),
        (Source(f"{address}/cut.zip", checksum), "Cannot download"),
        (Source(f"{address}/barred.zip", checksum), "HTTP 403"),
        (Source(f"{address}/a.zip", checksum, "wav/*.wav"), "checksum"),
        (Source(f"{address}/a.tar.gz", checksum, "wav/*.wav"), "checksum"),
    ):
        with pytest.raises(UserError, match=cause):
            download([source], tmp_path)
    assert not [path for path in (tmp_path / "corpora").iterdir() if path.is_dir()]


def test_offline_the_error_names_the_address_and_the_remedy(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/emodb.zip"
        message = refusal(
            "train", "data=emodb", f"data.sources=[{{url:'{url}',checksum:'md5:0'}}]", f"output_dir={tmp_path}"
        )
    assert url in message and "data.path" in message


def test_spoken_words_that_name_one_emotion_stay_apart(tmp_path):
    touch(tmp_path, "Joy/a.wav", "happy/b.wav")
    (tmp_path / "m.csv").write_text("path,label\na.wav,Joy\nb.wav,happy\n")
    for name, root in (("folders", tmp_path), ("manifest", tmp_path / "m.csv")):
        made = experiment(f"data={name}", "scenario=words", "scenario.classes=[JOY,happy]").data
        assert {made.scenario.class_of(item) for item in made.corpora[0].read_words(root)} == {"joy", "happy"}
