"""Working out how to read a path that comes with no `data=NAME`."""

import re
from collections.abc import Sequence
from pathlib import Path

from emotune.api.composition import Composer
from emotune.api.overrides import literal, value_of
from emotune.errors import UserError
from emotune.terminal import say


class Unrecognised(UserError):
    pass


def with_reader(overrides: Sequence[str], compose: Composer, *, needs_labels: bool = True) -> list[str]:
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

    is_rated = "scenario.targets" in keys or any(re.fullmatch(r"scenario='?ratings'?", own) for own in overrides)
    try:
        found = recognise(Path(path), given, "ratings" if is_rated else "labels" if needs_labels else "nothing")
    except UserError as error:
        raise Unrecognised(*error.args) from None
    say(found.how)
    return [
        f"data={found.option}",
        *["scenario=auto"] * (choices.get("scenario") == "default"),
        *(f"++data.{key}={literal(value)}" for key, value in ({"path": path} | found.overrides).items()),
        *(override for key, override in zip(keys, overrides, strict=True) if key != "data.path"),
    ]
