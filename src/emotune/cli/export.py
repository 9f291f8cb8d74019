"""`emotune export`"""

from pathlib import Path

from emotune.cli.options import model_files, new_file, parse
from emotune.settings import Settings


class Options(Settings, frozen=True):
    """emotune export model=RUN output=OUT.onnx

    model=RUN        a run's output folder, or its model/ folder
    output=OUT.onnx  default: RUN/model.onnx
    overwrite=true   replace an existing file
    """

    model: str
    output: str | None = None
    overwrite: bool = False


def run(arguments: list[str]) -> None:
    options = parse(Options, arguments)
    output = new_file(
        options.output or str(Path(options.model, "model.onnx")), options.overwrite, model_files(options.model)
    )
    from emotune.inference.export import export_onnx
    from emotune.inference.saved_model import SavedModel

    difference = export_onnx(SavedModel.load(Path(options.model).expanduser()).classifier, output)
    print(f"Wrote {output}. onnxruntime agrees with torch to {difference:.0e}.")
