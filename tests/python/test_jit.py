"""When jit compiles, what it watches, and how it takes arguments and returns results."""

import collections
import concurrent.futures
import dataclasses
import functools
import inspect
import math
import pickle
import re
import types
from pathlib import Path

import jit as benchmark
import numpy as np
import pytest
from helpers import assert_matches, random
from test_jit_numpy import agrees, assert_same, formula, matrices

import tenfuse

SCALE = 2.0
WEIGHTS = np.ones(3)


@tenfuse.jit
def softmax(x, axis=-1):
    """Its docstring."""
    e = np.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def test_it_compiles_once_for_each_dtype_and_rank():
    calls = matrices(shapes=[(9,), (3,), (1, 1)]) + matrices() + matrices("float64")
    jitted = agrees(softmax.__wrapped__, *calls, *calls, compiles=3)
    assert jitted.kernel_count == 1
    assert "exp" in jitted.explain()
    assert jitted.explain(verbose=True) == jitted.executable.explain(verbose=True)


def test_it_compiles_for_the_target():
    jitted = agrees(formula("x * a + 1", "x, a"), (random(5), 2.0), target="cuda")
    on_device = jitted(tenfuse.to_device(np.ones(2, np.float32)), 3.0)
    assert on_device.numpy().tolist() == [4, 4]
    assert "__global__" in jitted.executable.source()


def test_it_looks_like_the_function():
    assert (softmax.__name__, softmax.__doc__) == ("softmax", "Its docstring.")
    assert str(inspect.signature(softmax)) == "(x, axis=-1)"
    assert pickle.loads(pickle.dumps(softmax)) is softmax
    softmax(random(3))
    with pytest.raises(TypeError, match=r"softmax.* unexpected keyword argument 'dim'"):
        softmax(random(3), dim=0)
    with pytest.raises(tenfuse.Error, match="call it first"):
        tenfuse.jit(np.exp).explain()


@pytest.mark.parametrize("name", benchmark.CASES)
def test_the_benchmarks_functions_run_unchanged(name):
    case = benchmark.CASES[name]
    calls = [tuple(benchmark.make_arrays(case, "small", seed)) for seed in (0, 1)]
    assert agrees(case.graph, *calls).kernel_count == 1


def test_keywords_and_defaults_share_an_executable():
    jitted = tenfuse.jit(lambda x, scale=2.0, *rest, len=1, **more: x * scale + len + sum(rest))
    x = random(3)
    assert_matches(jitted(x), x * 2 + 1)
    assert_matches(jitted(len=5, scale=3.0, x=x), x * 3 + 5)
    assert jitted.compile_count == 1
    assert_matches(jitted(x, 1.0, x, x), x * 3 + 1)


def test_numbers_are_inputs():
    function = formula(
        "x * (a + 1) ** 2 - math.exp(a) + n // 2, x[n], a / 2, max(a, -9)", "x, a, n"
    )
    x = random(5)
    agrees(function, (x, 0.5, 3), (x, -0.0, -2), (x, 7.25, 0))
    agrees(formula("x * a", "x, a"), (x, 2), (x, 2.0), (x, np.float64(2)), (x, 2**70), compiles=3)
    assert agrees(formula("a + 1", "a"), (1,), (2,)).kernel_count == 0


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_a_value_that_python_needs_selects_an_executable():
    def function(x, axis, steps, mode, shift):
        for _ in range(steps):
            x = x * 2 if mode == "double" else x + 1
        return x.sum(axis) + shift if shift > 0 else x.sum(axis)

    x = random((2, 3))
    calls = [(0, 1, "double", 1.0), (1, 1, "double", 1.0), (1, 2, "double", 1.0)]
    calls += [(1, 2, "add", 1.0), (1, 2, "add", -1.0), (None, 2, "add", -1.0)]
    repeats = [(0, 1, "double", 9.0), (1, 2, "add", -3.0)]
    agrees(function, *[(x, *call) for call in calls + repeats], compiles=len(calls))
    agrees(formula("x / np.float32(a)", "x, a"), (x, 0.0), (x, -0.0), (x, 0.0), compiles=2)
    agrees(formula("x ** p", "x, p"), (x, 2), (x, 3), (x, 2), compiles=2, static=["p"])


