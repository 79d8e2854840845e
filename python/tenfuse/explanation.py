"""What `Executable.explain` returns: text that can also draw its graph."""

import html
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from tenfuse._core import Error, Executable


class Explanation(str):
    """A string. Jupyter shows it under a drawing of the graph, if Graphviz is installed."""

    _executable: Executable

    def __new__(cls, text: str, executable: Executable) -> "Explanation":
        explanation = super().__new__(cls, text)
        explanation._executable = executable
        return explanation

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)

    def draw(self, path: str | os.PathLike[str]) -> None:
        """Writes the graph in the format of the path's suffix, such as .svg, .png, .pdf or .dot."""
        path = Path(path)
        if not path.suffix:
            raise Error(f"draw: '{path}' needs a suffix that names a format, such as .svg")
        path.write_bytes(self._render(path.suffix[1:].lower()))

    def _render(self, format: str) -> bytes:
        source = self._executable.dot().encode()
        if format in ("dot", "gv"):
            return source
        if not shutil.which("dot"):
            raise Error(
                "drawing needs Graphviz's `dot` program; install it, or ask for a .dot file"
            )
        done = subprocess.run(["dot", f"-T{format}"], input=source, capture_output=True)
        if done.returncode != 0:
            raise Error(f"Graphviz failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def _repr_html_(self) -> str:
        try:
            svg = self._render("svg").decode()
            picture = svg[svg.index("<svg") :]
        except Error as error:
            picture = html.escape(str(error))
        return (
            f'<div style="max-height: 40em; overflow: auto">{picture}</div>'
            f"<pre>{html.escape(self)}</pre>"
        )
