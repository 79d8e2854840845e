import math

import numpy as np
import pytest
from helpers import FLOATS, check

import tenfuse

N = 200_000


def draw(graph, target="cpu", **options):
    b = tenfuse.NetBuilder()
    return tenfuse.compile(b.build(graph(b)), target, **options)


def distance(samples, cdf):
    """Kolmogorov and Smirnov's statistic, which is below 2 for all but 0.07% of fair samples."""
    return (
        np.abs(cdf(np.sort(samples.astype("d"))) - np.linspace(0, 1, samples.size)).max()
        * samples.size**0.5
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_distributions(dtype):
    normal, uniform, other = draw(
        lambda b: [
            b.gaussian_random([N], 3, 2, 1, dtype),
            b.uniform_random([N], -1, 3, 2, dtype),
            b.uniform_random([N], seed=3, dtype=dtype),
        ]
    )()
    assert distance(normal, np.vectorize(lambda x: (1 + math.erf((x - 3) / 8**0.5)) / 2)) < 2
    assert distance(uniform, lambda x: (x + 1) / 4) < 2
    for a, c in [(normal[1:], normal[:-1]), (uniform[1:], uniform[:-1]), (uniform, other)]:
        assert abs(np.corrcoef(a, c)[0, 1]) < 4 / N**0.5


@pytest.mark.parametrize(
    ("low", "high", "dtype"), [(-3, 4, "int8"), (0, 256, "uint8"), (-(2**63), 2**62, "int64")]
)
def test_integers_are_even_over_their_range(low, high, dtype):
    (x,) = draw(lambda b: b.randint([N], low, high, 5, dtype))()
    bins = min(high - low, 256)
    counts = np.bincount([(value - low) * bins // (high - low) for value in x.tolist()])
    assert counts.size == bins
    assert np.abs(counts - N / bins).max() < 4.5 * (N / bins) ** 0.5
    if dtype == "int64":
        assert abs(np.mean(x % 3 == 0) - 1 / 3) < 0.01


@pytest.mark.parametrize("dtype", FLOATS)
def test_rounding_never_reaches_the_upper_bound(dtype):
    (x,) = draw(lambda b: b.uniform_random([N], 0.999, 1.01, 1, dtype))()
    assert 0.999 <= float(x.min()) < float(x.max()) < 1.01


def test_every_target_and_schedule_draws_the_same():
    def graph(b, x):
        uniform = b.uniform_random(x.shape, seed=7, diag_num=3, diag_step=40, diag_val=9)
        return [
            b.gaussian_random(x.shape, seed=7),
            b.transpose(uniform, [1, 0]),
            b.randint(x.shape, 0, 2**40, 7),
        ]

    check(graph, np.zeros((33, 40)))
    check(graph, np.zeros((9, 10)), modes=["symbolic"])
    (x,) = draw(lambda b: b.uniform_random([4, 4], seed=1, diag_num=3, diag_step=4, diag_val=9))()
    assert np.argwhere(x == 9).tolist() == [[0, 0], [1, 1], [2, 2]]


def test_seed_0_draws_anew_for_each_operator_call_and_trip(target):
    def graph(b):
        def step(i, array):
            return [i + 1, b.array_write(b.uniform_random([4]), i, array)]

        trips = b.while_loop(lambda i, _: i < 2, step, [b.constant(0), b.create_array("float32")])[
            1
        ]
        return [
            b.stack(
                [
                    b.uniform_random([4]),
                    b.uniform_random([4]),
                    b.array_read(trips, 0),
                    b.array_read(trips, 1),
                ]
            )
        ]

    executable = draw(graph, target)
    tenfuse.seed(11)
    first, second = executable()[0], executable()[0]
    assert np.unique([first, second]).size == 32
    tenfuse.seed(11)
    assert np.array_equal(executable()[0], first)


def test_dropout_by_a_fresh_mask_is_one_kernel():
    b = tenfuse.NetBuilder()
    x = b.create_input("float32", ["n"])
    assert (
        tenfuse.compile(b.build([b.select(b.uniform_random(x.shape) < 0, x * 2, 0)])).kernel_count
        == 1
    )
