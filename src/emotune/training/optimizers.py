"""Table III's six optimizers, with Keras's constants, and any of torch's.

Each rule is plain arithmetic on a weight `w`, its gradient `g`, two slots, the rate and Adam's two bias corrections.
That lets one definition run on whole tensors and, compiled, on single numbers.
"""

import math
from typing import Any, ClassVar, Literal

import numpy as np

from emotune.settings import Positive, Settings
from emotune.training.components import Component

f32 = np.float32
EPSILON, ROOT = f32(1e-7), f32(0.5)
BETAS = 0.9, 0.999
Update = tuple[Any, Any, Any]


class Optimizer(Settings, frozen=True):
    lr: Positive
    schedule: Literal["constant", "cosine", "one_cycle"]

    first_slot: ClassVar[float] = 0.0
    """The first slot's starting value. The second starts at zero."""

    @staticmethod
    def rule(w: Any, g: Any, a: Any, b: Any, lr: Any, first: Any, second: Any) -> Update:
        raise NotImplementedError

    @property
    def needs_trainer(self) -> bool:
        """One cycle is counted in steps, and the members of a stack take different numbers of them."""
        return self.schedule == "one_cycle"

    def decay(self, epoch: int, epochs: int) -> float:
        """The share of `lr` that an epoch runs at, under the schedules that go by epochs."""
        return (1 + math.cos(math.pi * epoch / epochs)) / 2 if self.schedule == "cosine" else 1.0


class TorchOptimizer(Optimizer, frozen=True):
    """A subclass of torch.optim.Optimizer in the place of a rule."""

    component: Component

    @property
    def needs_trainer(self) -> bool:
        return True


class SGD(Optimizer, frozen=True):
    @staticmethod
    def rule(w: Any, g: Any, a: Any, b: Any, lr: Any, first: Any, second: Any) -> Update:
        return w - lr * g, a, b


class Adam(Optimizer, frozen=True):
    @staticmethod
    def rule(w: Any, g: Any, a: Any, b: Any, lr: Any, first: Any, second: Any) -> Update:
        a = a + (g - a) * f32(0.1)
        b = b + (g * g - b) * f32(0.001)
        # Epsilon comes before the bias correction, unlike in torch.
        return w - lr * first / second**ROOT * a / (b**ROOT + EPSILON), a, b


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
    """FTRL-proximal (McMahan et al. 2013) with l1, l2 and beta at zero, centred on the initial weights.

    Each step's proximal term is then 1 / rate less the sum of the earlier ones, and the sum `z` is a function of the
    weight, which leaves this update. Keras's starts `z` at zero and scales all of it by the current rate, so its first
    step discards the initial weights and a falling rate shrinks them to nothing.
    """

    first_slot: ClassVar[float] = 1e-6

    @staticmethod
    def rule(w: Any, g: Any, a: Any, b: Any, lr: Any, first: Any, second: Any) -> Update:
        a = a + g * g
        return w - lr * g / a**ROOT, a, b
