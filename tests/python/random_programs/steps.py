"""Ways to continue a program from a value x, whose elements are `a`."""

import math

import numpy as np
from helpers import DTYPES, FLOATS, INTEGERS, NUMBERS

from .pointwise import BITWISE, COMPARISONS, MATH, ROUNDERS, TESTS
from .rounding import is_float, require

STEPS = {}  # With their weights.
MAX_PRODUCTS = 1_000_000  # The interpreter has to work them out.


def step(weight, dtypes=DTYPES, ranks=range(7), empty=True):
    def register(function):
        def guarded(g, x, a):
            require(a.dtype.name in dtypes and a.ndim in ranks and (empty or a.size > 0))
            function(g, x, a)

        STEPS[guarded] = weight

    return register


AXES, MATRICES = range(1, 7), range(2, 7)


def axis_of(g, a):
    return g.random.randrange(a.ndim)


def axes_of(g, a):
    return g.random.sample(range(a.ndim), g.random.randint(min(a.ndim, 1), a.ndim))


def resized(shape, axis, size):
    return [*shape[:axis], size, *shape[axis + 1 :]]


def listed(names):
    return f"[{', '.join(map(str, names))}]"


def number(g, a):
    if is_float(a):
        return g.pick(0.0, -0.0, 1, -1, 2, 0.5, 0.1, 3, -2.5)
    return g.pick(0, 1, 2, 3, 7, 8, 100, *([-1, -3] if a.dtype.kind == "i" else []))


def pair(g, x, a):
    """Two operands that broadcast, in either order."""
    if a.dtype != bool and g.chance(0.25):
        return g.random.sample([x, number(g, a)], 2)
    shape = [g.size() if size == 1 and g.chance(0.3) else size for size in a.shape]
    return g.random.sample([x, g.like(shape, a.dtype, broadcasts=True)], 2)


@step(14, NUMBERS)
def arithmetic(g, x, a):
    g(g.pick("add", "add", "subtract", "multiply", "multiply", "max", "min"), *pair(g, x, a))


@step(4, NUMBERS)
def rarer_arithmetic(g, x, a):
    names = ["divide", "divide", "floor_divide", "mod", "remainder", "pow"]
    g(g.pick(*names, *["atan2"] * is_float(a)), *pair(g, x, a))


@step(1, NUMBERS, AXES)
def aligned_by_axis(g, x, a):
    axis = axis_of(g, a)
    g(g.pick("elementwise_add", "elementwise_mul"), x, g.like([a.shape[axis]], a.dtype), axis)


@step(7, FLOATS)
def function(g, x, a):
    name = g.pick(*MATH, *["exp", "tanh", "sigmoid", "silu", "gelu", "reciprocal"] * 2)
    g(name, x, *[g.chance()] * (name == "gelu"))


@step(5, NUMBERS)
def unary(g, x, a):
    g(g.pick(*ROUNDERS, *TESTS, *["identity", "negative", "abs", "sign", "relu"] * 2), x)


@step(3, NUMBERS)
def with_settings(g, x, a):
    options = [("clip", x, g.pick(None, 0, 1), g.pick(None, 2, 3)), ("relu6", x, g.pick(6, 2))]
    options += [("scale", x, g.pick(1, 2, 3), g.pick(0, 1), g.chance())]
    options += [("increment", x, 2)] * (a.size == 1) + [("dropout_infer", x, 0.25)] * is_float(a)
    g(*g.pick(*options))


@step(4, ["bool", *INTEGERS])
def bits(g, x, a):
    if a.dtype == bool:
        g(g.pick(*BITWISE), *pair(g, x, a)) if g.chance(0.8) else g("bitwise_not", x)
    elif g.chance(0.25):
        g(g.pick("bitwise_not", "clz", "popc"), x)
    else:
        g(g.pick(*BITWISE, "left_shift", "right_shift", "logical_right_shift"), *pair(g, x, a))


