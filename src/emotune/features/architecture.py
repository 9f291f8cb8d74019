"""The transformer layers of the encoders that can be fine-tuned: their shape, and their weights' names."""

import re
from typing import Any, Literal, NamedTuple

import torch
from safetensors import safe_open
from torch import Tensor

from emotune.errors import UserError
from emotune.features.encoder import Encoder
from emotune.pretrained import weight_files
from emotune.settings import Settings

PARTS = "query", "key", "value", "merge", "attention_norm", "expand", "contract", "feed_forward_norm"


class Family(NamedTuple):
    """Names as transformers has them."""

    layers: str
    parts: str
    """In the order of PARTS."""
    config_keys: tuple[str, str, str]
    """Of the heads, the feed-forward width and the activation."""


_USUAL_KEYS = "num_attention_heads", "intermediate_size", "hidden_act"
_BERT = Family(
    "encoder.layer",
    "attention.self.query attention.self.key attention.self.value attention.output.dense attention.output.LayerNorm "
    "intermediate.dense output.dense output.LayerNorm",
    _USUAL_KEYS,
)
_WAV2VEC2 = Family(
    "encoder.layers",
    "attention.q_proj attention.k_proj attention.v_proj attention.out_proj layer_norm "
    "feed_forward.intermediate_dense feed_forward.output_dense final_layer_norm",
    _USUAL_KEYS,
)
FAMILIES = {
    "whisper": Family(
        "encoder.layers",
        "self_attn.q_proj self_attn.k_proj self_attn.v_proj self_attn.out_proj self_attn_layer_norm "
        "fc1 fc2 final_layer_norm",
        ("encoder_attention_heads", "encoder_ffn_dim", "activation_function"),
    ),
    **dict.fromkeys(("wav2vec2", "hubert", "wavlm"), _WAV2VEC2),
    **dict.fromkeys(("bert", "roberta", "xlm-roberta", "camembert", "electra"), _BERT),
    "distilbert": Family(
        "transformer.layer",
        "attention.q_lin attention.k_lin attention.v_lin attention.out_lin sa_layer_norm "
        "ffn.lin1 ffn.lin2 output_layer_norm",
        ("n_heads", "hidden_dim", "activation"),
    ),
}
WAVLM_GATE = {
    "position_bias.gate.weight": "attention.gru_rel_pos_linear.weight",
    "position_bias.gate.bias": "attention.gru_rel_pos_linear.bias",
    "position_bias.gain": "attention.gru_rel_pos_const",
}
GELUS = {"gelu": "none", "gelu_new": "tanh", "gelu_pytorch_tanh": "tanh"}


class Architecture(Settings, frozen=True):
    heads: int
    inner_width: int
    approximate_gelu: Literal["none", "tanh"]
    norm_first: bool
    epsilon: float
    relative_positions: tuple[int, int] | None
    """WavLM's number of buckets, and the distance at which they end."""

    @classmethod
    def of(cls, encoder: Encoder) -> "Architecture":
        config: dict[str, Any] = encoder.config
        heads, inner_width, activation = (config.get(key) for key in _family(encoder).config_keys)
        kind, has_adapters = config["model_type"], config.get("adapter_attn_dim")
        if activation not in GELUS or has_adapters or config.get("position_embedding_type", "absolute") != "absolute":
            raise UserError(
                f"{encoder.weights.name} has other layers than the usual {kind}, and cannot be fine-tuned. "
                "Name another encoder, or use it frozen with model=linear."
            )
        return cls(
            heads,  # type: ignore[arg-type]
            inner_width,  # type: ignore[arg-type]
            GELUS[activation],  # type: ignore[arg-type]
            kind == "whisper" or config.get("do_stable_layer_norm", False),
            config.get("layer_norm_eps", 1e-5 if kind == "whisper" else 1e-12),
            (config["num_buckets"], config["max_bucket_distance"]) if kind == "wavlm" else None,
        )


def layer_weights(encoder: Encoder, number: int) -> dict[str, Tensor]:
    """The pretrained weights of one layer (from 0), by the names in `models.transformer.Layer`."""
    family = _family(encoder)
    names = {
        f"{own}.{kind}": f"{number}.{theirs}.{kind}"
        for own, theirs in zip(PARTS, family.parts.split(), strict=True)
        for kind in ("weight", "bias")
    }
    if encoder.config["model_type"] == "wavlm":
        names |= {own: f"{number}.{theirs}" for own, theirs in WAVLM_GATE.items()}
        names["position_bias.table"] = "0.attention.rel_attn_embed.weight"
    own_names, found = {theirs: own for own, theirs in names.items()}, {}
    for path in weight_files(encoder.weights.folder()):
        with safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118 - not a dict
                # The oldest BERT checkpoints keep TensorFlow's names for a norm's weights.
                name = re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", key))
                if own := own_names.get(name.partition(f"{family.layers}.")[2]):
                    found[own] = file.get_tensor(key)
    if "key.weight" in found:  # Whisper's keys have no bias
        found.setdefault("key.bias", torch.zeros(len(found["key.weight"])))
    if lacking := [name for own, name in names.items() if own not in found or not found[own].is_floating_point()]:
        raise UserError(
            f"{encoder.weights.name} has no floating-point {family.layers}.{lacking[0]} to fine-tune. "
            "Set features.weights.name to the original encoder."
        )
    return found


def _family(encoder: Encoder) -> Family:
    if (kind := encoder.config.get("model_type")) not in FAMILIES:
        raise UserError(
            f"{encoder.weights.name} is a {kind} model, and model=finetune trains these: {', '.join(FAMILIES)}. "
            "Name one of them in features.weights.name, or use this one frozen with model=linear."
        )
    return FAMILIES[kind]
