"""How often the 95% intervals hold the score on new speakers, and how wide they are, beside a percentile bootstrap."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from common import Bench, row
from scipy.special import expit

from emotune.evaluation.intervals import Answers, difference_interval, uar_interval
from emotune.tasks.scores import uar

RESAMPLES = 400
COLUMNS = "covers, %", "width", "bootstrap covers, %", "its width", "ideal width"


@dataclass(frozen=True)
class Population:
    """The log odds of a hit are the class's, plus the speaker's, plus those of that speaker in that class."""

    odds: tuple = (1.2, 0.6, 0.3, -0.3)
    shares: tuple | None = None
    clips: int = 50
    by_speaker: float = 0.4
    by_class: float = 0.8
    classes_each: int | None = None
    unequal: float = 0
    copies: int = 1
    named: bool = True

    def draw(self, random, speakers):
        """Two models' answers. The second is better by a varying amount, and a third of its luck is its own."""
        count = len(self.odds)
        who = np.repeat(
            np.arange(speakers), np.ceil(self.clips * random.lognormal(0, self.unequal, speakers)).astype(int)
        )
        if self.classes_each:
            labels = (who + random.integers(self.classes_each, size=len(who))) % count
        else:
            labels = np.r_[np.arange(count), random.choice(count, len(who) - count, p=self.shares)]
        effects = random.normal(0, self.by_speaker, (2, speakers, 1)) + random.normal(
            0, self.by_class, (2, speakers, count)
        )
        odds = np.array(self.odds)[labels] + effects[0, who, labels]
        luck = random.random(len(who))
        own_luck = np.where(random.random(len(who)) < 1 / 3, random.random(len(who)), luck)
        hits = luck < expit(odds), own_luck < expit(odds + 0.2 + 0.7 * effects[1, who, labels])
        twins = np.repeat(np.arange(len(who)), self.copies)
        names = [f"s{number}" if self.named else None for number in who[twins]]
        return [
            Answers(labels[twins], np.where(hit, labels, (labels + 1) % count)[twins], names, twins) for hit in hits
        ]


ALIKE = {"by_speaker": 0, "by_class": 0}
RARE = {"odds": (3, 0.3), "shares": (0.985, 0.015)}
SIMULATIONS = [
    *((f"{count} speakers", Population(), count) for count in (1, 2, 3, 5, 10, 30)),
    *((f"{count} very unlike speakers", Population(by_speaker=1, by_class=1), count) for count in (2, 5, 10)),
    ("10 identical speakers", Population(**ALIKE), 10),
    ("10 speakers of 8 clips", Population(clips=8), 10),
    ("20 speakers of unequal size", Population(clips=20, unequal=1.2), 20),
    ("12 speakers of one class each", Population(classes_each=1, clips=20), 12),
    ("2 speakers who lack a class", Population(odds=(2, 1, 1, -1), classes_each=2), 2),
    ("4 speakers, a class of about 4 clips", Population(**RARE), 4),
    ("4 speakers, 24 classes", Population(odds=(2,) * 24, clips=24), 4),
    ("6 very unlike speakers, 24 classes", Population(odds=(2.5,) * 24, clips=24, by_speaker=1), 6),
    ("3 speakers, near 100%", Population(odds=(4.5,) * 4), 3),
    ("500 texts", Population(**ALIKE, clips=500, named=False), 1),
    ("200 texts, a class of about 4", Population(**ALIKE, **RARE, clips=200, named=False), 1),
    ("60 clips, each 3 times", Population(**ALIKE, clips=60, copies=3, named=False), 1),
]


def score(answers):
    return uar(answers.labels, answers.predicted)


def bootstrap(random, *models):
    """The usual interval: over speakers, or over clips with under five. Of the difference, given two models."""
    labels, speakers = models[0].labels, models[0].speakers
    units = np.unique(speakers, return_inverse=True)[1] if len({*speakers}) >= 5 else np.arange(len(labels))
    hits = [1.0 * (model.predicted == labels) for model in models]
    tallies = np.zeros((2, units.max() + 1, labels.max() + 1))
    np.add.at(tallies[0], (units, labels), 1)
    np.add.at(tallies[1], (units, labels), hits[-1] - sum(hits[:-1]))
    size = units.max() + 1
    draws = random.integers(size, size=(RESAMPLES, size)) + size * np.arange(RESAMPLES)[:, None]
    counts, sums = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape) @ tallies
    return np.percentile((sums / counts.clip(1)).sum(1) / (counts > 0).sum(1), [2.5, 97.5])


