"""Each operator alone, beside eager PyTorch:

bench/run.py sweep --also sweep --engines eager,symbolic
"""

from collections.abc import Callable
from typing import Any

import engines
import torch
import torch.nn.functional as F
from workloads import WORKLOADS, Builder, Input, Value, Workload, data, rows

Function = Callable[..., Any]
engines.ROUND_SECONDS = 0.012  # there are hundreds of rows

X = data("n", 1024)
POSITIVE, UNIT = data("n", 1024, between=(1, 4)), data("n", 1024, between=(0.01, 0.99))
INTEGER, COUNT = (data("n", 1024, dtype="int32", between=(1, end)) for end in (1e6, 20))
TRUTH = data("n", 1024, dtype="bool", between=(0, 1))
ROW_INDEX = data("n", dtype="int64", between=(0, 8))
IMAGE, CHANNEL = data("n", 32, 32, 32), data(32, between=(1, 2))
MATRICES = data("n", 64, 64, between=(0, 1 / 64))
PLANES, BATCHES = rows(1, 64), rows(1, 256)


def add(
    name: str,
    ours: Function,
    theirs: Function,
    *inputs: Input,
    sizes: Any = None,
    random: bool = False,
) -> None:
    def graph(b: Builder, *values: Value) -> list[Value]:
        result = theirs(*values) if isinstance(values[0], torch.Tensor) else ours(b, *values)
        return list(result) if isinstance(result, list | tuple) else [result]

    WORKLOADS[f"op.{name}"] = Workload("sweep", graph, inputs, sizes or rows(8, 2048), random)


def same(names: str, *inputs: Input, arguments: tuple[Any, ...] = (), **spelled: Function) -> None:
    """Operators with the same arguments in both libraries. `spelled` has those of other names."""
    for name in [*names.split(), *spelled]:
        theirs = spelled.get(name) or getattr(torch, name)
        add(
            name,
            lambda b, *xs, name=name: getattr(b, name)(*xs, *arguments),
            lambda *xs, theirs=theirs: theirs(*xs, *arguments),
            *inputs,
        )


same(
    "exp expm1 erf sin cos tan atan sinh cosh tanh asinh sigmoid floor ceil trunc round negative", X
)
same("abs sign relu logical_not", X, silu=F.silu, gelu=F.gelu, relu6=F.relu6, identity=torch.clone)
same("", X, is_nan=torch.isnan, is_inf=torch.isinf, is_finite=torch.isfinite)
same("sqrt rsqrt reciprocal log log1p log2 log10 acosh", POSITIVE, cbrt=lambda x: x ** (1 / 3))
same("asin acos atanh", UNIT)
same("bitwise_not", INTEGER)
same(
    "add subtract multiply divide atan2 max min not_equal less_equal greater_equal isclose",
    X,
    POSITIVE,
)
same("pow", POSITIVE, X)
same(
    "",
    X,
    X,
    equal=torch.eq,
    less_than=torch.lt,
    greater_than=torch.gt,
    allclose=lambda x, y: torch.tensor(torch.allclose(x, y)),
)
same("", X, X, relu_grad=lambda d, x: torch.ops.aten.threshold_backward(d, x, 0))
same("logical_and logical_or logical_xor", TRUTH, TRUTH)
same("bitwise_and bitwise_or bitwise_xor floor_divide", INTEGER, COUNT, mod=torch.remainder)
same(
    "",
    INTEGER,
    COUNT,
    left_shift=torch.bitwise_left_shift,
    right_shift=torch.bitwise_right_shift,
    logical_right_shift=torch.bitwise_right_shift,
)
add("mod_float", lambda b, x, y: x % y, torch.remainder, X, POSITIVE)
same("clip", X, arguments=(-1, 1))
same("", TRUTH, X, X, select=torch.where)
same("", UNIT, UNIT, bce_loss=lambda x, y: F.binary_cross_entropy(x, y, reduction="none"))
add("scale", lambda b, x: b.scale(x, 2, 1), lambda x: x * 2 + 1, X)
add("increment", lambda b, x: b.increment(x), lambda x: x + 1, data(1))
add("dropout_infer", lambda b, x: b.dropout_infer(x), lambda x: x * 0.5, X)
add("cast", lambda b, x: b.cast(x, "int32"), lambda x: x.int(), X)
add(
    "bitcast_convert",
    lambda b, x: b.bitcast_convert(x, "uint32"),
    lambda x: x.view(torch.uint32).clone(),
    INTEGER,
)
add("sum", lambda b, *xs: b.sum(xs), lambda x, y, z: x + y + z, X, X, X)
add(
    "elementwise_add_grad",
    lambda b, d, y: b.elementwise_add_grad(d, d, y),
    lambda d, y: [d.clone(), d.sum(0)],
    X,
    data(1024),
)

