"""The paper's Algorithm 1 on SMAC: fit its random forest, then maximise expected improvement with its local search.

SMAC's facade is left out. It would keep a second history on disk, replace the log handlers and prompt for input.
"""

from dataclasses import dataclass
from typing import Any

import ConfigSpace
import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.samplers import RandomSampler
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState
from smac.acquisition.function import EI
from smac.acquisition.maximizer import LocalSearch
from smac.model.random_forest import RandomForest

from emotune.search.distributions import nearest

# SMAC's own scaling: costs are stretched near the best one, then taken in logarithms.
SCALE_PERCENTILE = 5


@dataclass
class SmacSampler(RandomSampler):
    seed: int
    trees: int
    challengers: int
    local_searches: int
    local_steps: int
    random_share: float

    def __post_init__(self) -> None:
        super().__init__(self.seed)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return {
            key: kind for key, kind in study.get_trials(deepcopy=False)[0].distributions.items() if not kind.single()
        }

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: dict[str, Any]) -> dict[str, Any]:
        if not search_space or np.random.default_rng(self.seed).random() < self.random_share:
            return {}
        space = ConfigSpace.ConfigurationSpace(seed=self.seed)
        space.add([_hyperparameter(key, kind) for key, kind in search_space.items()])
        trials = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        seen = [
            ConfigSpace.Configuration(space, {key: _encode(kind, t.params[key]) for key, kind in search_space.items()})
            for t in trials
        ]
        points, costs = np.array([config.get_array() for config in seen]), _scaled(-np.array([t.value for t in trials]))
        forest = RandomForest(
            space,
            n_trees=self.trees,
            log_y=True,
            ratio_features=1.0,
            min_samples_split=2,
            min_samples_leaf=1,
            max_leaf_nodes=1024,
            n_jobs=1,
            seed=self.seed,
        )
        forest.train(points, costs[:, None])
        improvement = EI(log=True)
        improvement.update(model=forest, eta=float(forest.predict_marginalized(points)[0].min()))

        # SMAC gathers its starting points in a set, whose order changes from process to process.
        challengers = space.sample_configuration(max(2, self.challengers))
        count = self.local_searches
        starts = [seen[i] for i in np.argsort(costs, kind="stable")[:count]]
        starts += [challengers[i] for i in np.argsort(-improvement(challengers)[:, 0], kind="stable")[:count]]
        search = LocalSearch(space, improvement, max_steps=self.local_steps, n_steps_plateau_walk=2, seed=self.seed)
        found = sorted(search._search(starts), key=lambda scored: -float(np.ravel(scored[0])[0]))
        best = next((config for _, config in found if config not in seen), starts[-1])
        return {key: _decode(kind, best[key]) for key, kind in search_space.items()}


def _scaled(costs: np.ndarray) -> np.ndarray:
    floor = costs.min() - max(np.percentile(costs, SCALE_PERCENTILE) - costs.min(), 0.01)
    return np.log((costs - floor) / (costs.max() - floor))


def _hyperparameter(key: str, kind: Any) -> Any:
    if isinstance(kind, CategoricalDistribution):
        return ConfigSpace.Categorical(key, range(len(kind.choices)))
    numeric = ConfigSpace.Integer if isinstance(kind, IntDistribution) else ConfigSpace.Float
    return numeric(key, (kind.low, kind.high), log=kind.log)


def _encode(kind: Any, value: Any) -> Any:
    if isinstance(kind, CategoricalDistribution):
        return kind.choices.index(value)
    # ConfigSpace rounds a float's bounds, which can leave the bound itself outside.
    return value if isinstance(kind, IntDistribution) else float(np.clip(value, kind.low + 1e-12, kind.high - 1e-12))


def _decode(kind: Any, value: Any) -> Any:
    if isinstance(kind, CategoricalDistribution):
        return kind.choices[int(value)]
    return nearest(kind, float(value))
