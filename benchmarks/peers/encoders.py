"""The encoders as a careful user runs them: unpadded, and only as deep as the last layer used."""

import warnings
from pathlib import Path

import torch
import transformers
from torch.nn.functional import gelu

from emotune.audio.reader import read

RATE, TEXTS_PER_BATCH = 16_000, 16
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
torch.set_grad_enabled(False)


class Cut(torch.nn.Module):
    """The mean of each layer used."""

    def __init__(self, name, first, last):
        super().__init__()
        self.first, self.is_whisper = first, "whisper" in name
        model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32, num_hidden_layers=last)
        self.model = model.encoder if self.is_whisper else model

    def forward(self, inputs, mask=None):
        if self.is_whisper:  # the stock forward insists on 30 s
            frames = gelu(self.model.conv2(gelu(self.model.conv1(inputs)))).transpose(1, 2)
            states = [frames + self.model.embed_positions.weight[: frames.shape[1]]]
            for layer in self.model.layers:
                states.append(layer(states[-1], None))
        else:
            states = self.model(inputs, attention_mask=mask, output_hidden_states=True).hidden_states
        used = torch.cat(states[self.first :], 2).float()
        return used.mean(1) if mask is None else (used * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def _batches(name):
    """Clips go one at a time, and texts, which come sorted by length, a few together."""
    if "bert" in name:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)

        def batches(texts):
            for start in range(0, len(texts), TEXTS_PER_BATCH):
                encoded = tokenizer(texts[start : start + TEXTS_PER_BATCH], padding=True, return_tensors="pt")
                yield encoded.input_ids, encoded.attention_mask

        return batches
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    options, key = {"sampling_rate": RATE, "padding": False, "return_tensors": "pt"}, extractor.model_input_names[0]
    return lambda paths: ((extractor(read(Path(path), RATE), **options)[key],) for path in paths)


def stock(name, first, last, precision):
    dtype, batches = getattr(torch, precision), _batches(name)
    model = Cut(name, first, last).to(dtype)
    return lambda inputs: [
        model(*(part.to(dtype) if part.is_floating_point() else part for part in batch)).numpy()
        for batch in batches(inputs)
    ]


def onnx_int8(name, first, last, folder, example):
    """ONNX Runtime's dynamic quantisation. Its integer convolutions are slower than its float ones, so they stay."""
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    file, batches = Path(folder) / f"{Path(name).name}_{first}_{last}.onnx", _batches(name)
    if not file.exists():
        # Texts of two lengths, or the traced model would drop the mask.
        batch, floats = next(batches([example, "."])), file.with_suffix(".float")
        axes = {f"input{n}": {0: "batch", part.dim() - 1: "length"} for n, part in enumerate(batch)}
        with warnings.catch_warnings(action="ignore"):
            model = Cut(name, first, last).eval()
            torch.onnx.export(model, batch, floats, input_names=[*axes], dynamic_axes=axes, dynamo=False)
        quantize_dynamic(floats, file, op_types_to_quantize=["MatMul"], per_channel=True)
        floats.unlink()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    return lambda inputs: [
        session.run(None, {f"input{n}": part.numpy() for n, part in enumerate(batch)})[0] for batch in batches(inputs)
    ]


def padded(name):
    """Whisper as it is usually called: every layer, in float32, on 30 s."""
    encoder = transformers.AutoModel.from_pretrained(name).encoder
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    return lambda paths: [
        encoder(**extractor(read(Path(path), RATE), sampling_rate=RATE, return_tensors="pt"))[0].mean(1)
        for path in paths
    ]
