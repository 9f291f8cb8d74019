"""Applying an optimizer's rule to a stack, in which each member keeps its own step count and may sit a step out."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numba import njit
from numba.extending import register_jitable
from torch import Tensor, nn

from emotune.cache import file_fingerprint, fingerprint
from emotune.training.optimizers import BETAS, Optimizer

COMPILE: dict[str, Any] = {"fastmath": {"contract", "nsz", "ninf", "afn"}, "error_model": "numpy"}
UNPENALISED = ("bias", "recurrent", "embedding", "norm")


@cache
def compile_rule(rule: Callable[..., Any]) -> Callable[..., None]:
    """The rule as one pass over the rows of a parameter that have a gradient."""
    register_jitable(**COMPILE)(rule)

    def update(
        weights: Any,
        first: Any,
        second: Any,
        gradient: Any,
        rows: Any,
        per_member: int,
        decay: Any,
        lr: Any,
        corrections: Any,
    ) -> None:
        for index in range(len(rows)):
            row = rows[index]
            one, two = corrections[row // per_member, 0], corrections[row // per_member, 1]
            if one:
                w, g, a, b = weights[row], gradient[index], first[row], second[row]
                for i in range(len(w)):
                    w[i], a[i], b[i] = rule(w[i], g[i] + decay * w[i], a[i], b[i], lr, one, two)

    # numba names its cache file after the function, and watches only this source file for changes.
    update.__qualname__ = f"update_{fingerprint(rule.__qualname__, file_fingerprint(Path(inspect.getfile(rule))))}"
    compiled: Callable[..., None] = njit(cache=True, **COMPILE)(update)
    return compiled


class Stepper:
    def __init__(
        self, network: nn.Module, members: int, optimizer: Optimizer, l2: float, compiled: bool = True
    ) -> None:
        named = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
        self.parameters = list(named.values())
        # L2 adds l2 * sum(w^2) over kernels to the loss, as Keras's kernel_regularizer does.
        self.decays = [np.float32(0 if any(part in name for part in UNPENALISED) else 2 * l2) for name in named]
        self.slots = [(torch.full_like(p, optimizer.first_slot), torch.zeros_like(p)) for p in self.parameters]
        self.counts = np.zeros(members)
        self.rule = optimizer.rule
        self.is_compiled = compiled and self.parameters[0].is_cpu
        self._members = np.arange(members)
        self._views = [self._rows(index, members) for index in range(len(named))]

    def step(self, gradients: Sequence[Tensor | None], active: np.ndarray, lr: float) -> None:
        self.counts += active
        # Zero marks a member that sits this step out.
        corrections = (active[:, None] / (1 - np.power(BETAS, self.counts.clip(1)[:, None]))).astype(np.float32)
        members, rate = len(active), np.float32(lr)
        update: Callable[..., None] = compile_rule(self.rule) if self.is_compiled else self._update_tensors
        factors = corrections if self.is_compiled else torch.from_numpy(corrections).to(self.parameters[0].device)
        for index, gradient in enumerate(gradients):
            if gradient is None:
                continue
            if not gradient.is_sparse:
                dense = self._native(gradient).reshape(members, -1)
                update(*self._views[index], dense, self._members, 1, self.decays[index], rate, factors)
                continue
            gradient = gradient.coalesce()
            places = self._native(gradient.indices())
            per_member = gradient.shape[len(places) - 1]  # a stack's embedding has two sparse dimensions, torch's one
            rows = places[0] * per_member + places[1] if len(places) == 2 else places[0]
            views = self._rows(index, members * per_member)
            update(*views, self._native(gradient.values()), rows, per_member, self.decays[index], rate, factors)

    def _native(self, tensor: Tensor) -> Any:
        return tensor.contiguous().numpy() if self.is_compiled else tensor

    def _rows(self, index: int, count: int) -> list[Any]:
        return [self._native(t.detach().view(count, -1)) for t in (self.parameters[index], *self.slots[index])]

    def _update_tensors(
        self,
        w: Tensor,
        a: Tensor,
        b: Tensor,
        g: Tensor,
        rows: Any,
        per_member: int,
        decay: Any,
        lr: Any,
        corrections: Tensor,
    ) -> None:
        rows = slice(None) if rows is self._members else rows
        one, two = corrections[rows if isinstance(rows, slice) else rows // per_member].split(1, 1)
        old = w[rows], a[rows], b[rows]
        new = self.rule(old[0], g + float(decay) * old[0], old[1], old[2], float(lr), one, two)
        for target, before, after in zip((w, a, b), old, new, strict=True):
            target[rows] = torch.where(one > 0, after, before)
