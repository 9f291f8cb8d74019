"""Speech and text together."""

from typing import Any

from emotune.errors import UserError
from emotune.features.feature_set import FeatureSet
from emotune.models.model import Model


class Fusion(Model, frozen=True):
    """Late fusion: validation data weighs the halves, so one with no signal gets no say and a missing one adds zero."""

    speech: Any
    text: Any
    text_features: Any

    def branches(self, features: FeatureSet) -> list[tuple[FeatureSet, Model]]:
        if (features.source, self.text_features.source) != ("audio", "text"):
            raise UserError(
                "model=fusion needs speech `features` and text `model.text_features`. Try features=acoustic204."
            )
        return [(features, self.speech), (self.text_features, self.text)]
