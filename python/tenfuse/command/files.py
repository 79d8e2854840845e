"""Models and arrays, to and from the files that the command line names."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tenfuse._core import Error, Program, from_onnx, from_paddle, load
from tenfuse.dtypes import numpy_dtype

Array = np.ndarray[Any, Any]


def read_model(path: Path) -> Program:
    if path.suffix.lower() == ".onnx":
        return from_onnx(path)
    is_prefix = not path.is_file() and any(
        Path(f"{path}{s}").exists() for s in (".json", ".pdmodel")
    )
    if is_prefix or path.suffix in (".json", ".pdmodel", ".pdiparams"):
        return from_paddle(path if is_prefix else path.with_suffix(""))
    return load(path)


def input_paths(program: Program, words: Sequence[str]) -> dict[str, Path]:
    names = program.input_names
    paths: dict[str, Path] = {}
    unnamed = []
    for word in words:
        name = max((name for name in names if word.startswith(f"{name}=")), key=len, default=None)
        if name in paths:
            raise Error(f"input '{name}' is given twice")
        if name is not None:
            paths[name] = Path(word[len(name) + 1 :])
        elif "=" in word and not Path(word).exists():
            raise Error(f"'{word}' names no file and no input; the inputs are {', '.join(names)}")
        else:
            unnamed.append(Path(word))
    rest = [name for name in names if name not in paths]
    if len(unnamed) > len(rest):
        raise Error(f"the model takes {len(names)} inputs ({', '.join(names)}), got {len(words)}")
    return paths | dict(zip(rest, unnamed, strict=False))


def read_array(path: Path, dtype: str) -> Array:
    try:
        # Mapping it checks the header against the file's size before any memory is taken.
        array = np.array(np.lib.format.open_memmap(path, "r"), order="C")
    except OSError:
        raise
    except Exception as error:  # NumPy's parser raises many kinds.
        raise Error(f"'{path}' is not a whole .npy file of numbers: {error}") from None
    # The format has no name for bfloat16, which is saved as two plain bytes.
    return array.view(numpy_dtype(dtype)) if dtype == "bfloat16" and array.dtype == "V2" else array


def named_arrays(program: Program, results: Sequence[Any]) -> Iterator[tuple[str, Array]]:
    """A tensor array or sparse rows gives one for each of its parts."""
    names = program.output_names or [f"output{i}" for i in range(len(results))]
    for name, result in zip(names, results, strict=True):
        if isinstance(result, tuple):
            parts = dict(zip((".rows", ".value", ".height"), result, strict=True))
        elif isinstance(result, list):
            parts = {f".{i}": part for i, part in enumerate(result) if part is not None}
        else:
            parts = {"": result}
        yield from ((name + suffix, np.asarray(part)) for suffix, part in parts.items())


def output_paths(names: Sequence[str], destination: Path) -> list[Path]:
    if destination.suffix == ".npy":
        if len(names) != 1:
            raise Error(f"the model has {len(names)} results, so -o must name a folder")
        return [destination]
    destination.mkdir(parents=True, exist_ok=True)
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^\w.-]|^[.-]", "_", name)[:60] or "_"
        while stem.casefold() in stems:
            stem += f"_{len(stems)}"
        stems[stem.casefold()] = stem
    return [destination / f"{stem}.npy" for stem in stems.values()]


def refuse_to_overwrite(sources: Sequence[Path], destinations: Sequence[Path | None]) -> None:
    for destination in destinations:
        if (
            destination
            and destination.exists()
            and any(s.exists() and destination.samefile(s) for s in sources)
        ):
            raise Error(f"'{destination}' is one of the command's inputs, and would be overwritten")
