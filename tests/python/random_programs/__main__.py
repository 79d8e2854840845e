"""Checks a range of seeds, and prints each failure as a few lines."""

import argparse
import collections
import multiprocessing
import os
import re
import signal
import sys
import warnings

import emulator
import helpers
from tqdm import tqdm

from .comparison import check
from .generator import generate
from .shrinking import shrink

BATCH = 50
SECONDS = 120  # For one program.
forking = multiprocessing.get_context("fork")


def apart(function):
    """Runs it in a process that may crash. Gives its result, or the name of the signal."""
    reader, writer = forking.Pipe(duplex=False)
    if (child := os.fork()) == 0:
        try:
            writer.send(function())
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(0)
    writer.close()
    with reader:
        try:
            result = reader.recv()
        except EOFError:
            result = "the check itself failed"
    status = os.waitpid(child, 0)[1]
    return signal.Signals(os.WTERMSIG(status)).name if os.WIFSIGNALED(status) else result


def fault(case, targets, seed):
    signal.alarm(SECONDS)
    try:
        check(case, targets, seed)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    finally:
        signal.alarm(0)
    return None


class Run:
    def __init__(self, options):
        self.cuda_every = options.cuda_every
        self.sets = [] if emulator.ON_DEVICE else apart(helpers.instruction_sets)

    def targets(self, seed):
        on_gpu = emulator.ON_DEVICE or (self.cuda_every and seed % self.cuda_every == 0)
        return self.sets + ["cuda"] * on_gpu

    def report(self, seed):
        def outcome(case):
            return apart(lambda: fault(case, self.targets(seed), seed))

        def kind(text):
            return (text or "").split(":")[:2]

        first = outcome(case := generate(seed))
        case = shrink(case, lambda each: kind(outcome(each)) == kind(first)) if first else case
        return f"seed {seed}: {outcome(case) or 'it failed only after other programs'}\n{case}\n"

    def __call__(self, seeds):
        """Gives the count of each operator, and the reports."""
        os.environ["TENFUSE_GUARD_PAGES"] = "end" if seeds[0] // BATCH % 2 else "start"
        current, counts, reports = forking.RawValue("q"), collections.Counter(), []

        def until_failure(rest):
            used = collections.Counter()
            for current.value in rest:
                case = generate(current.value)
                used.update(set(re.findall(r"\bb\.(\w+)", "".join(x.text for x in case.lines))))
                if fault(case, self.targets(current.value), current.value):
                    return None
            return used

        while not isinstance(used := apart(lambda s=seeds: until_failure(s)), collections.Counter):
            report = apart(lambda: self.report(current.value))
            reports.append(
                report if report.startswith("seed") else f"seed {current.value}: {report}"
            )
            seeds = range(current.value + 1, seeds.stop)
        return counts + used, reports


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--cuda-every", type=int, default=0, help="emulate each n-th program")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    os.environ["TENFUSE_CACHE"] = "off"
    warnings.simplefilter("ignore")
    end, run = options.first + options.count, Run(options)
    batches = [range(i, min(i + BATCH, end)) for i in range(options.first, end, BATCH)]
    counts, failures = collections.Counter(), 0
    with forking.Pool(options.jobs) as pool:
        results = pool.imap(run, batches)
        for used, reports in tqdm(results, total=len(batches), unit_scale=BATCH, disable=None):
            counts += used
            failures += len(reports)
            for report in reports:
                print(report, flush=True)
    rarest, times = counts.most_common()[-1] if counts else ("none", 0)
    print(f"{options.count} programs on {', '.join(run.targets(0))}: {failures} failed.")
    print(f"{len(counts)} operators were used, the rarest ({rarest}) in {times} programs.")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
