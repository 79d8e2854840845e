"""Fused graphs that were written after the compiler's last tuning. Do not tune on them."""

from workloads import Builder, Value, data, rows, sides, weight, workload


@workload("unseen", data("n", 8, 192), weight(192), data("n", 1, 96), **rows(16, 2048, 65_536))
def query_norm_rotate(b: Builder, q: Value, scale: Value, angle: Value) -> list[Value]:
    low, high = b.split(q * b.rsqrt(b.reduce_mean(q * q, [2], True) + 1e-6) * scale, [2], 2)
    cos, sin = b.cos(angle), b.sin(angle)
    return [b.concat([low * cos - high * sin, high * cos + low * sin], 2)]


@workload("unseen", data("n", 8, 200, 200), weight(8, 1, 1), **rows(1, 8, 256))
def capped_softmax(b: Builder, scores: Value, slopes: Value) -> list[Value]:
    return [b.softmax(b.tanh(scores * 0.02) * 50 + slopes, [3])]


@workload(
    "unseen", data("n", 19, 48, 48), data("n", 19, 48, 48, between=(0, 1)), **rows(1, 48, 1024)
)
def dice_loss(b: Builder, logits: Value, truth: Value) -> list[Value]:
    guess = b.sigmoid(logits)
    overlap = b.reduce_sum(guess * truth, [0, 2, 3], False)
    return [1 - (overlap * 2 + 1) / (b.reduce_sum(guess + truth, [0, 2, 3], False) + 1)]


@workload("unseen", data("n", 72, 30, 30), **rows(1, 40, 1024))
def spatial_gate(b: Builder, x: Value) -> list[Value]:
    return [x * b.sigmoid(b.reduce_mean(x, [1], True) + b.reduce_max(x, [1], True))]


@workload("unseen", data("n", 4), data("n", 4, between=(8, 64)), **rows(3000, 400_000, 16_000_000))
def decode_boxes(b: Builder, deltas: Value, anchors: Value) -> list[Value]:
    centre = deltas[:, :2] * anchors[:, 2:] + anchors[:, :2]
    half = b.exp(deltas[:, 2:] * 0.2) * anchors[:, 2:] * 0.5
    return [b.clip(b.concat([centre - half, centre + half], 1), 0, 640)]


@workload("unseen", *[data("n", 160)] * 3, **rows(64, 8000, 400_000))
def triplet_loss(b: Builder, anchor: Value, near: Value, far: Value) -> list[Value]:
    def distance(other: Value) -> Value:
        return b.sqrt(b.reduce_sum((anchor - other) * (anchor - other), [1], False))

    return [b.relu(distance(near) - distance(far) + 4)]


@workload("unseen", data("n", 900), data("n", 900), **rows(24, 2400, 65_536))
def factored_update(b: Builder, param: Value, grad: Value) -> list[Value]:
    squares = grad * grad + 1e-30
    by_row, by_column = b.reduce_mean(squares, [1], True), b.reduce_mean(squares, [0], True)
    return [param - grad * b.rsqrt(by_row) * b.rsqrt(by_column) * 0.01]


@workload("unseen", data("n", 128, 173, between=(0, 1)), **rows(1, 100, 4096))
def decibels(b: Builder, power: Value) -> list[Value]:
    level = b.log(power + 1e-10) * 4.343
    return [b.transpose(b.relu(level - b.reduce_max(level, [1, 2], True) + 30) / 30, [0, 2, 1])]


@workload("unseen", data("n", 24, dtype="float64", between=(1, 3)), **rows(800, 60_000, 2_000_000))
def lennard_jones(b: Builder, distances: Value) -> list[Value]:
    inverse = 1 / (distances * distances)
    sixth = inverse * inverse * inverse
    energy = b.reduce_sum((sixth * sixth - sixth) * 4, [1], False)
    return [energy, (sixth * sixth * 2 - sixth) * inverse * 24]


@workload("unseen", data(2, "n", "n"), **sides(120, 1200, 5000))
def vorticity(b: Builder, velocity: Value) -> list[Value]:
    u, v = velocity[0], velocity[1]
    curl = (v[1:-1, 2:] - v[1:-1, :-2] - u[2:, 1:-1] + u[:-2, 1:-1]) * 0.5
    return [curl, b.reduce_mean(curl * curl, [0, 1], False)]