add(
    "fill_constant",
    lambda b, x: b.fill_constant(x.shape, 2, dtype="float32"),
    lambda x: torch.full(x.shape, 2.0),
    X,
)
add(
    "arange",
    lambda b, x: b.arange(0, x.shape[0] * 1024, 1, "int64"),
    lambda x: torch.arange(x.numel()),
    X,
)
add("shape", lambda b, x: b.shape(x), lambda x: torch.tensor(x.shape), X)
add("gaussian_random", lambda b, x: b.gaussian_random(x.shape), torch.randn_like, X, random=True)
add("uniform_random", lambda b, x: b.uniform_random(x.shape), torch.rand_like, X, random=True)
add(
    "randint",
    lambda b, x: b.randint(x.shape, 0, 100),
    lambda x: torch.randint(100, x.shape),
    X,
    random=True,
)

same(
    "",
    X,
    arguments=(1,),
    reduce_sum=torch.sum,
    reduce_mean=torch.mean,
    reduce_max=torch.amax,
    reduce_min=torch.amin,
)
same("cumprod", data("n", 1024, between=(0.99, 1.01)), arguments=(1,), reduce_prod=torch.prod)
same("", TRUTH, arguments=(1,), reduce_all=torch.all, reduce_any=torch.any)
same("argmax argmin cumsum logcumsumexp cummax cummin softmax log_softmax", X, arguments=(1,))
add("cumsum_columns", lambda b, x: b.cumsum(x, 0), lambda x: x.cumsum(0), X)
add("cumsum_flat", lambda b, x: b.cumsum(x), lambda x: x.flatten().cumsum(0), UNIT)
add("cumsum_short", lambda b, x: b.cumsum(x, 2), lambda x: x.cumsum(2), data("n", 100, 10))
add("identity_loss", lambda b, x: b.identity_loss(x, 1), torch.mean, UNIT)
add("clip_by_norm", lambda b, x: b.clip_by_norm(x, 1), lambda x: x * (1 / x.norm().clamp(min=1)), X)

add("sort", lambda b, x: b.sort(x), lambda x: x.sort().values, X)
add("sort_columns", lambda b, x: b.sort(x, 0), lambda x: x.sort(0).values, X)
add("sort_flat", lambda b, x: b.sort(b.flatten(x)), lambda x: x.flatten().sort().values, X)
add("sort_short", lambda b, x: b.sort(x), lambda x: x.sort().values, data("n", 100, 10))
add("argsort", lambda b, x: b.argsort(x)[0], lambda x: x.argsort(stable=True), X)
add("top_k", lambda b, x: b.top_k(x, 10)[0], lambda x: x.topk(10).values, X)
add("kthvalue", lambda b, x: b.kthvalue(x, 300)[0], lambda x: x.kthvalue(300).values, X)