def report(name, truth, trials):
    """Each trial is a score and its two intervals. The ideal width holds 95% of the scores, and needs the truth."""
    scores, *methods = (np.array(column) for column in zip(*trials, strict=True))
    cells = [
        cell
        for low, high in (method.T for method in methods)
        for cell in (np.mean((low <= truth) & (truth <= high)), np.mean(high - low))
    ]
    row(name, *(f"{100 * cell:.0f}" for cell in (*cells, 2 * np.percentile(np.abs(scores - truth), 95))))


def of_uar(random, test, validation):
    return score(test), uar_interval(test, validation)[:2], bootstrap(random, test)


def of_difference(random, first, second):
    return score(second) - score(first), difference_interval(first, second)[:2], bootstrap(random, first, second)


@cache
def true_scores(population):
    return [score(model) for model in population.draw(np.random.default_rng(0), 400_000 // population.clips)]


def simulated(bench):
    """Under five test speakers come with eight validation speakers, as in a holdout."""
    row("synthetic test set", *COLUMNS)
    for name, population, count in SIMULATIONS:
        random = np.random.default_rng(1)
        trials = [
            of_uar(random, population.draw(random, count)[0], population.draw(random, 8)[0] if count < 5 else None)
            for _ in range(bench.options.draws)
        ]
        report(name, true_scores(population)[0], trials)


def simulated_differences(bench):
    row("synthetic test set", *COLUMNS)
    for name, population, count in SIMULATIONS:
        random, (first, second) = np.random.default_rng(1), true_scores(population)
        report(
            name,
            second - first,
            [of_difference(random, *population.draw(random, count)) for _ in range(bench.options.draws)],
        )


def corpora(bench):
    turev = "data=folders", f"data.path={bench.data / 'turev'}", "data.speaker_pattern='^([^_]+)_'"
    return {"emodb": bench.corpus("emodb"), "ravdess": bench.corpus("ravdess"), "turev": turev}


@cache
def tested(*overrides):
    """The answers for test items, and for validation items in the first fold."""
    from emotune.api.composition import Composer
    from emotune.api.config import experiment_from, resolved, run_settings
    from emotune.dataset.loading import load_dataset
    from emotune.evaluation.protocol import evaluate
    from emotune.evaluation.results import Results
    from emotune.training.setup import Runtime

    config = resolved(Composer.of("train")(["scenario=emotion", "augment=[]", "workers=1", *overrides]))
    experiment = experiment_from(config)
    dataset = load_dataset(experiment.data, run_settings(config).workspace)
    folds = evaluate(dataset, experiment, dataset.folds, Runtime(workers=1))
    results = Results(dataset, experiment, folds, folds[0].classifier)
    return results.answers, results.tested.answers_for(
        folds[0].validation.items, folds[0].validation_estimates.argmax(1)
    )


def resample(random, count, *models):
    """Speakers drawn with replacement, so that the corpus is the population and its score the truth."""
    speakers = np.array(models[0].speakers)
    drawn = [np.flatnonzero(speakers == name) for name in random.choice(np.unique(speakers), count)]
    items, names = np.concatenate(drawn), [f"s{number}" for number, own in enumerate(drawn) for _ in own]
    return [Answers(model.labels[items], model.predicted[items], names) for model in models]


def resampled(bench):
    """Out-of-fold answers of the linear model, and its difference from the same model on MFCCs."""
    row("speakers drawn", *COLUMNS)
    for name, data in corpora(bench).items():
        first, second = (tested(*data, "split=cv", "model=linear", *other)[0] for other in ([], ["features=mfcc38"]))
        random, draws, size = np.random.default_rng(1), range(bench.options.draws), len({*first.speakers})
        for count in (1, 2, 5, size):
            trials = [
                of_uar(
                    random,
                    *resample(random, count, first),
                    resample(random, size - count, first)[0] if count < size else None,
                )
                for _ in draws
            ]
            report(f"{name}, {count}", score(first), trials)
        for count in (1, 2, 5, size):
            trials = [of_difference(random, *resample(random, count, first, second)) for _ in draws]
            report(f"{name}, {count}, difference", score(second) - score(first), trials)


def holdouts(bench):
    """Each seed trains anew and tests on other speakers. The truth is the seeds' mean."""
    row("corpus", *COLUMNS)
    for name, data in corpora(bench).items():
        random = np.random.default_rng(1)
        trials = [of_uar(random, *tested(*data, "split=holdout", "model=linear", f"seed={n}")) for n in bench.seeds]
        report(name, np.mean([trial[0] for trial in trials]), trials)


if __name__ == "__main__":
    Bench(__doc__, [simulated, simulated_differences, resampled, holdouts], seeds=25, draws=1000)
