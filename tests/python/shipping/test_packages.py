"""Installs the working tree as users would, and runs it from elsewhere."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import numpy as np
import pytest
from helpers import assert_matches, random
from samples import ROOT, softmax

import tenfuse

pytestmark = pytest.mark.xdist_group("packages")

USES = {
    "tenfuse": "import numpy, tenfuse; assert tenfuse.jit(lambda x: x @ x)(numpy.ones(3)) == 3",
    "torch": "import torch; assert torch.ones(3).sum() == 3",
    "jax": "import jax; assert jax.jit(lambda x: x + 1)(2) == 3",
    "paddle": "import paddle; assert paddle.ones([3]).sum() == 3",
}
BACKEND = "assert torch.compile(lambda x: x.sum(), backend='tenfuse')(torch.ones(3)) == 3"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, what, environment=None):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    run(*pip, "install", "--no-compile", what, env=environment)
    return folder


def assert_does_the_main_job(venv, folder):
    x = random([5, 8])
    np.save(folder / "x.npy", x)
    softmax().save(folder / "model")
    bare = {"PATH": str(venv / "bin"), "HOME": str(folder)}
    run("tenfuse", "run", "model", "x.npy", "-o", "y.npy", cwd=folder, env=bare)
    assert_matches(np.load(folder / "y.npy"), tenfuse.interpret(softmax(), x)[0])
    assert str(venv) in run(
        "python", "-c", USES["tenfuse"] + "; print(tenfuse)", cwd=folder, env=bare
    )


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git URL, and an environment in which pip builds it only once."""
    folder = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        run("git", *words, cwd=folder)
    environment = os.environ | {"PIP_CACHE_DIR": str(tmp_path_factory.mktemp("pip"))}
    environment["CXX"] = "c++"  # As build/ names it, so that ccache has the objects.
    environment.pop("PIP_NO_CACHE_DIR", None)
    commit = run("git", "rev-parse", "HEAD", cwd=folder).strip()
    return f"git+{folder.as_uri()}@{commit}#egg=tenfuse", environment


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "scripts/wheel", folder, source[0], env=source[1] | {"PYTHON": sys.executable})
    (path,) = folder.iterdir()
    return path


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("venv"), wheel)


def test_pip_installs_a_git_url(source, tmp_path):
    assert_does_the_main_job(install(tmp_path / "venv", *source), tmp_path)


def test_the_wheel_needs_no_compiler_and_no_library(wheel, venv, tmp_path):
    assert wheel.stat().st_size < 40e6
    assert max(map(int, re.findall(r"manylinux_2_(\d+)", wheel.name))) <= 36
    assert_does_the_main_job(venv, tmp_path)
    for library in venv.glob("lib/*/site-packages/tenfuse/**/*.so"):
        found = [line.split() for line in run("ldd", library).splitlines() if "=>" in line]
        outside = {name.split(".")[0] for name, _, path, *_ in found if str(venv) not in path}
        assert outside <= {"libc", "libdl", "libm", "libz", "libstdc++", "libgcc_s"}


def test_the_wheel_has_the_terms_of_what_it_bundles(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    terms = " ".join(name for name in names if "/licenses/" in name)
    bundled = [name.split("/")[1].split("-")[0] for name in names if ".libs/lib" in name]
    assert bundled
    for each in [*bundled, "LICENSE", "NOTICE", "llvm", "nanobind", "LGPL-3"]:
        assert each in terms


@pytest.mark.parametrize("order", ["tenfuse jax paddle torch", "torch paddle jax tenfuse"])
def test_the_wheel_lives_beside_other_compilers(venv, order, tmp_path):
    code = [f"import sys; sys.path.append({sysconfig.get_path('purelib')!r})"]
    code += [*(USES[name] for name in order.split()), USES["tenfuse"], BACKEND, "print(tenfuse)"]
    environment = os.environ | {"HOME": str(tmp_path), "TENFUSE_CACHE": "off"}
    assert str(venv) in run(
        venv / "bin/python", "-c", "\n".join(code), cwd=tmp_path, env=environment
    )