# PyTorch makes a view of some of these, so it copies here, as a result of ours is a copy.
add("reshape", lambda b, x: b.reshape(x, [-1, 32]), lambda x: x.reshape(-1, 32).clone(), X)
add("flatten", lambda b, x: b.flatten(x), lambda x: x.flatten().clone(), X)
add("squeeze", lambda b, x: b.squeeze(x, 1), lambda x: x.squeeze(1).clone(), data("n", 1, 1024))
add("expand_dims", lambda b, x: b.expand_dims(x, 1), lambda x: x[:, None].clone(), X)
add("transpose", lambda b, x: b.transpose(x, [1, 0]), lambda x: x.T, X)
add("reverse", lambda b, x: b.reverse(x, 1), lambda x: x.flip(1), X)
add(
    "broadcast_to",
    lambda b, x: b.broadcast_to(x, [x.shape[0], 1024]),
    lambda x: x.expand(-1, 1024),
    data("n", 1),
)
add("concat", lambda b, *xs: b.concat(xs, 1), lambda *xs: torch.cat(xs, 1), X, X)
add("stack", lambda b, *xs: b.stack(xs, 1), lambda *xs: torch.stack(xs, 1), X, X)
add("split", lambda b, x: b.split(x, [4], 1), lambda x: x.chunk(4, 1), X)
add("repeat", lambda b, x: b.repeat(x, 3, 1), lambda x: x.repeat_interleave(3, 1), X)
add("tile", lambda b, x: b.tile(x, [2, 2]), lambda x: x.tile(2, 2), X)
add("pad", lambda b, x: b.pad(x, [1, 1, 2, 2]), lambda x: F.pad(x, (2, 2, 1, 1)), X)
add(
    "pad_reflect",
    lambda b, x: b.pad(x, [0, 0, 0, 0, 2, 2, 2, 2], "reflect"),
    lambda x: F.pad(x, [2] * 4, "reflect"),
    IMAGE,
    sizes=PLANES,
)
same("tril triu", X)
add("fill_diagonal", lambda b, x: b.fill_diagonal(x, 1), lambda x: x.clone().fill_diagonal_(1), X)

add("slice", lambda b, x: x[:, 5:900], lambda x: x[:, 5:900], X)
add(
    "slice_assign",
    lambda b, x, y: b.slice_assign(x, y, [1], [5], [305]),
    lambda x, y: x.slice_scatter(y, 1, 5, 305),
    X,
    data("n", 300),
)
add("gather", lambda b, x, i: b.gather(x, i), lambda x, i: x.index_select(0, i), X, ROW_INDEX)
add(
    "take_along_axis",
    lambda b, x, i: b.take_along_axis(x, i, 1),
    lambda x, i: x.gather(1, i),
    X,
    data("n", 1024, dtype="int64", between=(0, 1024)),
)
add(
    "gather_nd",
    lambda b, x, i: b.gather_nd(x, i),
    lambda x, i: x[i[..., 0], i[..., 1]],
    X,
    data("n", 512, 2, dtype="int64", between=(0, 8)),
)
add(
    "scatter_assign",
    lambda b, x, y: b.scatter_assign(x, y, b.arange(0, 1024, 4, "int64"), 1),
    lambda x, y: x.index_copy(1, torch.arange(0, 1024, 4), y),
    X,
    data("n", 256),
)
add(
    "scatter_add",
    lambda b, x, y, i: b.scatter_add(x, y, i),
    lambda x, y, i: x.index_add(0, i, y),
    X,
    X,
    ROW_INDEX,
)
add(
    "lookup_table",
    lambda b, x, i: b.lookup_table(x, i[:, None], -1),
    lambda x, i: F.embedding(i, x),
    X,
    ROW_INDEX,
)
add(
    "one_hot",
    lambda b, i: b.one_hot(i, 1, 0, 1024, dtype="int64"),
    lambda i: F.one_hot(i, 1024),
    ROW_INDEX,
)
same("nonzero", TRUTH)
same("masked_select", X, TRUTH)
add(
    "to_dense",
    lambda b, x, i: b.to_dense(b.selected_rows(i, x, x.shape[0])),
    lambda x, i: torch.zeros_like(x).index_add_(0, i, x),
    X,
    ROW_INDEX,
)
add(
    "array_to_tensor",
    lambda b, *xs: b.array_to_tensor(b.create_array("float32", xs))[0],
    lambda *xs: torch.cat(xs, 1),
    X,
    X,
)


