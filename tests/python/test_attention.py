import numpy as np
import pytest
import torch
from helpers import assert_matches, build, check, inf, instruction_sets, random

import tenfuse


def attended(q, k, v, mask=None, **options):
    wide = [torch.from_numpy(each.astype("d")) for each in (q, k, v)]
    if mask is not None:
        wide.append(torch.from_numpy(mask if mask.dtype == bool else mask.astype("d")))
    result = torch.nn.functional.scaled_dot_product_attention(
        *wide, enable_gqa=q.ndim > 2, **options
    )
    return result.numpy().astype(q.dtype)


def operands(heads, queries, keys, dtype="float32", shared_heads=None):
    shapes = [
        (*heads, queries, 12),
        (*(shared_heads or heads), keys, 12),
        (*(shared_heads or heads), keys, 20),
    ]
    return [random(shape, dtype, seed) for seed, shape in enumerate(shapes)]


@pytest.mark.parametrize(
    ("arrays", "options"),
    [
        (operands((2, 3), 19, 37), {}),
        (operands((), 9, 17, "float64"), {"scale": 0.7}),
        (operands((2,), 27, 27, "bfloat16"), {"is_causal": True}),
        (operands((2, 6), 7, 9, shared_heads=(2, 3)), {"is_causal": True}),
        (operands((3,), 1, 33), {}),
    ],
)
def test_attention_follows_pytorch(arrays, options):
    check(
        lambda b, *values: [b.scaled_dot_product_attention(*values, **options)],
        *arrays,
        expect=attended(*arrays, **options),
    )


def spelled_out(b, q, k, v, mask):
    return [b.softmax(q @ b.transpose(k, [0, 1, 3, 2]) * 12**-0.5 + mask) @ v]


def test_a_row_that_is_all_masked():
    arrays, keeps = operands((2, 3), 10, 18), random((2, 1, 10, 18), "bool")
    keeps[1, 0, 4] = False
    adds = np.where(keeps, random(keeps.shape), -inf).astype("f")
    for mask in (keeps, adds):
        expected = attended(*arrays, mask)
        assert not expected[1, :, 4].any()
        check(
            lambda b, *values: [b.scaled_dot_product_attention(*values)],
            *arrays,
            mask,
            expect=expected,
            kernels=1,
        )
    expected[1, :, 4] = np.nan
    check(spelled_out, *arrays, adds, expect=expected, kernels=1)


@pytest.mark.parametrize(
    "graph", [spelled_out, lambda b, *values: [b.scaled_dot_product_attention(*values)]]
)
def test_the_scores_are_never_stored(graph):
    program = build(graph, *operands((2, 3), 5, 7), random((2, 1, 1, 7)), mode="symbolic")
    for target in instruction_sets():
        executable = tenfuse.compile(program, target, threads=2)
        for queries, keys in [(1, 50), (2, 1), (3, 0), (4, 600), (101, 7), (1500, 1100)]:
            arrays = *operands((1, 2), queries, keys), random((1, 1, 1, keys))
            assert_matches(executable(*arrays)[0], attended(*arrays))
        assert executable.temporary_bytes(*arrays) < queries * keys * 4 / 4


@pytest.mark.parametrize(
    ("graph", "passes"),
    [(spelled_out, 3), (lambda b, *values: [b.scaled_dot_product_attention(*values)], 2)],
)
def test_a_gpu_takes_tiles_of_queries(graph, passes):
    q, k, _ = operands((1, 2), 70, 131)
    arrays = q, k, random((1, 2, 131, 70)), random((1, 1, 70, 131))
    for mode in ("static", "symbolic"):
        executable = tenfuse.compile(build(graph, *arrays, mode=mode), "cuda")
        assert f"tiles, in {passes} passes" in executable.explain()
        assert_matches(executable(*arrays)[0], attended(*arrays))
        assert executable.temporary_bytes(*arrays) == 0
