from functools import cache

import numpy as np
import pytest
from helpers import experiment
from hypothesis import given
from hypothesis import strategies as st

from emotune.corpora.item import Item
from emotune.dataset.splits import Splitter
from emotune.errors import UserError


@cache
def settings(*overrides):
    return experiment(*overrides).data.split


def splitter(items, *overrides, labels=None, twins=None):
    labels = np.arange(len(items)) % 2 if labels is None else np.array(labels)
    twins = np.arange(len(items)) if twins is None else np.array(twins)
    return Splitter(settings(*overrides), items, labels, [f"c{n}" for n in range(labels.max() + 1)], twins)


def people(count, each=10, **fields):
    return [Item(text=f"t{n}", speaker=f"s{n // each}", **fields) for n in range(count * each)]


def speakers(items, side):
    return {items[index].speaker.lower() for index in side}


def held_out(folds):
    return sorted(np.concatenate([fold.held_out for fold in folds]))


@pytest.mark.parametrize("kind", ["auto", "holdout", "cv", "loso", "random"])
@given(st.lists(st.integers(6, 40), min_size=6, max_size=12), st.integers(0, 99))
def test_no_speaker_or_twin_is_on_both_sides(kind, sizes, seed):
    random = np.random.default_rng(seed)
    items = [Item(speaker=random.choice([f"s{n}", f"S{n}"])) for n, size in enumerate(sizes) for _ in range(size)]
    twins = np.array([*range(len(items) - 2), 0, 7])
    made = splitter(items, f"split={kind}", "split.folds=3", twins=twins)
    folds = made.test_folds()
    inner = made.validation_folds(folds[0], 3)
    assert all(np.array_equal(np.union1d(*fold), folds[0].train) for fold in inner)
    for left, right in folds + inner:
        assert len(left) and len(right) and not {*twins[left]} & {*twins[right]}
        assert kind == "random" or not speakers(items, left) & speakers(items, right)
    assert made.is_independent(folds) == (kind != "random")
    assert kind == "holdout" or held_out(folds) == list(range(len(items)))


@pytest.mark.parametrize(
    ("kind", "named", "sums"),
    [
        ("holdout", True, [3526]),
        ("cv", True, [3522, 4982, 3520, 4353, 3523]),
        ("cv", False, [3516, 3729, 4465, 4012, 4178]),
        ("random", True, [3516, 3729, 4465, 4012, 4178]),
    ],
)
def test_a_seed_deals_the_folds_that_stored_studies_were_made_with(kind, named, sums):
    items = [Item(speaker=f"s{n * n % 23}" if named else None, sex="fm"[n * n % 23 % 2]) for n in range(200)]
    folds = splitter(items, f"split={kind}", labels=np.arange(200) % 3).test_folds()
    assert [fold.held_out.sum() for fold in folds] == sums


@pytest.mark.parametrize(
    ("items", "kind", "folds"),
    [
        (people(2), "cv", 2),
        (people(9), "cv", 5),
        (people(60, 100), "cv", 5),
        (people(400, 20), "holdout", 1),
        (people(400, 2), "cv", 5),
        (people(400, 20) + people(4, 2000), "cv", 5),
        ([Item()] * 1000, "cv", 5),
        ([Item()] * 10_000, "holdout", 1),
        (people(4, split="train") + people(1, split="test"), "official", 1),
        (people(4, split="train") + people(1, split="validation"), "cv", 4),
        (people(3, split="test"), "cv", 3),
    ],
)
def test_auto_suits_the_split_to_the_data(items, kind, folds):
    made = splitter(items, "split=auto")
    assert (made.kind, len(made.test_folds())) == (kind, folds)
    is_unused = kind == "cv" and items[0].split is not None
    assert any("split column" in note for note in made.cautions(made.test_folds())) == is_unused


