"""`emotune train PATH`: what is recognised is loaded, and what is refused comes with a command that works."""

import shlex
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
from helpers import experiment

from emotune.corpora.recognition import recognise
from emotune.errors import UserError

PEOPLE, LABELS = ("ann", "bo", "cy"), ("anger", "sad")


def touch(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def named(layout, people=PEOPLE, labels=LABELS, takes=(1, 2, 3)):
    """The label and the speaker of each name."""
    return {
        layout.format(who=who, label=label, take=take): (label, who)
        for who, label, take in product(people, labels, takes)
    }


def load(path, **given):
    found = recognise(Path(path), given)
    settings = [
        f"data.{key}='{value}'" if value else f"data.{key}=null" for key, value in (given | found.overrides).items()
    ]
    return found.option, experiment(f"data={found.option}", *settings).data.corpora[0].load(path)


def following_advice(path, cause, **given):
    with pytest.raises(UserError, match=cause) as refused:
        recognise(path, given)
    _, _, where, *settings = shlex.split(str(refused.value).splitlines()[-1])
    return load(where, **dict(setting.removeprefix("data.").split("=", 1) for setting in settings))[1]


def content(items, root):
    return {item.path.relative_to(root).as_posix(): (item.label, item.speaker) for item in items if not item.problem}


@pytest.mark.parametrize(
    ("option", "names"),
    [
        ("emodb", ["wav/03a01Fa.wav", "wav/16b10Ab.wav"]),
        ("emodb", ["happy/03a01Fa.wav", "fear/16b10Ab.wav"]),
        ("ravdess", ["Actor_12/03-01-05-01-02-01-12.wav", "Actor_01/03-01-05-01-02-01-01.wav"]),
        ("tess", ["OAF_angry/OAF_back_angry.wav", "YAF_angry/YAF_back_angry.wav", "YAF_sad/YAF_back_sad.wav"]),
        ("savee", ["DC/a01.wav", "KL/sa01.wav", "KL/a01.wav"]),
        ("emodb", ["part1/03a01Fa.wav", "part1/16a01Wa.wav", "part2/16a01Ta.wav"]),
        ("emotale", ["wav/DK_004_A_5.wav"]),
        ("folders", ["sad/03a01Fa.wav", "fear/16b10Ab.wav"]),
        ("folders", ["high/03a01Fa.wav", "high/16a01Wa.wav", "low/16a01Ta.wav"]),
    ],
)
def test_a_known_corpus_is_told_unless_it_was_sorted_anew(tmp_path, option, names):
    found, items = load(touch(tmp_path, names))
    assert found == option and len(items) == len(names) and all(item.speaker for item in items)


@pytest.mark.parametrize(
    "names",
    [
        named("{label}/{who}_{take}.wav"),
        named("{who}/{label}/{take}.wav"),
        named("{who}/{take}-{label}.wav"),
        named("{label}/{who}_anger_{take}.wav", labels=["up"]) | named("{label}/{who}_sad_{take}.wav", labels=["down"]),
        named("{take}_{who}_{label}.wav", ("spk1", "spk2", "spk3")),
        named("{label}/{take}_speaker_{who}.wav", "123", ("up", "down"), ("ash", "elm")),
        named("{label}/{who}_{take}.wav", ("1157", "1234", "6783"), takes=[f"w{letter}" for letter in "abcdefghijkl"]),
    ],
)
def test_evident_labels_and_speakers_are_read_from_the_names(tmp_path, names):
    assert content(load(touch(tmp_path, names))[1], tmp_path) == names


def test_names_that_only_count_give_no_speakers(tmp_path):
    _, items = load(touch(tmp_path, named("{label}/clip_{take}.wav", takes=range(9))))
    assert {(item.label, item.speaker) for item in items} == {("anger", None), ("sad", None)}


def test_unclear_names_are_shown_with_a_command_that_reads_them(tmp_path):
    names = named("DE_{who}_{label}_{take}.wav", ("001", "003", "007"), "xyz")
    root = touch(tmp_path / "my clips", names)
    assert content(following_advice(root, r"field 3, 3 value\(s\): x, y, z"), root) == names
    names = named("{label}/{who}_{take}.wav", takes=("ash", "elm", "oak"))
    root = touch(tmp_path / "two", names)
    assert content(following_advice(root, "which field names the speaker"), root) == names
    assert not any(item.speaker for item in load(root, speaker_pattern=None)[1])
    with pytest.raises(UserError, match="where the labels"):
        recognise(touch(tmp_path / "people", named("Actor_{who}/{take}.wav", "123")), {})


def test_a_table_s_recordings_labels_and_speakers_are_found(tmp_path):
    names = named("wav/{who}_{take}{label}.wav", labels="xy")
    touch(tmp_path, names)
    rows = "".join(f"{Path(name).name},{label},1.5\n" for name, (label, _) in names.items())
    (table := tmp_path / "notes.csv").write_text(f"name,vote,score\n{rows}")
    (tmp_path / "people.csv").write_text("id;Gender;age\nANN;F;9\nbo;M;30\n")
    items = following_advice(tmp_path, "vote, 2 value", speakers=tmp_path / "people.csv", speaker_pattern="^([a-z]+)")
    assert content(items, tmp_path) == names
    assert (items[0].sex, dict(items[0].columns)) == ("female", {"score": "1.5", "Gender": "F", "age": "9"})
    assert (items[-1].sex, dict(items[-1].columns)["age"]) == (None, "")

    touch(tmp_path / "noisy", names)
    with pytest.raises(UserError, match=r"data\.root="):
        load(table, **{"columns.label": "vote"})
    _, items = load(tmp_path, root=tmp_path / "noisy/wav", **{"columns.label": "vote"})
    assert content(items, tmp_path / "noisy") == names


def test_a_table_of_the_user_s_outranks_a_known_corpus(tmp_path):
    touch(tmp_path, ["wav/03a01Fa.wav", "wav/16b10Ab.wav"])
    (tmp_path / "mine.csv").write_text("file,label\n03a01Fa,low\n16b10Ab,high\n")
    assert content(load(tmp_path)[1], tmp_path) == {"wav/03a01Fa.wav": ("low", "03"), "wav/16b10Ab.wav": ("high", "16")}


def test_an_audformat_database_is_joined_without_opening_its_pickles(tmp_path):
    audformat = pytest.importorskip("audformat")
    database = audformat.Database("mine")
    database.schemes["speaker"] = audformat.Scheme("int", labels={3: {"gender": "male", "age": 31}, 8: {"age": 9}})
    database["files"] = audformat.Table(audformat.filewise_index(["a.wav", "b.wav", "unlabelled.wav"]))
    database["files"]["speaker"] = audformat.Column(scheme_id="speaker")
    database["files"]["speaker"].set([3, 8, 8])
    for part, file, end, label in (("train", "a.wav", "1.5s", "happiness"), ("test", "b.wav", pd.NaT, "anger")):
        database.splits[part] = audformat.Split(part)
        database[part] = audformat.Table(audformat.segmented_index([file], ["0.5s"], [end]), split_id=part)
        database[part]["emotion"] = audformat.Column()
        database[part]["emotion"].set([label])
    database.save(str(tmp_path))
    (tmp_path / "db.files.pkl").write_text("not a pickle")
    option, items = load(tmp_path)
    assert option == "audformat"
    assert {
        (i.path.name, i.label, i.speaker, i.sex, i.split, i.start, i.end, dict(i.columns)["age"]) for i in items
    } == {
        ("a.wav", "happy", "3", "male", "train", 0.5, 1.5, "31"),
        ("b.wav", "anger", "8", None, "test", 0.5, None, "9"),
    }


@pytest.mark.parametrize(
    ("name", "option", "size", "speakers"),
    [("emotale", "emotale", 800, 18), ("emotale/annotations.csv", "manifest", 800, 18), ("turev", "folders", 1735, 6)],
)
def test_real_corpora_need_no_settings(corpora, name, option, size, speakers):
    found, items = load(corpora / name)
    assert (found, len(items), len({item.speaker for item in items})) == (option, size, speakers)
    assert all(item.path.exists() and not item.problem for item in items)


def test_a_model_s_answers_beside_the_recordings_are_not_taken_for_labels(tmp_path):
    truth = named("{label}/{who}/{take}.wav")
    rows = [{"path": name, "predicted": "sad", "p_sad": 1, "stress": "stress"} for name in truth]
    pd.DataFrame(rows).to_csv(touch(tmp_path, truth) / "answers.csv", index=False)
    option, items = load(tmp_path)
    assert option == "folders" and {item.label for item in items} == set(LABELS)
