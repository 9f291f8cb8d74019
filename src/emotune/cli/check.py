"""`emotune check`"""

from omegaconf import DictConfig

from emotune.api.invocation import Invocation, command_line
from emotune.api.overrides import Arguments
from emotune.cli.hydra_app import job_config, job_folder, run_app
from emotune.cli.main import importing, plain_errors

USAGE = """\
emotune check clips.csv
emotune check downloads/emodb experiment=best_speech

Audits a corpus before any training: copies, labels tied to speakers, imbalance, shortcuts, clipping,
mixed rates and the likeliest wrong labels. It writes check.html, check.json and suspects.csv.

PATH                    read as by emotune train, whose keys all apply
experiment=best_speech  a better model finds wrong labels far more surely
output_dir=DIR          default: a new folder under outputs/"""


def run(arguments: list[str]) -> None:
    parsed = Arguments.parse(arguments)

    @plain_errors()
    def check(composed: DictConfig) -> None:
        with importing():
            from emotune.api.checking import run_check

        config, invocation = job_config(composed), Invocation(command_line("check", arguments), parsed.config_files)
        done = run_check(config, invocation, job_folder(config))
        messages = [f"- {finding['message']}" for finding in done.findings]
        print("\n".join(["", *(messages or ["Nothing was found that would make a score misleading."])]))
        print(f"The model disputes {done.metrics['suspects']:,} labels, ranked in suspects.csv.")
        print(f"The page: {done.folder / 'check.html'}")

    run_app("check", check, parsed, USAGE)
