#!/usr/bin/env python3
"""Turns the JSON of run.py into the tables and the chart of docs/performance.md."""

import argparse
import json
import statistics
from pathlib import Path

import engines
from run import Row, speedups

SIZES = ("small", "large")
PEER_NAMES = {
    "eager": "PyTorch",
    "inductor": "torch.compile",
    "xla": "XLA",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "numpy": "NumPy",
}


def ratios(rows: list[Row], size: str, engine: str) -> list[float]:
    return [speedups(row)[engine] for row in rows if row["size"] == size]


def cells(row: Row) -> list[str]:
    peer = next(name for name in PEER_NAMES if row["seconds"].get(name) == row["best_peer"])
    micro = row["best_peer"] * 1e6
    best = f"{micro:.{int(micro < 100)}f} ({PEER_NAMES[peer]})"
    return [best, *(f"{speedups(row)[engine]:.2f}x" for engine in engines.OURS)]


def print_table(rows: list[Row]) -> None:
    heads = [f"{size.title()}: best peer, µs | Static | Symbolic" for size in SIZES]
    print(f"| Graph | {' | '.join(heads)} |\n|{'---|' * 7}")
    for name in dict.fromkeys(row["name"] for row in rows):
        parts = [cell for row in rows if row["name"] == name for cell in cells(row)]
        print(f"| {name} | {' | '.join(parts)} |")
    means = [
        " | ".join(
            f"**{statistics.geometric_mean(ratios(rows, size, engine)):.2f}x**"
            for engine in engines.OURS
        )
        for size in SIZES
    ]
    print(f"| **Geometric mean** | | {' | | '.join(means)} |")


def draw(suites: dict[str, list[Row]], path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(8, 3.8), layout="constrained")
    for size, shift, colour in zip(SIZES, (-0.17, 0.17), ("#e08214", "#2166ac"), strict=True):
        for place, rows in enumerate(suites.values()):
            each, height = ratios(rows, size, "symbolic"), place + shift
            label = f"{size} inputs" if place == 0 else None
            axes.scatter(each, [height] * len(each), 18, colour, alpha=0.6, label=label)
            axes.scatter(statistics.geometric_mean(each), height, 150, "black", marker="|")
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(suites)), list(suites))
    axes.invert_yaxis()
    axes.set_xlabel("Speed over the best peer. A dot is a graph, and a bar the geometric mean.")
    axes.legend(loc="center right")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("--chart", type=Path, help="also draw the symbolic sizes' ratios here")
    arguments = parser.parse_args()
    suites: dict[str, list[Row]] = {}
    for row in json.loads(arguments.json.read_text()):
        suites.setdefault(row["suite"], []).append(row)
    for suite, rows in suites.items():
        print(f"\n### {suite}\n")
        print_table(rows)
    if arguments.chart:
        draw(suites, arguments.chart)


if __name__ == "__main__":
    main()
