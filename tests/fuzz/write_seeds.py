"""Fills a folder for each reader with valid files, in the form that readers.h describes."""

import os
import struct
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

from onnx.backend.test.loader import load_model_tests
from random_programs.generator import generate
from record_fixtures import cases
from samples import FIXTURES

import tenfuse

SEPARATOR = b"\n<part>\n"
HEADER_BYTES, CHECKSUM_BYTES = 20, 16
MOST_BYTES = 40_000


def sections(path):
    rest = path.read_bytes()[HEADER_BYTES:-CHECKSUM_BYTES]
    while rest:
        end = 8 + struct.unpack_from("<Q", rest)[0]
        yield rest[8:end]
        rest = rest[end:]


def our_own(scratch):
    os.environ["TENFUSE_CACHE"] = str(scratch / "cache")
    for seed in range(1200):
        case = generate(seed)
        program = case.build(case.outputs)
        program.save(scratch / "saved")
        yield "program", sections(scratch / "saved")
        if seed < 100:
            tenfuse.compile(program).export(scratch / "exported")
            yield "export", sections(scratch / "exported")
    for _, program, *_ in cases(FIXTURES / "programs-1.zip"):
        program.save(scratch / "saved")
        yield "program", sections(scratch / "saved")
    for entry in (scratch / "cache").glob("*/*"):
        yield "cache", sections(entry)


def of_others(scratch):
    for case in load_model_tests(kind="node"):
        yield "onnx", [case.model.SerializeToString()]
    script = Path(__file__).parents[1] / "python/paddle_models.py"
    for form in ("json", "pdmodel"):
        flags = {"FLAGS_enable_pir_api": str(int(form == "json")), "HOME": str(scratch)}
        subprocess.run([sys.executable, script, scratch / form], env=os.environ | flags, check=True)
        for path in (scratch / form).glob(f"*.{form}"):
            files = [path, path.with_suffix(".pdiparams")]
            yield form, [each.read_bytes() for each in files if each.exists()]


def main():
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        for source in (our_own, of_others):
            for number, (reader, parts) in enumerate(source(Path(scratch))):
                if len(seed := SEPARATOR.join(parts)) <= MOST_BYTES:
                    folder = Path(sys.argv[1], reader)
                    folder.mkdir(parents=True, exist_ok=True)
                    (folder / str(number)).write_bytes(seed)


if __name__ == "__main__":
    main()
