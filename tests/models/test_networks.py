import math

import numpy as np
import pytest
import torch
from helpers import experiment
from sklearn.linear_model import Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from toy import toy_setup

from emotune.models.autoencoder import Autoencoder
from emotune.models.fused.layers import FusedSelu
from emotune.models.layers import MemberDropout, kernel
from emotune.models.lstm import BiLSTM
from emotune.models.network import stack
from emotune.training.fitting import fit_together
from emotune.training.learner import initial_network
from emotune.training.setup import TrainingFold


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("units", [2, 12, 64])
def test_the_lstm_matches_torch_in_outputs_and_gradients(fused, units):
    torch.manual_seed(0)
    layer = BiLSTM("glorot_uniform", 5, units)
    for parameter in layer.parameters():
        parameter.data = 0.3 * torch.randn(2, *parameter.shape[1:])
    layer.fused, lengths = fused, torch.tensor([[3, 7, 1, 7], [2, 2, 5, 4]])
    inputs, above = (3 * torch.randn(2, 4, 7, 5)).requires_grad_(), torch.randn(2, 4, 7, 2 * units)
    reference, expected = torch.nn.LSTM(5, units, batch_first=True, bidirectional=True), []
    for member in range(2):
        weights = dict(
            zip(reference.state_dict(), layer.torch_weights(member, 0) + layer.torch_weights(member, 1), strict=True)
        )
        packed = pack_padded_sequence(inputs[member], lengths[member], True, False)
        expected.append(
            pad_packed_sequence(torch.func.functional_call(reference, weights, (packed,))[0], True, total_length=7)[0]
        )
    outputs = layer(inputs, lengths), torch.stack(expected)
    torch.testing.assert_close(*outputs, atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(
        *(torch.autograd.grad(o, [inputs, *layer.parameters()], above) for o in outputs), atol=2e-4, rtol=1e-3
    )


def assert_same_with_gradients(ours, expected, inputs):
    above = torch.randn_like(expected)
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(*(torch.autograd.grad(output, inputs, above) for output in (ours, expected)))


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("steps", [1, 6])
def test_the_convolution_matches_conv1d(fused, steps):
    model, setup = toy_setup()
    body = initial_network(model, setup, TrainingFold(np.arange(90), np.arange(0), 0)).body
    body.fused, bias = fused, body.convolution_bias
    bias.data.normal_()
    states = torch.randn(1, 3, steps, 8, requires_grad=True)
    taps = body.convolution_kernel[0].view(8, 3, -1).permute(2, 0, 1)
    expected = torch.conv1d(states[0].transpose(1, 2), taps, bias.flatten(), padding=1).transpose(1, 2)
    assert_same_with_gradients(body._convolve(states)[0], expected, [states, body.convolution_kernel, bias])


def test_the_compiled_selu_matches_torch():
    values = torch.linspace(-30, 30, 4000).view(2, -1).T.requires_grad_()
    assert_same_with_gradients(FusedSelu.apply(values), torch.selu(values), [values])


@pytest.mark.parametrize("kind", ["sequence", "tokens"])
def test_padding_changes_nothing(kind):
    model, setup = toy_setup(kind=kind)
    network = stack([initial_network(model, setup, TrainingFold(np.arange(90), np.arange(0), 0))]).eval()
    for parameter in network.parameters():
        parameter.data.normal_(0, 0.3)
    alone = torch.cat([network(*setup.examples.padded(np.array([[row]]))) for row in range(9)], 1)
    torch.testing.assert_close(network(*setup.examples.padded(np.arange(9)[None])), alone, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "limit", "deviation"),
    [
        ("random_uniform", 0.05, 0.05 / 3**0.5),
        ("glorot_uniform", math.sqrt(6 / 400), math.sqrt(2 / 400)),
        ("lecun_uniform", math.sqrt(3 / 300), math.sqrt(1 / 300)),
        ("truncated_normal", 0.1, 0.05 * 0.8796),
    ],
)
def test_initialisers_follow_keras(name, limit, deviation):
    weights = kernel(name, 300, 100)
    assert 0.98 * limit < weights.abs().max() <= limit + 1e-7 and float(weights.std()) == pytest.approx(
        deviation, rel=0.02
    )


def test_both_of_the_convolution_s_glorot_fans_count_its_width():
    model, setup = toy_setup("model.lstm_units=16", "model.cnn_filters=10")
    weights = initial_network(model, setup, TrainingFold(np.arange(90), np.arange(0), 0)).body.convolution_kernel
    assert float(weights.detach().abs().max()) == pytest.approx(math.sqrt(6 / (3 * 32 + 3 * 10)), rel=0.01)


def test_orthogonal_is_orthogonal():
    weights = kernel("orthogonal", 30, 10)
    torch.testing.assert_close(weights.T @ weights, torch.eye(10))


def test_dropout_drops_its_rate_anew_each_step_and_keeps_the_mean():
    dropout, ones = MemberDropout(0.3), torch.ones(2, 100, 200)
    dropout.begin_epoch([1, 2], 0, 0)
    first, second = dropout(ones), dropout(ones)
    assert float((first == 0).float().mean()) == pytest.approx(0.3, abs=0.01) and float(first.mean()) == pytest.approx(
        1, abs=0.02
    )
    assert not first.equal(second) and not first[0].equal(first[1]) and dropout.eval()(ones).equal(ones)


def test_the_yardsticks_match_scikit_learn():
    _, setup = toy_setup()
    fold, labels = TrainingFold(np.arange(60), np.arange(60, 90), 0), setup.labels[:60]
    x = StandardScaler().fit(setup.examples.values[:60]).transform(setup.examples.values) / 3
    expected = {
        "linear": Ridge(0.5).fit(x[:60], np.eye(3)[labels]).predict(x[60:]),
        "svm": OneVsRestClassifier(SVC(C=2, gamma=0.5)).fit(x[:60], labels).decision_function(x[60:]),
    }
    for name, scores in expected.items():
        np.testing.assert_allclose(
            fit_together(experiment(f"model={name}", "model.c=2").branches[0].model, setup, [fold], None)[0].logits,
            scores,
            atol=2e-3,
        )


@pytest.mark.parametrize("name", ["autoencoder_ann1", "autoencoder_attention"])
def test_padding_affects_neither_code_nor_loss_and_the_decoder_sees_only_the_code(name):
    autoencoder = Autoencoder(experiment(f"model={name}", "features=mfcc38").branches[0].model.autoencoder, 4).eval()
    frames, lengths = torch.randn(2, 31, 4, requires_grad=True), torch.tensor([8, 31])
    for module in (autoencoder, autoencoder.encoder):
        torch.testing.assert_close(module(frames, lengths)[:1], module(frames[:1, :8], lengths[:1]))
    outputs = []
    autoencoder.encoder.register_forward_hook(lambda _, __, code: torch.zeros_like(code))
    autoencoder.output.register_forward_hook(lambda _, __, output: outputs.append(output))
    autoencoder(frames, lengths), autoencoder(2 * frames, lengths)
    assert outputs[0].equal(outputs[1])
