"""`auto`: a sweep over a portfolio, one family of candidates at a time, for as long as the budget lasts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from msgspec import structs

from emotune.api.candidates import MOST_COPIES, Candidates, also_weights, repeatable
from emotune.api.composition import Composer
from emotune.api.config import Config, as_yaml, experiment_from
from emotune.api.defaults import suited_to_data
from emotune.api.extraction_cost import amounts, measured_seconds, worker_count
from emotune.api.invocation import Invocation
from emotune.api.run import Run
from emotune.api.space import combined, fixed_overrides
from emotune.api.sweeping import OpenSweep, open_sweep
from emotune.dataset.dataset import Dataset
from emotune.dataset.settings import InputSettings
from emotune.errors import UserError
from emotune.features.encoder import Encoder
from emotune.features.feature_set import Source
from emotune.models.kernel_ridge import ROW_BUDGET
from emotune.models.svm import MAX_KERNEL_ROWS
from emotune.search.coordinator import FinishedStudy
from emotune.search.distributions import Params
from emotune.search.objective import per_speaker_gain
from emotune.search.portfolio import Family, Portfolio, first_families
from emotune.search.selection import best_ensemble, complete
from emotune.search.study import Trial
from emotune.settings import Seconds, build
from emotune.terminal import say

CHOSEN_HERE = ("features", "model", "experiment", "ensemble")
# The damaged versions of a sample of test clips, which the report scores.
ROBUSTNESS_CONDITIONS = 5
# A pass is not even loaded when it is expected to take this many times the seconds that are left.
HOPELESS = 1.5
# A copy is also altered and trimmed anew, and may be longer.
COPY_COST = 1.4
# Roughly, for a trial of kernel ridge.
ROWS_A_SECOND = 2500
# Before a pass this long, the best model so far is saved.
LONG_PASS: Seconds = 120


def run_auto(compose: Composer, overrides: Sequence[str], invocation: Invocation) -> Run:
    for override in overrides:
        if override.lstrip("+~").startswith(CHOSEN_HERE) or not fixed_overrides([override]):
            raise UserError(f"auto chooses the features and the model itself. For {override}, use train or sweep.")
    controller = compose(overrides)
    config, fixed = suited_to_data(controller, overrides, compose)
    portfolio = build(Portfolio, config["portfolio"], "portfolio")
    with open_sweep(config, controller, compose, fixed, invocation) as sweep:
        dataset = sweep.run.dataset
        weights = [] if config["trainer"].get("also_weight") else also_weights(dataset.items)
        auto = _Auto(sweep, config, Candidates(_families(portfolio, dataset), compose, fixed, weights))
        try:
            auto.explore()
        except KeyboardInterrupt:
            if not auto.studies:
                raise
            say("\nInterrupted. The best model so far is being tested and saved; press Ctrl-C again to stop at once.")
            auto.collect()
        return auto.finish()


def _families(portfolio: Portfolio, dataset: Dataset) -> dict[str, Family]:
    texts = [item.text for item in dataset.items]
    sources = set(dataset.settings.sources)
    if all(texts) and len(set(texts)) > len(texts) / 4:  # not the same few sentences in every class
        sources.add("text")
    if not (families := portfolio.suited(sources, dataset.settings.scenario.target)):
        raise UserError("The portfolio has no family for this data. Use emotune train or sweep.")
    return families


@dataclass
class _Auto:
    sweep: OpenSweep
    config: Config
    candidates: Candidates
    queue: list[Params] = field(default_factory=list)
    studies: list[FinishedStudy] = field(default_factory=list)
    pass_seconds: dict[str, Seconds] = field(default_factory=dict)
    """For one version of every item, on all cores."""
    slowness: float = 1.0
    """Of this machine, against the portfolio's costs."""

    def explore(self) -> None:
        """Families differ far more than their candidates do, so each one's first candidate comes before any second."""
        families = self.candidates.families
        for name in first_families(families):
            if not self._fetched(families[name], self._inputs(self.candidates.widest(name, 0))):
                raise UserError(f"The portfolio's first family, {name}, cannot be downloaded.")
            say(f"Trying {name} ({self._left()})")
            self._try(name, 0, self.candidates.points(name, 0)[:1])
        served: set[Source] = set()
        later: list[Params] = []
        for name, family in families.items():
            if not (family.is_fallback and family.source in served) and (points := self._offer(name)):
                served.add(family.source)
                later += points[1:]
        if later and self._spare() > self._fitting(0):
            say(f"Trying other layers and heads ({self._left()})")
            self._search(sorted(later, key=self._has_epochs))

    def _offer(self, name: str) -> list[Params]:
        """Begins a family if its pass fits the time left, with as many altered copies as fit too. Gives its points."""
        family, inputs = self.candidates.families[name], self._inputs(self.candidates.widest(name, MOST_COPIES))
        if self._expected(family) * self.slowness > HOPELESS * self._spare() or not self._fetched(family, inputs):
            return []
        dataset = self.sweep.run.dataset
        seconds = measured_seconds(dataset, inputs)
        if seconds > self._spare() - self._reporting(name) - self._fitting(0):
            return []
        self._save_before(seconds)
        say(f"Trying {name} ({self._left()})")
        self._extract(name, 0)
        # The whole pass tells what a copy will cost far better than the sample did.
        each_copy, spare = COPY_COST * self._pass(name), self._spare() - self._reporting(name)
        copies = max(n for n in range(len(inputs.augment) + 1) if not n or n * each_copy + self._fitting(n) < spare)
        self._save_before(copies * each_copy)
        points = self.candidates.points(name, copies)
        points = [
            p
            for p in points
            if len(dataset.items) <= MAX_KERNEL_ROWS / 4 or "gamma" not in self.candidates.config(p)["model"]
        ]
        if points:
            self._try(name, copies, points[:1])
        return points

    def _fetched(self, family: Family, inputs: InputSettings) -> bool:
        if not isinstance(inputs.features, Encoder) or inputs.features.weights.is_on_disk():
            return True
        weights = inputs.features.weights
        say(f"Downloading {weights.name}" + (f" ({family.download_gb:g} GB) ..." if family.download_gb else " ..."))
        try:
            with self.sweep.budget.paused():
                weights.folder()
        except UserError as error:
            say(f"{error} Going on without it.")
            return False
        return True

    def _save_before(self, seconds: Seconds) -> None:
        if seconds > LONG_PASS and self.sweep.budget.left > 0:
            self.finish(is_final=False)

    def _extract(self, name: str, copies: int) -> None:
        dataset, inputs = self.sweep.run.dataset, self._inputs(self.candidates.widest(name, copies))
        before, seconds = dataset.extracted, dataset.seconds
        dataset.share_pass(inputs)
        dataset.examples(inputs)
        if not copies and (computed := dataset.extracted - before) > len(dataset.items) / 2:
            self.pass_seconds[name] = (dataset.seconds - seconds) * len(dataset.items) / computed
            self.slowness = self.pass_seconds[name] / self._expected(self.candidates.families[name])

    def _try(self, name: str, copies: int, points: Sequence[Params]) -> None:
        if copies:
            say(f"Adding {copies} altered version{'s' * (copies > 1)} of each clip ({self._left()})")
        self._extract(name, copies)
        self._search(points)

    def _left(self) -> str:
        return f"{max(self.sweep.budget.left, 0):.0f} s left"

    def _search(self, points: Sequence[Params]) -> None:
        earlier = [trial.settings for study in self.studies for trial in study.trials]  # of a sweep that is continued
        for point in (*earlier, *points):
            self.queue += [point] * (point not in self.queue)
        self.studies = self.sweep.search(self.config, self.candidates.space(self.queue), self._reserve)

    def collect(self) -> None:
        """Takes in the trials that finished before an interruption."""
        self.studies = self.sweep.search(self.config, self.candidates.space(self.queue), lambda _: float("inf"))

    def _inputs(self, point: Params) -> InputSettings:
        return experiment_from(self.candidates.config(point)).branches[0].inputs

    def _has_epochs(self, point: Params) -> bool:
        return experiment_from(self.candidates.config(point)).branches[0].model.has_epochs

    def _expected(self, family: Family) -> Seconds:
        dataset = self.sweep.run.dataset
        return float(family.cost * amounts(dataset, family.source).sum() / worker_count(dataset))

    def _pass(self, name: str) -> Seconds:
        return self.pass_seconds.get(name) or self._expected(self.candidates.families[name]) * self.slowness

    def _reporting(self, name: str) -> Seconds:
        items = len(self.sweep.run.dataset.items)
        clips = min(self.config["robustness_clips"], items) * (self.candidates.families[name].source == "audio")
        return float(self._pass(name) * ROBUSTNESS_CONDITIONS * clips / items)

    def _fitting(self, copies: int) -> Seconds:
        """For a new family's first candidate in every study, and for testing it."""
        rows = len(self.sweep.run.dataset.items) * (1 + copies)
        seconds = max(2 * complete(self.studies[-1].trials)[0].seconds, min(rows, ROW_BUDGET) / ROWS_A_SECOND)
        return seconds * len(self.studies) / self.sweep.workers + self.sweep.testing_seconds(seconds)

    def _spare(self) -> Seconds:
        return self.sweep.budget.left - self._reserve(self.studies[-1].trials)

    def _reserve(self, trials: Sequence[Trial]) -> Seconds:
        """For testing the default and the likely winners: the best trial, and the best of another family."""
        default, *_ = done = complete(trials)
        leaders = list({t.settings["family"]: t for t in sorted(done, key=lambda t: t.score or 0)}.values())
        leaders = [t for t in leaders if (t.score or 0) > max(own.score or 0 for own in leaders) - 0.05]
        reporting = sum(self._reporting(trial.settings["family"]) for trial in leaders)
        return self.sweep.testing_seconds(default.seconds + sum(trial.seconds for trial in leaders)) + reporting

    def _chosen(self, study: FinishedStudy) -> list[Trial]:
        """A family that was tried with altered copies is used with them: clean speech cannot show their worth."""
        portfolio, families = self.candidates.families, []
        for name in sorted(portfolio, key=lambda name: portfolio[name].cost):
            own = [trial for trial in complete(study.trials) if trial.settings["family"] == name]
            most = max((trial.settings["copies"] for trial in own), default=0)
            families.append([trial for trial in own if trial.settings["copies"] == most])
        default, *others = complete(study.trials)
        rivals = [
            t.score or 0
            for t in others
            if portfolio[t.settings["family"]].source == portfolio[default.settings["family"]].source
        ]
        if max(rivals, default=0) > (default.score or 0):  # in an ensemble it would bring its frailty in noise
            families = [[trial for trial in family if trial is not default] for family in families]
        return best_ensemble(families, study.held_out, self.sweep.run.dataset.task)

    def finish(self, is_final: bool = True) -> Run:
        sweep, dataset, final = self.sweep, self.sweep.run.dataset, self.studies[-1]
        chosen = [self._chosen(study) for study in self.studies]
        winners = [combined([self.candidates.config(trial.settings) for trial in trials]) for trials in chosen]
        cost = {
            name: 1000 * self._pass(name) * worker_count(dataset) / len(dataset.items)
            for name in self.candidates.families
        }
        rows = [row | {"ms": cost[row["family"]]} for row in final.rows]
        record = sweep.record(rows, self.candidates.keys, chosen[-1], {})
        if not is_final:
            say(f"Saving the best model so far in {sweep.run.folder}")
            quick = structs.replace(sweep.run.settings, robustness_clips=0, report_figures=False)
            sweep = replace(sweep, run=replace(sweep.run, settings=quick))
        elif sweep.budget.left > self._reserve(final.trials) + chosen[-1][0].seconds:
            experiment = experiment_from(self.candidates.config(chosen[-1][0].settings))
            if (gain := per_speaker_gain(dataset, experiment, *final.part, chosen[-1][0].score or 0)) is not None:
                record.extra["per_speaker_gain"] = gain
        return sweep.finish(self.candidates.config(self.queue[0]), winners, as_yaml(repeatable(self.config)), record)