def test_a_branch_on_sizes_compiles_once_for_each_answer():
    def function(x, y):
        assert x.shape[1] == y.shape[0]
        return x + y if (x + y)[1:].shape[0] // 2 > 1 else -x

    calls = [(random((m, n)), random(n)) for m, n in [(2, 3), (4, 5), (5, 2), (9, 9), (0, 1)]]
    jitted = agrees(function, *calls, compiles=2)
    with pytest.raises(AssertionError):
        jitted(random((2, 3)), random(1))
    agrees(formula("sum(row for row in x), np.squeeze(x)"), *matrices(shapes=[(2, 3), (2, 4)]))
    agrees(formula("np.squeeze(x)"), *matrices(shapes=[(1, 3), (2, 1), (1, 5)]), compiles=2)


def test_endless_compiling_is_reported(monkeypatch):
    monkeypatch.setattr("tenfuse.tracing.jitted.MAX_TRACES", 3)
    with pytest.warns(RuntimeWarning, match="compiled 3 times") as seen:
        agrees(formula("list(range(n))", "n"), *[(n,) for n in (0, 1, 2, 3, 0)], compiles=5)
    assert [each.filename for each in seen] == [inspect.getfile(agrees)]


def test_branching_on_a_traced_value_names_the_line_and_cond():
    def helper(x):
        if x.sum() > 0:
            return x

    line = helper.__code__.co_firstlineno + 1
    with pytest.raises(tenfuse.Error, match=rf"test_jit.py:{line}: .*cond.*\n +if x.sum\(\) > 0:"):
        tenfuse.jit(lambda x: helper(x + 1))(random(3))


@pytest.mark.parametrize("spec", [[None, 6], [[-1, 6], None], {"x": ("rows", 6)}])
def test_an_input_spec_fixes_sizes(spec):
    jitted = tenfuse.jit(spec)(lambda x, y: (x + y, type(x.shape[1]) is int))
    for rows in (2, 5):
        x = random((rows, 6))
        assert_same(jitted(x, x), (x + x, True))
    assert jitted.compile_count == 1
    for wrong in (random((2, 5)), random(6)):
        with pytest.raises(tenfuse.Error, match="input 'x' must have shape"):
            jitted(wrong, wrong)


def test_bad_options_are_refused():
    with pytest.raises(tenfuse.Error, match="lists ints, names and None"):
        tenfuse.jit(input_spec=[None, 2.5])
    with pytest.raises(tenfuse.Error, match=r"static names \['n'\]"):
        tenfuse.jit(lambda x: x, static="n")
    with pytest.raises(tenfuse.Error, match="left over"):
        tenfuse.jit(lambda x: -x, {"y": [2]})(random(2))
    with pytest.raises(tenfuse.Error, match="where n is 2"):
        tenfuse.jit(np.add, [["n"], ["n"]])(random(2), random(1))
    with pytest.raises(tenfuse.Error, match="MaskedArray"):
        tenfuse.jit(np.exp)(np.ma.masked_array([1.0]))
    with pytest.raises(tenfuse.Error, match="bytearray; convert it"):
        tenfuse.jit(np.add)(random(2), bytearray(2))


Pair = collections.namedtuple("Pair", "low high")


@dataclasses.dataclass(frozen=True)
class Particle:
    position: np.ndarray
    mass: float


def test_containers_go_in_and_come_out():
    def function(tree):
        x, pair = tree["x"], tree["pairs"][0]
        return {"range": Pair(x - pair.low, [x + pair.high, None]), "name": "text", 3: (x, 1.5)}

    agrees(function, *[({"x": random(n), "pairs": [Pair(n / 2, random(n))]},) for n in (2, 3)])
    move = tenfuse.jit(lambda p: dataclasses.replace(p, position=p.position * p.mass))
    for size in (2, 3):
        moved = move(Particle(np.ones(size), float(size)))
        assert type(moved) is Particle
        assert_same((moved.position, moved.mass), (np.full(size, float(size)), float(size)))
    assert move.compile_count == 1
    with pytest.raises(tenfuse.Error, match="changes 'tree'"):
        tenfuse.jit(lambda tree: tree.update(x=tree["x"] + 1))({"x": random(2)})


def test_each_call_returns_new_arrays():
    jitted = tenfuse.jit(lambda x: (np.tile(1.0, 2), np.zeros(2), x.copy()))
    x = np.ones(2)
    for result in jitted(x):
        result += 1
    assert_same(jitted(x), (np.ones(2), np.zeros(2), np.ones(2)))


