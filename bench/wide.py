"""More graphs, from vision, language, speech and scientific code, with less convenient shapes."""

from workloads import Builder, Value, data, rows, sides, weight, workload


def standardised(b: Builder, x: Value, axes: list[int]) -> Value:
    centred = x - b.reduce_mean(x, axes, True)
    return centred * b.rsqrt(b.reduce_mean(centred * centred, axes, True) + 1e-5)


# Vision


@workload("wide", data("n", 1024, 32, 10), weight(32, 10), weight(32, 10), **rows(1, 8, 128))
def group_norm_nhwc(b: Builder, x: Value, scale: Value, bias: Value) -> list[Value]:
    return [b.silu(standardised(b, x, [1, 3]) * scale + bias)]


@workload("wide", data("n", 14, 14, 96), weight(96), weight(96), **rows(2, 128, 2048))
def batch_norm_nhwc(b: Builder, x: Value, scale: Value, bias: Value) -> list[Value]:
    return [b.relu(standardised(b, x, [0, 1, 2]) * scale + bias)]


@workload("wide", data("n", 21, 33, 33), **rows(1, 96, 2048))
def channel_softmax(b: Builder, logits: Value) -> list[Value]:
    return [b.softmax(logits, [1])]


@workload("wide", data("n", 14, 14, 144), **rows(1, 96, 2048))
def squeeze_and_gate(b: Builder, x: Value) -> list[Value]:
    return [x * b.sigmoid(b.reduce_mean(x, [1, 2], True))]


@workload("wide", data("n", 14, 2, 14, 2, 48), **rows(1, 64, 2048))
def max_pool_nhwc(b: Builder, x: Value) -> list[Value]:
    return [b.relu(b.reduce_max(x, [2, 4], False))]


@workload("wide", data("n", 3, 2, 2, 45, 45), **rows(1, 96, 2048))
def pixel_shuffle(b: Builder, x: Value) -> list[Value]:
    return [b.clip(b.reshape(b.transpose(x, [0, 1, 4, 2, 5, 3]), [-1, 3, 90, 90]), 0, 1)]


@workload("wide", data("n", 641, 3, dtype="uint8", between=(0, 256)), **rows(40, 3000, 60_000))
def sobel(b: Builder, pixels: Value) -> list[Value]:
    red, green, blue = (b.cast(pixels[:, :, channel], "float32") for channel in range(3))
    grey = red * 0.299 + green * 0.587 + blue * 0.114
    down, across = grey[2:] - grey[:-2], grey[:, 2:] - grey[:, :-2]
    dy = down[:, :-2] + down[:, 1:-1] * 2 + down[:, 2:]
    dx = across[:-2] + across[1:-1] * 2 + across[2:]
    return [b.sqrt(dx * dx + dy * dy)]


@workload(
    "wide",
    data("n", 1, 4, between=(0, 1)),
    data(1, 300, 4, between=(0, 1)),
    **rows(50, 5000, 200_000),
)
def box_overlap(b: Builder, boxes: Value, anchors: Value) -> list[Value]:
    low = b.max(boxes[:, :, :2], anchors[:, :, :2])
    high = b.min(boxes[:, :, :2] + boxes[:, :, 2:], anchors[:, :, :2] + anchors[:, :, 2:])
    sides = b.relu(high - low)
    shared = sides[:, :, 0] * sides[:, :, 1]
    areas = boxes[:, :, 2] * boxes[:, :, 3] + anchors[:, :, 2] * anchors[:, :, 3]
    return [shared / (areas - shared + 0.01)]


@workload("wide", data("n", 256, 384), data("n", 1, 1152), data("n", 256, 384), **rows(1, 16, 512))
def adaptive_layer_norm(b: Builder, x: Value, modulation: Value, update: Value) -> list[Value]:
    shift, scale, gate = b.split(modulation, [3], 2)
    x = x + gate * update
    centred = x - b.reduce_mean(x, [2], True)
    normed = centred * b.rsqrt(b.reduce_mean(centred * centred, [2], True) + 1e-6)
    return [x, normed * (scale + 1) + shift]


