"""`emotune predict`"""

import sys
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from emotune.audio.errors import MAX_RATE, MIN_RATE
from emotune.cli.main import importing
from emotune.cli.options import model_files, new_file, new_table, parse, require_other_than
from emotune.errors import UserError
from emotune.files import print_csv, write_table
from emotune.parallel import start_with_cores
from emotune.settings import Count, Settings
from emotune.terminal import say

LISTED = 20
STANDARD_INPUT = "-"


class Options(Settings, frozen=True):
    """emotune predict model=RUN input=interview.mp4 output=labels.csv
    emotune predict model=RUN text="I cannot take this"

    model=RUN         a run's output folder, or its model/ folder
    input=PATH        a recording, a video, a folder or a manifest
    input=-           a stream on standard input; each utterance's row is printed as it ends
    rate=HZ           for a stream of bare mono 16-bit samples, with no header
    text=WORDS        one text to label, in place of input
    output=OUT.csv    or .tsv, .xlsx, .jsonl; default: standard output. Long recordings also get a TextGrid and a plot
    segment=true      cut every recording at its pauses (false: none; default: those over 30 s)
    channels=separate label each channel of a call as a speaker of its own (default: mix)
    columns.KEY=NAME  a manifest's own name for path, text, speaker, start or end
    codes=true        add an autoencoder's code, a column for each value
    workers=N         default: one for each core
    overwrite=true    replace existing output
    """

    model: str
    input: str | None = None
    rate: Annotated[int, Meta(ge=MIN_RATE, le=MAX_RATE)] | None = None
    text: str | None = None
    output: str | None = None
    segment: bool | None = None
    channels: Literal["mix", "separate"] = "mix"
    columns: dict[str, str] | None = None
    codes: bool = False
    workers: Count | None = None
    overwrite: bool = False


def run(arguments: list[str]) -> None:
    options = parse(Options, arguments)
    if (options.input is None) == (options.text is None):
        raise UserError("Give either input=PATH or text=WORDS.")
    if options.rate and options.input != STANDARD_INPUT:
        raise UserError("rate= describes bare samples on standard input. Leave it out, or give input=-.")
    inputs = [Path(options.input or "."), *model_files(options.model)]
    output = new_table(options.output, options.overwrite, inputs) if options.output else None
    start_with_cores(options.workers)
    with importing():
        from emotune.corpora.item import Item
        from emotune.inference.inputs import items_at
        from emotune.inference.predictor import Predictor

    predictor = Predictor.load(options.model)
    if options.input == STANDARD_INPUT:
        from emotune.cli.stream import label_stream

        label_stream(predictor, output, options.rate, options.segment, options.channels, options.codes)
        return
    items = items_at(Path(options.input).expanduser(), options.columns) if options.input else [Item(text=options.text)]
    if output:
        require_other_than(output, [item.path for item in items if item.path])
    rows = predictor.rows(
        [(item, None) for item in items], options.segment, options.codes, options.workers, options.channels
    )
    if output:
        write_table(output, predictor.columns(rows), rows)
        say(f"Wrote {len(rows)} row(s) to {output}")
        _write_timelines(output, predictor, items, rows, options.overwrite)
    else:
        print_csv(sys.stdout, predictor.columns(rows), rows)
    if unreadable := [f"  {row['name']}: {row['problem']}" for row in rows if row["status"] == "unreadable"]:
        raise UserError(
            "\n".join([f"{len(unreadable)} input(s) could not be read; any others are labelled.", *unreadable[:LISTED]])
        )


def _write_timelines(
    output: Path, predictor: Any, items: list[Any], rows: list[dict[str, Any]], overwrite: bool
) -> None:
    from emotune.audio.reader import header
    from emotune.inference.timeline import Timeline

    recordings = [
        list(own) for _, own in groupby((row for row in rows if row["is_segment"]), lambda row: row["source"])
    ]
    failed = {row["source"] for row in rows if row["status"] == "unreadable"}
    task, inputs = predictor.saved.classifier.task, [item.path for item in items if item.path]
    for number, segments in enumerate(recordings, 1):
        source = segments[0]["source"]
        item, stem = items[source], str(output.with_suffix(""))
        stem += f"_{number}_{item.path.stem}" * (len(recordings) > 1)
        heard_until = 0 if source in failed else item.end or header(item.path).seconds
        timeline = Timeline(segments, item.start or 0, max(heard_until, *(row["end"] for row in segments)))
        timeline.write_textgrid(new_file(f"{stem}.TextGrid", overwrite, inputs))
        timeline.plot(new_file(f"{stem}.png", overwrite, inputs), item.path.name, task)
        say(f"Wrote {stem}.TextGrid and {stem}.png")
