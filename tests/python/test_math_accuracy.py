import mpmath
import numpy as np
import pytest
from helpers import build, targets

import tenfuse

FUNCTIONS = {
    "exp": (mpmath.exp, 110),
    "log": (mpmath.log, None),
    "tanh": (mpmath.tanh, 12),
    "erf": (mpmath.erf, 6.5),
    "sin": (mpmath.sin, 1e6),
    "cos": (mpmath.cos, 1e6),
    "sigmoid": (lambda x: 1 / (1 + mpmath.exp(-x)), 110),
}


def arguments(dtype, reach):
    generator, info = np.random.default_rng(5), np.finfo(dtype)
    everywhere = np.exp2(generator.uniform(info.minexp - info.nmant, info.maxexp - 1, 500))
    if reach is None:
        return np.concatenate([everywhere, generator.uniform(0.5, 2, 2000)]).astype(dtype)
    reach *= 7 if dtype == "float64" and reach == 110 else 1
    parts = [
        np.minimum(everywhere, reach * 1e3),
        generator.uniform(0, reach, 1000),
        generator.uniform(0, 2, 1000),
        np.arange(1, 300) ** 2 * np.pi / 2,
    ]
    magnitudes = np.concatenate(parts)
    return (magnitudes * generator.choice([-1, 1], magnitudes.size)).astype(dtype)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_within_four_ulp(name, dtype):
    function, reach = FUNCTIONS[name]
    x = arguments(dtype, reach)
    with mpmath.workdps(40):
        expected = np.array([float(function(mpmath.mpf(v))) for v in x.tolist()])
    rounded = expected.astype(dtype)
    finite = np.isfinite(rounded)
    program = build(lambda b, x: getattr(b, name)(x), x)
    for target in targets():
        (actual,) = tenfuse.compile(program, target)(x)
        np.testing.assert_array_equal(actual[~finite], rounded[~finite])
        assert np.max((np.abs(actual - expected) / np.spacing(np.abs(rounded)))[finite]) <= 4