@workload("wide", data("n", 28, 28, 80), weight(80), weight(80), **rows(1, 40, 1024))
def response_norm(b: Builder, x: Value, gamma: Value, beta: Value) -> list[Value]:
    energy = b.sqrt(b.reduce_sum(x * x, [1, 2], True))
    return [x * (energy / (b.reduce_mean(energy, [3], True) + 1e-6)) * gamma + beta + x]


@workload("wide", data("n", 91), data("n", 91, between=(0, 1)), **rows(200, 20_000, 500_000))
def focal_loss(b: Builder, logits: Value, targets: Value) -> list[Value]:
    entropy = b.relu(logits) - logits * targets + b.log(b.exp(-b.abs(logits)) + 1)
    miss = b.abs(targets - b.sigmoid(logits))
    return [b.reduce_mean(entropy * miss * miss, [0, 1], False)]


@workload("wide", data("n", 3, 125, 125, between=(0, 1)), **rows(1, 48, 1024))
def total_variation(b: Builder, image: Value) -> list[Value]:
    corner = image[:, :, :-1, :-1]
    down, across = image[:, :, 1:, :-1] - corner, image[:, :, :-1, 1:] - corner
    return [b.reduce_mean(b.sqrt(down * down + across * across + 1e-6), [1, 2, 3], False)]


@workload("wide", data("n", 8, 7, 8, 7, 96), weight(96), **rows(1, 8, 256))
def window_partition(b: Builder, x: Value, scale: Value) -> list[Value]:
    normed = x * b.rsqrt(b.reduce_mean(x * x, [5], True) + 1e-6) * scale
    return [b.reshape(b.transpose(normed, [0, 1, 3, 2, 4, 5]), [-1, 49, 96])]


# Language


@workload(
    "wide",
    data("n", dtype="int64", between=(0, 30000)),
    weight(30000, 100),
    **rows(400, 40_000, 2_000_000),
)
def embedding_bag(b: Builder, tokens: Value, table: Value) -> list[Value]:
    return [b.reduce_mean(b.reshape(b.gather(table, tokens, 0), [-1, 20, 100]), [1], False)]


@workload("wide", data("n", 77, 384), data("n", 77, 1, between=(0, 1)), **rows(1, 96, 2048))
def masked_pooling(b: Builder, states: Value, mask: Value) -> list[Value]:
    mean = b.reduce_sum(states * mask, [1], False) / b.reduce_sum(mask, [1], False)
    return [mean * b.rsqrt(b.reduce_sum(mean * mean, [1], True))]


@workload("wide", data("n", 1000, dtype="float16"), weight(1000), **rows(16, 4000, 100_000))
def half_layer_norm(b: Builder, x: Value, scale: Value) -> list[Value]:
    return [b.cast(standardised(b, b.cast(x, "float32"), [1]) * scale, "float16")]


@workload(
    "wide",
    data("n", 1536, dtype="int32", between=(-9999, 9999)),
    weight(1536),
    **rows(16, 2048, 32_768),
)
def dequantise_and_scale(b: Builder, sums: Value, steps: Value) -> list[Value]:
    x = b.cast(sums, "float32") * steps
    largest = b.reduce_max(b.abs(x), [1], True)
    return [x * (127 / largest), largest]


@workload("wide", data("n", 197), data("n", 197, between=(0, 0.01)), **rows(128, 12_000, 200_000))
def softmax_backward(b: Builder, dy: Value, y: Value) -> list[Value]:
    return [(dy - b.reduce_sum(dy * y, [1], True)) * y]


@workload("wide", data(1, "n"), **rows(50_257, 3_000_000, 50_000_000))
def one_long_softmax(b: Builder, logits: Value) -> list[Value]:
    return [b.softmax(logits * 1.4, [1])]


@workload(
    "wide", data("n", 16, 40, 2), data("n", 1, 40), data("n", 1, 40), **rows(16, 2048, 32_768)
)
def interleaved_rotary(b: Builder, x: Value, cos: Value, sin: Value) -> list[Value]:
    even, odd = x[:, :, :, 0], x[:, :, :, 1]
    return [b.stack([even * cos - odd * sin, odd * cos + even * sin], 3)]


# Speech


@workload("wide", data("n", 257, 2), **rows(50, 6000, 100_000))
def log_spectrum_cmvn(b: Builder, bins: Value) -> list[Value]:
    return [standardised(b, b.log(b.reduce_sum(bins * bins, [2], False) + 1e-3), [0])]


