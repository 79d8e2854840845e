"""An operator of one's own: a step of the heat equation, with its total in the same kernel."""

import numpy as np

import tenfuse

b = tenfuse.NetBuilder("heat")
u = b.create_input("float32", ["rows", "columns"], "u")
rows, columns = u.shape


def diffuse(i: tenfuse.Variable, j: tenfuse.Variable) -> tenfuse.Variable:
    # Each select guards its read, so the compiler proves that none needs a bounds check.
    up = b.select(i > 0, u[i - 1, j], 0)
    down = b.select(i + 1 < rows, u[i + 1, j], 0)
    left = b.select(j > 0, u[i, j - 1], 0)
    right = b.select(j + 1 < columns, u[i, j + 1], 0)
    return u[i, j] * 0.2 + (up + down + left + right) * 0.2


warmed = b.compute(u.shape, diffuse)
step = tenfuse.compile(b.build([warmed, b.reduce_sum(warmed)]))
print(step.explain())

plate = np.zeros((5, 7), np.float32)
plate[2, 3] = 100
for _ in range(2):
    plate, heat = step(plate)
print(plate.round(1), f"total heat: {heat:.1f}", sep="\n")
