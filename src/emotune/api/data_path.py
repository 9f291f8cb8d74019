"""Working out how to read a path that comes with no `data=NAME`."""

from collections.abc import Sequence
from pathlib import Path

from emotune.api.composition import Composer
from emotune.api.overrides import literal, value_of
from emotune.terminal import say


def with_reader(overrides: Sequence[str], compose: Composer) -> list[str]:
    """This must come before composition, because each reader has keys of its own."""
    keys = [override.lstrip("+").partition("=")[0] for override in overrides]
    given = {
        key.removeprefix("data."): value_of(o) for key, o in zip(keys, overrides, strict=True) if "data." in key[:5]
    }
    if "data" in keys or not isinstance(path := given.pop("path", None), str):
        return list(overrides)
    presets = [override for key, override in zip(keys, overrides, strict=True) if key == "experiment"]
    choices = compose([preset.partition(",")[0] for preset in presets]).hydra.runtime.choices
    if choices.get("data") != "demo":  # a preset or a stored config has chosen
        return list(overrides)
    from emotune.corpora.recognition import recognise

    found = recognise(Path(path).expanduser(), given)
    say(found.how)
    return [
        f"data={found.option}",
        *["scenario=auto"] * (choices.get("scenario") == "default"),
        *(f"++data.{key}={literal(value)}" for key, value in ({"path": path} | found.overrides).items()),
        *(override for key, override in zip(keys, overrides, strict=True) if key != "data.path"),
    ]