@workload(
    "wide",
    data(2, "n", dtype="int16", between=(-30000, 30000)),
    **rows(16_000, 1_600_000, 32_000_000),
)
def fir_filter(b: Builder, samples: Value) -> list[Value]:
    x = b.cast(samples, "float32") * (1 / 32768)
    taps = [0.02, 0.07, 0.12, 0.18, 0.22, 0.18, 0.12, 0.07]
    return [sum((x[:, i : i - 8] * tap for i, tap in enumerate(taps)), x[:, 8:] * 0.02)]


@workload("wide", data("n", 2, 80, 151), data("n", 80, 151), **rows(1, 64, 2048))
def gated_residual(b: Builder, x: Value, skip: Value) -> list[Value]:
    return [b.transpose(b.tanh(x[:, 0]) * b.sigmoid(x[:, 1]) + skip, [0, 2, 1])]


@workload("wide", data("n", 768), data("n", 768), data("n", 256), **rows(16, 2048, 65_536))
def gru_cell(b: Builder, from_input: Value, from_hidden: Value, hidden: Value) -> list[Value]:
    (xr, xz, xn), (hr, hz, hn) = b.split(from_input, [3], 1), b.split(from_hidden, [3], 1)
    new = b.tanh(xn + b.sigmoid(xr + hr) * hn)
    return [new + b.sigmoid(xz + hz) * (hidden - new)]


@workload("wide", data("n", 96, 301), data("n", 96, 301), **rows(1, 64, 1024))
def attentive_statistics(b: Builder, x: Value, scores: Value) -> list[Value]:
    weights = b.softmax(scores, [2])
    mean = b.reduce_sum(x * weights, [2], True)
    spread = b.reduce_sum((x - mean) * (x - mean) * weights, [2], True)
    return [b.concat([mean, b.sqrt(spread)], 1)]


@workload("wide", data("n", 64, 250), weight(64, 1, between=(0.5, 2)), **rows(1, 128, 4096))
def snake(b: Builder, x: Value, alpha: Value) -> list[Value]:
    wave = b.sin(x * alpha)
    return [x + wave * wave / alpha]


# Science


@workload("wide", data("n", "n", dtype="float64"), **sides(129, 1201, 5001))
def jacobi_step(b: Builder, u: Value) -> list[Value]:
    new = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) * 0.25
    return [b.pad(new, [1, 1, 1, 1]), b.reduce_max(b.abs(new - u[1:-1, 1:-1]), [0, 1], False)]


@workload("wide", data("n", 66, 66), data("n", 66, 66), **rows(8, 500, 10_000))
def wave_step(b: Builder, u: Value, before: Value) -> list[Value]:
    inside = slice(1, -1)
    around = u[:-2, inside, inside] + u[2:, inside, inside] + u[inside, :-2, inside]
    around = around + u[inside, 2:, inside] + u[inside, inside, :-2] + u[inside, inside, 2:]
    return [u[inside, inside, inside] * 1.4 + around * 0.1 - before[inside, inside, inside]]


@workload("wide", data("n", 3), data("n", between=(1, 2)), **sides(100, 1500, 8000))
def n_body(b: Builder, places: Value, masses: Value) -> list[Value]:
    offsets = b.reshape(places, [1, -1, 3]) - b.reshape(places, [-1, 1, 3])
    inverse = b.rsqrt(b.reduce_sum(offsets * offsets, [2], True) + 0.01)
    pull = inverse * inverse * inverse * b.reshape(masses, [1, -1, 1])
    return [b.reduce_sum(offsets * pull, [1], False)]


@workload("wide", data("n", 3), **rows(5000, 1_000_000, 16_000_000))
def unit_vectors(b: Builder, x: Value) -> list[Value]:
    return [x * b.rsqrt(b.reduce_sum(x * x, [1], True))]


@workload(
    "wide",
    data("n", 1, 5, dtype="float64"),
    weight(7, 5, dtype="float64"),
    weight(7, 5, dtype="float64", between=(0.5, 1)),
    **rows(500, 100_000, 4_000_000),
)
def mixture_likelihood(b: Builder, x: Value, means: Value, precisions: Value) -> list[Value]:
    z = (x - means) * precisions
    densities = b.exp(b.reduce_sum(z * z, [2], False) * -0.5)
    return [b.reduce_sum(b.log(b.reduce_sum(densities, [1], False)), [0], False)]


