"""`emotune export`"""

import os
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Literal

from emotune.cli.main import importing
from emotune.cli.options import model_files, new_file, parse, require_other_than
from emotune.errors import UserError
from emotune.files import atomic, write_text
from emotune.settings import Settings
from emotune.terminal import say


class Options(Settings, frozen=True):
    """emotune export model=RUN input=audio output=OUT.onnx

    model=RUN        a run's output folder, or its model/ folder
    input=audio      the graph takes samples, and needs only onnxruntime
    input=text       it takes a text's token numbers; tokenizer.json is written beside it
    input=features   the default: it takes one window's features, from any feature set
    precision=int8   or float32, for the encoder. Default: int8 if the model itself runs so
    check=PATH       compare with predict on this folder or manifest. Default: on made-up speech or text
    output=OUT.onnx  default: RUN/model.onnx
    overwrite=true   replace an existing file
    """

    model: str
    input: Literal["features", "audio", "text"] = "features"
    precision: Literal["auto", "float32", "int8"] = "auto"
    check: str | None = None
    output: str | None = None
    overwrite: bool = False


def run(arguments: list[str]) -> None:
    options = parse(Options, arguments)
    if options.input == "features" and (options.precision != "auto" or options.check):
        raise UserError("precision= and check= are for a graph that holds the features. Add input=audio or input=text.")
    inputs = [*model_files(options.model), Path(options.check or ".")]
    output = new_file(options.output or str(Path(options.model, "model.onnx")), options.overwrite, inputs)
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise UserError('Export needs onnx and onnxruntime. In the checkout, run pip install ".[export]".')
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    with importing():
        from emotune.inference.export import export_network, export_whole
        from emotune.inference.inputs import items_at
        from emotune.inference.predictor import Predictor

    predictor = Predictor.load(options.model)
    if options.input == "text" and predictor.reads_audio:
        raise UserError("This model reads speech. Export it with input=audio.")
    if options.input == "audio" and not predictor.reads_audio:
        say("This model reads text, so its graph takes token numbers, as with input=text.")
    items = items_at(Path(options.check).expanduser()) if options.check else []
    require_other_than(output, [item.path for item in items if item.path])
    is_whole = options.input != "features"
    export = export_whole(predictor, options.precision, items) if is_whole else export_network(predictor)
    beside = {output.with_name(name): text for name, text in export.tokenizers.items()}
    for path, text in beside.items():
        if path == output:
            raise UserError(f"{path.name} is the tokenizer's name. End output= in .onnx.")
        if not (path.is_file() and path.read_bytes() == text.encode()):
            new_file(str(path), options.overwrite, inputs)
    with atomic(output) as scratch:
        scratch.write_bytes(export.content)
        for path, text in beside.items():
            write_text(path, text)
    differences = export.differences
    labels = f", and {export.changed_labels} label(s) differ" if predictor.saved.classifier.task.chooses else ""
    print(
        f"Wrote {' and '.join(map(str, [output, *beside]))} ({len(export.content) / 1e6:.1f} MB). "
        f"On {len(differences)} inputs onnxruntime agrees with predict to {differences.max():.0e} "
        f"(median {median(differences):.0e}){labels}."
    )
