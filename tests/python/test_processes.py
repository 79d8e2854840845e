"""Threads, fork, Ctrl-C, exit, and memory over a long life."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import build, random

import tenfuse

# With TENFUSE_LONG_TESTS, a million calls and 10,000 compilations.
SCALE = 1 if os.environ.get("TENFUSE_LONG_TESTS") else 20

PRELUDE = """
import functools, os, signal, threading, time, numpy as np, tenfuse

def chain(length, rows=None):
    b = tenfuse.NetBuilder()
    x = b.create_input("float32", [rows, None])
    for i in range(length):
        x = b.softmax(x * (i + 2))
    return b.build([x])

def counting():
    b = tenfuse.NetBuilder()
    return b.build(b.while_loop(lambda n: n != 0, lambda n: [n - 2], [b.create_input("int64", [])]))

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * 4096

x = np.ones((500, 500), "f")
"""


def run(script):
    done = subprocess.run(
        [sys.executable, "-Wignore::DeprecationWarning", "-c", PRELUDE + script],
        env=os.environ | {"TENFUSE_CACHE": "off"},
        timeout=900 // SCALE + 120,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_threads_compile_and_run_at_once():
    x = random((300, 400))
    program = build(lambda b, x: b.softmax(x), x, mode="symbolic")
    shared = tenfuse.compile(program)
    (expected,) = shared(x)

    def work(i):
        executable = tenfuse.compile(program) if i % 8 == 0 else shared
        return np.array_equal(executable(x[i:])[0], expected[i:])

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(64)))


@pytest.mark.parametrize("phase", ["compile", "run"])
def test_the_gil_is_released(phase):
    x = random((2000, 2000))
    program = build(lambda b, x: b.softmax(b.sin(x)), x, mode="symbolic")
    executable = tenfuse.compile(program, threads=1)
    call = (lambda: tenfuse.compile(program)) if phase == "compile" else lambda: executable(x)
    ticks, running = [], True

    def tick():
        while running:
            ticks.append(None)
            time.sleep(1e-4)

    # With no forced switches, the other thread can only tick while this one lets go of the lock.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    thread = threading.Thread(target=tick)
    thread.start()
    before = len(ticks)
    for _ in range(10):
        call()
    during, running = len(ticks) - before, False
    sys.setswitchinterval(interval)
    thread.join()
    assert during > 0


def test_a_child_of_a_busy_parent_runs_and_compiles():
    run("""
softmax, expected = tenfuse.compile(chain(1), threads=2), np.full_like(x, 1 / 500)
def work():
    while True:
        tenfuse.compile(chain(1))(x)
threading.Thread(target=work, daemon=True).start()
for _ in range(20):
    time.sleep(0.01)
    if os.fork() == 0:
        signal.alarm(30)
        right = all(np.allclose(f(x), expected) for f in (softmax, tenfuse.compile(chain(1))))
        os._exit(not right)
    assert os.wait()[1] == 0
""")


LONG = {
    "compile": "program = chain(3000)\nwork = functools.partial(tenfuse.compile, program)",
    "loop": "loop = tenfuse.compile(counting())\nwork = lambda: loop(np.int64(1))",
    "interpreted loop": "work = lambda: tenfuse.interpret(counting(), np.int64(1))",
    "interpret": "program = chain(3000)\nwork = lambda: tenfuse.interpret(program, x)",
}


@pytest.mark.parametrize("work", LONG.values(), ids=LONG)
def test_ctrl_c_stops_long_work_and_leaves_the_process_usable(work):
    # No line of Python runs between the work's end and its result's being kept.
    stopped = run(f"""{work}
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
finished = []
threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    finished.extend(iter(work, None))
except KeyboardInterrupt:
    print(len(finished), tenfuse.compile(counting())(np.int64(4))[0])
""")
    assert stopped == "0 0\n"


@pytest.mark.parametrize(
    "work",
    [
        "softmax(x)",
        "softmax(x[:2])",
        "tenfuse.compile(program)",
        "tenfuse.compile(program, progress=lambda share: time.sleep(0.01))",
        "counting()",
        "loop(np.int64(1))",
    ],
)
def test_the_process_exits_with_work_in_flight(work):
    run(f"""
program, softmax, loop = chain(4), tenfuse.compile(chain(1)), tenfuse.compile(counting())
def work():
    while True:
        {work}
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.2)
""")


@pytest.mark.parametrize(
    ("count", "work"),
    [
        (1_000_000, "softmax(x[: i % 37, : 1 + i % 101]), loop(np.int64(i % 3 * 2))"),
        (10_000, "tenfuse.compile(chain(1, i + 1))"),
    ],
    ids=["calls", "compilations"],
)
def test_memory_stays_flat(count, work):
    growth = run(f"""
softmax, loop = tenfuse.compile(chain(1)), tenfuse.compile(counting())
for i in range({count // SCALE}):
    if i == {count // SCALE // 4}:
        before = resident()
    {work}
print(resident() - before)
""")
    assert int(growth) < 2 << 20