@step(4)
def choose(g, x, a):
    if a.dtype == bool and g.chance():
        y = g.like(a.shape, g.dtype(), broadcasts=True)
        g("select", x, y, g.like(a.shape, g[y].dtype, broadcasts=True))
        return
    condition = g(g.pick(*COMPARISONS), *pair(g, x, a)) if g.chance(0.9) else g("logical_not", x)
    operands = pair(g, x, a)
    shapes = [g[each].shape for each in (condition, *operands) if isinstance(each, str)]
    require(
        all(
            len(set(sizes) - {1}) <= 1
            for sizes in zip(*(s[::-1] + (1,) * 6 for s in shapes), strict=False)
        )
    )
    g("select", condition, *operands)


@step(5)
def cast(g, x, a):
    g("cast", x, repr(g.dtype()))


@step(1, NUMBERS)
def bitcast(g, x, a):
    dtype = g.pick(*NUMBERS)
    ratio = np.dtype(dtype).itemsize // a.itemsize
    require(ratio <= 1 or a.shape[-1:] == (ratio,))
    g("bitcast_convert", x, repr(dtype))


@step(2, FLOATS)
def losses_and_gradients(g, x, a):
    y, small = g.like(a.shape, a.dtype), g.like(a.shape, a.dtype, broadcasts=True)
    match g.random.randrange(7):
        case 0:
            g(g.pick("isclose", "allclose"), x, small, 0.3, 0.1, g.chance())
        case 1:
            g("bce_loss", g("clip", x, 0, 1), y)
        case 2:
            g("relu_grad", y, x)
        case 3:
            g("elementwise_add_grad", x, y, small, count=2)
        case 4:
            g("identity_loss", x, repr(g.pick("none", "sum", "mean")))
        case 5:
            g("clip_by_norm", x, g.pick(1.0, 50.0))
        case 6:
            g("sum", listed([x, y, x]))


@step(2, NUMBERS)
def source(g, x, a):
    shape, dtype = f"{x}.shape[{g.pick(0, -1)}:]", repr(a.dtype.name)
    if a.ndim and g.chance(0.2):
        y = g("cast", g("reduce_sum", g("shape", x), []), dtype)
    elif a.ndim and a.shape[-1] < 100 and g.chance():
        y = g("arange", 0, f"{x}.shape[-1]", 1, dtype)
    elif g.chance():
        y = g("fill_constant", shape, number(g, a), dtype=dtype)
    elif is_float(a):
        y = g(g.pick("gaussian_random", "uniform_random"), shape, seed=7, dtype=dtype)
    else:
        y = g("cast", g("randint", shape, 0, 100, seed=7), dtype)
    g(g.pick("add", "multiply"), x, y)


@step(11)
def reduce(g, x, a):
    names = ["sum", "sum", "prod", *["max", "min"] * (a.size > 0), *["mean"] * is_float(a)]
    name, keep = g.pick("all", "any") if a.dtype == bool else g.pick(*names), g.chance(0.6)
    y = g(f"reduce_{name}", x, axes_of(g, a), keep)
    if keep and g.chance(0.6):
        g("logical_xor" if a.dtype == bool else g.pick("subtract", "multiply", "max"), x, y)


@step(2, NUMBERS, AXES, empty=False)
def extreme(g, x, a):
    g(g.pick("argmax", "argmin"), x, axis_of(g, a), g.chance())


@step(3, NUMBERS, AXES)
def scan(g, x, a):
    axis = None if g.chance(0.15) else axis_of(g, a)
    if g.chance(0.25):
        g(g.pick("cummax", "cummin"), x, axis, repr(g.pick("int32", "int64")), count=2)
    else:
        name = g.pick("cumsum", "cumsum", "cumprod", *["logcumsumexp"] * is_float(a))
        g(name, x, axis, g.chance(0.3), g.chance(0.3))


