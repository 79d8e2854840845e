"""Fused graphs that were written after the compiler's last tuning. Do not tune on them."""

from workloads import Builder, Value, data, rows, sides, weight, workload


@workload(
    "unseen", data("n", 256, 384), data("n", 1, 1152), data("n", 256, 384), **rows(1, 16, 512)
)
def adaptive_layer_norm(b: Builder, x: Value, modulation: Value, update: Value) -> list[Value]:
    shift, scale, gate = b.split(modulation, [3], 2)
    x = x + gate * update
    centred = x - b.reduce_mean(x, [2], True)
    normed = centred * b.rsqrt(b.reduce_mean(centred * centred, [2], True) + 1e-6)
    return [x, normed * (scale + 1) + shift]


@workload("unseen", data("n", 28, 28, 80), weight(80), weight(80), **rows(1, 40, 1024))
def response_norm(b: Builder, x: Value, gamma: Value, beta: Value) -> list[Value]:
    energy = b.sqrt(b.reduce_sum(x * x, [1, 2], True))
    return [x * (energy / (b.reduce_mean(energy, [3], True) + 1e-6)) * gamma + beta + x]


@workload("unseen", data("n", 91), data("n", 91, between=(0, 1)), **rows(200, 20_000, 500_000))
def focal_loss(b: Builder, logits: Value, targets: Value) -> list[Value]:
    entropy = b.relu(logits) - logits * targets + b.log(b.exp(-b.abs(logits)) + 1)
    miss = b.abs(targets - b.sigmoid(logits))
    return [b.reduce_mean(entropy * miss * miss, [0, 1], False)]


@workload("unseen", data("n", 3, 125, 125, between=(0, 1)), **rows(1, 48, 1024))
def total_variation(b: Builder, image: Value) -> list[Value]:
    corner = image[:, :, :-1, :-1]
    down, across = image[:, :, 1:, :-1] - corner, image[:, :, :-1, 1:] - corner
    return [b.reduce_mean(b.sqrt(down * down + across * across + 1e-6), [1, 2, 3], False)]


@workload("unseen", data("n", 8, 7, 8, 7, 96), weight(96), **rows(1, 8, 256))
def window_partition(b: Builder, x: Value, scale: Value) -> list[Value]:
    normed = x * b.rsqrt(b.reduce_mean(x * x, [5], True) + 1e-6) * scale
    return [b.reshape(b.transpose(normed, [0, 1, 3, 2, 4, 5]), [-1, 49, 96])]


@workload("unseen", data("n", 768), data("n", 768), data("n", 256), **rows(16, 2048, 65_536))
def gru_cell(b: Builder, from_input: Value, from_hidden: Value, hidden: Value) -> list[Value]:
    (xr, xz, xn), (hr, hz, hn) = b.split(from_input, [3], 1), b.split(from_hidden, [3], 1)
    new = b.tanh(xn + b.sigmoid(xr + hr) * hn)
    return [new + b.sigmoid(xz + hz) * (hidden - new)]


@workload("unseen", data("n", 96, 301), data("n", 96, 301), **rows(1, 64, 1024))
def attentive_statistics(b: Builder, x: Value, scores: Value) -> list[Value]:
    weights = b.softmax(scores, [2])
    mean = b.reduce_sum(x * weights, [2], True)
    spread = b.reduce_sum((x - mean) * (x - mean) * weights, [2], True)
    return [b.concat([mean, b.sqrt(spread)], 1)]


@workload("unseen", data("n", 64, 250), weight(64, 1, between=(0.5, 2)), **rows(1, 128, 4096))
def snake(b: Builder, x: Value, alpha: Value) -> list[Value]:
    wave = b.sin(x * alpha)
    return [x + wave * wave / alpha]


@workload(
    "unseen", *[data("n", "n", dtype="float64", between=(0, 1))] * 2, **sides(100, 1000, 4000)
)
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
    "unseen",
    data("n", dtype="int64", between=(0, 20_000)),
    data("n", dtype="int64", between=(0, 20_000)),
    weight(20_000, 72),
    **rows(300, 40_000, 2_000_000),
)
def edge_scores(b: Builder, sources: Value, targets: Value, nodes: Value) -> list[Value]:
    products = b.gather(nodes, sources, 0) * b.gather(nodes, targets, 0)
    return [b.sigmoid(b.reduce_sum(products, [1], False) * 0.125)]
