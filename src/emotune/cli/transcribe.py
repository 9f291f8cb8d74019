"""`emotune transcribe`"""

import os
from pathlib import Path

from omegaconf import DictConfig

from emotune.cli.hydra_app import Arguments, run_app
from emotune.cli.main import plain_errors
from emotune.cli.options import new_file
from emotune.errors import UserError
from emotune.files import write_csv
from emotune.terminal import say


def run(arguments: list[str]) -> None:
    run_app("transcribe", transcribe, Arguments.parse(arguments))


@plain_errors()
def transcribe(composed: DictConfig) -> None:
    from emotune.api.config import experiment_from, resolved, run_settings
    from emotune.audio.inspection import ClipInfo, inspect_recordings
    from emotune.audio.reader import AudioError
    from emotune.corpora.manifest import FIELDS
    from emotune.dataset.loading import read_corpus
    from emotune.inference.inputs import items_at
    from emotune.text.transcripts import transcribe_items

    config = resolved(composed)
    settings, data = run_settings(config, ("input", "output", "columns")), experiment_from(config).data
    if not config["output"] or not data.transcriber:
        raise UserError(
            "Usage: emotune transcribe input=PATH output=OUT.csv, or data=NAME data.path=PATH in place of input."
        )
    output = new_file(config["output"], settings.overwrite)
    if config["input"]:
        if output.exists() and output.samefile(config["input"]):
            raise UserError(
                "The output has only emotune's own columns, so it cannot replace the input. Name a new file."
            )
        items = items_at(Path(config["input"]).expanduser(), config["columns"], FIELDS)
    else:
        items = read_corpus(data.corpora[0], data, settings.workspace)
    # Text that is already there may have been corrected by hand.
    clips = inspect_recordings(
        [item if item.text is None else item.having(path=None) for item in items], data.audio, settings.workspace
    )
    heard = {index: (items[index], clip) for index, clip in enumerate(clips) if isinstance(clip, ClipInfo)}
    transcripts = (
        transcribe_items(data.transcriber.pinned(), data.audio, list(heard.values()), settings.workspace)
        if heard
        else []
    )
    rows = [{field: getattr(item, field) for field in FIELDS} for item in items]
    for index, (text, intent) in zip(heard, transcripts, strict=True):
        rows[index] |= {"text": text, "stress_intent": intent}
    for row in rows:
        row["path"] = row["path"] and Path(os.path.relpath(row["path"], output.absolute().parent)).as_posix()
    columns = [
        name
        for name in (*FIELDS, "stress_intent")
        if name in FIELDS[:3] or any(row.get(name) is not None for row in rows)
    ]
    write_csv(output, columns, rows)
    say(f"Wrote {len(rows)} row(s) to {output}")
    faults = [
        (item, s if isinstance(s, AudioError) and s.status == "unreadable" else item.problem)
        for item, s in zip(items, clips, strict=True)
    ]
    if unreadable := [f"  {item.name}: {fault}" for item, fault in faults if fault]:
        raise UserError("\n".join([f"{len(unreadable)} input(s) could not be read, and have no text:", *unreadable]))
