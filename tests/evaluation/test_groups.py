import numpy as np
import pytest
from helpers import manifest, read_rows, train
from sklearn.metrics import balanced_accuracy_score

from emotune.corpora.item import Item
from emotune.evaluation.groups import groups_of, real_gaps
from emotune.evaluation.intervals import Answers

LABELS, SPEAKERS = np.arange(720) % 4, np.arange(720) // 40
AGES = [9, 12, 12, *range(21, 36)]
ITEMS = [
    Item(
        columns=(
            ("age", str(AGES[s])),
            ("language", "dk" if n % 8 < 4 else "en"),
            ("code", str(label)),
            ("id", f"c{n}"),
        )
    )
    for n, (s, label) in enumerate(zip(SPEAKERS, LABELS, strict=True))
]
GROUPS = groups_of(ITEMS, LABELS)


def gaps(seed, loss):
    random = np.random.default_rng(seed)
    is_right = random.random(720) < random.normal(0.72, 0.06, 18)[SPEAKERS] - loss
    answers = Answers(LABELS, np.where(is_right, LABELS, (LABELS + 1) % 4), list(map(str, SPEAKERS)))
    return [gap[:2] for gap in real_gaps(answers, GROUPS)]


def test_numbers_go_into_bands_and_identifiers_and_restated_labels_are_left_out():
    assert {name: list(values) for name, values in GROUPS.items()} == {
        "age": ["under 13", "18 to 29", "30 to 44"],
        "language": ["dk", "en"],
    }


def test_real_gaps_are_found_and_speakers_own_differences_are_not():
    assert ("age", "under 13") in gaps(0, 0.3 * (SPEAKERS < 3))
    assert gaps(0, 0.15 * GROUPS["language"]["en"]) == [("language", "en")]
    assert sum(bool(gaps(seed, 0)) for seed in range(40)) <= 4


def test_other_columns_are_kept_and_scored(tmp_path, demo):
    rows = [row | {"Room": "ab"[n % 2], "fold": "mine"} for n, row in enumerate(demo)]
    metrics = train(tmp_path / "run", *manifest(tmp_path / "m.csv", rows), "model=linear")
    found = [row for row in read_rows(tmp_path / "run/predictions.csv") if row["Room"] == "a"]
    expected = balanced_accuracy_score([row["label"] for row in found], [row["predicted"] for row in found])
    low, high = (own := metrics["groups"]["Room"]["a"])["uar_ci"]
    assert own["uar"] == pytest.approx(expected) and low < expected < high and found[0]["data_fold"] == "mine"


def test_an_unknown_age_leaves_the_others_in_their_bands():
    items = [Item(columns=(("age", "NA"),)), *ITEMS[1:]]
    assert groups_of(items, LABELS)["age"].keys() == GROUPS["age"].keys()
