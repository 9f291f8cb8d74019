"""The LightningModule of `model=finetune`: pretrained layers, a solved head to start from, and layer-wise rates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Trainer
from torch import Tensor

from emotune.features.architecture import layer_weights
from emotune.features.examples import Examples
from emotune.features.feature_set import Layout
from emotune.features.frozen_states import padding_summary
from emotune.models.finetune import Finetune, TopLayers
from emotune.models.model import State
from emotune.models.network import STEPS_PER_BATCH
from emotune.terminal import say
from emotune.training.module import NetworkModule
from emotune.training.setup import TrainingFold, TrainingSetup

# The probe costs a forward pass, and only has to give the head a start.
PROBED_ROWS, PROBE_ITERATIONS = 1200, 40
ADAPTED = ["query", "key", "value", "merge", "expand", "contract"]


class FinetuneModule(NetworkModule):
    model: Finetune

    def __init__(self, model: Finetune, setup: TrainingSetup, folds: Sequence[TrainingFold]) -> None:
        super().__init__(model, setup, folds)
        encoder = model.encoder.pinned()
        for layer, number in zip(self.body.layers, model.numbers, strict=True):
            padding = {"padding": padding_summary(encoder, number)} if layer.padding_worth else {}
            layer.load_state_dict(layer_weights(encoder, number) | padding)
        if model.lora_rank:
            import peft

            adapters = peft.LoraConfig(r=model.lora_rank, lora_alpha=2 * model.lora_rank, target_modules=ADAPTED)
            peft.inject_adapter_in_model(adapters, self.body.layers)

    @property
    def body(self) -> TopLayers:
        return self.network.body  # type: ignore[return-value]

    def trainer_defaults(self) -> dict[str, Any]:
        if self.training_setup.settings.trainer.accelerator == "gpu":
            precision = "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
        else:  # without these instructions bfloat16 is emulated, and slower than float32
            is_native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
            precision = "bf16-mixed" if is_native else "32-true"
        return {"precision": precision, "gradient_clip_val": 1.0}

    def parameter_groups(self) -> list[dict[str, Any]]:
        rates = {layer: self.lr * self.model.layer_decay**depth for depth, layer in enumerate(self.body.layers[::-1])}
        rates[self.body.head] = self.model.head_lr
        return [
            {"params": [weights for weights in part.parameters() if weights.requires_grad], "lr": rate}
            for part, rate in rates.items()
        ]

    def start(self, trainer: Trainer) -> None:
        """Solves a linear probe as the head. A random one would send noise down and spoil the pretrained layers."""
        setup, fold, body = self.training_setup, self.folds[0], self.body
        rows = np.random.default_rng(fold.seed).permutation(setup.examples.rows_of(fold.train, training=True))
        rows = rows[:PROBED_ROWS][np.argsort(-setup.examples.lengths[rows[:PROBED_ROWS]], kind="stable")]
        device = trainer.strategy.root_device
        with torch.no_grad(), trainer.precision_plugin.forward_context():
            pooled = self._pooled(rows, device)
        layout, places = Layout("vector", {"pooled": body.scaler.width}), range(len(rows))
        body.scaler.fit(Examples.pack(layout, list(pooled[:, None].cpu().numpy()), places), np.array(places))
        items = setup.examples.item[rows]
        targets, weights = setup.targets(items, self.model.label_smoothing), setup.training_weights(items)
        self._solve_head(body.scaled(pooled), *(torch.from_numpy(own).to(pooled) for own in (targets, weights)))

    def _pooled(self, rows: np.ndarray, device: torch.device) -> Tensor:
        """Of rows in descending order of length."""
        examples, body, batches, done = self.training_setup.examples, self.body.to(device).eval(), [], 0
        while done < len(rows):
            batch = rows[done : done + max(1, STEPS_PER_BATCH // 4 // examples.lengths[rows[done]])]
            batches.append(body.pooled(*(part.to(device) for part in examples.padded(batch))))
            done += len(batch)
        body.train()
        return torch.cat(batches).float()

    def _solve_head(self, inputs: Tensor, targets: Tensor, weights: Tensor) -> None:
        """Under the task's own loss, so that it serves classes and ratings alike."""
        head = self.body.head
        for parameter in head.parameters():
            torch.nn.init.zeros_(parameter)
        solver = torch.optim.LBFGS(head.parameters(), max_iter=PROBE_ITERATIONS, line_search_fn="strong_wolfe")

        def objective() -> Tensor:
            solver.zero_grad()
            losses = self.criterion(head(inputs)[None], targets[None])
            loss = (losses * weights).sum() + head.weight.square().sum() / (2 * self.model.probe_c)
            loss.backward()
            return loss

        solver.step(objective)
        solver.zero_grad()

    def on_train_epoch_end(self) -> None:
        """An epoch can take minutes, so each is reported, except in a search's trials."""
        setup, trainer = self.training_setup, self.trainer
        if setup.runtime.loggers and trainer.is_global_zero:
            values = ", ".join(f"{name} {value:.3f}" for name, value in sorted(trainer.callback_metrics.items()))
            say(f"{self.folds[0].name}, epoch {self.current_epoch + 1} of {trainer.max_epochs}: {values}")

    def portable(self, state: State) -> State:
        """With the adapters merged, so that prediction needs no peft and costs no more."""
        if not self.model.lora_rank:
            return state
        self.network.take(state)
        for layer in self.body.layers:
            for name in ADAPTED:
                adapted = getattr(layer, name)
                adapted.merge()
                setattr(layer, name, adapted.get_base_layer())
        return self.network.member(0)
