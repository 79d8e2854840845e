import numpy as np
import pytest
from helpers import assert_matches, build, random

import tenfuse


def mixed(b, x, w):
    return [b.softmax(x @ w, [1]), b.reduce_sum(x, [0]), b.transpose(x, [1, 0]) + 1, b.sort(x)]


@pytest.mark.parametrize("mode", ["static", "symbolic"])
def test_a_tuned_program_is_right_at_any_size_and_its_search_is_kept(mode):
    inputs = random([70, 300]), random([300, 50], seed=1)
    program, first, second = build(mixed, *inputs, mode=mode), [], []
    tuned = tenfuse.compile(program, tune=1, progress=first.append)
    assert_matches(tuned(*inputs), tenfuse.interpret(program, *inputs))
    again = tenfuse.compile(program, tune=1, progress=second.append)
    assert (first == sorted(first), first[-1], second) == (True, 1, [1])
    assert again.explain() == tuned.explain()


def test_examples_are_needed_where_made_up_inputs_will_not_do():
    b = tenfuse.NetBuilder()
    x = b.create_input("float32", ["n"])
    program = b.build([b.reduce_sum(b.reshape(x, [x.shape[0] // 7, 7]), [0])])
    with pytest.raises(tenfuse.Error, match=r"give examples, as .* refused: reshape"):
        tenfuse.compile(program, tune=0.1)
    ones = np.ones(70, "f")
    assert tenfuse.compile(program, tune=0.1, examples=[ones])(ones)[0].tolist() == [10] * 7
    with pytest.raises(tenfuse.Error, match="must have dtype float32"):
        tenfuse.compile(program, tune=0.2, examples=[np.ones(7)])
    endless = b.build(b.while_loop(lambda v: b.reduce_max(v) > 0, lambda v: [v * 1], [x]))
    with pytest.raises(tenfuse.Error, match="a loop might never end"):
        tenfuse.compile(endless, tune=0.1)


@pytest.mark.parametrize(
    ("options", "why"),
    [({"tune": -1}, "a positive number of seconds"), ({"tune": 1, "target": "cuda"}, "the CPU's")],
)
def test_refusals(options, why):
    with pytest.raises(tenfuse.Error, match=why):
        tenfuse.compile(build(lambda b, x: [-x], random([3])), **options)