def test_auto_heeds_a_rare_class_and_a_given_test_size():
    assert splitter([Item()] * 10_000, "split=auto", labels=np.arange(10_000).clip(0, 50) // 50).kind == "cv"
    assert [len(fold.held_out) for fold in splitter(people(10), "split=auto", "split.test_size=0.3").test_folds()] == [
        30
    ]


def test_loso_tests_each_speaker_alone():
    folds = splitter(items := people(7), "split=loso").test_folds()
    assert sorted(tuple(speakers(items, fold.held_out)) for fold in folds) == [(f"s{n}",) for n in range(7)]
    with pytest.raises(UserError, match="needs a speaker for every item"):
        splitter([*items, Item()], "split=loso").test_folds()


def test_many_classes_of_two_speakers_each_can_all_be_learnt():
    pairs = [(a, b) for a in range(12) for b in range(a)]
    items = [Item(speaker=f"s{speaker}") for pair in pairs for speaker in pair]
    labels = np.arange(len(items)) // 2
    kept = np.flatnonzero(np.isin(labels, np.random.default_rng(0).choice(len(pairs), 36, replace=False)))
    labels = np.unique(labels[kept], return_inverse=True)[1]
    folds = splitter([items[index] for index in kept], "split=auto", labels=labels).test_folds()
    assert all(len({*labels[fold.train]}) == 36 for fold in folds) and held_out(folds) == list(range(72))


def test_speakers_who_share_a_copy_count_as_one():
    made = splitter(people(3), "split=auto", twins=[*range(29), 0])
    folds = made.test_folds()
    assert sorted(len(fold.held_out) for fold in folds) == [10, 20] and "s0 and s2" in made.cautions(folds)[0]


@pytest.mark.parametrize("kind", ["auto", "holdout", "cv"])
@pytest.mark.parametrize(
    ("items", "twins"), [(people(3), [*range(10), 0, *range(11, 29), 11]), ([Item(text="t")] * 30, [0] * 30)]
)
def test_twins_that_leave_no_honest_split_are_named_as_the_cause(kind, items, twins):
    with pytest.raises(UserError, match=r"overlapping spans joins? .*such as t"):
        splitter(items, f"split={kind}", twins=twins).test_folds()


def test_a_given_split_that_repeats_items_is_reported_without_speakers():
    items = [Item(text=f"t{n}", split="test" if n >= 16 else "train") for n in range(20)]
    made = splitter(items, "split=auto", twins=[*range(19), 3])
    folds = made.test_folds()
    assert made.is_independent(folds) is False and list(folds[0].held_out) == [16, 17, 18, 19]
    assert "1 of the 4 test items" in made.cautions(folds)[0] and "t19 and t3" in made.cautions(folds)[0]


def test_an_added_corpus_is_never_tested_or_validated_on_and_never_holds_a_test_speaker():
    items = [Item(speaker=f"s{n // 10}", split="also" if n >= 35 else None) for n in range(60)]
    made = splitter(items, "split=cv", "split.folds=3")
    folds = made.test_folds()
    for train, validation in (inner for fold in folds for inner in made.validation_folds(fold, 3)):
        assert validation.max() < 35 and {*range(40, 60)} <= {*train}
    assert held_out(folds) == list(range(35))
    assert all({*range(40, 60)} <= {*train} and (35 in train) == (34 in train) for train, _ in folds)


def test_conditions_that_part_the_speakers_give_one_test():
    items = [item.having(sex="male" if n < 30 else "female") for n, item in enumerate(people(7))]
    made = splitter(items, "split=auto", "split.train_where={sex:M}", "split.test_where={sex:female}")
    ((train, test),) = made.test_folds()
    assert (made.kind, list(train), list(test)) == ("holdout", list(range(30)), list(range(30, 70)))


BILINGUAL = [
    item.having(columns=(("Language", "DK" if n % 10 < 6 else "EN"), ("age", f"{7 + n // 10}.0")))
    for n, item in enumerate(people(6))
]


@pytest.mark.parametrize(("kind", "tested"), [("auto", 24), ("loso", 24), ("holdout", 4)])
def test_speakers_who_have_both_conditions_stay_disjoint(kind, tested):
    made = splitter(BILINGUAL, f"split={kind}", "split.train_where={language:dk}", "split.test_where={language:EN}")
    folds = made.test_folds()
    assert len({*held_out(folds)}) == tested and list(made.trainable) == [n for n in range(60) if n % 10 < 6]
    for train, test in folds:
        others = [n for n in made.trainable if BILINGUAL[n].speaker not in speakers(BILINGUAL, test)]
        assert list(train) == others and all(test % 10 >= 6)
    assert made.is_independent(folds) and "whose language is EN" in made.cautions(folds)[1]


def test_a_condition_takes_several_columns_and_values():
    made = splitter(BILINGUAL, "split=auto", "split.test_where={age:[7,8],language:EN}")
    assert held_out(made.test_folds()) == [6, 7, 8, 9, 16, 17, 18, 19]


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("{langauge:DK}", "Did you mean language"),
        ("{language:SE}", "are: DK, EN"),
        ("{speaker:s0,age:8}", "No item meets"),
    ],
)
def test_a_condition_that_nothing_meets_is_refused(condition, cause):
    with pytest.raises(UserError, match=cause):
        splitter(BILINGUAL, "split=auto", f"split.train_where={condition}").test_folds()
