"""Runs the operator tests that the installed onnx package generates, and prints the counts.

A test counts if its inputs and outputs are all tensors of tenfuse's dtypes. Each is checked at its
own tolerance. The exit status is 1 if any gives a wrong answer or meets a fault in tenfuse.
"""

import argparse
import collections
import re
import sys
import warnings
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import tenfuse
from tenfuse import onnx_backend

DTYPES = "BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FLOAT16 BFLOAT16 FLOAT DOUBLE"
ELEMENT_TYPES = {getattr(onnx.TensorProto, name) for name in DTYPES.split()}
OUTCOMES = ("passed", "passed, specialised", "refused", "wrong", "fault")


def counts(case: Any) -> bool:
    declared = [*case.model.graph.input, *case.model.graph.output]
    return all(each.type.tensor_type.elem_type in ELEMENT_TYPES for each in declared)


def arrays(values: Any) -> list[Any]:
    return [
        onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)
        for x in values
    ]


def outcome(case: Any) -> tuple[str, str]:
    try:
        model = onnx_backend.prepare(case.model)
        for inputs, expected in case.data_sets:
            results = model.run(arrays(inputs))
            Runner.assert_similar_outputs(arrays(expected), results, case.rtol, case.atol)
    except tenfuse.Error as error:
        return "refused", str(error)
    except tenfuse.InternalError as error:
        return "fault", str(error)
    except AssertionError as error:
        return "wrong", " ".join(str(error).split())[:400]
    return "passed, specialised" if model.fixed_inputs else "passed", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only tests whose names match")
    parser.add_argument("--verbose", action="store_true", help="also print each refusal")
    options = parser.parse_args()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = [case for case in load_model_tests(kind="node") if counts(case)]
    tally: collections.Counter[str] = collections.Counter()
    for case in cases:
        if re.search(options.pattern, case.name):
            result, detail = outcome(case)
            tally[result] += 1
            if result in ("wrong", "fault") or (options.verbose and detail):
                print(f"{result}: {case.name}: {detail}", flush=True)
    print(f"onnx {onnx.__version__}: {tally.total()} tests")
    for result in OUTCOMES:
        print(f"{result:>20} {tally[result]:5} {tally[result] / max(tally.total(), 1):7.1%}")
    sys.exit(1 if tally["wrong"] or tally["fault"] else 0)


if __name__ == "__main__":
    main()
