"""A corpus's features as a DataFrame."""

import numpy as np
import pandas as pd
from msgspec import structs

from emotune.api.config import Config, experiment_from, run_settings
from emotune.audio.inspection import ClipInfo, inspect_recordings
from emotune.corpora.corpus import TableCorpus
from emotune.dataset.checking import Entry, reject_bad
from emotune.dataset.loading import transcribed
from emotune.errors import UserError
from emotune.features.examples import Examples
from emotune.features.extraction import extract


def run_extraction(config: Config) -> tuple[pd.DataFrame, list[str | None]]:
    """A row for each item, labelled or not, and its place in its table. Those left out by `data.skip_bad` are NaN."""
    settings, experiment = run_settings(config), experiment_from(config)
    data, workspace = experiment.data, settings.workspace
    if isinstance(corpus := data.corpora[0], TableCorpus):  # a row for each vote stays a row
        corpus = structs.replace(corpus, raters=())
    items = corpus.load(settings.cache_folder, words=data.scenario.target == "word")
    heard = [item if data.reads("audio") or item.text is None else item.having(path=None) for item in items]
    entries = [
        Entry(item, clip) if isinstance(clip, ClipInfo | None) else Entry(item.failing(str(clip)), None)
        for item, clip in zip(items, inspect_recordings(heard, data.audio, workspace), strict=True)
    ]
    reject_bad(entries, data.skip_bad, "rows of NaN")
    items, clips = map(list, zip(*transcribed(entries, data, workspace), strict=True))
    tables = []
    for inputs in (branch.inputs for branch in experiment.branches):
        if inputs.features.layout().kind == "tokens":
            raise UserError("Bigrams are not numbers until a model has a vocabulary. Use features=text_encoder.")
        examples, _ = extract(inputs.features.pinned(), inputs.audio, items, clips, workspace)
        if inputs.per_speaker:
            examples = examples.centred_by_speaker(np.array([item.speaker_key or item.name for item in items]))
        tables.append(_by_item(examples, inputs.features.names()).reindex(range(len(items))))
    keys = pd.DataFrame({name: [getattr(item, name) for item in items] for name in ("path", "start", "end", "text")})
    keys = keys.assign(path=keys.path.map(str, na_action="ignore")).dropna(axis=1, how="all")
    keys = keys.drop(columns="text") if {"path", "text"} <= {*keys} else keys
    keys = keys.assign(speaker=[item.speaker for item in items], label=[item.label for item in items])
    return pd.concat(tables, axis=1).set_axis(pd.MultiIndex.from_frame(keys)), [item.row for item in items]


def _by_item(examples: Examples, names: list[str]) -> pd.DataFrame:
    """The mean of a clip's windows. A sequence gives its mean and its deviation."""
    steps = pd.DataFrame(examples.values, columns=names, dtype=np.float32)
    grouped = steps.groupby(np.repeat(examples.item, examples.lengths))
    if examples.layout.kind == "vector":
        return grouped.mean()
    return pd.concat([grouped.mean().add_suffix(".mean"), grouped.std(ddof=0).add_suffix(".std")], axis=1)
