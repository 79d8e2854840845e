"""What `torch.compile(backend="tenfuse")` keeps of PyTorch's behaviour."""

import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch._dynamo.utils import counters
from torch_helpers import check, compiled, normal

import tenfuse
from tenfuse.torch_backend import left_to_pytorch

X, Y = normal(6, 8), normal(6, 8, seed=1)


def test_one_compilation_serves_every_size():
    def function(x, n):
        rows = x.flatten(0, 1).softmax(-1)
        return rows[: rows.shape[0] // 2] * n + torch.arange(x.shape[2]), x.shape[0] + 1

    fast = compiled(function, dynamic=True)
    counters.clear()
    for shape, n in [((4, 5, 6), 3), ((9, 2, 40), -7), ((3, 3, 3), 11)]:
        torch.testing.assert_close(fast(normal(*shape), n), function(normal(*shape), n))
    assert counters["stats"]["unique_graphs"] == 1
    assert not left_to_pytorch()


def test_gradients_with_symbolic_sizes():
    torch.manual_seed(0)
    layers = [
        torch.nn.Conv2d(2, 4, 3, 2),
        torch.nn.GELU(),
        torch.nn.Flatten(1),
        torch.nn.Softmax(1),
    ]
    check(torch.nn.Sequential(*layers), normal(3, 2, 9, 11), gradients=True, dynamic=True)


def test_strides_are_eager_modes():
    image = normal(2, 8, 5, 7).contiguous(memory_format=torch.channels_last)
    w = normal(8, 8, 3, 3)
    check(lambda x, y: [x.T.exp(), (x + y).T, x.T.contiguous(), x[:, ::2].sin()], X, Y)
    check(lambda x: [torch.conv2d(x, w).relu(), x * 2, x.mean((2, 3), True)], image)


def test_inputs_of_any_strides():
    fast = compiled(lambda x: x.cos().sum(0))
    for x in (X.T, X[1:, ::3], X[:1].expand(5, 8), X.unfold(1, 3, 1), X[:0], X[0, 0]):
        torch.testing.assert_close(fast(x), x.cos().sum(0))


def test_dense_inputs_are_not_copied(caplog):
    with caplog.at_level(logging.DEBUG, "tenfuse.torch_backend"):
        compiled(lambda x, y: x.exp() + y)(X.T, Y[:1].expand(6, 8).T)
    assert "outer axes [6, 8]" in caplog.text
    assert "(224 bytes)" in caplog.text


def test_updates_in_place_reach_the_caller():
    def update(x, y):
        x.mul_(2)
        y[1:, 2].add_(x[0, :5])
        return x.sum() + y.T.relu_()

    check(update, X, Y)


def test_aliases_stay_aliases():
    def function(x):
        made = x.exp()
        return x[1:], made, made.T, made[0], x.clone()

    x = X.clone()
    part, made, turned, row, copy = compiled(function)(x)
    part.zero_()
    made.fill_(3)
    assert not x[1:].any()
    assert (turned == 3).all()
    assert (row == 3).all()
    assert torch.equal(copy, X)


def test_overlapping_inputs_see_each_others_updates():
    def update(first, second):
        first.add_(1)
        return second * 2

    x, y = X.clone(), X.clone()
    torch.testing.assert_close(compiled(update)(x[:4], x[2:]), update(y[:4], y[2:]))
    torch.testing.assert_close(x, y)


def test_a_weight_changed_after_compiling_is_seen():
    layer = torch.nn.Linear(8, 300).requires_grad_(False)
    fast = compiled(layer)
    fast(X)
    layer.weight.data.mul_(-1)
    layer.bias.numpy()[:] = 5
    torch.testing.assert_close(fast(X), layer(X))


def test_what_we_lack_runs_in_pytorch_and_is_listed():
    def function(x):
        spectrum = torch.fft.rfft(x.exp().T).abs()
        return torch.lgamma(spectrum + 1)[1:].sum(0) * x.mean()

    left = ["aten._fft_r2c.default", "aten.abs.default", "aten.lgamma.default"]
    check(function, X, left=left)


def test_random_numbers_are_eager_modes():
    def noisy(x):
        return torch.nn.functional.dropout(x.exp(), 0.3) + torch.randn_like(x)

    results = []
    for function in (noisy, compiled(noisy)):
        torch.manual_seed(5)
        results.append(function(X))
    torch.testing.assert_close(*results)


def test_sizes_that_depend_on_data():
    def function(x):
        return (x[x > 0] * 2).cumsum(0)

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        fast = compiled(function)
        for x in (X, Y, -X.abs()):
            torch.testing.assert_close(fast(x), function(x))


def test_options_are_refused():
    with pytest.raises(Exception, match="takes no mode or options") as caught:
        compiled(torch.exp, mode="max-autotune")(X)
    assert isinstance(caught.value.inner_exception, tenfuse.Error)


def run(script, *arguments):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    command = [sys.executable, Path(__file__).with_name(script), *arguments]
    return subprocess.Popen(command, env=environment)


def test_two_processes_train_together(tmp_path):
    processes = [run("torch_worker.py", str(rank), tmp_path / "store") for rank in (0, 1)]
    try:
        assert [process.wait(timeout=600) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.on_device
def test_cuda_tensors():
    layer = torch.nn.Linear(8, 5).cuda()
    x = X.cuda()
    torch.testing.assert_close(compiled(lambda x: layer(x).softmax(1))(x), layer(x).softmax(1))
    assert not left_to_pytorch()