@step(2, NUMBERS, AXES, empty=False)
def ordering(g, x, a):
    axis, flag = axis_of(g, a), g.chance()
    k = g.random.randint(1, a.shape[axis])
    name = g.pick("sort", "argsort", "top_k", "kthvalue")
    settings = {"top_k": [g.pick(k, 1, 5)], "kthvalue": [k]}.get(name, [])
    g(name, x, *settings, axis, flag, count=1 if name == "sort" else 2)


@step(5, ranks=AXES)
def transpose(g, x, a):
    g("transpose", x, g.random.sample(range(a.ndim), a.ndim))


@step(5, ranks=AXES)
def reshape(g, x, a):
    axis, sizes = axis_of(g, a), [f"{x}.shape[{i}]" for i in range(a.ndim)]
    factor = g.pick(*(f for f in (1, 2, 3, 4, 8) if a.shape[axis] % f == 0))
    match g.random.randrange(5):
        case 0:
            g("flatten", x, axis, g.random.randrange(axis, a.ndim))
        case 1 if 1 in a.shape:
            g("squeeze", x, [a.shape.index(1)])
        case 1:
            g("expand_dims", x, [g.random.randint(0, a.ndim)])
        case 2 if a.size:
            g("reshape", x, listed([-1, *g.random.sample(sizes, axis)]))
        case _:
            sizes[axis : axis + 1] = g.random.sample([f"{sizes[axis]} // {factor}", factor], 2)
            g("reshape", x, listed(sizes))


@step(5, ranks=AXES)
def sliced(g, x, a):
    axis, stride = axis_of(g, a), g.pick(1, 1, 1, 2, 3, -1, -2)
    start, end = g.pick(0, 0, 1, 2, -5), g.pick(10**9, 10**9, -1, -2, 9)
    bounds = [[axis], [start], [end]] if stride > 0 else [[axis], [end], [start or -(10**9)]]
    y = g("slice", x, *bounds, [], [stride])
    if g.chance(0.2):
        g("slice_assign", x, g.like(g[y].shape, a.dtype), *bounds, [stride])


@step(4, ranks=AXES)
def join(g, x, a):
    axis, stacks = axis_of(g, a), g.chance(0.3)
    sizes = [a.shape[axis] if stacks else g.pick(a.shape[axis], 0, 1, 3, 20) for _ in range(2)]
    parts = [x, *(g.like(resized(a.shape, axis, size), a.dtype) for size in sizes[g.pick(0, 1) :])]
    g.random.shuffle(parts)
    g("stack" if stacks else "concat", listed(parts), axis + (stacks and g.chance()))


@step(4, ranks=AXES)
def rearrange(g, x, a):
    axis = axis_of(g, a)
    match g.random.randrange(5):
        case 0:
            g(g.pick("flip", "reverse"), x, axes_of(g, a))
        case 1:
            g("repeat", x, g.pick(1, 2, 3), axis)
        case 2:
            g("tile", x, resized([1] * a.ndim, axis, g.pick(2, 3)))
        case 3:
            sizes = [g.size() if n == 1 else f"{x}.shape[{i}]" for i, n in enumerate(a.shape)]
            g("broadcast_to", x, listed([g.pick(1, 3)] * g.chance() + sizes))
        case 4:
            first = g.random.randint(0, a.shape[axis])
            g("split", x, [2] if a.shape[axis] % 2 == 0 else [first, -1], axis, count=2)


@step(3, NUMBERS, AXES)
def pad(g, x, a):
    widths = [g.pick(0, 0, 0, 1, 1, 2, 5) for _ in range(2 * a.ndim)]
    mode = g.pick("constant", "constant", "reflect", "replicate", "circular")
    g("pad", x, widths, repr(mode), g.pick(0, 3))


@step(2, NUMBERS, MATRICES)
def triangle(g, x, a):
    if a.ndim == 2 and g.chance(0.3):
        g("fill_diagonal", x, 5, g.pick(0, 1, -1), g.chance())
    else:
        g(g.pick("tril", "triu"), x, g.pick(0, 1, -2))


