"""Guesses from a first call which sizes later calls will share, since knowing them is faster."""

import collections

from tenfuse.tracing.trace import Trace

SHORT_AXIS, SHORT_LAST_AXIS = 32, 128


def likely_sizes(trace: Trace) -> tuple[dict[str, int | str], str]:
    """For `Program.with_sizes`, and the condition on a call under which they hold.

    Axes that line up in broadcasting, and are equal now, are taken to stay equal. Short ones are
    taken to stay as they are, unless they could be a batch.
    """
    places: dict[str, str] = {}
    groups: dict[tuple[int, int], list[str]] = collections.defaultdict(list)
    inner: set[tuple[int, int]] = set()
    for name, variable in trace.inputs.items():
        if not variable.shape:
            continue
        shape_name, shape = trace.host.assign(f"{trace.sources[name]}.shape")
        for axis, size in enumerate(variable.shape):
            if isinstance(size, int) or repr(size) in places:
                continue
            places[repr(size)] = f"{shape_name}[{axis}]"
            key = (len(shape) - axis, int(shape[axis]))
            groups[key].append(repr(size))
            if axis > 0:
                inner.add(key)
    lengths = collections.Counter(from_end for from_end, _ in groups)
    sizes: dict[str, int | str] = {}
    for (from_end, length), symbols in groups.items():
        is_broadcast = length == 1 and lengths[from_end] > 1
        is_short = 0 < length <= (SHORT_LAST_AXIS if from_end == 1 else SHORT_AXIS)
        if is_broadcast or (is_short and (from_end, length) in inner):
            sizes |= dict.fromkeys(symbols, length)
        else:
            sizes |= dict.fromkeys(symbols[1:], symbols[0])
    conditions = [f"{places[name]} == {places.get(str(to), to)}" for name, to in sizes.items()]
    return sizes, " and ".join(conditions)