def torch_ctc_align(x: Value) -> Value:
    kept = (x != 1) & (x != F.pad(x, (1, 0))[:, :-1])
    return (x * kept).gather(1, (~kept).argsort(dim=1, stable=True))


add("ctc_align", lambda b, x: b.ctc_align(x, blank=1)[0], torch_ctc_align, COUNT)
add(
    "cond",
    lambda b, x: b.cond(x[0, 0] > 0, lambda: x + 1, lambda: x - 1),
    lambda x: x + 1 if x[0, 0] > 0 else x - 1,
    X,
)
add(
    "while_loop",
    lambda b, x: b.while_loop(lambda i, x: i < 3, lambda i, x: [i + 1, x + 1], [b.constant(0), x])[
        1
    ],
    lambda x: x + 1 + 1 + 1,
    X,
)

add("cross", lambda b, x, y: b.cross(x, y, -1), torch.linalg.cross, *[data("n", 340, 3)] * 2)
add(
    "cholesky",
    lambda b, x: b.cholesky(b.fill_diagonal(x, 9)),
    lambda x: torch.linalg.cholesky(x.clone().fill_diagonal_(9)),
    data("n", "n", between=(0, 0.01)),
    sizes=rows(32, 1024),
)
add(
    "triangular_solve",
    lambda b, a, x: b.triangular_solve(a, x, unit_diagonal=True),
    lambda a, x: torch.linalg.solve_triangular(a, x, upper=False, unitriangular=True),
    MATRICES,
    MATRICES,
    sizes=BATCHES,
)

add(
    "pool2d",
    lambda b, x: b.pool2d(x, "max", [3], [2], [1, 1]),
    lambda x: F.max_pool2d(x, 3, 2, 1),
    IMAGE,
    sizes=PLANES,
)
add(
    "pool2d_avg",
    lambda b, x: b.pool2d(x, "avg", [2], [2]),
    lambda x: F.avg_pool2d(x, 2),
    IMAGE,
    sizes=PLANES,
)
add(
    "pool2d_grad",
    lambda b, x, y: b.pool2d_grad(x, y, y, "avg", [2], [2]),
    lambda x, y: torch.ops.aten.avg_pool2d_backward(y, x, 2, 2, 0, False, True, None),
    IMAGE,
    data("n", 32, 16, 16),
    sizes=PLANES,
)
add(
    "lp_pool2d",
    lambda b, x: b.lp_pool2d(x, 2, [2]),
    lambda x: F.lp_pool2d(x, 2, 2),
    IMAGE,
    sizes=PLANES,
)
for mode in ("nearest", "bilinear", "bicubic"):
    add(
        f"resize_{mode}",
        lambda b, x, mode=mode: b.resize(x, [48, 48], mode),
        lambda x, mode=mode: F.interpolate(x, (48, 48), mode=mode),
        IMAGE,
        sizes=PLANES,
    )
add("layer_norm", lambda b, x: b.layer_norm(x), lambda x: F.layer_norm(x, [1024]), X)
add("rms_norm", lambda b, x: b.rms_norm(x), lambda x: F.rms_norm(x, [1024], eps=1e-5), X)
add(
    "batchnorm",
    lambda b, x, p: b.batchnorm(x, p, p, p, p),
    lambda x, p: F.batch_norm(x, p, p, p, p),
    IMAGE,
    CHANNEL,
    sizes=PLANES,
)
add(
    "batch_norm_grad",
    lambda b, d, x, p: b.batch_norm_grad(d, x, p, p, p),
    lambda d, x, p: torch.ops.aten.native_batch_norm_backward(
        d, x, p, None, None, p, (p + 1e-5).rsqrt(), True, 1e-5, [True] * 3
    ),
    IMAGE,
    IMAGE,
    CHANNEL,
    sizes=PLANES,
)
