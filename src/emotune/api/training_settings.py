"""From a config's trainer, callbacks, optimizer, LightningModule and batch keys to `TrainingSettings`."""

from collections.abc import Mapping
from typing import Any

import torch

from emotune.errors import UserError
from emotune.models.model import Model, NeuralModel
from emotune.report.tracking import Tracker
from emotune.settings import TARGET, build
from emotune.training.components import Component
from emotune.training.isolation import isolated
from emotune.training.optimizers import Optimizer, TorchOptimizer
from emotune.training.setup import BatchSettings, TrainerSettings, TrainingSettings


def training_settings(config: dict[str, Any]) -> TrainingSettings:
    own, arguments = _split(config["trainer"], TrainerSettings.__struct_fields__)
    callbacks, model = config["callbacks"] or {}, build(Model, config["model"], "model")
    module = config["lightning_module"] or (model.lightning_module and {TARGET: model.lightning_module})
    if any(part.lightning_module for part in model.parts()[1:]):
        raise UserError("A fine-tuned encoder cannot be part of another model. Make it an entry of `ensemble`.")
    if not isinstance(callbacks, Mapping):
        raise UserError("callbacks must have a name for each. Write +callbacks.NAME._target_=CLASS.")
    settings = TrainingSettings(
        build(TrainerSettings, own, "trainer"),
        build(BatchSettings, _split(config["data"], BatchSettings.__struct_fields__)[0], "data"),
        _optimizer(config["optimizer"]),
        arguments,
        tuple(Component.of(spec, f"callbacks.{name}") for name, spec in callbacks.items() if spec is not None),
        Component.of(module, "lightning_module") if module else None,
        build(Tracker, config["logger"], "logger").needs_trainer,
    )
    if settings.needs_trainer:
        with isolated():
            from emotune.training.trainer_loop import check

            check(settings, model)
    if settings.loop == "trainer":
        _require_effect(settings, model)
    return settings


def _split(spec: Mapping[str, Any], keys: tuple[str, ...]) -> tuple[dict[str, Any], dict[str, Any]]:
    return {k: v for k, v in spec.items() if k in keys}, {k: v for k, v in spec.items() if k not in keys}


def _optimizer(spec: Mapping[str, Any]) -> Optimizer:
    found = Component.of(spec, "optimizer").locate()
    if not (isinstance(found, type) and issubclass(found, torch.optim.Optimizer)):
        return build(Optimizer, spec, "optimizer")
    if issubclass(found, torch.optim.SparseAdam):
        raise UserError("SparseAdam cannot train dense layers. optimizer=adam also updates only the embeddings in use.")
    shared, own = _split(spec, Optimizer.__struct_fields__)
    own.pop("_partial_", None)  # Hydra's way to say that the parameters come later, as they always do here
    component, rate = Component.of(own, "optimizer"), build(Optimizer, shared, "optimizer")
    component.require(torch.optim.Optimizer, "parameters")
    return TorchOptimizer(rate.lr, rate.schedule, component)


def _require_effect(settings: TrainingSettings, model: Model) -> None:
    optimizer = settings.optimizer
    on_network = {
        "lightning_module": settings.module,
        f"optimizer.{TARGET if isinstance(optimizer, TorchOptimizer) else 'schedule'}": optimizer.needs_trainer,
    }
    on_epochs = dict.fromkeys((f"trainer.{name}" for name in settings.trainer_arguments), True)
    on_epochs |= {"callbacks": bool(settings.callbacks), "logger": settings.logger_needs_trainer}
    has_network = any(isinstance(part, NeuralModel) for part in model.parts())
    idle = ({} if has_network else on_network) | ({} if model.has_epochs else on_epochs)
    if names := [name for name, is_set in idle.items() if is_set]:
        raise UserError(
            f"{', '.join(names)} would have no effect: this model's classifier is solved directly, not trained in "
            "epochs. Leave that out, or choose a network such as model=bilstm_cnn."
        )
