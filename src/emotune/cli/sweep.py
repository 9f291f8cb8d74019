"""`emotune sweep`"""

import shlex
from collections.abc import Callable

from hydra.types import HydraContext
from omegaconf import DictConfig

from emotune.api.composition import Composer
from emotune.api.invocation import Invocation, command_line
from emotune.api.overrides import Arguments
from emotune.cli.hydra_app import run_app
from emotune.cli.main import importing

USAGE = """\
emotune sweep clips.csv search.trials=60
emotune sweep data=emodb scenario=emotion hparams_search=bayes
emotune sweep clips.csv model=svm 'model.gamma=interval(0.1,2)'

Searches one model's hyperparameters, then tests the winner. It takes all of train's keys.

hparams_search=NAME  rf (default), bayes, tpe or random
search.trials=N      default: 100
search.minutes=N     end sooner, so that the whole command takes this long
search.nested=true   a search for each test fold, at six times the cost
search.workers=N     default: one for each core
KEY=VALUE            pin a key of the space
'KEY=interval(A,B)'  search a key, or change its range; A,B,C lists choices
space=none           search only the keys that you give
output_dir=DIR       an interrupted sweep continues there; overwrite=true starts it anew
--cfg job            print every key, without running"""


def run(arguments: list[str]) -> None:
    run_search("sweep", arguments, USAGE)


def run_search(command: str, arguments: list[str], usage: str) -> None:
    called = Invocation(command_line(command, arguments))

    def invocation(_: DictConfig | None = None) -> Invocation:
        """Hydra hands its task function, uncalled, to the sweeper, which hands it to `sweep`."""
        return called

    run_app(command, invocation, Arguments.parse(arguments), usage)


def sweep(
    controller: DictConfig, context: HydraContext, invocation: Callable[[], Invocation], overrides: list[str]
) -> None:
    with importing():
        from emotune.api.auto import run_auto
        from emotune.api.sweeping import run_sweep
        from emotune.report.summary import print_summary

    compose = Composer(context.config_loader, controller.hydra.job.config_name, controller.hydra.overrides.hydra)
    finished = (run_auto if "portfolio" in controller else run_sweep)(compose, overrides, invocation())
    search = finished.metrics["search"]
    metric = "uar" if "uar" in search else "ccc"
    others = ", ".join(map(str, search["used"][1:]))
    combination = f" It is combined with trial{'s' * (',' in others)} {others}." * bool(others)
    print(f"Trial {search['winner']} won, with validation {metric.upper()} {search[metric]:.3f}.{combination}")
    print(f"Features: {finished.metrics['run']['features']}. Model: {finished.metrics['run']['model']}.")
    print(f"To repeat it: emotune train -cd {shlex.quote(str(finished.folder))} -cn best")
    print_summary(finished.metrics, finished.folder)
