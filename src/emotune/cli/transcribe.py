"""`emotune transcribe`"""

import os
from pathlib import Path

from omegaconf import DictConfig

from emotune.api.overrides import Arguments
from emotune.cli.hydra_app import run_app
from emotune.cli.main import plain_errors
from emotune.cli.options import new_table, require_other_than
from emotune.errors import UserError
from emotune.files import write_table
from emotune.terminal import say

USAGE = """\
emotune transcribe input=recordings output=clips.csv
emotune transcribe data=folders data.path=clips output=clips.csv transcriber.language=en

Writes a manifest with transcripts.

input=PATH                      a recording, a folder or a manifest; rows that have text keep it
columns.KEY=NAME                a manifest's own name for a column
data=NAME data.path=PATH        a corpus in place of input, with its labels and speakers
transcriber.language=de         default: detected for each clip
transcriber.weights.name=NAME   a Whisper model on the hub, or a folder
transcriber=witai               send the audio to wit.ai (needs WIT_AI_TOKEN)
overwrite=true                  replace an existing file"""


def run(arguments: list[str]) -> None:
    run_app("transcribe", transcribe, Arguments.parse(arguments), USAGE)


@plain_errors()
def transcribe(composed: DictConfig) -> None:
    from emotune.api.config import experiment_from, input_paths, resolved, run_settings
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
    output = new_table(config["output"], settings.overwrite, [Path(config["input"] or "."), *input_paths(config)])
    if config["input"]:
        items = items_at(Path(config["input"]).expanduser(), config["columns"], FIELDS)
    else:
        items = read_corpus(data.corpora[0], data, settings.workspace)
    require_other_than(output, [item.path for item in items if item.path])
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
    rows = [dict(item.columns) | {field: getattr(item, field) for field in FIELDS} for item in items]
    for index, (text, intent) in zip(heard, transcripts, strict=True):
        rows[index] |= {"text": text, "stress_intent": intent}
    for row in rows:
        row["path"] = row["path"] and Path(os.path.relpath(row["path"], output.absolute().parent)).as_posix()
    columns = [
        name
        for name in dict.fromkeys([*FIELDS, "stress_intent", *(name for row in rows for name in row)])
        if name in FIELDS[:3] or any(row.get(name) is not None for row in rows)
    ]
    write_table(output, columns, rows)
    say(f"Wrote {len(rows)} row(s) to {output}")
    faults = [
        (item, s if isinstance(s, AudioError) and s.status == "unreadable" else item.problem)
        for item, s in zip(items, clips, strict=True)
    ]
    if unreadable := [f"  {item.name}: {fault}" for item, fault in faults if fault]:
        raise UserError("\n".join([f"{len(unreadable)} input(s) could not be read, and have no text:", *unreadable]))
