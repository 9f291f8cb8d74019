import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest

from emotune.evaluation.intervals import Answers, difference_interval, uar_interval
from emotune.tasks.scores import uar

DRAWS = 200


def answers(hits, labels, speakers=None, twins=None):
    names = [None] * len(labels) if speakers is None else [f"s{number}" for number in speakers]
    return Answers(labels, np.where(hits, labels, labels + 1), names, twins)


def drawn(random, speakers, counts, odds, spread):
    """Each speaker has `counts` items of the classes, and log odds of a hit that differ by speaker and by class."""
    who, labels = np.repeat(np.arange(speakers), sum(counts)), np.tile(np.repeat(range(len(counts)), counts), speakers)
    by_speaker = np.array(odds) + spread * (
        random.normal(size=(speakers, 1)) + random.normal(size=(speakers, len(counts)))
    )
    return answers(random.random(len(who)) < expit(by_speaker[who, labels]), labels, who)


def score(own):
    return uar(own.labels, own.predicted)


def assert_honest_and_tight(truth, trials, slack):
    found, low, high = np.array(trials).T
    assert np.mean((low <= truth) & (truth <= high)) >= 0.9
    assert np.mean(high - low) <= slack * 2 * np.percentile(np.abs(found - truth), 95)


@pytest.mark.parametrize(
    ("speakers", "validation", "population"),
    [
        (1, 8, ([15] * 4, [0.5] * 4, 0.9)),
        (2, 8, ([15] * 4, [0.5] * 4, 0.5)),
        (6, 0, ([15] * 4, [0.5] * 4, 0.7)),
        (40, 0, ([5] * 4, [0.5] * 4, 0.7)),
        (3, 8, ([60, 1], [3, 0.3], 0.3)),
    ],
)
def test_the_interval_holds_the_score_on_new_speakers_without_needless_width(speakers, validation, population):
    random, trials = np.random.default_rng(0), []
    for _ in range(DRAWS):
        test, others = (
            drawn(random, speakers, *population),
            drawn(random, validation, *population) if validation else None,
        )
        trials.append((score(test), *uar_interval(test, others)[:2]))
    assert_honest_and_tight(score(drawn(random, 5000, *population)), trials, 1.3)


@pytest.mark.parametrize("speakers", [2, 4, 20])
def test_so_does_the_paired_interval(speakers):
    random, trials = np.random.default_rng(0), []
    for _ in range(DRAWS):
        first, second = (drawn(random, speakers, [15] * 4, [0.5] * 4, 0.4) for _ in range(2))
        trials.append((score(second) - score(first), *difference_interval(first, second)[:2]))
    assert_honest_and_tight(0, trials, 1.4)


@pytest.mark.parametrize(("right", "count"), [(300, 600), (570, 600), (200, 200)])
def test_without_speakers_it_is_the_binomial_interval(right, count):
    low, high, over = uar_interval(answers(np.arange(count) < right, np.arange(count) % 2))
    assert over == "clips" and [low, high] == pytest.approx(list(binomtest(right, count).proportion_ci()), abs=0.005)


def test_copies_are_no_further_evidence():
    hits, labels, thrice = np.arange(100) < 70, np.arange(100) % 2, np.arange(300) // 3
    once = uar_interval(answers(hits, labels))
    assert uar_interval(answers(hits[thrice], labels[thrice], twins=thrice))[:2] == pytest.approx(once[:2], abs=0.003)
