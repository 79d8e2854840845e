"""The real PyTorch, CuPy and JAX, on a real GPU."""

import numpy as np
import pytest
from helpers import assert_matches, build, random

import tenfuse

pytestmark = pytest.mark.on_device
X = random((512, 1024))


@pytest.fixture(scope="module")
def double():
    return tenfuse.compile(build(lambda b, x: x * 2, X, mode="symbolic"), "cuda")


def test_torch_on_a_busy_stream(double):
    torch = pytest.importorskip("torch")
    double(X)
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.from_numpy(X).cuda()
        torch.cuda._sleep(10**8)
        (y,) = double(x + 1)
        (z,) = double(y.T[1:])
        assert y.is_cuda
        assert_matches(z.cpu().numpy(), (X.T[1:] + 1) * 4, exact=True)


def test_torch_captures_a_call(double):
    torch = pytest.importorskip("torch")
    x, graph = torch.zeros(X.shape, device="cuda"), torch.cuda.CUDAGraph()
    double(x)
    with torch.cuda.graph(graph):
        (y,) = double(x)
    x.copy_(torch.from_numpy(X))
    graph.replay()
    assert_matches(y.cpu().numpy(), X * 2, exact=True)


def test_cupy_on_its_own_stream(double):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        (y,) = double(cupy.asarray(X) + 1)
        assert_matches(cupy.from_dlpack(y).get(), (X + 1) * 2, exact=True)


def test_jax(double, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    (y,) = double(jax.numpy.asarray(X) + 1)
    assert_matches(np.asarray(jax.numpy.from_dlpack(y)), (X + 1) * 2, exact=True)
