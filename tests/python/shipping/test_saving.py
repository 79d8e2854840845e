import multiprocessing
import os
import pickle
import re
import stat
import struct

import numpy as np
import pytest
from helpers import DTYPES, assert_matches, random
from onnx_helpers import model
from record_fixtures import cases, leaves, uses
from samples import FIXTURES, ROOT, inputs_of_every_kind, of_every_kind, python, softmax

import tenfuse


@pytest.fixture
def path(tmp_path):
    return tmp_path / "modèle de test.tenfuse"


def reloaded(program, path):
    program.save(path)
    return tenfuse.load(path)


def test_each_released_version_loads_and_gives_its_results(path):
    softmax().save(path)
    (newest,) = struct.unpack_from("<I", path.read_bytes(), 16)
    for version in range(1, newest + 1):
        for name, program, inputs, expected in cases(FIXTURES / f"programs-{version}.zip"):
            tenfuse.seed(1)
            results = leaves(tenfuse.interpret(program, *inputs))
            try:
                assert_matches(results, expected)
            except AssertionError as error:
                raise AssertionError(f"{name} of version {version}") from error


def test_the_fixtures_hold_every_operator():
    held = {
        use[0]
        for path in FIXTURES.glob("programs-*.zip")
        for c in cases(path)
        for use in uses(c[1])
    }
    sources = "".join(path.read_text() for path in ROOT.glob("hlir/ops/*.cc"))
    defined = set(re.findall(r'registry\["(\w+)"\]', sources))
    assert len(defined) > 150
    assert defined - held == set()


def test_a_program_of_every_kind_comes_back(path):
    program, inputs = of_every_kind(), inputs_of_every_kind()
    loaded = reloaded(program, path)
    assert (loaded.name, str(loaded)) == (program.name, str(program))
    assert_matches(tenfuse.compile(loaded)(*inputs), tenfuse.compile(program)(*inputs), exact=True)


def test_sizes_and_numbers_keep_every_bit(path):
    b = tenfuse.NetBuilder()
    x = b.create_input("uint8", ["n", None, "{a} é"], 'x "1"')
    n, m, k = x.shape
    numbers = [(2**64 - 1, "uint64"), (-(2**63), "int64"), (-0.0, "float64"), (5e-324, "float64")]
    numbers += [(n * m * k - 3 * n // (m + 1) + k % 5, "int64"), (True, "bool")]
    outputs = [b.fill_constant([2], value, dtype=dtype) for value, dtype in numbers]
    outputs += [b.constant(random([3, 0][:rank], dtype)) for dtype in DTYPES for rank in range(3)]
    program = b.build([*outputs, x[1:-1:2]])
    loaded = reloaded(program, path)
    assert loaded.inputs == program.inputs
    x = random([7, 2, 9], "uint8")
    assert_matches(tenfuse.interpret(loaded, x), tenfuse.interpret(program, x), exact=True)


def test_an_attribute_may_be_past_int32(path):
    b = tenfuse.NetBuilder()
    values, _ = b.kthvalue(b.create_input("float32", ["n"]), 5_000_000_000, 0)
    assert "5000000000" in str(reloaded(b.build([values]), path))


def test_the_names_of_an_imported_model_are_kept(path):
    program = tenfuse.from_onnx(model("(float[n] a) => (float[n] b) { b = Relu(a) }"))
    loaded = reloaded(program, path)
    assert (loaded.input_names, loaded.output_names) == (["a"], ["b"])


def test_weights_that_an_executable_has_packed_are_saved_as_they_were(path):
    b = tenfuse.NetBuilder()
    image = b.create_input("float32", ["n", 130, 6, 6])
    y = b.reshape(b.conv2d(image, b.constant(random([37, 130, 3, 3]))), [image.shape[0], -1])
    program = b.build([y @ b.constant(random([37 * 16, 1300]))])
    before = pickle.dumps(program)
    tenfuse.compile(program)
    assert pickle.dumps(program) == before


def test_a_constant_past_two_gigabytes(path):
    size = 2**31 + 5
    data = np.zeros(size, np.uint8)
    data[[0, 2**31, -1]] = 1, 2, 3
    b = tenfuse.NetBuilder()
    b.build([b.gather(b.constant(data), b.create_input("int64", [3]))]).save(path)
    del b
    (picked,) = tenfuse.compile(tenfuse.load(path))(np.array([0, 2**31, size - 1]))
    path.unlink()
    assert picked.tolist() == [1, 2, 3]


def test_any_changed_or_missing_byte_is_refused_by_name(path):
    softmax().save(path)
    whole = path.read_bytes()
    changed = [
        whole[:i] + bytes([whole[i] ^ 1 << i % 8]) + whole[i + 1 :] for i in range(len(whole))
    ]
    for damaged in [*changed, *(whole[:i] for i in range(1, len(whole))), whole + b"\n"]:
        path.write_bytes(damaged)
        with pytest.raises(tenfuse.Error, match=r"de test\.tenfuse' .*damaged"):
            tenfuse.load(path)


def test_other_files_are_refused_for_what_they_are(path):
    with pytest.raises(tenfuse.Error, match="is missing"):
        tenfuse.load(path)
    with pytest.raises(tenfuse.Error, match="Is a directory"):
        tenfuse.load(path.parent)
    with pytest.raises(tenfuse.Error, match="is missing"):
        tenfuse.load(os.fsdecode(b"\xff"))
    for contents, why in [
        (b"", "is empty"),
        (b"version https://git-lfs.github", "Git LFS pointer"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(tenfuse.Error, match=why):
            tenfuse.load(path)
    tenfuse.compile(softmax()).export(path)
    with pytest.raises(tenfuse.Error, match="is an exported executable, not a saved program"):
        tenfuse.load(path)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path):
    softmax().save(path)
    before = path.read_bytes()
    done = python(
        "import resource, samples\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
        "samples.of_every_kind().save(sys.argv[1])",
        path,
    )
    assert "cannot be written: File too large" in done.stderr
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_saving_keeps_permissions_and_links_and_spares_what_is_no_file(path):
    softmax(1).save(path)
    path.chmod(0o640)
    link, pipe = path.with_name("link"), path.with_name("pipe")
    link.symlink_to(path.name)
    softmax(2).save(link)
    assert (link.is_symlink(), stat.S_IMODE(path.stat().st_mode)) == (True, 0o640)
    assert str(tenfuse.load(path)) == str(softmax(2))
    os.mkfifo(pipe)
    for place, why in [(pipe, "not a regular file"), (path.parent / "no/such", "No such file")]:
        with pytest.raises(tenfuse.Error, match=why):
            softmax().save(place)


def test_executables_and_errors_travel_to_and_from_workers():
    executable, x = tenfuse.compile(softmax()), random([3, 8])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_matches(pool.apply(executable, [x]), executable(x), exact=True)
        with pytest.raises(tenfuse.Error, match="must have shape"):
            pool.apply(executable, [x.T])


def test_a_pickled_executable_suits_an_older_processor(path):
    executable, x = tenfuse.compile(softmax()), random([3, 8])
    path.write_bytes(pickle.dumps((executable, x, executable(x)[0])))
    done = python(
        "import pickle\n"
        "executable, x, expected = pickle.load(open(sys.argv[1], 'rb'))\n"
        "print(np.allclose(executable(x)[0], expected), executable.source())",
        path,
        before=["qemu-x86_64", "-cpu", "Nehalem"],
    )
    assert done.stdout.startswith("True"), done.stderr
    assert '"target-cpu"="x86-64-v2"' in done.stdout