def test_globals_never_go_stale(monkeypatch):
    def helper(x):
        return x * SCALE

    class Tools:
        calls = 0

        @classmethod
        def shifted(cls, x):
            cls.calls += 1
            return x + SCALE

    jitted = tenfuse.jit(lambda x: helper(x) + WEIGHTS * 2)
    through_class = tenfuse.jit(lambda x: Tools.shifted(x))
    x = np.ones(3)
    monkeypatch.setitem(globals(), "WEIGHTS", np.zeros(3))
    assert jitted(x).tolist() == [2, 2, 2]
    WEIGHTS[0] = 5
    assert jitted(x).tolist() == [12, 2, 2]
    monkeypatch.setitem(globals(), "WEIGHTS", np.ones(3))
    assert jitted(x).tolist() == [4, 4, 4]
    assert jitted.compile_count == 1
    assert through_class(x).tolist() == [3, 3, 3]
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert through_class(x).tolist() == [4, 4, 4]
    assert jitted(x).tolist() == [5, 5, 5]


def test_closures_containers_and_attributes_never_go_stale():
    class Defaults:
        offset = 0

    settings = types.ModuleType("settings")
    terms = [0.0] * 99
    settings.gain, table, space, bias = 1, {"w": [np.ones(2)]}, types.SimpleNamespace(k=1), 0

    def function(x):
        return x * table["w"][0] * settings.gain * space.k + bias + Defaults.offset + terms[7]

    jitted, x = tenfuse.jit(function), random(2)
    for change in [
        lambda: None,
        lambda: terms.insert(7, 2.0),
        lambda: table["w"][0].fill(3),
        lambda: table.update(w=[np.arange(2)]),
        lambda: setattr(settings, "gain", 2),
        lambda: setattr(space, "k", 5),
        lambda: setattr(Defaults, "offset", 1),
    ]:
        change()
        assert_matches(jitted(x), function(x))
    bias = 7
    assert_matches(jitted(x), function(x))


def test_a_captured_array_that_only_numpy_can_handle_is_compared_on_each_call():
    matrix = np.eye(2)
    jitted = tenfuse.jit(lambda x: np.linalg.inv(matrix) @ x if matrix[0, 0] > 0 else x)
    for value in (1, 1, 4, -1):
        matrix[0, 0] = value
        assert jitted(np.ones(2)).tolist() == [1 / value if value > 0 else 1, 1]
    assert jitted.compile_count == 3


def test_the_body_runs_only_when_it_is_traced():
    log, count = [], 0

    def function(x):
        nonlocal count
        count += 1
        log.append(x.dtype)
        return x + 1

    jitted = tenfuse.jit(function)
    for dtype in ["float32", "int8"] * 2:
        jitted(random(2, dtype))
    assert (log, count) == (["float32", "int8"], 2)


def test_state_that_results_depend_on_advances_with_each_call():
    def make():
        steps, is_first, total = 0, True, np.zeros(2)

        @np.errstate(all="ignore")
        def function(x):
            nonlocal steps, is_first, total
            steps += 1
            total = x * 10 if is_first else total + x
            is_first = False
            return total / steps

        return function

    ours, theirs = tenfuse.jit(make()), make()
    for seed in range(4):
        x = random(2, "float64", seed)
        assert_matches(ours(x), theirs(x))
    assert ours.compile_count == 2


def test_a_memo_gets_a_real_array():
    memo = {}
    agrees(lambda x: x * memo.setdefault("ramp", np.arange(3)), (random(3),))
    assert type(memo["ramp"]) is np.ndarray


def test_methods_read_and_set_attributes():
    class Average:
        def __init__(self, rate):
            self.rate, self.value, self.steps = rate, np.zeros(2), 0

        @property
        def kept(self):
            return 1 - self.rate

        def blend(self, x):
            return self.kept * self.value + self.rate * x

        @tenfuse.jit
        def update(self, x):
            self.steps += 1
            self.value = self.blend(x)
            return self.value / self.steps

    for rate in (0.5, 0.25):
        ours, theirs = Average(rate), Average(rate)
        for seed in range(3):
            x = random(2, "float64", seed)
            assert_same(ours.update(x), Average.update.__wrapped__(theirs, x))
            assert_same(vars(ours), vars(theirs))
    assert ours.update.compile_count == 1
    agrees(ours.blend, (x,))


def test_nested_calls_fuse():
    def function(x, activation):
        return activation(softmax(x * 2)) + functools.partial(np.multiply, 2)(x)

    assert agrees(function, (random((2, 5)), np.tanh)).kernel_count == 1


