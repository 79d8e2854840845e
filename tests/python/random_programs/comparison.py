"""Runs a case everywhere, and says where the results part."""

import ctypes
import mmap
import pickle
from random import Random

import numpy as np

import tenfuse

from .case import is_close
from .rounding import is_float, wide

protect = ctypes.CDLL(None).mprotect
protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


class Mismatch(Exception):
    pass


def guarded(array, at_end):
    """A copy between two pages that cannot be touched, right against one of them."""
    page = mmap.PAGESIZE
    inside = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inside + 2 * page, mmap.MAP_PRIVATE), np.uint8)
    for offset in (0, page + inside):
        assert protect(memory.ctypes.data + offset, page, 0) == 0
    start = page + (inside - array.nbytes) * at_end
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def scattered(array, random):
    """The same elements, reversed, spaced out or in another order of axes."""
    steps = [random.choice([1, -1, 2]) for _ in array.shape]
    room = np.empty(np.multiply(array.shape, 2).astype(int), array.dtype, random.choice("CF"))
    view = room[(*(slice(None, None, s) for s in steps), ...)][(*map(slice, array.shape), ...)]
    view[...] = array
    return view


def compare(who, name, actual, wanted, expected):
    if (actual.dtype, actual.shape) != (wanted.dtype, wanted.shape):
        raise Mismatch(
            f"{who}: {name} is {actual.dtype}{actual.shape}, not {wanted.dtype}{wanted.shape}"
        )
    right = is_close(actual, wanted, 1 - expected.exact) if is_float(wanted) else actual == wanted
    if is_float(wanted) and expected.exact:
        signs = [np.signbit(wide(each)) for each in (wanted, *expected.rounded[1:])]
        is_open = np.any(signs[1:] != signs[0], 0) | (wide(wanted) != 0)
        right &= is_open | (np.signbit(wide(actual)) == signs[0])
    if not right.all():
        place = tuple(np.argwhere(~right)[0].tolist())
        raise Mismatch(f"{who}: {name}{list(place)} is {actual[place]}, not {wanted[place]}")


def check(case, targets, seed):
    random, inputs = Random(seed), case.inputs
    names = [name for line in case.lines for name in line.names]
    values = dict(zip(names, tenfuse.interpret(case.build(names), *inputs), strict=True))
    for name, value in values.items():
        compare("the interpreter", name, value, case.expected[name].array, case.expected[name])

    program, wanted = case.build(case.outputs), [values[name] for name in case.outputs]
    if random.random() < 0.1:
        program = pickle.loads(pickle.dumps(program))
    fuse = random.random() < 0.95
    for target in targets:
        executable = tenfuse.compile(program, target, 1, fuse=fuse)
        runs = [executable(*(scattered(each, random) for each in inputs))]
        for at_end in (True, False) if target.startswith("cpu") else ():
            out = [guarded(np.full_like(each, 77), at_end) for each in wanted]
            runs.append(executable(*(guarded(each, at_end) for each in inputs), out=out))
        if target == targets[0] and max(each.size for each in values.values()) > 5000:
            runs.append(tenfuse.compile(program, target, random.randint(2, 7), fuse=fuse)(*inputs))
        for name, value, first, *others in zip(case.outputs, wanted, *runs, strict=True):
            compare(target, name, first, value, case.expected[name])
            if any(canonical(other) != canonical(first) for other in others):
                raise Mismatch(f"{target}: {name} changes with the threads or the addresses")


def canonical(x):
    return (np.where(np.isnan(wide(x)), np.nan, wide(x)) if is_float(x) else x).tobytes()
