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
    "cbrt": (lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)), 1e30),
    "expm1": (mpmath.expm1, 110),
    "log1p": (mpmath.log1p, (-1, 1e30)),
    "log2": (lambda x: mpmath.log(x, 2), None),
    "log10": (mpmath.log10, None),
    "tan": (mpmath.tan, 1e6),
    "asin": (mpmath.asin, (-1, 1)),
    "acos": (mpmath.acos, (-1, 1)),
    "atan": (mpmath.atan, 30),
    "sinh": (mpmath.sinh, 110),
    "cosh": (mpmath.cosh, 110),
    "asinh": (mpmath.asinh, 1e30),
    "acosh": (mpmath.acosh, (1, 1e30)),
    "atanh": (mpmath.atanh, (-1, 1)),
}


def arguments(dtype, reach):
    generator, info = np.random.default_rng(5), np.finfo(dtype)
    everywhere = np.exp2(generator.uniform(info.minexp - info.nmant, info.maxexp - 1, 500))
    if isinstance(reach, tuple):
        low, high = reach
        near = generator.uniform(0, 1, 1500) ** 8
        x = np.concatenate(
            [
                everywhere,
                -everywhere,
                low + near,
                high - near,
                generator.uniform(low, min(high, 3), 1500),
            ]
        ).astype(dtype)
        return x[(x > low) & (x < high)]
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