@step(4, ranks=AXES)
def gather(g, x, a):
    axis, count = axis_of(g, a), g.pick(1, 5, 19)
    match g.random.randrange(6):
        case 0:
            g("take_along_axis", x, g.indices(resized(a.shape, axis, count), a.shape[axis]), axis)
        case 1:
            picks = np.stack(
                [g.data.integers(-n, max(n, 1), count) for n in a.shape[: axis + 1]], 1
            )
            require(a.size)
            g("gather_nd", x, g.add("b.constant(array)", array=picks)[0])
        case 2 if a.ndim == 2:
            g("lookup_table", x, g.indices([count, 1], len(a), "uint8"), g.pick(-1, 0))
        case _:
            g("gather", x, g.indices(g.pick([], [count], [count, 2]), a.shape[axis]), axis)


@step(1, NUMBERS, AXES)
def scatter(g, x, a):
    axis, count = axis_of(g, a), g.pick(1, 5, 19)
    if g.chance(0.2):
        rows = g.input([len(a)], "int64", g.data.integers(0, count, len(a)))
        g("to_dense", f"b.selected_rows({rows}, {x}, {count})")
        return
    updates, index = (
        g.like(resized(a.shape, axis, count), a.dtype),
        g.indices([count], a.shape[axis]),
    )
    g(g.pick("scatter_assign", "scatter_add"), x, updates, index, axis)


@step(2, INTEGERS)
def tokens(g, x, a):
    if a.ndim == 2 and a.dtype.name in ("int32", "int64"):
        g("ctc_align", x, None, 0, g.chance(), 9, count=2)
    else:
        on, off = (g.input([], "float32", value) for value in (2, 0))
        g("one_hot", x, on, off, g.pick(1, 3, 9), g.random.randint(0, a.ndim), repr(g.dtype()))


@step(1, ranks=AXES)
def sized_by_data(g, x, a):
    if g.chance(0.3):
        g("nonzero", x)
    else:
        g("masked_select", x, g.like(a.shape, "bool", broadcasts=True))


@step(1, ranks=AXES)
def array(g, x, a):
    y = g.like(a.shape, a.dtype)
    items = f"b.array_write({y}, {g.pick(0, 2)}, b.create_array('{a.dtype}', [{x}, {x}]))"
    items = g.pick(items, f"b.slice_array({items}, [0], [2])")
    name, *settings = g.pick(
        ("array_read", 1),
        ("slice_array_dense", [-2]),
        ("array_length",),
        ("array_to_tensor", axis_of(g, a), g.chance()),
    )
    g(name, items, *settings, count=1 + (name == "array_to_tensor"))


@step(2, NUMBERS)
def control_flow(g, x, a):
    y = g.like(a.shape, a.dtype, broadcasts=True)
    if g.chance():
        branches = [f"lambda: [b.add({x}, {y})]", f"lambda: [b.max({x}, 1)]"]
        g("cond", g.input([], "bool"), *branches)
        return
    bodies = [f"b.subtract(s, {y})", f"b.max(b.negative(s), {x})"]
    body = g.pick(*bodies, *["b.concat([s, b.abs(s)], 0)"] * (a.ndim > 0))
    trips = g.input([], "int32", g.pick(0, 1, 3))
    g(
        "while_loop",
        "lambda n, s: n > 0",
        f"lambda n, s: [n - 1, {body}]",
        f"[{trips}, {x}]",
        count=2,
    )


