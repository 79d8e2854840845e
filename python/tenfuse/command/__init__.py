"""The `tenfuse` command."""

import json
import os
import signal
import sys
from collections.abc import Sequence

from tenfuse._core import Error
from tenfuse.command.arguments import parse

SIGNALLED = 128  # Plus the signal's number, as in shells.


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(argv)
    try:
        facts, text = arguments.action(arguments)
        print(json.dumps(facts, indent=2) if arguments.json else text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return SIGNALLED + signal.SIGPIPE
    except KeyboardInterrupt:
        return SIGNALLED + signal.SIGINT
    except (Error, OSError, MemoryError) as error:
        print(f"tenfuse: error: {error}", file=sys.stderr)
        if arguments.json:
            print(json.dumps({"error": str(error)}))
        return 1
    return 0
