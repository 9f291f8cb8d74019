"""Labels and speakers, as people spell them."""

import pytest
from helpers import experiment, manifest, refusal

from emotune.corpora import goemotions
from emotune.corpora.emodb import EmoDB
from emotune.corpora.fsdd import Fsdd
from emotune.corpora.item import Item
from emotune.corpora.labels import as_written, canonical
from emotune.corpora.manifest import Manifest
from emotune.corpora.relabelling import with_slips_marked
from emotune.errors import UserError

SPEAKERS = [
    ["3", "03", "3.0", "3,0", "\uff13", "\u0663", " 3\u200b", "'003", "+3"],
    ["Anna Lee", "anna  lee", "\uff21nna_Lee", "Anna\xa0Le\xade"],
    ["S1", "s01", "S_001"],
    ["emodb/3", "emodb/03", "emodb/3.0"],
    ["Zoë", "Zoe\u0308"],
    *([name] for name in ["30", "3.1", "3.10", "1_11", "11_1", "0", "ravdess/3", "NA", "सीता", "सती"]),
]


def test_each_speaker_has_one_key_of_its_own():
    keys = [{Item(speaker=name).speaker_key for name in names} for names in SPEAKERS]
    assert all(len(own) == 1 for own in keys) and len(set.union(*keys) - {None}) == len(SPEAKERS)


def test_a_placeholder_is_no_speaker():
    names = ["unknown", "Unknown", "?", "??", "-", "N/A", "#N/A", "<NA>", "-1", "-1.0", "meld/unknown", "meld/n/a"]
    assert {Item(speaker=name).speaker_key for name in names} == {None}


def test_numbers_and_short_forms_are_one_class():
    assert {canonical(label) for label in ["1", "1.0", "01", "1,00", "+1", "\uff11", "1.000e+00"]} == {"1"}
    assert [canonical(label) for label in ["10", "10.0", "-0.0", ",50", "-1.0"]] == ["10", "10", "0", "0.5", "-1"]
    assert [canonical(label) for label in ["ANG", "hap", "neu", "fea"]] == ["anger", "happy", "neutral", "fear"]
    assert as_written("ang") == "ang"


def scenario(*overrides):
    return experiment("scenario=emotion", *overrides).data.scenario


def test_a_scenario_takes_numbers():
    items = [Item(label) for label in "012"]
    assert list(map(scenario("scenario.classes=[1,2.0]").class_of, items)) == [None, "1", "2"]
    assert list(map(scenario("scenario.positive=0").class_of, items)) == ["0", "non_0", "non_0"]


def test_stress_is_read_only_from_classes_that_can_all_be_placed():
    usual, classes = scenario(), ["furious", "happy", "sad"]
    assert usual.stress_rule(["anger", "happy", "sad"]).classes == (0, 2)
    assert usual.stress_rule(classes) is None and "furious" in usual.unplaced_note(classes)
    assert usual.stress_rule(["frustrated", "happy", "sad"]) is None
    assert scenario("scenario.stress_score=[furious,sad]").stress_rule(classes).classes == (0, 2)
    assert [usual.knows_stress(Item(label)) for label in classes] == [False, True, True]
    with pytest.raises(UserError, match="furios"):
        scenario("scenario.stress_score=[furios,sad]").stress_rule(classes)


def test_stress_labels_are_not_guessed_and_a_common_fault_is_one_line(tmp_path):
    rows = [{"text": f"line {n}", "label": ("furious", "sad", "happy")[n % 3]} for n in range(60)]
    message = refusal("train", *manifest(tmp_path / "m.csv", rows), "scenario=stress", f"output_dir={tmp_path / 'o'}")
    assert message.count("furious") == 1 and "19 more" in message


def slips(common, rare):
    items = [Item(label) for label in common * 20 + rare]
    return [item.label for item in with_slips_marked(items, ()) if item.problem]


def test_a_rare_near_miss_is_a_fault():
    rare = ["nuetral", "angyr", "sda", "hapiness", "happy.", "netural", "postive", "frued", "hihg"]
    assert slips(["neutral", "anger", "sad", "happy", "positive", "freud", "high"], rare) == rare


def test_labels_that_only_look_alike_are_not():
    assert not slips(["sad", "happy", "surprise", "active"], ["mad", "bad", "unhappy", "unsurprised", "inactive"])
    assert not slips(
        ["level_1", "type_a", "right", "1000", "stage_i"], ["level_2", "type_b", "light", "1001", "stage_ii"]
    )
    names = list(goemotions.EMOTIONS.values())
    assert not any(slips([name], names) for name in names)


def load(tmp_path, labels, renames):
    (path := tmp_path / "m.csv").write_text("text,label\n" + "".join(f"a,{label}\n" for label in labels), "utf-8")
    return Manifest(name="m", path=str(path), labels=renames).load(tmp_path)


def test_labels_are_renamed_joined_and_dropped(tmp_path):
    items = load(tmp_path, ["A", "01", "гнев", "very sad", "x"], "{A:angry, 1:anger,гнев:anger,very sad:sad,x:null}")
    assert [item.label for item in items] == ["anger", "anger", "anger", "sad"]
    assert experiment("data=emodb", "data.labels={boredom:null}").data.corpora[0].labels
    assert not any(item.problem for item in load(tmp_path, ["sad"] * 9 + ["sod"], {"sod": "sod"}))
    with pytest.raises(UserError, match="names b, which the data lacks"):
        load(tmp_path, ["A"], {"B": "boredom"})


def test_only_a_corpus_chosen_by_name_defaults_to_the_paper_s_classes():
    items, own = [Item(label) for label in ("anger", "fear", "sad", "happy", "neutral")], Manifest(name="m")
    assert EmoDB(name="e").default_scenario(items, by_name=True) == "1"
    assert EmoDB(name="e").default_scenario(items, by_name=False) == "emotion"
    assert own.default_scenario(items, by_name=True) == "emotion"
    assert own.default_scenario([Item(stress=True), Item(stress=False)], by_name=True) == "stress"
    assert Fsdd(name="f").default_scenario([Item("7")], by_name=False) == "words"