@step(3, NUMBERS, range(1, 4))
def compute(g, x, a):
    axis, indices = axis_of(g, a), list("ijk"[: a.ndim])
    i, n, shift = indices[axis], f"{x}.shape[{axis}]", g.pick(1, 1, 2, 9)

    def at(index):
        return f"at({x}, {', '.join(resized(indices, axis, index))})"

    over = f"b.{g.pick('sum', 'sum', 'prod', 'max', 'min')}_over"
    body = g.pick(
        f"b.add({at(i)}, b.select({i} >= {shift}, {at(f'{i} - {shift}')}, 1))",
        f"b.max({at(i)}, b.select({i} + {shift} < {n}, {at(f'{i} + {shift}')}, 0))",
        at(f"({i} * {g.pick(1, 3)} + {shift}) % {n}"),
        at(f"{i} // {shift}"),
        f"{over}({g.pick(2, 3, 7)}, lambda r: {at(f'({i} + r) % {n}')})",
        f"{over}({n}, lambda r: b.select(r <= {i}, {at('r')}, 0))",
        f"b.add({at(i)}, b.cast(({' + '.join(indices)}) % 7, '{a.dtype}'))",
    )
    require(a.size <= 3000 or "over" not in body)
    g("compute", f"{x}.shape", f"lambda {', '.join(indices)}: {body}")


@step(6, NUMBERS, AXES)
def matmul(g, x, a):
    width, turned = g.size(), g.chance(0.4)
    require(max(a.size, 1) * width <= MAX_PRODUCTS)
    if a.ndim > 1 and g.chance(0.1):
        rows = g.random.randrange(1, a.ndim)
        g("mul", x, g.like([math.prod(a.shape[rows:]), width], a.dtype), rows)
        return
    batch = [g.pick(size, size, 1) for size in a.shape[:-2]] * g.chance(0.4)
    matrix = [width, a.shape[-1]] if turned else [a.shape[-1], width]
    y = g.like([a.shape[-1]] if g.chance(0.1) else batch + matrix, a.dtype)
    g("matmul", *g.pick((x, y, False, turned), (x, y, False, turned), (y, x, not turned, True)))


@step(1, FLOATS, MATRICES)
def solve(g, x, a):
    left = g.chance()
    n = a.shape[-2 if left else -1]
    if 3 in a.shape:
        g("cross", x, g.like(a.shape, a.dtype), a.shape.index(3))
        return
    require(0 < n < 70)
    noise = g.data.uniform(-0.5, 0.5, (n, n)) / n
    matrix = g.input([n, n], a.dtype, 2 * np.eye(n) + noise + noise.T)
    if g.chance(0.3):
        matrix = g("cholesky", matrix, g.chance())
    g("triangular_solve", matrix, x, left, g.chance(), g.chance(), g.chance())


@step(5, FLOATS, AXES)
def normalise(g, x, a):
    axis = g.pick(a.ndim - 1, axis_of(g, a))
    scale, bias = (g.like(a.shape[axis:], a.dtype) if g.chance() else None for _ in range(2))
    match g.random.randrange(5):
        case 0:
            g("layer_norm", x, scale, bias, begin_norm_axis=axis)
        case 1:
            g("rms_norm", x, scale, begin_norm_axis=axis)
        case 2:
            g("log_softmax", x, axis)
        case _:
            g("softmax", x, g.pick([axis], axes_of(g, a)))


def as_image(g, x, a):
    """With four axes, and a layout to read them by."""
    if a.ndim < 4:
        x = g("expand_dims", x, list(range(4 - a.ndim)))
    layout = g.pick("NCHW", "NHWC")
    return x, g[x], layout, g[x].shape[layout.index("C")], g[x].shape[layout.index("H") :][:2]


@step(1, FLOATS, range(2, 5), empty=False)
def batch_norm(g, x, a):
    x, a, layout, channels, _ = as_image(g, x, a)
    scale, bias, mean = (g.like([channels], a.dtype) for _ in range(3))
    variance, tests = g.input([channels], a.dtype, g.data.uniform(0.5, 2, channels)), g.chance()
    settings = {"data_layout": repr(layout)}
    if g.chance(0.25):
        g(
            "batch_norm_grad",
            g.like(a.shape, a.dtype),
            x,
            scale,
            mean,
            variance,
            count=3,
            **settings,
        )
    else:
        statistics = scale, bias, mean, variance
        g("batchnorm", x, *statistics, count=1 if tests else 5, is_test=tests, **settings)


