"""Which hyperparameters a search's scores depend on."""

from collections.abc import Sequence

import optuna

from emotune.search.storage import quiet_optuna
from emotune.search.study import Trial

# With fewer, whichever key happens to differ between the best two would get nearly all the credit.
MIN_COMPLETE, MIN_SCORED_PER_KEY = 10, 3


def parameter_importance(trials: Sequence[Trial]) -> dict[str, float]:
    """Shares that add up to 1, largest first. A dropped trial counts with its last score."""
    scored = [trial.latest for trial in trials if trial.score is not None]
    keys = len(scored[0].params) if scored else 0
    is_enough = sum(t.state == "complete" for t in trials) >= MIN_COMPLETE and len(scored) >= MIN_SCORED_PER_KEY * keys
    if keys < 2 or not is_enough or len({trial.value for trial in scored}) == 1:
        return {}
    with quiet_optuna():
        study = optuna.create_study(direction="maximize")
        for t in scored:
            study.add_trial(optuna.trial.create_trial(params=t.params, distributions=t.distributions, value=t.value))
        return {key: float(share) for key, share in optuna.importance.get_param_importances(study).items()}
