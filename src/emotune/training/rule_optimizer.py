"""A torch optimizer that applies a rule. In a stack, each member keeps its own step count and may sit a step out."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numba import njit
from numba.extending import register_jitable
from torch import Tensor

from emotune.cache import file_fingerprint, fingerprint
from emotune.training.optimizers import BETAS, Optimizer

COMPILE: dict[str, Any] = {"fastmath": {"contract", "nsz", "ninf", "afn"}, "error_model": "numpy"}
ONE_MEMBER = np.ones(1, bool)


class RuleOptimizer(torch.optim.Optimizer):
    """`l2` gives weights whose penalty joins the gradient here, which saves a pass over them.

    Of `tables`, as of any parameter with a sparse gradient, a step moves only the rows that have a gradient.
    """

    # Torch wraps this to hide it from its compiler, and imports the compiler to do so, which takes seconds.
    add_param_group = inspect.unwrap(torch.optim.Optimizer.add_param_group)

    def __init__(
        self,
        parameters: Iterable[Tensor] | Iterable[dict[str, Any]],
        settings: Optimizer,
        l2: Mapping[Tensor, float] | None = None,
        tables: Collection[Tensor] = (),
        compiled: bool = True,
    ) -> None:
        super().__init__(parameters, {"lr": settings.lr, "steps": 0})
        self.settings, self.l2, self.tables, self.compiled = settings, l2 or {}, set(tables), compiled
        self._views: dict[Tensor, list[Any]] = {}

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            self._views.clear()  # a callback or a checkpoint may have replaced the tensors
            gradients = [
                p.grad.to_sparse(p.dim() - 1) if p.grad is not None and p in self.tables else p.grad
                for p in group["params"]
            ]
            self.update(group, gradients, ONE_MEMBER)
        return loss

    def update(self, group: dict[str, Any], gradients: Sequence[Tensor | None], active: np.ndarray) -> None:
        """One step of the members that are `active`, from a gradient for each of the group's parameters."""
        steps = active + group["steps"]
        group["steps"] = steps.tolist()
        # Zero marks a member that sits this step out.
        corrections: Any = (active[:, None] / (1 - np.power(BETAS, steps.clip(1)[:, None]))).astype(np.float32)
        members, rate, first = len(active), np.float32(group["lr"]), group["params"][0]
        native: Callable[[Tensor], Any]
        if self.compiled and first.is_cpu and first.dtype == torch.float32:
            update, native, everyone = compile_rule(self.settings.rule), _array, np.arange(members)
        else:
            update, native, everyone = partial(_update_tensors, self.settings.rule), Tensor.detach, None
            corrections = torch.from_numpy(corrections).to(first.device)
        for parameter, gradient in zip(group["params"], gradients, strict=True):
            if gradient is None:
                continue
            rows: Any = everyone
            per_member = 1
            if gradient.is_sparse:
                gradient = gradient.coalesce()
                places = native(gradient.indices())  # a stack's embedding has two sparse dimensions, torch's one
                per_member = gradient.shape[len(places) - 1]
                rows = places[0] * per_member + places[1] if len(places) == 2 else places[0]
                values = native(gradient.values())
            else:
                values = native(gradient).reshape(members, -1)
            if (views := self._views.get(parameter)) is None:
                tensors = parameter.detach(), *self.slots(parameter)
                views = [native(tensor.view(members * per_member, -1)) for tensor in tensors]
                views = self._views[parameter] = [*views, np.float32(2 * self.l2.get(parameter, 0))]
            update(*views, values, rows, per_member, rate, corrections)

    def slots(self, parameter: Tensor) -> tuple[Tensor, Tensor]:
        if not (state := self.state[parameter]):
            state.update(a=torch.full_like(parameter, self.settings.first_slot), b=torch.zeros_like(parameter))
        return state["a"], state["b"]


def _array(tensor: Tensor) -> Any:
    return tensor.contiguous().numpy()


@cache
def compile_rule(rule: Callable[..., Any]) -> Callable[..., None]:
    """The rule as one pass over the rows of a parameter that have a gradient."""
    register_jitable(**COMPILE)(rule)

    def update(
        weights: Any,
        first: Any,
        second: Any,
        decay: Any,
        gradient: Any,
        rows: Any,
        per_member: int,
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

    source = Path(rule.__code__.co_filename)
    if has_file := source.is_file():  # a notebook's cell has none
        # numba names its cache file after the function, and watches only this source file for changes.
        update.__qualname__ = f"update_{fingerprint(rule.__qualname__, file_fingerprint(source))}"
    compiled: Callable[..., None] = njit(cache=has_file, **COMPILE)(update)
    return compiled


def _update_tensors(
    rule: Callable[..., Any],
    w: Tensor,
    a: Tensor,
    b: Tensor,
    decay: Any,
    g: Tensor,
    rows: Any,
    per_member: int,
    lr: Any,
    corrections: Tensor,
) -> None:
    """As the compiled pass, with torch's operators. `rows` is None for all of them."""
    one, two = (corrections if rows is None else corrections[rows // per_member]).split(1, 1)
    rows = slice(None) if rows is None else rows
    old = w[rows], a[rows], b[rows]
    new = rule(old[0], g + float(decay) * old[0], old[1], old[2], float(lr), one, two)
    for target, before, after in zip((w, a, b), old, new, strict=True):
        target[rows] = torch.where(one > 0, after, before).to(target.dtype)
