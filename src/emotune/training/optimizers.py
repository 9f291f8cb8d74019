"""Table III's six optimizers, with Keras's constants.

Each rule is plain arithmetic on a weight `w`, its gradient `g`, two slots, the rate and Adam's two bias corrections.
That lets one definition run on whole tensors and, compiled, on single numbers.
"""

from typing import Any, ClassVar, Literal

import numpy as np

from emotune.settings import Positive, Settings

f32 = np.float32
EPSILON, ROOT = f32(1e-7), f32(0.5)
BETAS = 0.9, 0.999
Update = tuple[Any, Any, Any]


class Optimizer(Settings, frozen=True):
    lr: Positive
    schedule: Literal["constant", "cosine"] = "constant"

    first_slot: ClassVar[float] = 0.0
    """The first slot's starting value. The second starts at zero."""

    @staticmethod
    def rule(w: Any, g: Any, a: Any, b: Any, lr: Any, first: Any, second: Any) -> Update:
        raise NotImplementedError

    def rate(self, epoch: int, epochs: int) -> float:
        return self.lr * ((1 + np.cos(np.pi * epoch / epochs)) / 2 if self.schedule == "cosine" else 1)


class SGD(Optimizer, frozen=True):
    @staticmethod
    def rule(w: Any, g: Any, a: Any, b: Any, lr: Any, first: Any, second: Any) -> Update:
        return w - lr * g, a, b


class Adam(Optimizer, frozen=True):
    @staticmethod
    def rule(w: Any, g: Any, a: Any, b: Any, lr: Any, first: Any, second: Any) -> Update:
        a = a + (g - a) * f32(0.1)
        b = b + (g * g - b) * f32(0.001)
        return w - lr * first * a / ((b * second) ** ROOT + EPSILON), a, b


class RMSprop(Optimizer, frozen=True):
    @staticmethod
    def rule(w: Any, g: Any, a: Any, b: Any, lr: Any, first: Any, second: Any) -> Update:
        a = a + (g * g - a) * f32(0.1)
        return w - lr * g / (a + EPSILON) ** ROOT, a, b


class Adagrad(Optimizer, frozen=True):
    first_slot: ClassVar[float] = 0.1

    @staticmethod
    def rule(w: Any, g: Any, a: Any, b: Any, lr: Any, first: Any, second: Any) -> Update:
        a = a + g * g
        return w - lr * g / (a + EPSILON) ** ROOT, a, b


class Adadelta(Optimizer, frozen=True):
    @staticmethod
    def rule(w: Any, g: Any, a: Any, b: Any, lr: Any, first: Any, second: Any) -> Update:
        a = a + (g * g - a) * f32(0.05)
        change = g * ((b + EPSILON) / (a + EPSILON)) ** ROOT
        return w - lr * change, a, b + (change * change - b) * f32(0.05)


class Ftrl(Optimizer, frozen=True):
    """FTRL-proximal (McMahan et al. 2013) with l1, l2 and beta at zero, as Keras has them."""

    first_slot: ClassVar[float] = 0.1

    @staticmethod
    def rule(w: Any, g: Any, a: Any, b: Any, lr: Any, first: Any, second: Any) -> Update:
        grown = a + g * g
        # sqrt(grown) - sqrt(a), in a form that does not cancel to zero in float32.
        b = b + g - g * g / (grown**ROOT + a**ROOT) * w / lr
        return -b * lr / grown**ROOT, grown, b
