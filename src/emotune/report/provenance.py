"""What a report says of its own making."""

from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from emotune.corpora.corpus import Corpus
from emotune.evaluation.experiment import Experiment
from emotune.report.methods import features_title, model_title


def provenance(experiment: Experiment, command: str) -> dict[str, Any]:
    data, branches = experiment.data, experiment.branches
    tested = f", tested on {_name(data.test_corpus)}" if data.test_corpus else ""
    facts = {
        "data": " + ".join(map(_name, data.corpora)) + tested,
        "features": "; ".join(dict.fromkeys(features_title(branch.inputs.features) for branch in branches)),
        "model": "; ".join(dict.fromkeys(model_title(branch.model) for branch in branches)),
        "seed": experiment.seed,
        "date": datetime.now().astimezone().isoformat(timespec="seconds"),
        "version": metadata.version("emotune"),
        "command": command,
    }
    return facts | ({"loop": experiment.training.loop} if any(b.model.has_epochs for b in branches) else {})


def _name(corpus: Corpus) -> str:
    """A user's own table or folder goes by its file name."""
    return corpus.name if corpus.has_own_speakers or not corpus.path else Path(corpus.path).name