@step(5, FLOATS, range(2, 6), empty=False)
def convolve(g, x, a):
    if a.ndim == 5:
        layout, channels, sizes = g.pick(
            ("NCDHW", a.shape[1], a.shape[2:]), ("NDHWC", a.shape[4], a.shape[1:4])
        )
    else:
        x, a, layout, channels, sizes = as_image(g, x, a)
    kernel, strides, paddings, dilations = (
        [g.pick(*choices) for _ in sizes]
        for choices in [(1, 2, 3, 3, 5), (1, 1, 2, 3), (0, 1, 1, 2), (1, 1, 1, 2)]
    )
    require(np.add(sizes, np.multiply(paddings, 2)) > np.subtract(kernel, 1) * dilations)
    groups = g.pick(1, 1, channels, *(k for k in (2, 3) if channels % k == 0))
    width = groups * (g.pick(1, 1, 2) if groups == channels > 1 else g.pick(1, 3, 8, 17, 32))
    require(a.size * width // groups * math.prod(kernel) <= MAX_PRODUCTS // 2)
    shape = [width, *kernel]
    shape.insert(len(shape) if layout[-1] == "C" else 1, channels // groups)
    w, settings = g.like(shape, a.dtype), (strides, paddings, dilations, groups)
    name = "depthwise_conv2d" if groups == channels and g.chance() else "conv2d"
    y = g("conv3d" if a.ndim == 5 else name, x, w, *settings, repr(layout))
    if a.ndim == 4 and g.chance(0.25):
        kind, given, wanted = g.pick(("data", w, x), ("filter", x, w))
        names = map(repr, [f"backward_{kind}", layout, "EXPLICIT"])
        g("conv", given, g.like(g[y].shape, a.dtype), *settings, *names, f"{wanted}.shape")


@step(3, FLOATS, range(2, 5), empty=False)
def pool(g, x, a):
    x, a, layout, _, sizes = as_image(g, x, a)
    kernel = [min(g.pick(1, 2, 3, 3, 5), size) for size in sizes]
    stride, padding = [g.pick(1, 2, 3) for _ in sizes], [g.pick(0, k // 2) for k in kernel]
    if layout == "NCHW" and g.chance(0.1):
        g("lp_pool2d", x, 2, kernel, stride)
    elif layout == "NCHW" and g.chance(0.3):
        shape = [g.pick(1, 3, 8, 2 * size) for size in sizes]
        g("resize", x, shape, repr(g.pick("nearest", "bilinear", "bicubic")))
    else:
        window = repr(g.pick("max", "avg")), kernel, stride, padding
        settings = {"exclusive": g.chance(), "data_format": repr(layout), "adaptive": g.chance(0.2)}
        y = g("pool2d", x, *window, **settings)
        if g.chance(0.2):
            g("pool2d_grad", x, y, g.like(g[y].shape, a.dtype), *window, **settings)


@step(2, FLOATS, range(2, 5), empty=False)
def attend(g, x, a):
    x, a, *_ = as_image(g, x, a)
    (batch, heads, queries, depth), keys, width = a.shape, g.size(), g.size()
    require(keys * width > 0 and a.size * keys * (1 + width / depth) <= MAX_PRODUCTS)
    spelled_out = g.chance(0.4)
    heads = heads if spelled_out else g.pick(heads, 1)
    k, v = (g.like([batch, heads, keys, size], a.dtype) for size in (depth, width))
    if spelled_out:
        g("matmul", g("softmax", g("multiply", g("matmul", x, k, False, True), 0.25), [3]), v)
        return
    mask = g.input([queries, keys], g.pick("bool", a.dtype)) if g.chance(0.4) else None
    g("scaled_dot_product_attention", x, k, v, mask, mask is None and g.chance())
