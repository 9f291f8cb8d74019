"""BERT, RoBERTa and XLM-R in int8."""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention as attend

from emotune.int8.model import Int8Model
from emotune.transformer import Transformer

READING_STATES = ("attention.self.query", "attention.self.key", "attention.self.value", "intermediate.dense")


class Bert(Int8Model):
    roots = "embeddings|encoder"
    layer = "encoder.layer"
    parts: ClassVar[dict[str, str]] = {
        "attention.self.query": "self_attn.q_proj",
        "attention.self.key": "self_attn.k_proj",
        "attention.self.value": "self_attn.v_proj",
        "attention.output.dense": "self_attn.out_proj",
        "attention.output.LayerNorm": "self_attn_layer_norm",
        "intermediate.dense": "fc1",
        "output.dense": "fc2",
        "output.LayerNorm": "final_layer_norm",
    }

    def round_weights(self) -> None:
        """A few channels of RoBERTa's states are 40 times the rest, too large for the rotation to even out.

        They are turned down in the layers' inputs and up in the weights, as in SmoothQuant. That halves the error.
        """
        if not any(name.endswith(".scales") for name in self.tensors):
            floats, depth = self.built(Transformer), self.config["num_hidden_layers"]
            tokens = torch.arange(min(32, self.config["max_position_embeddings"] - 2)) * 97 % self.config["vocab_size"]
            frames = floats.normed(self._summed(tokens), "embeddings.LayerNorm")
            states = floats.layers(frames, range(depth), lambda _, *own: attend(*own))
            for layer, own in enumerate(states):
                sizes = own.square().mean(0).sqrt()
                gains = 2 ** -((sizes / sizes.median()).log2() * 2 / 3).clamp(min=0).round()
                for part in READING_STATES:
                    self.tensors[f"{self.layer}.{layer}.{part}.input_gains"] = gains.clone()
        super().round_weights()

    def embedded(self, inputs: Tensor) -> Tensor:
        return self.transformer.normed(self._summed(inputs), "embeddings.LayerNorm")

    def _summed(self, inputs: Tensor) -> Tensor:
        words, kinds, places = (
            self.tensors[f"embeddings.{name}_embeddings.weight"] for name in ("word", "token_type", "position")
        )
        if self.config["model_type"] == "bert":
            positions = torch.arange(len(inputs))
        else:  # RoBERTa counts on from its padding's number, and leaves out a text's own padding tokens
            is_word = inputs != self.config["pad_token_id"]
            positions = is_word.cumsum(0) * is_word + self.config["pad_token_id"]
        return words[inputs] + kinds[0] + places[positions]
