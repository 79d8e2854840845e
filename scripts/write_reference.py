#!/usr/bin/env python3
"""Prints docs/reference.md, from the operators' docstrings."""

import ast
import textwrap

import tenfuse


def parameters(signature: str) -> str:
    """The signature's names and defaults, without self and the types."""
    (function,) = ast.parse(f"def {signature}: pass").body
    assert isinstance(function, ast.FunctionDef)
    del function.args.args[0]
    for argument in function.args.args + function.args.kwonlyargs:
        argument.annotation = None
    return ast.unparse(function.args)


def rows(names: list[str]) -> list[str]:
    """Operators with the same parameters and meaning share a row."""
    groups: dict[tuple[str, str], list[str]] = {}
    for name in names:
        signature, meaning = getattr(tenfuse.NetBuilder, name).__doc__.split("\n\n")
        groups.setdefault((parameters(signature), meaning), []).append(name)
    return [
        f"| `{' '.join(group)}({listed})` | {meaning.replace('|', chr(92) + '|')} |"
        for (listed, meaning), group in groups.items()
    ]


def main() -> None:
    print("<!-- Written by scripts/write_reference.py. -->\n# Operator reference\n")
    print("Methods of `NetBuilder`. [Operators](operators.md) has the rules that they all follow.")
    for title, introduction, names in vars(tenfuse.NetBuilder)["_sections"]:
        print(f"\n## {title}\n")
        if introduction:
            print(textwrap.fill(introduction, 100), end="\n\n")
        print("| Operator | Meaning |", "|---|---|", *rows(names), sep="\n")


if __name__ == "__main__":
    main()
