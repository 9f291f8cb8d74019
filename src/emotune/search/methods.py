"""The search methods. Each is an Optuna sampler, so that all share one study, one resume path and one report."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.samplers import BaseSampler

from emotune.errors import UserError
from emotune.search.distributions import Distributions, Params, grid, is_ladder, nearest
from emotune.settings import Count, Rate, Settings

RANDOM_DRAWS, VARIED_KEYS = 100, 2

History = Sequence[tuple[dict[str, Any], float | None]]
"""Each trial's parameters and its last score; None while it runs."""


class Method(Settings, frozen=True, kw_only=True):
    initial_trials: Count = 10
    """Made before the surrogate has anything to learn from."""

    def sampler(self, seed: int) -> BaseSampler:
        raise NotImplementedError


class Random(Method, frozen=True):
    def sampler(self, seed: int) -> BaseSampler:
        return optuna.samplers.RandomSampler(seed)


class TPE(Method, frozen=True):
    def sampler(self, seed: int) -> BaseSampler:
        return optuna.samplers.TPESampler(n_startup_trials=0, seed=seed)


class GaussianProcess(Method, frozen=True):
    local_searches: Count

    def sampler(self, seed: int) -> BaseSampler:
        sampler = optuna.samplers.GPSampler(seed=seed, n_startup_trials=0)
        sampler._n_local_search = self.local_searches  # Optuna's ten take longer than most trials do
        sampler._tol = 1e-2
        return sampler


class RandomForest(Method, frozen=True):
    trees: Count
    challengers: Count
    local_searches: Count
    local_steps: Count
    random_share: Rate

    def sampler(self, seed: int) -> BaseSampler:
        from emotune.search.smac_sampler import SmacSampler

        return SmacSampler(seed, self.trees, self.challengers, self.local_searches, self.local_steps, self.random_share)


class Proposer:
    """Asks a private study where pruned and failed trials count as complete, or samplers would ignore them."""

    # Past this many trials, the surrogate is fitted to the best half of them and the latest, so its cost stays level.
    MEMORY = 150

    def __init__(
        self,
        method: Method,
        space: dict[str, BaseDistribution],
        seed: int,
        start: Params | None = None,
        promising: Distributions | None = None,
    ) -> None:
        """With a `start`, the first trials vary it, and take their other keys from the `promising` ranges."""
        self.promising = {key: kind for key, kind in (promising or {}).items() if key in space}
        self.method, self.given, self.seed, self.start = method, space, seed, start
        # Numeric choices such as 2, 4, 8 have an order that a surrogate can use, so it sees their ranks.
        self.ladders = {key: sorted(kind.choices) for key, kind in space.items() if is_ladder(kind)}  # type: ignore[attr-defined]
        self.space = space | {key: IntDistribution(0, len(rungs) - 1) for key, rungs in self.ladders.items()}
        self.sampler = method.sampler(seed)

    def propose(self, number: int, history: History) -> dict[str, Any]:
        """Parameters that `history` does not hold already."""
        seed = int(np.random.default_rng([self.seed, number]).integers(2**31))
        known = [score for _, score in history if score is not None]
        # A running trial is taken to be middling, or each worker would be sent to the same spot.
        scored = [
            (near, float(np.median(known)) if score is None else score)
            for params, score in history
            if known and (near := self._within(params))
        ]
        if len(scored) > self.MEMORY:
            older, latest = scored[: -self.MEMORY // 2], scored[-self.MEMORY // 2 :]
            scored = sorted(older, key=lambda trial: trial[1])[-self.MEMORY // 2 :] + latest
        tried, random = [params for params, _ in history], optuna.samplers.RandomSampler(seed)
        is_informed = number >= self.method.initial_trials and len(scored) > 1 and not isinstance(self.method, Random)
        if is_informed and (params := self._ask(self._reseeded(seed), scored)) not in tried:
            return params
        drawn = (self._ask(random, ()) for _ in range(RANDOM_DRAWS))
        nearby = self._near_start(random, seed) if number < self.method.initial_trials else ()
        if untried := next((params for params in chain(nearby, drawn, grid(self.given)) if params not in tried), None):
            return untried
        raise UserError("Nearly every point of the space has been tried. Lower search.trials.")

    def _near_start(self, sampler: BaseSampler, seed: int) -> Iterator[dict[str, Any]]:
        """In a large space, nearly every point that is drawn from all of it fails to learn."""
        if self.start is None or len(self.given) <= 2 * VARIED_KEYS or isinstance(self.method, Random):
            return
        start = {key: nearest(kind, self.start[key]) for key, kind in self.given.items()}
        random, others = np.random.default_rng(seed), [key for key in start if key not in self.promising]
        for _ in range(RANDOM_DRAWS):
            drawn, known = self._ask(sampler, ()), optuna.create_study(sampler=sampler).ask(self.promising).params
            varied = {key: drawn[key] for key in random.permutation(others)[:VARIED_KEYS].tolist()}
            # The user may have moved a range away from the promising one.
            inside = {key: own if nearest(self.given[key], own) == own else drawn[key] for key, own in known.items()}
            yield start | varied | inside

    def _within(self, params: dict[str, Any]) -> dict[str, Any] | None:
        """The default may lie outside the space. A number can stand at the nearest value, but a name has none."""
        near = {key: nearest(kind, params[key]) for key, kind in self.given.items()}
        return near if all(near[key] == value or type(value) in (int, float) for key, value in params.items()) else None

    def _reseeded(self, seed: int) -> BaseSampler:
        """A proposal follows from its trial's number, so that a resumed or second worker never repeats one."""
        sampler = self.method.sampler(seed)
        if isinstance(sampler, optuna.samplers.GPSampler):  # its last kernel is a far quicker start for the next fit
            sampler._gprs_cache_list = self.sampler._gprs_cache_list  # type: ignore[attr-defined]
        self.sampler = sampler
        return sampler

    def _ask(self, sampler: BaseSampler, scored: History) -> dict[str, Any]:
        with warnings.catch_warnings(action="ignore"):
            study = optuna.create_study(direction="maximize", sampler=sampler)
            for params, score in scored:
                ranked = params | {key: rungs.index(params[key]) for key, rungs in self.ladders.items()}
                study.add_trial(optuna.trial.create_trial(params=ranked, distributions=self.space, value=score))
            params = study.ask(self.space).params
        return params | {key: rungs[params[key]] for key, rungs in self.ladders.items()}
