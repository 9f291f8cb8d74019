from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from toy import FOLD, toy_setup

from emotune.evaluation.intervals import Answers
from emotune.evaluation.rating_intervals import ccc_difference_interval, rating_interval
from emotune.models.linear import Linear
from emotune.models.network import Network, score_items
from emotune.tasks.concordance import ccc
from emotune.tasks.ratings import Ratings
from emotune.training.fitting import fit_folds


@pytest.mark.parametrize(
    ("kind", "overrides"),
    [
        ("vector", ["model.mixup=0.4", "trainer.max_epochs=12"]),
        ("vector", ["model=svm"]),
        ("vector", ["model=kernel_ridge"]),
        ("tokens", ["model=linear"]),
        ("tokens", ["model=svm"]),
    ],
)
def test_each_model_learns_two_scales_around_their_gaps(kind, overrides):
    model, setup = toy_setup(*overrides, kind=kind)
    truth = np.column_stack([1000 + 100.0 * setup.labels, -0.01 * setup.labels])
    labels = truth.copy()
    labels[:60:2, 0] = labels[1:60:4, 1] = np.nan
    task = Ratings.of(["a", "b"], labels)
    (fit,) = fit_folds(model, replace(setup, labels=labels, task=task), [FOLD], "")
    assert task.objective(truth[FOLD.validation], fit.logits) > 0.8


def test_a_gap_leaves_its_row_out_of_that_target_alone():
    random = np.random.default_rng(0)
    matrix, targets = random.normal(size=(40, 5)), random.normal(size=(40, 3))
    targets[:10, [0, 2]] = np.nan
    state = Linear(None).regress(matrix, targets, np.ones(40), [0.5, 2])
    for place, (c, target) in enumerate((c, target) for c in (0.5, 2) for target in range(3)):
        known = ~np.isnan(targets[:, target])
        np.testing.assert_allclose(
            state["weight"][:, place], Ridge(1 / c).fit(matrix[known], targets[known, target]).coef_, atol=1e-5
        )


@pytest.mark.parametrize(
    "overrides", [["model=linear", "model.c=30"], ["model=kernel_ridge"], ["model.label_smoothing=0"]]
)
def test_a_model_of_vote_shares_learns_the_minority_s_class_too(overrides):
    model, setup = toy_setup(*overrides)
    shares, fold = 0.6 * np.eye(3)[setup.labels] + 0.4 * np.eye(3)[(setup.labels + 1) % 3], FOLD
    (fit,) = fit_folds(model, replace(setup, vote_shares=shares), [fold], "")
    if model.refits:
        (fit,) = fit_folds(
            model, replace(setup, vote_shares=shares), [replace(fold, validation=fold.train[:0], choice=fit.choice)], ""
        )
    (logits,) = score_items(
        Network.restored(model, setup.examples.layout, 3, fit.state), setup.examples, [fold.validation]
    )
    assert np.mean(logits.argmin(1) == (setup.labels[fold.validation] + 2) % 3) > 0.85


def test_calibration_restores_the_scale_ignores_a_useless_branch_and_gives_true_ranges():
    random = np.random.default_rng(0)
    labels = random.normal(50, 10, (4000, 2))
    useful = np.column_stack([0.003 * (labels[:, 0] + random.normal(0, 7, 4000)), random.normal(size=4000)])
    logits, task = np.stack([useful, random.normal(size=(4000, 2))]), Ratings.of(["a", "b"], labels)
    calibration = task.calibration(labels[:2000], logits[:, :2000], 1)
    task = task.with_ranges(labels[:2000], calibration.estimates(logits[:, :2000]))
    columns = task.columns(calibration.estimates(logits[:, 2000:]))
    assert np.mean(columns["predicted_a"]) == pytest.approx(50, abs=0.5) and calibration.weights[1][0] < 0.5
    assert np.std(columns["predicted_a"]) == pytest.approx(10, abs=0.5) and np.std(columns["predicted_b"]) < 2
    for name, ratings in zip("ab", labels[2000:].T, strict=True):
        assert np.mean((columns[f"low_{name}"] <= ratings) & (ratings <= columns[f"high_{name}"])) == pytest.approx(
            0.9, abs=0.02
        )


@pytest.mark.parametrize(("tested", "validated"), [(1, 8), (3, 8), (12, 0)])
def test_the_interval_covers_the_score_on_new_speakers(tested, validated):
    random = np.random.default_rng(0)

    def answers(speakers):
        who = np.repeat(np.arange(speakers), 30)
        ratings = random.normal(0, 0.3, speakers)[who] + random.normal(size=len(who))
        errors = (
            random.normal(0, 0.4, speakers)[who]
            + random.normal(size=len(who)) * random.uniform(0.4, 0.9, speakers)[who]
        )
        return Answers(ratings[:, None], (ratings + errors)[:, None], [f"s{n}" for n in who])

    truth = ccc(*answers(3000)[:2])
    intervals = np.array(
        [rating_interval(answers(tested), answers(validated) if validated else None)[:2] for _ in range(150)]
    )
    assert 0.9 <= np.mean((intervals[:, 0] < truth) & (truth < intervals[:, 1])) < 1
    first = answers(max(tested, 6))
    assert ccc_difference_interval(first, first._replace(predicted=first.labels)).low > 0


@pytest.mark.parametrize("name", ["linear", "kernel_ridge"])
def test_an_added_corpus_of_next_to_no_weight_teaches_next_to_nothing(name):
    def accuracy(weight):
        model, setup = toy_setup(f"model={name}", f"trainer.also_weight={weight}")
        is_added = (np.arange(90) >= 18) & (np.arange(90) < 60)
        mislabelled = replace(setup, labels=(setup.labels + is_added) % 3, is_added=is_added)
        return np.mean(fit_folds(model, mislabelled, [FOLD], "")[0].logits.argmax(1) == setup.labels[FOLD.validation])

    assert accuracy("null") < 0.4 < 0.9 < accuracy(1e-4)


def test_the_objective_does_not_mind_how_far_a_model_shrinks_towards_the_mean():
    random = np.random.default_rng(0)
    labels = random.normal(3.2, 1, (500, 1))
    task, guesses = Ratings(("arousal",), (3.0,), (1.0,)), labels - labels.mean() + random.normal(size=(500, 1))
    scores = [task.objective(labels, labels.mean() - 3 + scale * (guesses - guesses.mean())) for scale in (1, 0.03)]
    assert scores == pytest.approx([np.corrcoef(labels.T, guesses.T)[0, 1]] * 2, abs=1e-3)
