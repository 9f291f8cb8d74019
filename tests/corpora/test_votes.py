"""Tables of votes and of ratings."""

from collections import Counter

import pytest
from helpers import write_rows

from emotune.corpora.manifest import Manifest
from emotune.corpora.rating_columns import chosen_targets, with_ratings
from emotune.corpora.recognition import recognise
from emotune.errors import UserError

VOTES = [("angry", "anger", "sad"), ("sad", "", "sad"), ("happy", "sad", "sad")]


def load(folder, rows, **settings):
    return Manifest(name="m", path=str(write_rows(folder / "m.csv", rows)), **settings).load(folder)


def wide(names, **more):
    return [{"path": f"{n}.wav"} | dict(zip(names, votes, strict=True)) | more for n, votes in enumerate(VOTES)]


def long(column, **more):
    return [
        {"path": f"{n}.wav", column: r, "label": own[r], "seen": r} | more
        for r in range(3)
        for n, own in enumerate(VOTES)
    ]


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        (wide(["rater1", "rater2", "rater3"]), {}),
        (wide(["Annotator A", "Annotator B", "Annotator C"]), {}),
        (wide(["emotion_1", "emotion_2", "emotion_3"], mfcc_1=0.5, mfcc_2=0.1), {}),
        (wide(["a1_cat", "a2_cat", "a3_cat"], gt_emotion="fear"), {"columns": {"label": "cat"}}),
        (wide(["anna", "ben", "Anna Lee"]), {"raters": ("Anna", "ben", "anna lee")}),
        (long("rater", a1=0.1, a2=0.2), {}),
        (long("Worker ID") * 2, {}),
        (long("who"), {"raters": "who"}),
    ],
)
def test_every_layout_gives_the_same_votes(tmp_path, rows, settings):
    items = load(tmp_path, rows, **settings)
    assert [item.label for item in items] == ["anger", "sad", "sad"]
    assert ["".join(vote.label[:1] for vote in item.votes) for item in items] == ["aas", "ss", "hss"]
    assert "seen" not in dict(items[0].columns)
    given = {key: list(value) if isinstance(value, tuple) else value for key, value in settings.items()}
    assert "votes on 3 items" in recognise(tmp_path / "m.csv", given).how


def test_a_tie_favours_no_class_and_no_order_but_goes_to_the_table_s_own_label(tmp_path):
    def winners(first, second, **more):
        return [
            item.label
            for item in load(tmp_path, [{"text": f"t {n}", "r1": first, "r2": second} | more for n in range(400)])
        ]

    assert winners("sad", "fear") == winners("fear", "sad") and 170 < Counter(winners("sad", "fear"))["sad"] < 230
    assert {*winners("sad", "fear", label="sad")} == {"sad"}
    # A label that is not their majority says something else, such as what was enacted.
    (item,) = load(tmp_path, [{"text": "t", "label": "happy", "r1": "sad", "r2": "sad"}])
    assert item.label == "happy" and not any(vote.label for vote in item.votes)


def test_votes_are_renamed_before_they_are_counted_and_must_agree_on_the_speaker(tmp_path):
    rows = [{"text": "t", "r1": "fear", "r2": "anger", "r3": "happy", "r4": "other", "r5": "other"}]
    assert load(tmp_path, rows, labels="{fear:anger,other:null}")[0].label == "anger"
    rows = [row | {"speaker": "bo" if number == 3 else "al"} for number, row in enumerate(long("rater"))]
    assert ["disagree on its speaker" in (item.problem or "") for item in load(tmp_path, rows)] == [True, False, False]


def test_a_text_that_occurs_twice_is_two_items(tmp_path):
    rows = [{"text": "Yes.", "rater": rater, "label": label} for label in ("sad", "happy") for rater in "ab"]
    assert [(item.label, len(item.votes)) for item in load(tmp_path, rows)] == [("sad", 2), ("happy", 2)]


def column(name, cells):
    return [{"text": f"t {number}", name: cell} for number, cell in enumerate(cells)]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (column("label", [1.5, 2, 4.25, 3]), "ratings"),
        (column("stress", range(11)), "ratings"),
        ([row | {"A": 3} for row in column("V", [1, 2, 3])], "ratings"),
        ([row | {"label": "sad"} for row in column("arousal", [1, 2, 3])], "emotion"),
        (column("label", [*range(10)] * 9), "emotion"),
        (column("label", [1] * 9 + [2, 3, 3, 4] * 3), "emotion"),
        (column("stress", [0, 1] * 9 + [2]), "stress"),
        ([row | {"a1": 1, "a2": n % 4} for n, row in enumerate(column("stress", ["yes", "no"] * 9))], "stress"),
        (column("label", [*range(11), *range(2, 7), 3]), None),
        (column("label", [1, 2, 2, 3, 3, 3, 4, 4, 5]), None),
    ],
)
def test_numbers_are_ratings_or_classes_or_the_user_is_asked(tmp_path, rows, expected):
    items, corpus = load(tmp_path, rows), Manifest(name="m")
    if expected:
        assert corpus.default_scenario(items, by_name=False) == expected
    else:
        with pytest.raises(UserError, match="scenario=ratings"):
            corpus.default_scenario(items, by_name=False)


def test_a_rating_is_a_number_a_gap_or_a_fault(tmp_path):
    items = load(
        tmp_path,
        [*column("V", ["3,5", "\N{MINUS SIGN}1", "1e0", "", "n/a", "inf", "1 000", "-99"]), {"text": "Total", "V": 4}],
    )
    rated = with_ratings(items, chosen_targets(items, ["valence"]))
    assert [item.ratings for item in rated[:5]] == [(3.5,), (-1,), (1,), (None,), (None,)]
    assert [bool(item.problem) for item in rated] == [False] * 5 + [True] * 4
    for names, words in ((["valance"], "columns of numbers are: V"), (["V", "valence"], "each once")):
        with pytest.raises(UserError, match=words):
            chosen_targets(items, names)


def test_raters_numbers_belong_to_the_label_that_sums_them_up(tmp_path):
    items = load(tmp_path, [{"text": f"t {n}", "label": n + 0.5, "rater1": n, "rater2": n + 1} for n in range(4)])
    item = with_ratings(items, chosen_targets(items, None))[2]
    assert [row.ratings for row in (item, *item.votes)] == [(2.5,), (2,), (3,)]


def test_emotale_s_ratings_are_the_means_of_its_table(corpora, tmp_path):
    from emotune.corpora.emotale import EmoTale

    items = EmoTale(name="emotale", path=str(corpora / "emotale"), perceived=True).load(tmp_path)
    assert (targets := chosen_targets(items, None)) == ["arousal", "valence", "dominance"]
    assert with_ratings(items, targets)[0].ratings == pytest.approx((13 / 3, 5 / 3, 14 / 3))
    assert sum(len(item.votes) for item in items) == 2400 and len({item.label for item in items}) == 5