def test_a_leaked_value_is_refused():
    leaked = []
    tenfuse.jit(lambda x: leaked.append([x]))(random(2))
    with pytest.raises(tenfuse.Error, match="outside the call"):
        leaked[0][0] + 1


def test_threads_share_one_compilation():
    jitted = tenfuse.jit(softmax.__wrapped__)
    arrays = [random((3, n), ("float32", "float64")[n % 2]) for n in range(1, 65)]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        for x, result in zip(arrays, pool.map(jitted, arrays), strict=True):
            assert_matches(result, softmax.__wrapped__(x))
    assert jitted.compile_count == 2


def test_tensors_of_other_libraries():
    import torch

    class Foreign:
        def __dlpack__(self, **options):
            return x.__dlpack__(**options)

        def __dlpack_device__(self):
            return x.__dlpack_device__()

    x = random((2, 3))
    assert_matches(softmax(Foreign()), softmax(x))
    assert_matches(softmax(torch.from_numpy(x)).numpy(), softmax(x))
    halves = torch.ones(3, dtype=torch.bfloat16)
    total = tenfuse.jit(lambda x, a: np.add(x, x, out=x).astype(np.float32).sum() * a)(halves, 2.0)
    with pytest.raises(tenfuse.Error, match="shares memory"):
        tenfuse.jit(lambda x, y: np.add(x, y, out=x))(x, torch.from_numpy(x)[1])
    assert (total.item(), halves.tolist()) == (12, [2, 2, 2])


def test_cond_takes_one_branch():
    table = np.arange(3.0)

    def function(x, a):
        def low(x):
            return {"y": x[x > -1] * a, "n": 0}

        return tenfuse.cond(x.sum() > 0, lambda x: {"y": x + table[2], "n": x.argmax()}, low, x)

    jitted, x = tenfuse.jit(function), np.array([1.0, 2.0, -0.5])
    for arguments in [(x, 2.0), (-x, 3.0)]:
        result, expected = jitted(*arguments), function(*arguments)
        assert_matches(result["y"], expected["y"])
        assert result["n"] == expected["n"]
    assert jitted.compile_count == 1


def test_while_loop_carries_values_as_python_would():
    def function(x, steps):
        def step(i, total, y):
            y[i] = total
            return i + 1, total + x[i] * (i & 3) * math.sqrt(steps) + ((i > 0) + (i > 1)), y

        return tenfuse.while_loop(lambda i, *_: i < steps, step, (0, 0.0, np.zeros_like(x)))

    agrees(function, (random(5), 5), (random(9), 2))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda x: x.astype(np.float64), "float32, and then float64"),
        (lambda x: (x, x), "the values are"),
        (lambda x: x.fill(0), "cannot change an array from outside"),
    ],
)
def test_branches_must_agree(body, message):
    with pytest.raises(tenfuse.Error, match=message):
        tenfuse.jit(lambda x: tenfuse.cond(x[0] > 0, lambda x: x, body, x))(random(2))


def test_the_manuals_examples_run():
    names = {"__name__": "manual"}
    manual = (Path(__file__).parents[2] / "docs/jit.md").read_text()
    for code in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(code, names)
    assert names["normalise"].kernel_count == 1
    assert_matches(names["newton_sqrt"](np.array([4.0, 9.0])), np.array([2.0, 3.0]))


def test_the_first_calls_short_axes_get_an_executable_of_their_own(monkeypatch):
    programs = []

    def compile_and_note(program, **options):
        programs.append(program)
        return tenfuse.compile(program, **options)

    monkeypatch.setattr("tenfuse.tracing.jitted.compile", compile_and_note)
    shapes = [
        [(5, 1, 3), (1, 40, 3), (40,)],
        [(7, 1, 3), (1, 40, 3), (40,)],
        [(9, 1, 3), (1, 50, 3), (50,)],
        [(9, 1, 3), (1, 50, 3), (1,)],
        [(2, 6, 4), (2, 6, 1), (6,)],
    ]
    calls = [tuple(random(shape, seed=i) for i, shape in enumerate(each)) for each in shapes]
    agrees(formula("((x - y) ** 2).sum(2) * w", "x, y, w"), *calls)
    _, likely = programs
    assert [shape for *_, shape in likely.inputs[:2]] == [("x_dim0", 1, 3), (1, "y_dim1", 3)]