@workload("wide", data("n", 13, dtype="float64"), **rows(1000, 150_000, 2_000_000))
def standardise_columns(b: Builder, table: Value) -> list[Value]:
    return [standardised(b, table, [0])]


@workload("wide", data("n", "n", dtype="uint8", between=(0, 2)), **sides(200, 3000, 12_000))
def game_of_life(b: Builder, cells: Value) -> list[Value]:
    padded = b.pad(cells, [1, 1, 1, 1])
    triples = padded[:-2] + padded[1:-1] + padded[2:]
    count = triples[:, :-2] + triples[:, 1:-1] + triples[:, 2:]
    return [b.cast((count == 3) | (count - cells == 3), "uint8")]


@workload(
    "wide",
    data("n", 1, 12, dtype="int32", between=(0, 99)),
    data(40, 12, dtype="int32", between=(0, 99)),
    **rows(200, 20_000, 500_000),
)
def nearest_code(b: Builder, x: Value, codes: Value) -> list[Value]:
    return [b.argmin(b.cast(b.reduce_sum(b.abs(x - codes), [2], False), "int32"), 1, False)]


@workload("wide", *[data("n", "n", dtype="float64", between=(0, 1))] * 2, **sides(100, 1000, 4000))
def gray_scott(b: Builder, u: Value, v: Value) -> list[Value]:
    def laplacian(x: Value) -> Value:
        return x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] - x[1:-1, 1:-1] * 4

    a, c = u[1:-1, 1:-1], v[1:-1, 1:-1]
    reaction = a * c * c
    return [
        a + laplacian(u) * 0.16 - reaction + (1 - a) * 0.035,
        c + laplacian(v) * 0.08 + reaction - c * 0.1,
    ]


@workload(
    "wide",
    data("n", dtype="int64", between=(0, 20_000)),
    data("n", dtype="int64", between=(0, 20_000)),
    weight(20_000, 72),
    **rows(300, 40_000, 2_000_000),
)
def edge_scores(b: Builder, sources: Value, targets: Value, nodes: Value) -> list[Value]:
    products = b.gather(nodes, sources, 0) * b.gather(nodes, targets, 0)
    return [b.sigmoid(b.reduce_sum(products, [1], False) * 0.125)]


# Products of less usual shapes


@workload("products", data("n", 48), **rows(1000, 100_000, 2_000_000))
def gram_matrix(b: Builder, x: Value) -> list[Value]:
    return [b.matmul(b.transpose(x, [1, 0]), x)]


@workload("products", data("n", 4, 4), data("n", 4, 4), **rows(1000, 100_000, 4_000_000))
def tiny_matmuls(b: Builder, x: Value, y: Value) -> list[Value]:
    return [b.matmul(x, y)]


@workload(
    "products", data("n", 39), weight(39, 100), weight(100, 10), **rows(64, 20_000, 1_000_000)
)
def small_perceptron(b: Builder, x: Value, first: Value, second: Value) -> list[Value]:
    return [b.softmax(b.matmul(b.relu(b.matmul(x, first)), second) * 0.01, [1])]


@workload("products", *[data(1, 8, "n", 64)] * 3, **sides(64, 768, 4096))
def causal_attention(b: Builder, q: Value, k: Value, v: Value) -> list[Value]:
    return [b.scaled_dot_product_attention(q, k, v, is_causal=True)]


@workload("products", data("n", 96, 28, 28), weight(96, 1, 5, 5), **rows(1, 16, 512))
def strided_depthwise(b: Builder, x: Value, w: Value) -> list[Value]:
    return [b.silu(b.conv2d(x, w, strides=[2, 2], paddings=[2, 2], groups=96))]


@workload(
    "products",
    data("n", 24, 28, 28),
    weight(144, 24, 1, 1),
    weight(24, 144, 1, 1),
    **rows(1, 32, 1024),
)
def pointwise_pair(b: Builder, x: Value, expand: Value, project: Value) -> list[Value]:
    wide = b.relu(b.conv2d(x, expand, strides=[1, 1], paddings=[0, 0]))
    return [x + b.conv2d(wide, project, strides=[1, 1], paddings=[0, 0])]
