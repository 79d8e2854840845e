import os
import shutil
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_matches, f32, instruction_sets, random
from samples import inputs_of_every_kind, of_every_kind, python, softmax

import tenfuse

COMPILE_AND_CHECK = """
import samples, helpers
for factor in range(2, 8):
    program, x = samples.softmax(factor), helpers.random([3, 8])
    helpers.assert_matches(tenfuse.compile(program)(x), tenfuse.interpret(program, x))
print("right")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TENFUSE_CACHE", str(tmp_path / "some where/cache"))
    return tmp_path / "some where/cache"


def entries(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def is_cached(program, *arguments, **options):
    """Compiling reports its progress, while loading only reports its end."""
    shares = []
    tenfuse.compile(program, *arguments, **options, progress=shares.append)
    assert shares == sorted(shares)
    return shares == [1]


def test_a_cached_program_is_the_same_program(target):
    cold = tenfuse.compile(of_every_kind(), target)
    assert is_cached(of_every_kind(), target)
    warm = tenfuse.compile(of_every_kind(), target)
    assert (warm.explain(), warm.kernel_count) == (cold.explain(), cold.kernel_count)
    x, picks = inputs_of_every_kind()
    assert_matches(warm(x, picks), cold(x, picks), exact=True)
    with pytest.raises(tenfuse.Error, match="gather: index 9 is out of range"):
        warm(x, picks + 5)


def test_constants_count_bit_for_bit():
    def program(*constant):
        b = tenfuse.NetBuilder()
        x = b.create_input("float32", [1])
        return b.build([1 / (x * constant[0]), x * (b.constant(f32(*constant)) + 0.0)[-1]])

    for constant in [(0.0, 1), (-0.0, 1), (1, 1), (1.0000001, 1), (1, 1.0000001)]:
        assert not is_cached(program(*constant))
        expected = tenfuse.interpret(program(*constant), f32(2))
        assert_matches(tenfuse.compile(program(*constant))(f32(2)), expected, exact=True)


def test_options_and_targets_count():
    choices = [{"threads": 3}, {"threads": 5}, {"fuse": False}, {}]
    choices += [{"target": t} for t in [*instruction_sets(), "cuda:sm_80", "cuda:sm_90"]]
    assert not any(is_cached(softmax(), **options) for options in choices)
    assert all(is_cached(softmax(), **options) for options in choices)


def test_another_build_shares_nothing(folder, tmp_path):
    library = next(
        line.split()[-1]
        for line in Path("/proc/self/maps").read_text().splitlines()
        if "libtenfuse.so" in line
    )
    contents = bytearray(Path(library).read_bytes())
    contents[contents.index(b"\3\0\0\0GNU\0") + 8] ^= 1  # The first byte of its build id.
    (tmp_path / "libtenfuse.so").write_bytes(contents)
    for count, extra in [(6, {}), (6, {}), (12, {"LD_LIBRARY_PATH": str(tmp_path)})]:
        assert python(COMPILE_AND_CHECK, env=os.environ | extra).stdout == "right\n"
        assert len(entries(folder)) == count


def test_it_is_on_by_default_and_private(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("TENFUSE_CACHE", "off")
    assert not any(is_cached(softmax()) for _ in range(2))
    assert list(tmp_path.iterdir()) == []
    monkeypatch.delenv("TENFUSE_CACHE")
    tenfuse.compile(softmax())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    tenfuse.compile(softmax())
    assert [e.parents[1] for e in entries(tmp_path)] == [
        tmp_path / f / "tenfuse" for f in (".cache", "xdg")
    ]
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")} == {0o600, 0o700}


@pytest.mark.parametrize("harm", ["flipped", "cut", "emptied", "swapped", "shared"])
def test_a_doubtful_entry_is_compiled_again(folder, harm):
    tenfuse.compile(softmax(2))
    (entry,) = entries(folder)
    whole = entry.read_bytes()
    tenfuse.compile(softmax(3))
    (other,) = set(entries(folder)) - {entry}
    flipped = whole[:-900] + bytes([whole[-900] ^ 1]) + whole[-899:]
    harmed = {"flipped": flipped, "cut": whole[:-1], "emptied": b"", "swapped": other.read_bytes()}
    entry.write_bytes(harmed.get(harm, whole))
    entry.chmod(0o666 if harm == "shared" else 0o600)
    assert [is_cached(softmax(2)) for _ in range(2)] == [False, True]


def test_a_full_or_unusable_disk_costs_only_the_caching(folder):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    done = python(limit + COMPILE_AND_CHECK)
    assert (done.stdout, done.stderr, entries(folder)) == ("right\n", "", [])
    shutil.rmtree(folder)
    folder.touch()
    assert not any(is_cached(softmax()) for _ in range(2))


def test_processes_may_race(folder):
    with ThreadPoolExecutor(4) as pool:
        assert {done.stdout for done in pool.map(python, [COMPILE_AND_CHECK] * 4)} == {"right\n"}
    assert len(entries(folder)) == 6


def test_it_keeps_to_its_size_and_removes_only_its_own_files(folder, monkeypatch):
    def program(seed):
        b = tenfuse.NetBuilder()
        return b.build(
            [b.create_input("float32", [6000]) + b.exp(b.constant(random([6000], seed=seed)))]
        )

    monkeypatch.setenv("TENFUSE_CACHE_MB", "1")
    notes, drafts = (
        [folder / f"{i:x}" / name for i in range(16)] for name in ("notes", ".1.tenfuse-draft")
    )
    for path in notes + drafts:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(50_000))
    tenfuse.compile(softmax())
    for seed in range(120):
        tenfuse.compile(program(seed))
        time.sleep(0.01)  # Files' times are coarse.
        assert is_cached(softmax())
    assert 2**19 < sum(path.stat().st_size for path in set(entries(folder)) - set(notes)) <= 2**20
    assert all(path.exists() for path in notes)
    assert np.mean([path.exists() for path in drafts]) < 0.2
    monkeypatch.setenv("TENFUSE_CACHE_MB", "1G")
    with pytest.raises(tenfuse.Error, match="TENFUSE_CACHE_MB must be a whole number"):
        tenfuse.compile(softmax())
