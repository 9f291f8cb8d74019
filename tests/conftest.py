import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ |= {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "OMP_NUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}
settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """One cache for all test processes, which also shows that runs can share one."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    os.environ["EMOTUNE_CACHE"] = str(folder)
    return folder


@pytest.fixture(scope="session")
def demo_folder(cache):
    from emotune.corpora.demo import Demo

    return Demo(name="demo").locate(cache)


@pytest.fixture
def demo(demo_folder):
    """The demo's manifest rows, with absolute paths."""
    from helpers import read_rows

    return [row | {"path": str(demo_folder / row["path"])} for row in read_rows(demo_folder / "manifest.csv")]


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    from helpers import train

    folder = tmp_path_factory.mktemp("trained")
    train(folder, "trainer.max_epochs=20")
    return folder


@pytest.fixture(scope="session")
def corpora():
    if "EMOTUNE_DATA" not in os.environ:
        pytest.skip("set EMOTUNE_DATA to a folder of real corpora")
    return Path(os.environ["EMOTUNE_DATA"])


@pytest.fixture(scope="session")
def whisper_tiny():
    from emotune.errors import UserError
    from emotune.pretrained import Pretrained

    try:
        return Pretrained("openai/whisper-tiny").folder()
    except UserError:
        pytest.skip("whisper-tiny cannot be downloaded")


@pytest.fixture(scope="session")
def tiny_encoders(tmp_path_factory):
    """Folders with a wav2vec2 and a BERT of random weights."""
    import string

    import torch
    import transformers as hf

    folder = tmp_path_factory.mktemp("encoders")
    torch.manual_seed(0)
    size = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 48}
    hf.Wav2Vec2Model(hf.Wav2Vec2Config(conv_dim=[8] * 7, num_conv_pos_embeddings=16, **size)).save_pretrained(
        folder / "speech"
    )
    hf.Wav2Vec2FeatureExtractor().save_pretrained(folder / "speech")
    tokens = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *string.ascii_lowercase,
        *(f"##{c}" for c in string.ascii_lowercase),
    ]
    hf.BertModel(hf.BertConfig(vocab_size=len(tokens), max_position_embeddings=66, **size)).save_pretrained(
        folder / "text"
    )
    hf.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(folder / "text")
    return folder
