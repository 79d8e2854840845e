"""The command line's grammar and help."""

import argparse
import importlib.metadata
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from tenfuse.command import actions

EXAMPLES = {
    "run": [
        "model.onnx x.npy -o y.npy",
        "model.tenfuse input_ids=ids.npy attention_mask=mask.npy -o results",
    ],
    "bench": [
        "model.onnx --size batch=8 --size length=128",
        "model.tenfuse x.npy --profile --trace trace.json",
    ],
    "explain": ["model.onnx", "paddle/model --draw graph.svg"],
    "export": ["model.onnx -o model.tfx --target cpu:avx2"],
}
EXIT_STATUS = "exit status: 0 for success, 1 if a file or input is refused, 2 for wrong usage"


def _examples(name: str, count: int | None = None) -> str:
    return "".join(f"  tenfuse {name} {example}\n" for example in EXAMPLES[name][:count])


def _size(text: str) -> tuple[str, int]:
    name, _, value = text.rpartition("=")
    if not name or not value.isdecimal():
        raise argparse.ArgumentTypeError(f"needs a name and a count, as in batch=8, got '{text}'")
    return name, int(value)


def _command(action: Callable[[argparse.Namespace], actions.Report]) -> argparse.ArgumentParser:
    name = action.__name__
    parser = argparse.ArgumentParser(
        f"tenfuse {name}",
        description=action.__doc__,
        epilog=f"examples:\n{_examples(name)}\n{EXIT_STATUS}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(action=action)
    add = parser.add_argument
    add("model", type=Path, help="a saved program, an .onnx file, or a Paddle model's prefix")
    if action in (actions.run, actions.bench):
        add(
            "inputs",
            nargs="*",
            default=[],
            metavar="[NAME=]FILE.npy",
            help="in the model's order, or by name",
        )
    if action is actions.run:
        add(
            "-o",
            "--output",
            type=Path,
            metavar="PATH",
            help="a folder for the results, or a .npy file for an only one (default: print them)",
        )
    if action is actions.bench:
        add(
            "--size",
            type=_size,
            action="append",
            default=[],
            metavar="NAME=N",
            help="a symbolic size of the inputs that are made up (default: 1)",
        )
        add("--seconds", type=float, default=1, help="how long to measure (default: 1)")
        add("--profile", action="store_true", help="show each kernel's time, GB/s and GFLOP/s")
        add("--trace", type=Path, metavar="FILE", help="write a trace for ui.perfetto.dev")
    if action is actions.explain:
        add("--verbose", action="store_true", help="add the graph and the loop nests")
        add("--draw", type=Path, metavar="FILE", help="draw the graph: .svg, .png, .pdf or .dot")
    if action is actions.export:
        add("-o", "--output", type=Path, metavar="FILE", required=True, help="the file to write")
    add(
        "--target",
        default="cpu",
        help="cpu (default), cpu:avx512, cpu:avx2, cpu:sse4.2, cuda, or one such as cuda:sm_90",
    )
    add("--threads", type=int, metavar="N", help="default: all the processors that it may use")
    add("--json", action="store_true", help="print the report as JSON")
    return parser


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    argv = sys.argv[1:] if argv is None else argv
    commands = {name: _command(getattr(actions, name)) for name in EXAMPLES}
    summaries = "".join(f"  {name:9}{each.description}\n" for name, each in commands.items())
    examples = "".join(_examples(name, 1) for name in commands)
    parser = argparse.ArgumentParser(
        "tenfuse",
        description=f"Compiles and runs tensor programs.\n\ncommands:\n{summaries}",
        epilog=f"examples:\n{examples}\n{EXIT_STATUS}",
        usage="tenfuse COMMAND MODEL [options]",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=commands, metavar="COMMAND", help="each has a --help")
    version = f"tenfuse {importlib.metadata.version('tenfuse')}"
    parser.add_argument("--version", action="version", version=version)
    if not argv:
        parser.exit(2, parser.format_help())
    # Unlike subparsers, this lets files follow options.
    return commands[parser.parse_args(argv[:1]).command].parse_intermixed_args(argv[1:])
