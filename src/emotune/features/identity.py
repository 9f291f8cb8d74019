"""What a feature set's cached values are keyed by."""

import inspect
from pathlib import Path
from typing import Any

from emotune.cache import file_fingerprint
from emotune.features.feature_set import FeatureSet
from emotune.settings import describe


def feature_identity(features: FeatureSet) -> list[Any]:
    parts = (getattr(features, name) for name in features.__struct_fields__)
    nested = [feature_identity(part) for part in parts if isinstance(part, FeatureSet)]
    kinds = [kind for kind in type(features).__mro__ if issubclass(kind, FeatureSet) and kind is not FeatureSet]
    return [describe(features), [file_fingerprint(Path(inspect.getfile(kind))) for kind in kinds], nested]
