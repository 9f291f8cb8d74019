"""`emotune train`"""

import time
from dataclasses import replace

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from emotune.api.invocation import Invocation, command_line
from emotune.api.overrides import Arguments
from emotune.cli.hydra_app import job_config, job_folder, run_app
from emotune.cli.main import importing, plain_errors

USAGE = """\
emotune train clips.csv
emotune train downloads/emodb experiment=best_speech output_dir=outputs/emodb
emotune train clips 'data.speaker_pattern=^([^_]+)_' split=loso

Trains a model of classes or ratings, tests it on unseen speakers, and saves it with a report.

PATH              a table, a folder for each label, a known corpus or an audformat database
data=NAME         a known corpus, downloaded where it is open. Default: a synthetic demo
scenario=NAME     emotion, stress, words, ratings, or the paper's 1 to 5
scenario.targets=[arousal,valence]  the columns of ratings to predict
experiment=NAME   best_speech, best_acoustic, best_text or best_words
features=NAME     acoustic204 (default), whisper, wav2vec2, bigram, text_encoder and more
model=NAME        bilstm_cnn (default), svm, linear, fusion and more
split=NAME        auto (default), cv, loso, holdout or random
output_dir=DIR    default: a new folder under outputs/
overwrite=true    replace an earlier run's results there
-m seed=1,2,3     a run for each value
-cd RUN -cn config  repeat a run
--cfg job         print every key, without running"""


def run(arguments: list[str]) -> None:
    parsed = Arguments.parse(arguments)
    invocation = Invocation(command_line("train", arguments), parsed.config_files)

    def train(composed: DictConfig) -> float:
        return _train(composed, invocation)

    run_app("train", train, parsed, USAGE)


@plain_errors()  # before Hydra adds a line of its own
def _train(composed: DictConfig, invocation: Invocation) -> float:
    """Returns the validation score, which is what a stock Hydra sweeper optimises."""
    with importing():
        from emotune.api.training import run_training
        from emotune.report.summary import metric_of, print_summary

    if HydraConfig.get().mode == RunMode.MULTIRUN:
        invocation = replace(invocation, started=time.perf_counter())
    config = job_config(composed)
    finished = run_training(config, invocation, job_folder(config))
    print_summary(finished.metrics, finished.folder)
    is_real_emotion = not finished.metrics["protocol"]["synthetic"] and config["scenario"]["target"] in (
        "emotion",
        "stress",
    )
    if is_real_emotion and config["features"]["_target_"].endswith(".Acoustic204") and not config["ensemble"]:
        print("On acted speech a pretrained encoder has added about 15 points of UAR. `emotune auto` chooses one.")
    return float(finished.metrics["validation"][metric_of(finished.metrics)])
