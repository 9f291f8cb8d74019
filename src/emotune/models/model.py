"""What a model provides. `training` fits each kind."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from msgspec import structs
from torch import Tensor, nn

from emotune.errors import UserError
from emotune.features.feature_set import FeatureSet, Layout
from emotune.models.preprocessors import Preprocessor, preprocessor_for
from emotune.settings import NonNegative, Rate, Settings
from emotune.tasks.losses import Loss

State = dict[str, Tensor]


class Model(Settings, frozen=True):
    stackable: ClassVar[bool] = False
    """Whether the body's inputs, outputs, parameters and buffers all have a leading dimension of members."""

    refits: ClassVar[bool] = False
    """Whether the validated fits give way to one fit on all the development data, instead of forming an ensemble."""

    shares_work: ClassVar[bool] = False
    """Whether folds of the same development data have a costly stage in common."""

    uses_threads: ClassVar[bool] = False
    """Whether a fit is so large that the folds take turns, each on all the cores."""

    lightning_module: ClassVar[str | None] = None
    """The subclass of NetworkModule that it needs, if any. It is a name, since prediction imports no Lightning."""

    features_for_text: ClassVar[str] = "bigram"
    """The option of `features` for data without recordings."""

    @property
    def has_epochs(self) -> bool:
        """Whether any of it is trained by gradient descent."""
        return any(part.has_epochs for part in self.parts()[1:])

    def parts(self) -> list["Model"]:
        """This model and those inside it."""
        inner = (value for value in structs.astuple(self) if isinstance(value, Model))
        return [self, *(part for model in inner for part in model.parts())]

    def branches(self, features: FeatureSet) -> list[tuple[FeatureSet, "Model"]]:
        """The models to fit, each on its features. Calibration weighs their logits into one answer."""
        return [(features, self)]

    def preprocessor(self, layout: Layout) -> Preprocessor:
        return preprocessor_for(layout)

    def body(self, layout: Layout, width: int, classes: int) -> nn.Module:
        """A module from features (batch, steps, columns) and lengths (batch) to logits (batch, classes).

        `width` is the number of columns or, for tokens, the size of the vocabulary.
        """
        raise NotImplementedError


class NeuralModel(Model, frozen=True, kw_only=True):
    """Trained by gradient descent."""

    loss: Loss = "categorical_crossentropy"
    l2: NonNegative = 0.0
    label_smoothing: Rate = 0.0
    mixup: NonNegative = 0.0
    """Train on blends of two examples, in shares drawn from Beta(mixup, mixup). It applies to vectors only."""

    @property
    def has_epochs(self) -> bool:
        return True


class SolvedModel(Model, frozen=True):
    """Solved directly, for several values of C, the inverse strength of regularisation."""

    refits: ClassVar[bool] = True

    def row_budget(self, layout: Layout) -> float:
        """Beyond this many training rows, only a sample of the augmented copies is used."""
        return math.inf

    def candidates(self, layout: Layout) -> Sequence[float]:
        raise NotImplementedError

    def solve(self, matrix: Any, labels: np.ndarray, weights: np.ndarray, classes: int, cs: Sequence[float]) -> State:
        """From a dense or sparse matrix of pooled features, a body's state with the logits of each C side by side."""
        raise NotImplementedError

    def regress(self, matrix: Any, targets: np.ndarray, weights: np.ndarray, cs: Sequence[float]) -> State:
        """As `solve`, for targets (rows, outputs) that are numbers, with NaN for a gap."""
        raise UserError(f"{type(self).__name__} cannot fit ratings. Give it a `regress` method, or use model=linear.")
