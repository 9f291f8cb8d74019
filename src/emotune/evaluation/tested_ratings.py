"""The scores of a run on ratings."""

from typing import Any

import numpy as np

from emotune.evaluation.headline import headline_score
from emotune.evaluation.intervals import Answers
from emotune.evaluation.raters import rating_raters
from emotune.evaluation.rating_intervals import rating_interval
from emotune.evaluation.tested import Tested
from emotune.tasks.concordance import RatingScores, known_mean
from emotune.tasks.ratings import PREFIXES


class TestedRatings(Tested):
    def scores(self) -> dict[str, Any]:
        is_tested = ~np.isnan(self.answers.labels).all(0)
        targets = {
            name: self._of_target(place) for place, name in enumerate(self.dataset.task.names) if is_tested[place]
        }
        low, high, over = rating_interval(self.answers, self.validation_answers)
        test = {"ccc": headline_score(self.answers), "ccc_ci": [low, high], "ccc_ci_over": over}
        test |= {key: float(np.mean([own[key] for own in targets.values()])) for key in ("r", "mae", "coverage")}
        raters = rating_raters(self.dataset, self.items, self.estimates)
        return {"test": test | {"items": len(self.items), "targets": targets}} | ({"raters": raters} if raters else {})

    def described(self) -> dict[str, Any]:
        return {"targets": list(self.dataset.task.names)}

    def table(self) -> dict[str, list[Any]]:
        table: dict[str, list[Any]] = {}
        for name, ratings in zip(self.dataset.task.names, self.answers.labels.T.tolist(), strict=True):
            table[name] = [None if np.isnan(rating) else rating for rating in ratings]
            table |= {f"{prefix}_{name}": self.columns[f"{prefix}_{name}"] for prefix in PREFIXES}
        return table

    def _of_target(self, place: int) -> dict[str, Any]:
        test, validation = _only(self.answers, place), self.validation_answers
        scores: dict[str, Any] = {}
        for score, (value,) in RatingScores.of(test.labels, test.predicted)._asdict().items():
            low, high, _ = rating_interval(test, validation and _only(validation, place), score)
            scores |= {score: float(value), f"{score}_ci": [low, high]}
        name, labels = self.dataset.task.names[place], self.dataset.labels[:, place]
        ratings, known = test.labels[:, 0], ~np.isnan(test.labels[:, 0])
        lows, highs = (np.array(self.columns[f"{end}_{name}"]) for end in PREFIXES[1:])
        means = np.concatenate(
            [np.full(len(own.fold.held_out), known_mean(labels[own.fold.train])) for own in self.folds]
        )
        return scores | {
            "coverage": float(np.mean(((lows <= ratings) & (ratings <= highs))[known])),
            "range_width": float(np.mean((highs - lows)[known])),
            "mae_of_mean": float(np.mean(np.abs(ratings - means)[known])),
            "items": int(known.sum()),
        }


def _only(answers: Answers, target: int) -> Answers:
    return answers._replace(labels=answers.labels[:, [target]], predicted=answers.predicted[:, [target]])
