"""Loading from transformers, and refusing the half-made models and tokenizers that it would hand over silently."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from emotune.errors import UserError
from emotune.pretrained import Pretrained, device
from emotune.stored_weights import holds_integers, load_tensors

# Weights that many checkpoints lack, and that no hidden state depends on.
UNUSED = ("pooler.", "masked_spec_embed")


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' warnings and progress bars. The user's choice of both comes back afterwards."""
    from transformers.utils import logging

    logger = logging.get_logger()
    level = logger.level
    hook = logging.set_tqdm_hook(lambda bar, arguments, options: bar(*arguments, **options | {"disable": True}))
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
        logging.set_tqdm_hook(hook)


def load_config(weights: Pretrained) -> Any:
    return _load(weights, "AutoConfig", weights.folder())


def load_model(weights: Pretrained, kind: str, **options: Any) -> Any:
    """`transformers.<kind>`, ready for inference."""
    if weights.precision == "int8":
        raise UserError(f"{weights.name} cannot run in int8 here. Set weights.precision=auto for it.")
    folder: Path | None = weights.folder()
    if holds_integers(weights):
        import transformers

        kind, folder = transformers.MODEL_MAPPING[type(options["config"])].__name__, None
        options["state_dict"] = load_tensors(weights, lambda name: name)
    model, report = _load(
        weights, kind, folder, dtype=weights.dtype, use_safetensors=True, output_loading_info=True, **options
    )
    if missing := sorted(name for name in report["missing_keys"] if not any(part in name for part in UNUSED)):
        raise missing_weight(weights, missing[0])
    return model.to(device()).eval()


def missing_weight(weights: Pretrained, name: str) -> UserError:
    return UserError(f"{weights.name} lacks weights that its config asks for, as {name}. Check weights.name.")


def load_feature_extractor(weights: Pretrained) -> Any:
    folder = weights.folder("preprocessor_config.json")
    if not any(folder.glob("*processor_config.json")):
        raise _lacking(weights, "preprocessor_config.json")
    return _load(weights, "AutoFeatureExtractor", folder)


def load_tokenizer(weights: Pretrained) -> Any:
    folder = weights.folder("tokenizer_config.json", "tokenizer.json")
    tokenizer = _load(weights, "AutoTokenizer", folder, "its tokenizer's files")
    # Without its files, a tokenizer knows only the special tokens, and makes every word the unknown one.
    if len(tokenizer) - len(tokenizer.get_added_vocab()) < 8:
        raise _lacking(weights, "its tokenizer's files")
    return tokenizer


def _lacking(weights: Pretrained, part: str, reason: str = "") -> UserError:
    return UserError(
        f"{weights.name} has weights but lacks {part}{reason}. For a hub name, run once with the network. "
        "For a folder, add what is missing with save_pretrained."
    )


def _load(weights: Pretrained, kind: str, folder: Path | None, part: str | None = None, **options: Any) -> Any:
    import transformers
    from safetensors import SafetensorError

    try:
        with quietly():
            return getattr(transformers, kind).from_pretrained(folder, trust_remote_code=False, **options)
    except (OSError, ValueError, TypeError, ImportError, RuntimeError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise (
            _lacking(weights, part, f" ({reason})") if part else UserError(f"Cannot load {weights.name}: {reason}")
        ) from None
