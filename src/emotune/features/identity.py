"""What a feature set's cached values are keyed by."""

from collections.abc import Iterator
from typing import Any

from emotune.code_identity import code_identity
from emotune.features.feature_set import FeatureSet
from emotune.settings import Settings, describe

# Extraction imports these to list the items and to hold the results. No value passes through them.
AROUND_EXTRACTION = ("emotune.corpora", "emotune.features.examples", "emotune.features.identity")


def feature_identity(features: FeatureSet) -> list[Any]:
    unused = AROUND_EXTRACTION if features.source == "audio" else (*AROUND_EXTRACTION, "emotune.audio")
    preparation = code_identity("emotune.features.extraction", ignoring=unused)
    return [describe(features), code_identity(*_classes(features)), preparation]


def _classes(value: Any) -> Iterator[type]:
    """Of some settings, and of all the settings inside them."""
    if isinstance(value, Settings):
        yield type(value)
        value = [getattr(value, name) for name in value.__struct_fields__]
    if isinstance(value, list | tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _classes(part)
